#include "hlov/passes/simplify/conditional_simplifier.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", SimplifyConditionals});
}

TEST(ConditionalSimplifierTest, InlinesTheBranchThatAConstantSelects) {
  for (const auto& [selector, kept] : {std::pair("0", Opcode::kNegate),
                                       {"1", Opcode::kNot},
                                       {"-3", Opcode::kNot},
                                       {"9", Opcode::kNot}}) {
    const Module module = After(absl::StrCat(R"(
      a { ROOT r = negate(s32[] parameter(0)) }
      b { ROOT r = not(s32[] parameter(0)) }
      ENTRY main { x = s32[] parameter(0) ROOT r = conditional(s32[] constant()",
                                             selector, "), x, x), branch_computations={a, b} }"));
    EXPECT_EQ(module.entry()->root()->opcode, kept) << selector;
  }
}

TEST(ConditionalSimplifierTest, TakesTheFirstBranchForTrue) {
  const Module module = After(R"(
    a { ROOT r = negate(s32[] parameter(0)) }
    b { ROOT r = not(s32[] parameter(0)) }
    ENTRY main {
      x = s32[] parameter(0)
      ROOT r = conditional(pred[] constant(true), x, x), true_computation=a, false_computation=b
    })");
  EXPECT_EQ(module.entry()->root()->opcode, Opcode::kNegate);
}

}  // namespace
}  // namespace hlov
