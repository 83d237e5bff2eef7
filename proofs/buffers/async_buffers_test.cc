#include <absl/strings/substitute.h>

#include "hlov/core/text/parser.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// `$0` comes between the two halves, and `$1` after them.
constexpr const char* kPair = R"(HloModule m, is_scheduled=true, replica_count=2
  ENTRY main {
    x = s32[4] parameter(0)
    y = negate(x)
    start = (s32[4], s32[4]) collective-permute-start(y), source_target_pairs={{0,1},{1,0}}
    $0
    done = s32[4] collective-permute-done(start)
    $1
    ROOT r = add(done, other)
  })";

TEST(AsyncBuffersTest, AnOperandMayNotBeUpdatedWhileItsPairIsInFlight) {
  constexpr const char* kUpdate =
      "other = dynamic-update-slice(y, s32[1] constant({9}), s32[] constant(0))";
  const auto check = [](const std::string& text) {
    return CheckBuffers(Parse(text), /*plan=*/nullptr, DoubleChecking());
  };
  EXPECT_THAT(check(absl::Substitute(kPair, kUpdate, "")), IsRefuted("start"));
  EXPECT_THAT(check(absl::Substitute(kPair, "", kUpdate)), IsProved());

  const Module repaired =
      AfterProvedPass(Parse(absl::Substitute(kPair, kUpdate, "")), "copy-insertion");
  EXPECT_THAT(CheckBuffers(repaired, /*plan=*/nullptr, DoubleChecking()), IsProved());
}

Judgement CheckPlan(absl::string_view module_text, absl::string_view plan_text) {
  const Module module = Parse(module_text);
  const BufferPlan plan = OrDie(ParsePlan(plan_text, module));
  return CheckBuffers(module, &plan, DoubleChecking());
}

TEST(AsyncBuffersTest, APlanMayNotReuseWhatAPairHolds) {
  constexpr const char* kPlan = R"(BufferAssignment:
allocation 0: size 16, parameter 0, shape |s32[4]| at ShapeIndex {}:
 value: <0 x @0> (size=16,offset=0): s32[4]{0}
allocation 1: size 16, maybe-live-out:
 value: <1 r @0> (size=16,offset=0): s32[4]{0}
allocation 2: size 256, preallocated-temp:
 value: <2 y @0> (size=16,offset=0): s32[4]{0}
 value: <3 start{1} @0> (size=16,offset=64): s32[4]{0}
 value: <4 other @0> (size=16,offset=$0): s32[4]{0}
)";
  const std::string between = absl::Substitute(kPair, "other = not(x)", "");
  const std::string after = absl::Substitute(kPair, "", "other = not(x)");
  EXPECT_THAT(CheckPlan(between, absl::Substitute(kPlan, 128)), IsProved());
  EXPECT_THAT(CheckPlan(between, absl::Substitute(kPlan, 0)), IsRefuted("other"));
  EXPECT_THAT(CheckPlan(between, absl::Substitute(kPlan, 64)), IsRefuted("other"));
  EXPECT_THAT(CheckPlan(after, absl::Substitute(kPlan, 0)), IsProved());
}

TEST(AsyncBuffersTest, AContextMayNotLieOverAnArgument) {
  constexpr const char* kModule = R"(HloModule m, is_scheduled=true
    wrapped { p = s32[] parameter(0) ROOT n = negate(p) }
    ENTRY main {
      x = s32[] parameter(0)
      unused = s32[] parameter(1)
      start = ((s32[]), s32[], s32[]) async-start(x), calls=wrapped
      ROOT done = s32[] async-done(start)
    })";
  constexpr const char* kPlan = R"(BufferAssignment:
allocation 0: size 4, parameter 0, shape |s32[]| at ShapeIndex {}:
 value: <0 x @0> (size=4,offset=0): s32[]
allocation 1: size 4, parameter 1, shape |s32[]| at ShapeIndex {}:
 value: <1 unused @0> (size=4,offset=0): s32[]
$0allocation 2: size 4, maybe-live-out:
 value: <2 n @0> (size=4,offset=0): s32[]
allocation 3: size 4, preallocated-temp:
$1)";
  constexpr const char* kContext = " value: <3 start{2} @0> (size=4,offset=0): s32[]\n";
  EXPECT_THAT(CheckPlan(kModule, absl::Substitute(kPlan, "", kContext)), IsProved());
  EXPECT_THAT(CheckPlan(kModule, absl::Substitute(kPlan, kContext, "")), IsRefuted("read-only"));
}

// Of a plan that gives `y` an allocation of this size, with these further words.
Judgement CheckStorage(absl::string_view layout, int size, absl::string_view words) {
  return CheckPlan(absl::Substitute(R"(HloModule m, is_scheduled=true
    ENTRY main {
      x = s8[8] parameter(0)
      y = s4[8]$0 convert(x)
      ROOT r = s8[8] convert(y)
    })",
                                    layout),
                   absl::Substitute(R"(BufferAssignment:
allocation 0: size 8, parameter 0, shape |s8[8]| at ShapeIndex {}:
 value: <0 x @0> (size=8,offset=0): s8[8]{0}
allocation 1: size 8, maybe-live-out:
 value: <1 r @0> (size=8,offset=0): s8[8]{0}
allocation 2: size $1$2, preallocated-temp:
 value: <2 y @0> (size=$1,offset=0): s4[8]$0
)",
                                    layout, size, words));
}

TEST(AsyncBuffersTest, APackedArrayNeedsHalfTheBytes) {
  EXPECT_THAT(CheckStorage("{0:E(4)}", 4, ""), IsProved());
  EXPECT_THAT(CheckStorage("{0:E(4)}", 3, ""), IsRefuted());
  EXPECT_THAT(CheckStorage("{0}", 4, ""), IsRefuted());
}

TEST(AsyncBuffersTest, ABitcastDoesNotUnpack) {
  EXPECT_THAT(ParseModule("main { ROOT r = s4[2,4]{1,0} bitcast(s4[8]{0:E(4)} parameter(0)) }"),
              FailsWith("unpack"));
}

TEST(AsyncBuffersTest, AValueMustLieInItsMemorySpace) {
  EXPECT_THAT(CheckStorage("{0:S(5)}", 8, ", color 5"), IsProved());
  EXPECT_THAT(CheckStorage("{0:S(5)}", 8, ""), IsRefuted("space"));
}

}  // namespace
}  // namespace hlov
