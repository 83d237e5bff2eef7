#include "hlov/fuzz/trial/checked_compile.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/runtime/thread_pool.h"
#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/oracles/meaning/plain_form.h"
#include "hlov/proofs/check/check.h"

namespace hlov {

absl::StatusOr<Executable> CompileAndCheck(Module module, const Pipeline& pipeline,
                                           const CodeOptions& options) {
  HLOV_RETURN_IF_ERROR(PrepareToCompile(module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_ASSIGN_OR_RETURN(const Trace trace, RunTraced(pipeline, std::move(module)));
  const CheckReport report =
      CheckTrace(trace, {.runner = CompilerRunner(), .jobs = AvailableCores()});
  if (const CheckedStep* culprit = report.culprit()) {
    return absl::InternalError(absl::StrCat("hlov's compilation of ", trace.input->name,
                                            " is refuted: ", culprit->pass, " fails ",
                                            culprit->property, ": ", culprit->judgement.reason));
  }
  return BuildExecutable(trace.output(), trace.plan.value(), options);
}

}  // namespace hlov
