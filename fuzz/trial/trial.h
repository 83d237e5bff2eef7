// One trial: a module and its inputs, through the compiler, the checks and the native code.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hlov/compiler/compile.h"
#include "hlov/core/base/random.h"
#include "hlov/fuzz/trial/failure.h"
#include "hlov/fuzz/trial/pass_orders.h"
#include "hlov/fuzz/trial/result_check.h"
#include "hlov/fuzz/trial/verdict_counts.h"
#include "hlov/passes/decisions.h"
#include "hlov/proofs/check/check.h"

namespace hlov {

// The interpreter's limit for one run of a trial's module.
inline constexpr int64_t kMaxTrialSteps = 2'000'000;

// What is under test.
enum class FuzzTarget : uint8_t {
  // hlov's passes, buffer assignment and a back end.
  kSelf,
  // The prover: it must not prove a mutated step of the compilation that a run shows to be wrong.
  kProver,
  // Real XLA, through jaxlib.
  kXla,
  // XLA's compiler for a GPU, which needs none. Its steps are checked, and nothing runs.
  kXlaGpu,
};

inline bool IsXla(FuzzTarget target) {
  return target == FuzzTarget::kXla || target == FuzzTarget::kXlaGpu;
}
inline constexpr absl::string_view kFuzzTargetNames[] = {"self", "prover", "xla", "xla-gpu"};
inline absl::string_view Name(FuzzTarget target) {
  return kFuzzTargetNames[static_cast<int>(target)];
}
absl::StatusOr<FuzzTarget> FuzzTargetNamed(absl::string_view name);

struct Trial {
  // HLO text, so that what runs is exactly what a finding stores.
  std::string module;
  Leaves inputs;
  // A list that establishes kReadyForBuffers goes on to a buffer plan and native code.
  std::vector<std::string> passes;
  // For the other inputs and the orders that the checks draw.
  uint64_t seed = 0;
  CodeOptions options;
  FuzzTarget target = FuzzTarget::kSelf;
  // For XLA, each as `name=value`.
  std::vector<std::string> xla_flags;
  // For XLA: only these inputs are run, and the module may be too large for the interpreter.
  bool any_floats = false;
};

// Draws the inputs, passes and options for a module that can be run.
absl::StatusOr<Trial> DrawTrial(const Module& module, Random& random,
                                Backend backend = Backend::kCpu);
Trial GenerateTrial(uint64_t seed, Backend backend = Backend::kCpu);

// The culprit of a fault in the code that the trial's back end generates.
std::string BackendCulprit(const Trial& trial);
// What is `seen` when that code writes to an argument that it was only lent.
std::string OverwrittenArgumentText(size_t argument);

// A trial that passed has neither a failure nor a reason to be skipped.
struct TrialResult {
  std::optional<Failure> failure;
  // Why the trial could not be finished, if it could not.
  std::optional<std::string> skipped;
  VerdictCounts verdicts;
  // The inputs that show the failure, where they are not the trial's.
  std::optional<Leaves> inputs;
  // Of the results and effects of compiled code.
  ElementCounts elements;
  DecisionCounts decisions;
};

struct TrialOptions {
  // How many mutants of textbook rewrites a trial of the prover starts with.
  int rewrite_mutants = 80;
  // Passes that a trial may name besides hlov's.
  std::vector<Pass> own_passes;
  // May change the pipeline before it runs.
  std::function<void(Pipeline&)> edit_pipeline = [](Pipeline&) {};
  bool run_native_code = true;
  // For XLA with any floats: if false, a wrong result is blamed on `xla`, which saves checking a
  // dump.
  bool names_pass = true;
  // Shown the compilation and the verdicts on it.
  std::function<void(const Trace&, const CheckReport&)> checked = [](const Trace&,
                                                                     const CheckReport&) {};
  // Told each stage as it starts: the culprit, should the process die or hang from now on.
  std::function<void(absl::string_view)> entering = [](absl::string_view) {};
};

// FailedPrecondition means that the machine lacks something, and any other error that the trial
// itself is malformed.
absl::StatusOr<TrialResult> RunTrial(const Trial& trial, const TrialOptions& options = {});

}  // namespace hlov
