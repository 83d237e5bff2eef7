#include "hlov/testing/pass_matchers.h"

#include "hlov/passes/simplify/cse.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::HasSubstr;

bool SwapSubtractions(Module& module) {
  const std::vector<Instruction*> ops = OpsOf(module, Opcode::kSubtract);
  for (Instruction* op : ops) std::swap(op->operands[0], op->operands[1]);
  return !ops.empty();
}

const Pass kRight{"right", EliminateCommonSubexpressions};
const Pass kWrong{"wrong", SwapSubtractions};

std::string Complaint(const testing::Matcher<Pass>& matcher, const Pass& pass) {
  testing::StringMatchResultListener listener;
  EXPECT_FALSE(matcher.MatchAndExplain(pass, &listener));
  return listener.str();
}

TEST(PassMatchersTest, IsProvedOnNeedsAChangeAndAProof) {
  const char* text = "main { x = s32[2] parameter(0) ROOT r = subtract(not(x), add(not(x), x)) }";
  EXPECT_THAT(kRight, IsProvedOn(text));
  EXPECT_THAT(Complaint(IsProvedOn(text), kWrong), HasSubstr("equivalence is refuted"));
  EXPECT_EQ(Complaint(IsProvedOn("main { ROOT x = s32[] parameter(0) }"), kRight),
            "it changed nothing");
}

TEST(PassMatchersTest, ARandomModuleThatFailsIsShownAsAFinding) {
  EXPECT_THAT(kRight, SurvivesRandomModules(20));
  EXPECT_THAT(Complaint(SurvivesRandomModules(200), kWrong),
              testing::AllOf(HasSubstr("// culprit: wrong"), HasSubstr(" subtract(")));
}

}  // namespace
}  // namespace hlov
