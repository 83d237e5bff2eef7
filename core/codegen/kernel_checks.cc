#include "hlov/core/codegen/kernel_checks.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/kernel/kernel_forms.h"

namespace hlov::codegen {
namespace {

// The emitter needs no code for these: it takes the element from an argument or an operand.
bool PassesElementsOn(const Instruction& op) {
  return op.Is(Opcode::kParameter) || op.Is(Opcode::kTuple) || op.Is(Opcode::kCopy) ||
         op.Is(Opcode::kGetTupleElement) || op.Is(Opcode::kOptBarrier);
}

absl::Status CheckCallees(const Instruction& op) {
  for (const Computation* callee : op.callees) HLOV_RETURN_IF_ERROR(CheckCallable(*callee));
  return absl::OkStatus();
}

absl::Status CheckElementForm(const Instruction& op) {
  if (!HasElementForm(op) && !PassesElementsOn(op)) {
    return Unsupported(Describe(op), ": generated code cannot run this op here");
  }
  return CheckCallees(op);
}

// One loop writes all results, so they must have the same dimensions, and only the root may update
// one in place.
bool HasOneIterationSpace(Instruction& op) {
  const Instruction& root = RootOf(op);
  const Instruction* update = Info(root.opcode).storage == Storage::kUpdates ? &root : nullptr;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    if (UpdateBehind(op, leaf) != update) return false;
    if (op.shape.leaf(leaf).dimensions() != op.shape.leaf(0).dimensions()) return false;
  }
  return true;
}

}  // namespace

absl::Status CheckCallable(const Computation& computation) {
  for (const Instruction* op : computation.instructions()) {
    HLOV_RETURN_IF_ERROR(CheckElementForm(*op));
  }
  return absl::OkStatus();
}

absl::Status CheckKernel(Instruction& op) {
  const Instruction& root = RootOf(op);
  for (const Instruction* inner : InstructionsIn(op)) {
    if (IsNarrowSum(*inner)) {
      return Unsupported(Describe(*inner), ": op-expander must widen this sum first");
    }
    const bool is_scatter_root = inner == &root && IsScatterLike(root);
    if (!is_scatter_root) HLOV_RETURN_IF_ERROR(CheckElementForm(*inner));
  }
  HLOV_RETURN_IF_ERROR(CheckCallees(root));
  if (!HasOneIterationSpace(op)) {
    return Unsupported(Describe(op), ": generated code cannot run a fusion of this form");
  }
  return absl::OkStatus();
}

}  // namespace hlov::codegen
