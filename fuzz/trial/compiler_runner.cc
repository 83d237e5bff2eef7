#include "hlov/fuzz/trial/compiler_runner.h"

#include "hlov/compiler/compile.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {

Runner CompilerRunner() {
  return [](Module module) -> absl::StatusOr<RunnableModule> {
    HLOV_RETURN_IF_ERROR(Verify(module));
    HLOV_RETURN_IF_ERROR(PrepareToCompile(module));
    const std::vector<std::string> needed = {
        "sequence-effects",   "dynamic-padder", "call-inliner", "tuple-simplifier",  "dce",
        "flatten-call-graph", "op-expander",    "dce",          "layout-assignment", "fusion",
        "copy-insertion",     "scheduler"};
    HLOV_ASSIGN_OR_RETURN(const Pipeline pipeline, PipelineOf(needed));
    HLOV_RETURN_IF_ERROR(RunPasses(pipeline.passes, module));
    HLOV_ASSIGN_OR_RETURN(const BufferPlan plan, AssignBuffers(module));
    HLOV_ASSIGN_OR_RETURN(const Executable executable, BuildExecutable(module, plan, {}));
    return [executable](const Leaves& arguments, Host& host) {
      // Threads that outlived the run would be missing in a process that forks afterwards.
      ThreadPool pool(AvailableCores());
      return executable.Run(arguments, {.host = &host, .pool = &pool});
    };
  };
}

}  // namespace hlov
