// The loops for one instruction or fusion.
//
// A kernel keeps the contract that the in-place rules assume: an iteration reads all that it needs
// before it writes, and writes one element of every result.
#pragma once

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::cpu {

using AddressOf = absl::FunctionRef<llvm::Value*(Position)>;

class Kernel {
 public:
  static absl::StatusOr<Kernel> For(Instruction& op, codegen::EmitOptions options);

  // Roughly how many operations on elements it takes.
  double work() const { return work_; }
  // The kernel is this many pieces, which may run on different threads.
  int64_t pieces() const { return pieces_; }
  // Emits the code that runs pieces [begin, end), which must not be empty.
  void Emit(llvm::IRBuilderBase& builder, AddressOf address_of, llvm::Value* begin,
            llvm::Value* end) const;

 private:
  explicit Kernel(Instruction& op)
      : op_(&op), root_(op.Is(Opcode::kFusion) ? op.callee()->root() : &op) {}
  void PlanLoops();
  void EmitLoops(codegen::ElementEmitter& emitter, absl::Span<const codegen::ArrayRef> results,
                 llvm::Value* begin, llvm::Value* end) const;
  void EmitScatter(codegen::ElementEmitter& emitter,
                   absl::Span<const codegen::ArrayRef> results) const;
  void EmitSelectAndScatter(codegen::ElementEmitter& emitter,
                            const codegen::ArrayRef& result) const;

  Instruction* op_;
  Instruction* root_;
  codegen::EmitOptions options_;
  double work_ = 0;

  // The iteration space, with the layout that its results have.
  Shape space_;
  // All of it runs as one dimension.
  bool flat_ = false;
  // These dimensions, minor first, are numbered together as pieces. If there are none, each vector
  // of the innermost dimension is one.
  IntList outer_;
  codegen::LoopOrder inner_;
  int64_t pieces_ = 1;
};

// Checks that a reducer, comparator or other applied computation has only ops with an element form.
absl::Status CheckApplied(const Computation& computation);

// True if a complex number occurs anywhere in the op or its callees. Those are never vectorized.
bool InvolvesComplex(const Instruction& op);

}  // namespace hlov::cpu
