#include "hlov/oracles/memory/stages_in_order.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/memory/in_step.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {
namespace {

bool IsViewOf(Instruction& value, const Instruction& parameter) {
  for (int leaf = 0; leaf < value.shape.leaf_count(); ++leaf) {
    if (Origin({&value, leaf}).instruction == &parameter) return true;
  }
  return false;
}

bool IsView(const Instruction& op) {
  return op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement) || op.Is(Opcode::kBitcast);
}

// Only views are followed, so the readers behind such an op would be missed.
bool HidesOperandBuffer(const Instruction* op) {
  if (IsView(*op)) return false;
  return !ForwardedLeaves(*op).empty() || !Overwrites(*op).empty() || RunsCalleesInMemory(*op) ||
         IsAsync(op->opcode);
}

// Positions are traced by the layouts inside a fusion, which must be those of the buffers.
bool KeepsLayouts(const Instruction& fusion, int operand) {
  const Computation& fused = *fusion.callee();
  return fused.parameter(operand)->shape == fusion.operand_shape(operand) &&
         fused.root()->shape == fusion.shape;
}

// True if every path from the parameter to a result is in step.
bool IsReadOnlyInStep(const Instruction& parameter) {
  const Computation& fused = *parameter.parent;
  absl::flat_hash_set<const Instruction*> dependent = {&parameter};
  for (const Instruction* op : fused.instructions()) {
    if (op == fused.root() && op->Is(Opcode::kTuple)) continue;
    for (const Instruction* operand : op->operands) {
      if (!dependent.contains(operand)) continue;
      if (!ReadsInStep(*op, *operand)) return false;
      dependent.insert(op);
    }
  }
  return true;
}

// True if one iteration of the stage reads an element of the operand and writes all results there.
bool StageReadsInStep(const Instruction& stage, int operand) {
  const Shape& source = stage.operand_shape(operand);
  const auto matches = [&](const Shape& leaf) { return HaveSamePositions(leaf, source); };
  if (!source.is_array() || !absl::c_all_of(stage.shape.leaves(), matches)) return false;
  if (!stage.Is(Opcode::kFusion)) return ReadsInStep(stage, *stage.operand(operand));
  return KeepsLayouts(stage, operand) && IsReadOnlyInStep(*stage.callee()->parameter(operand));
}

}  // namespace

bool StagesWorkInPlace(const Instruction& op, int leaf, int operand) {
  if (!HasStagesInOrder(op) || !KeepsLayouts(op, operand)) return false;
  const Computation& fused = *op.callee();
  if (absl::c_any_of(fused.instructions(), HidesOperandBuffer)) return false;
  const Instruction& parameter = *fused.parameter(operand);
  const Instruction& writer = *Origin({fused.root(), leaf}).instruction;
  // Nothing says when a result that no stage computes is written.
  if (writer.Is(Opcode::kParameter) || writer.Is(Opcode::kConstant)) return false;
  if (IsViewOf(*fused.root(), parameter)) return false;
  for (const Instruction* stage : fused.instructions()) {
    if (IsView(*stage) || stage->index < writer.index) continue;
    for (int i = 0; i < stage->operand_count(); ++i) {
      if (!IsViewOf(*stage->operand(i), parameter)) continue;
      if (stage != &writer || !StageReadsInStep(writer, i)) return false;
    }
  }
  return true;
}

}  // namespace hlov
