// The loops for one instruction or fusion.
#pragma once

#include "hlov/core/codegen/kernel_body.h"

namespace hlov::cpu {

class LoopKernel {
 public:
  static absl::StatusOr<LoopKernel> For(Instruction& op, codegen::EmitOptions options);

  // The kernel is this many pieces, which may run on different threads.
  int64_t pieces() const { return pieces_; }
  // Emits the code that runs pieces [begin, end), which must not be empty.
  void Emit(llvm::IRBuilderBase& builder, codegen::ArrayOf array_of, llvm::Value* begin,
            llvm::Value* end) const;

 private:
  explicit LoopKernel(Instruction& op) : op_(&op), root_(&codegen::RootOf(op)) {}
  void PlanLoops();

  Instruction* op_;
  Instruction* root_;
  codegen::EmitOptions options_;

  // The iteration space, with the layout that its results have.
  Shape space_;
  // An iteration does all of this dimension, which the space then leaves out.
  std::optional<int64_t> running_;
  // All of it runs as one dimension.
  bool flat_ = false;
  // These dimensions, minor first, are numbered together as pieces. If there are none, each vector
  // of the innermost dimension is one.
  IntList outer_;
  codegen::LoopOrder inner_;
  int64_t pieces_ = 1;
};

}  // namespace hlov::cpu
