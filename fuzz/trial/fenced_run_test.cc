#include "hlov/fuzz/trial/fenced_run.h"

#include <gtest/gtest.h>

#include "hlov/compiler/compile.h"
#include "hlov/core/text/parser.h"

namespace hlov {
namespace {

Executable NegateOfFive() {
  return *Compile(*ParseModule("ENTRY main { ROOT r = s32[5] negate(s32[5] parameter(0)) }"));
}

TEST(FencedRunTest, GivesTheResultsOfAPlainRun) {
  const Executable executable = NegateOfFive();
  Literal input(Shape::Array(ElementType::kS32, {5}));
  input.SetInt(4, 7);
  for (const FencedEnd end : {FencedEnd::kFirst, FencedEnd::kLast}) {
    const NativeRun outcome = *RunFenced(executable, {input}, end, {});
    EXPECT_EQ(outcome.results[0].Int(4), -7);
    EXPECT_EQ(outcome.arguments_afterwards[0], input);
  }
}

TEST(FencedRunDeathTest, CrashesOnAReadOfOneElementTooMany) {
  const Shape four = Shape::Array(ElementType::kS32, {4});
  CompiledModule compiled = NegateOfFive().compiled();
  compiled.layout.arguments[0].shape = four;
  const Executable executable = *Executable::Create(compiled);
  EXPECT_DEATH(RunFenced(executable, {Literal(four)}, FencedEnd::kLast, {}).IgnoreError(), "");
}

}  // namespace
}  // namespace hlov
