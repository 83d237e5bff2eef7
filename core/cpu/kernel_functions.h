// Kernels that are functions of their own:
//
//   void kernel(ptr addresses, i64 begin, i64 end)
//
// The addresses are those of OperandsAndResults. So kernels that differ only in their buffers, as
// in the layers of a model, are compiled once.
#pragma once

#include "hlov/core/analysis/value_numbering.h"
#include "hlov/core/cpu/kernel_plan.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hlov::cpu {

class KernelFunctions {
 public:
  KernelFunctions(llvm::Module& code, const codegen::EmitOptions& options)
      : code_(code), options_(options) {}

  llvm::Function* For(const KernelPlan& plan);

 private:
  std::string KeyOf(const Instruction& op);
  llvm::Function* Emit(const KernelPlan& plan) const;

  llvm::Module& code_;
  const codegen::EmitOptions& options_;
  ValueNumbering numbering_;
  absl::flat_hash_map<std::string, llvm::Function*> by_key_;
};

}  // namespace hlov::cpu
