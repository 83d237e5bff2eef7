#include "hlov/passes/fusion/fusion_rules.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool IsPlain(const Instruction* op) { return op->shape.is_plain(); }

int64_t UpdatedElementCount(const Instruction& update) {
  if (update.Is(Opcode::kDynamicUpdateSlice)) return update.operand_shape(1).element_count();
  return update.operands.back()->shape.element_count();
}

}  // namespace

FusionRules::FusionRules(const Computation& computation, const Dataflow& dataflow,
                         const std::vector<bool>& overwritten, const FusionOptions& options)
    : computation_(computation),
      dataflow_(dataflow),
      overwritten_(overwritten),
      options_(options),
      pinned_(HasControlEdges(computation)) {}

bool FusionRules::CanLeadKernel(const Instruction& op) const {
  if (!HasElementForm(op) && !op.Is(Opcode::kScatter)) return false;
  if (IsLibraryCall(op)) return false;
  return IsPlain(&op) && absl::c_all_of(op.operands, IsPlain) && op.shape.byte_size() > 0;
}

bool FusionRules::CanBeInlined(const Instruction& op) const {
  if (op.Is(Opcode::kConstant)) return op.shape.is_scalar() && op.has_value();
  if (!CanLeadKernel(op) || !op.shape.is_array() || IsUpdate(op) || IsPinned(op)) return false;
  if (IsTiledProduct(op)) return true;
  return TermsPerElement(op) <= costs().max_inlined_terms && !IsSmallReadOfOverwritten(op);
}

bool FusionRules::IsSmallReadOfOverwritten(const Instruction& op) const {
  const bool reads_part =
      op.Is(Opcode::kSlice) || op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather);
  if (!reads_part) return false;
  const ValueId source = dataflow_[{op.operand(0), 0}];
  if (source == kNoValue || !overwritten_[source]) return false;
  return 2 * op.shape.element_count() <= op.operand_shape(0).element_count();
}

bool FusionRules::MustPrecede(const Instruction& update, int operand) const {
  return operand < TargetCount(update) || MayReadTarget(update, update.operand(operand));
}

bool FusionRules::MayReadTarget(const Instruction& update, Instruction* operand) const {
  // A single iteration reads before it writes.
  if (UpdatedElementCount(update) == 1) return false;

  absl::flat_hash_set<ValueId> targets;
  for (int i = 0; i < TargetCount(update); ++i) targets.insert(dataflow_[{update.operand(i), 0}]);

  std::vector<Instruction*> stack = {operand};
  absl::flat_hash_set<const Instruction*> seen;
  while (!stack.empty()) {
    Instruction* op = stack.back();
    stack.pop_back();
    const bool is_new = seen.insert(op).second;
    if (!is_new || !op->shape.is_array()) continue;
    if (targets.contains(dataflow_[{op, 0}]) || seen.size() > kMaxKernelMembers) return true;
    if (CanBeInlined(*op)) absl::c_copy(op->operands, std::back_inserter(stack));
  }
  return false;
}

}  // namespace hlov
