#include "hlov/oracles/memory/xla_gpu_kernels.h"

#include <absl/strings/substitute.h>

#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// The fusion's second result lies over its operand.
Judgement CheckFusion(absl::string_view kind, absl::string_view body, bool is_for_xla_gpu = true) {
  Module module = Parse(absl::Substitute(R"(HloModule m, is_scheduled=true
    sum { ROOT r = add(s32[] parameter(0), s32[] parameter(1)) }
    less {
      a = s32[] parameter(0)
      b = s32[] parameter(1)
      c = s32[] parameter(2)
      d = s32[] parameter(3)
      ROOT r = compare(c, d), direction=LT
    }
    fused {
      x = s32[4] parameter(0)
      zero = s32[] constant(0)
      $1
    }
    ENTRY main {
      y = negate(s32[4] parameter(0))
      ROOT f = fusion(y), kind=$0, calls=fused, output_to_operand_aliasing={{1}: (0, {})}
    })",
                                         kind, body));
  module.is_for_xla_gpu = is_for_xla_gpu;
  return CheckBuffers(module, /*plan=*/nullptr, DoubleChecking());
}

constexpr const char* kSideOutput = R"(
    d = not(x)
    s = reduce(multiply(d, d), zero), dimensions={0}, to_apply=sum
    ROOT t = tuple(negate(s), d))";
constexpr const char* kTwoShapes = "b = s32[2,2] bitcast(x) ROOT t = tuple(negate(b), not(x))";
constexpr const char* kSort = R"(
    i = s32[4] iota(), iota_dimension=0
    ROOT t = sort(i, x), dimensions={0}, to_apply=less)";

TEST(XlaGpuKernelsTest, AResultMayLieOverAnOperandThatIsReadInStep) {
  EXPECT_THAT(CheckFusion("kInput", kSideOutput), IsProved());
  EXPECT_THAT(CheckFusion("kLoop", kTwoShapes), IsProved());
  EXPECT_THAT(CheckFusion("kCustom", kSort), IsProved());
}

TEST(XlaGpuKernelsTest, AnUpdateBesideAnotherResultRunsOverAllPositions) {
  constexpr const char* kBody = R"(
      d = not(x)
      part = slice(d), slice={[2:4]}
      ROOT t = tuple(d, dynamic-update-slice(x, part, s32[] constant($0))))";
  EXPECT_THAT(CheckFusion("kLoop", absl::Substitute(kBody, 2)), IsTested());
  EXPECT_THAT(CheckFusion("kLoop", absl::Substitute(kBody, 1)), IsRefuted());
  EXPECT_THAT(CheckFusion("kLoop", absl::Substitute(kBody, 2), /*is_for_xla_gpu=*/false),
              IsRefuted());
}

TEST(XlaGpuKernelsTest, OtherKernelsMakeNoSuchPromise) {
  EXPECT_THAT(CheckFusion("kInput", kSideOutput, /*is_for_xla_gpu=*/false), IsRefuted());
  EXPECT_THAT(CheckFusion("kLoop", kTwoShapes, /*is_for_xla_gpu=*/false), IsRefuted());
  EXPECT_THAT(CheckFusion("kCustom", kSort, /*is_for_xla_gpu=*/false), IsRefuted());
  EXPECT_THAT(CheckFusion("kLoop", kSideOutput), IsRefuted());
}

TEST(XlaGpuKernelsTest, CatchesAReadThatIsOutOfStep) {
  EXPECT_THAT(CheckFusion("kInput", R"(
      backwards = reverse(x), dimensions={0}
      s = reduce(backwards, zero), dimensions={0}, to_apply=sum
      ROOT t = tuple(s, not(x)))"),
              IsRefuted());
  EXPECT_THAT(CheckFusion("kInput", R"(
      s = reduce(x, zero), dimensions={0}, to_apply=sum
      spread = s32[4] broadcast(s), dimensions={}
      ROOT t = tuple(s, subtract(x, spread)))"),
              IsRefuted());
  EXPECT_THAT(CheckFusion("kLoop", R"(
      b = s32[2,2]{1,0} bitcast(x)
      moved = s32[2,2]{0,1} negate(b)
      ROOT t = tuple(moved, not(x)))"),
              IsRefuted());
  EXPECT_THAT(CheckFusion("kCustom", R"(
      backwards = reverse(x), dimensions={0}
      ROOT t = sort(backwards, x), dimensions={0}, to_apply=less)"),
              IsRefuted());
}

}  // namespace
}  // namespace hlov
