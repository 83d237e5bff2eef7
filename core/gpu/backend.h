// The GPU back end: a scheduled module and its buffer plan in, kernels and their launches out.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/runtime/compiled_module.h"

namespace llvm {
class Module;
}

namespace hlov::gpu {

// The forms in which the kernels are wanted.
struct KernelForms {
  bool ptx = false;
  bool simulation = false;
};

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options, KernelForms forms);

// The kernels as LLVM IR, before they are made for a GPU or for the simulator.
absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options);

// ---- The steps of Build.

// In program.cc. Writes the kernels into `code`. It trusts each loop's `known_trip_count`.
absl::StatusOr<CompiledModule> EmitProgram(const Module& module, const BufferPlan& plan,
                                           const CodeOptions& options, llvm::Module& code);
// In ptx.cc and simulation.cc. Both use up the code.
absl::Status AddPtx(llvm::Module& code, const std::string& processor, Program& program);
absl::Status AddSimulation(llvm::Module& code, Program& program);

}  // namespace hlov::gpu
