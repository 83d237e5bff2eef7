#pragma once

#include <memory>

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/runtime/compiled_module.h"
#include "hlov/passes/catalog.h"

namespace hlov {

// Where a target's results may differ from the interpreter's even under strict_float.
struct TargetTraits {
  // The elements of a kernel run at once, so a false promise of unique indices is a race.
  bool is_massively_parallel = false;
  // Functions such as `exponential` do not come from the interpreter's math library.
  bool has_own_real_functions = false;
  bool has_own_complex_functions = false;
};

// Of one run. They may be too large for an integer.
struct RunCounts {
  double launches = 0;
  double traffic_bytes = 0;
  // Of the thread that has the most to do.
  double thread_steps = 0;
};

// A back end, set up with one CodeOptions. No other code asks which back end it is serving.
class Target {
 public:
  virtual ~Target() = default;

  // `cpu` or `gpu`. The simulator is a device of the second.
  virtual absl::string_view name() const = 0;
  virtual TargetTraits traits() const = 0;
  // Values for CodeOptions::processor, other than the default, whose code this host can run.
  virtual std::vector<std::string> OtherRunnableProcessors() const = 0;
  // For docs/ops.md.
  virtual std::string HowItRuns(Opcode opcode) const = 0;

  // The names of its passes, from the end of the simplifications up to copy insertion.
  virtual std::vector<std::string> OwnPasses() const = 0;
  // Its layouts, library calls, tiles and costs.
  virtual PassOptions pass_options() const = 0;

  // An error if code could be compiled, but not run here.
  virtual absl::Status CheckDevice() const = 0;
  // Code for the device that the options name.
  virtual absl::StatusOr<CompiledModule> Build(const Module& module,
                                               const BufferPlan& plan) const = 0;
  // The same, and code for any stand-in for that device, so that a saved file can be tried
  // anywhere.
  virtual absl::StatusOr<CompiledModule> BuildToSave(const Module& module,
                                                     const BufferPlan& plan) const {
    return Build(module, plan);
  }
  // None for a target that launches no kernels. `compiled` is what it built from the module.
  virtual std::optional<RunCounts> Counts(const Module& /*module*/,
                                          const CompiledModule& /*compiled*/) const {
    return std::nullopt;
  }
  // The plans of the kernels, as text.
  virtual absl::StatusOr<std::string> KernelText(const Module& /*module*/) const {
    return Unsupported("only the CPU's kernels can be listed");
  }
  virtual absl::StatusOr<std::string> LlvmText(const Module& module,
                                               const BufferPlan& plan) const = 0;
  // Assembly, or PTX.
  virtual absl::StatusOr<std::string> AssemblyText(const Module& module,
                                                   const BufferPlan& plan) const = 0;
};

std::unique_ptr<const Target> MakeTarget(const CodeOptions& options);

}  // namespace hlov
