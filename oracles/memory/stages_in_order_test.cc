#include "hlov/oracles/memory/stages_in_order.h"

#include <absl/strings/substitute.h>

#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr const char* kInOrder = R"(, backend_config={"stages_in_order":true})";

// The fusion's second result lies over its operand.
Module WithStages(absl::string_view body, absl::string_view config = kInOrder) {
  return Parse(absl::Substitute(R"(HloModule m, is_scheduled=true
    sum { ROOT r = add(s32[] parameter(0), s32[] parameter(1)) }
    shift {
      all = s32[2,4] broadcast(s32[2] parameter(1)), dimensions={0}
      ROOT r = subtract(s32[2,4] parameter(0), all)
    }
    mirror {
      x = s32[2,4] parameter(0)
      back = reverse(x), dimensions={1}
      ROOT r = add(x, back)
    }
    fused {
      x = s32[2,4] parameter(0)
      zero = s32[] parameter(1)
      $0
    }
    ENTRY main {
      y = negate(s32[2,4] parameter(0))
      ROOT f = fusion(y, s32[] constant(0)), kind=kCustom, calls=fused,
        output_to_operand_aliasing={{1}: (0, {})}$1
    })",
                                body, config));
}

Judgement Check(const Module& module) {
  return CheckBuffers(module, /*plan=*/nullptr, DoubleChecking());
}

constexpr const char* kSumThenShift = R"(
    s = reduce(x, zero), dimensions={1}, to_apply=sum
    d = fusion(x, s), kind=kLoop, calls=shift
    ROOT t = tuple(s, d))";

TEST(StagesInOrderTest, TheLastReaderOfAnOperandMayReplaceIt) {
  EXPECT_THAT(Check(WithStages(kSumThenShift)), IsProved());
}

TEST(StagesInOrderTest, SoMayAStageAfterIt) {
  EXPECT_THAT(Check(WithStages(R"(
      m = fusion(x), kind=kLoop, calls=mirror
      ROOT t = tuple(m, not(m)))")),
              IsProved());
}

TEST(StagesInOrderTest, OtherFusionsMakeNoSuchPromise) {
  EXPECT_THAT(Check(WithStages(kSumThenShift, /*config=*/"")), IsRefuted());
  EXPECT_THAT(Check(WithStages(kSumThenShift, R"(, backend_config={"stages_in_order":false})")),
              IsRefuted());
}

TEST(StagesInOrderTest, CatchesAReaderThatComesLater) {
  EXPECT_THAT(Check(WithStages(R"(
      d = not(x)
      flat = s32[8] bitcast(x)
      s = reduce(flat, zero), dimensions={0}, to_apply=sum
      ROOT t = tuple(s, d))")),
              IsRefuted());
}

// A loop fusion would read x[i] for both results before it wrote either.
TEST(StagesInOrderTest, CatchesALaterReaderThatIsInStep) {
  constexpr const char* kTwoMaps = "d = not(x) e = negate(x) ROOT t = tuple(e, d)";
  EXPECT_THAT(Check(WithStages(kTwoMaps)), IsRefuted());
  EXPECT_THAT(Check(WithStages(kTwoMaps, /*config=*/"")), IsProved());
}

TEST(StagesInOrderTest, CatchesAReaderBehindAnOpThatSharesItsBuffer) {
  for (const char* same_buffer : {"opt-barrier(x)", "get-tuple-element(copy(tuple(x))), index=0",
                                  "dynamic-update-slice(x, s32[1,1] reshape(zero), zero, zero)"}) {
    const std::string body = absl::StrCat(
        "b = ", same_buffer, " d = reverse(b), dimensions={1} ROOT t = tuple(not(zero), d)");
    EXPECT_THAT(Check(WithStages(body)), IsRefuted()) << same_buffer;
  }
}

TEST(StagesInOrderTest, CatchesAnOperandWithAnotherLayoutThanItsParameter) {
  EXPECT_THAT(Check(Parse(absl::StrCat(R"(
    HloModule m, is_scheduled=true, input_output_alias={ {}: (0, {}) }
    fused { ROOT d = s32[4,4]{1,0} not(s32[4,4]{1,0} parameter(0)) }
    ENTRY main {
      ROOT f = s32[4,4]{1,0} fusion(s32[4,4]{0,1} parameter(0)), kind=kCustom, calls=fused)",
                                       kInOrder, "}"))),
              IsRefuted());
}

TEST(StagesInOrderTest, CatchesAWriterThatReadsOutOfStep) {
  for (const char* writer : {"fusion(x), kind=kLoop, calls=mirror", "reverse(x), dimensions={1}"}) {
    EXPECT_THAT(Check(WithStages(absl::StrCat("d = ", writer, " ROOT t = tuple(not(zero), d)"))),
                IsRefuted())
        << writer;
  }
}

TEST(StagesInOrderTest, AnOperandThatIsAlsoAResultIsNeverFree) {
  const Module module = WithStages("ROOT t = tuple(x, not(x))");
  EXPECT_FALSE(StagesWorkInPlace(Named(module, "f"), /*leaf=*/1, /*operand=*/0));
}

}  // namespace
}  // namespace hlov
