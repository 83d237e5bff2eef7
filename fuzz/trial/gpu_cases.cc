#include "hlov/fuzz/trial/gpu_cases.h"

#include "hlov/core/base/files.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/trial/exactness.h"
#include "hlov/fuzz/trial/trial.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {

absl::StatusOr<bool> WriteGpuCase(uint64_t seed, Backend backend, const std::string& stem) {
  const Trial trial = GenerateTrial(seed, backend);
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(trial.module));
  // With no host, it refuses any effect that the run reaches.
  const absl::StatusOr<Interpretation> expected =
      Interpret(module, trial.inputs, {.max_steps = kMaxTrialSteps});
  if (!expected.ok() || expected->unspecified) return false;
  if (HasComplexFunction(module) || HasRealLibraryFunction(module)) return false;
  if (!trial.options.strict_float && !IsExactRun(module, trial.inputs, kMaxTrialSteps))
    return false;

  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), {trial.options}));
  HLOV_ASSIGN_OR_RETURN(const CompiledModule compiled,
                        MakeTarget(trial.options)->BuildToSave(lowered.module, lowered.plan));
  HLOV_RETURN_IF_ERROR(WriteFile(stem + ".hlovx", Serialize(compiled)));
  HLOV_RETURN_IF_ERROR(WriteNpz(stem + ".inputs.npz", "arg", trial.inputs));
  HLOV_RETURN_IF_ERROR(WriteNpz(stem + ".expected.npz", "out", expected->results));
  return true;
}

}  // namespace hlov
