#include "hlov/proofs/values/annotations.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// A loop that reads the rows of an array from the last to the first.
Judgement JudgeSlice(absl::string_view config, int64_t trips, absl::string_view layout = "{1,0}") {
  const std::string array = absl::StrCat("s32[5000,3]", layout);
  const std::string body = absl::StrCat(R"(
      row = dynamic-slice(a, subtract(s32[] constant(4999), i), s32[] constant(0)),
          dynamic_slice_sizes={1,3}, backend_config={"dynamic_slice_config":{)",
                                        config, R"(}}
      ROOT r = tuple(next, a, add(b, row)))");
  const Module module = Parse(absl::StrCat(
      Loop({array, "s32[1,3]"}, body, trips), "ENTRY main { start = tuple(s32[] constant(0), ",
      array,
      " parameter(0), s32[1,3] parameter(1)) ROOT w = while(start), condition=test, body=body }"));
  return CheckAnnotations(module, {});
}

constexpr const char* kBackwards = R"("loop_index":"0","byte_offset":"59988","byte_stride":"-12")";

TEST(SliceClaimsTest, ATrueOneIsProved) {
  EXPECT_THAT(JudgeSlice(kBackwards, /*trips=*/5000), IsProved());
}

TEST(SliceClaimsTest, AWrongStrideOrLayoutIsRefuted) {
  EXPECT_THAT(
      JudgeSlice(R"("loop_index":"0","byte_offset":"59988","byte_stride":"-24")", /*trips=*/5000),
      IsRefuted("but starts at 59976"));
  EXPECT_THAT(JudgeSlice(R"("byte_offset":"59988","byte_stride":"0")", /*trips=*/5000),
              IsRefuted());
  EXPECT_THAT(JudgeSlice(kBackwards, /*trips=*/5000, "{0,1}"), IsRefuted());
}

// XLA's runtime clamps the claimed offset to the array, and not each index to its dimension.
TEST(SliceClaimsTest, AClampedStartHoldsOnlyAtTheEndsOfTheArray) {
  EXPECT_THAT(JudgeSlice(kBackwards, /*trips=*/5001), IsTested());
  EXPECT_THAT(CheckAnnotations(Parse(R"(main {
      ROOT r = dynamic-slice(s32[4,3] parameter(0), s32[] constant(0), s32[] constant(5)),
          dynamic_slice_sizes={1,1},
          backend_config={"dynamic_slice_config":{"byte_offset":"20","byte_stride":"0"}}
    })"),
                               {}),
              IsRefuted("but starts at 8"));
}

TEST(SliceClaimsTest, OneAboutAnOuterLoopOrWithAnotherKeyIsUnknown) {
  EXPECT_THAT(
      JudgeSlice(R"("loop_index":"1","byte_offset":"59988","byte_stride":"-12")", /*trips=*/5000),
      IsUnknown("dynamic_slice_config"));
  EXPECT_THAT(JudgeSlice(absl::StrCat(kBackwards, R"(,"tomorrow":"1")"), /*trips=*/5000),
              IsUnknown("dynamic_slice_config"));
}

}  // namespace
}  // namespace hlov
