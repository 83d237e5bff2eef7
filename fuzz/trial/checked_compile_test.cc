#include "hlov/fuzz/trial/checked_compile.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(CheckedCompileTest, ARefutedStepGivesNoExecutable) {
  const Module module =
      Parse("main { ROOT r = subtract(s32[4] parameter(0), s32[4] parameter(1)) }");
  Pipeline pipeline = PipelineFor({});
  EXPECT_THAT(CompileAndCheck(module.Clone(), pipeline, {}), IsOk());

  const auto swap_operands = [](Module& edited) {
    absl::c_reverse(edited.entry()->root()->operands);
    return true;
  };
  pipeline.passes.insert(pipeline.passes.begin() + 1, {"swap-operands", swap_operands});
  EXPECT_THAT(CompileAndCheck(module.Clone(), pipeline, {}), FailsWith("refuted: swap-operands"));
}

}  // namespace
}  // namespace hlov
