#include "hlov/passes/simplify/algebraic_simplifier.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", SimplifyAlgebra});
}

bool Changes(absl::string_view text) {
  Module module = Parse(text);
  return SimplifyAlgebra(module);
}

TEST(AlgebraicSimplifierTest, AppliesOnlyExactIdentities) {
  EXPECT_EQ(After("main { ROOT r = multiply(add(f32[] parameter(0), f32[] constant(-0)), f32[] "
                  "constant(1)) }")
                .entry()
                ->size(),
            1);
  EXPECT_FALSE(Changes("main { ROOT r = add(f32[] parameter(0), f32[] constant(0)) }"));
  EXPECT_EQ(After("main { t = transpose(f32[2,3] parameter(0)), dimensions={1,0} ROOT r = "
                  "transpose(t), dimensions={1,0} }")
                .entry()
                ->size(),
            1);
}

TEST(AlgebraicSimplifierTest, KeepsTheCopyThatGivesABitcastItsLayout) {
  EXPECT_FALSE(Changes(R"(main {
    x = s32[2,3]{1,0} parameter(0)
    turned = s32[2,3]{0,1} copy(x)
    ROOT r = s32[6] bitcast(turned)
  })"));
}

}  // namespace
}  // namespace hlov
