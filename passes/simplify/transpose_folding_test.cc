#include "hlov/passes/simplify/transpose_folding.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

int TransposesLeft(absl::string_view rest) {
  const Module module = Parse(absl::StrCat(R"(main {
    d = dot(f32[2,3,2] parameter(0), f32[2,3,2,2] parameter(1)), lhs_batch_dims={0}, rhs_batch_dims={0},
        lhs_contracting_dims={1}, rhs_contracting_dims={1} )",
                                           rest, "}"));
  return CountOps(AfterProvedPass(module, "transpose-folding"), Opcode::kTranspose);
}

TEST(TransposeFoldingTest, SwapsTheSidesOfADot) {
  EXPECT_EQ(TransposesLeft("ROOT r = transpose(d), dimensions={0,2,3,1}"), 0);
}

TEST(TransposeFoldingTest, LeavesOtherOrdersAndSharedDots) {
  EXPECT_EQ(TransposesLeft("ROOT r = transpose(d), dimensions={0,3,1,2}"), 1);
  EXPECT_EQ(TransposesLeft("t = transpose(d), dimensions={0,2,3,1} ROOT r = tuple(t, d)"), 1);
}

}  // namespace
}  // namespace hlov
