#include "hlov/oracles/memory/xla_gpu_kernels.h"

#include "hlov/oracles/memory/in_step.h"

namespace hlov {
namespace {

// How a fused value depends on one parameter.
enum class Dependence : uint8_t {
  kNone,
  // Each element needs only the parameter's element at the same position in memory.
  kInStep,
  // It is the result of a reduction of such a value, or part of that reduction's epilogue.
  kReduced,
  kOther,
};

Dependence Through(const Instruction& op, const Instruction& operand, Dependence of_operand,
                   FusionKind kind) {
  using enum Dependence;
  if (of_operand == kNone || ReadsInStep(op, operand)) return of_operand;
  if (of_operand == kReduced && op.Is(Opcode::kGetTupleElement)) return kReduced;
  // In a kLoop fusion, a reduction is a loop inside one thread.
  const bool is_kernels_reduction = op.Is(Opcode::kReduce) && kind == FusionKind::kInput &&
                                    operand.shape.dimensions() == op.operand_shape(0).dimensions();
  return of_operand == kInStep && is_kernels_reduction ? kReduced : kOther;
}

Dependence Join(Dependence a, Dependence b) {
  if (a == Dependence::kNone) return b;
  if (b == Dependence::kNone || a == b) return a;
  return Dependence::kOther;
}

// True if all reads of the parameter are in step with the writes of that result.
bool IsReadInStep(const Instruction& parameter, int leaf, FusionKind kind) {
  const Computation& fused = *parameter.parent;
  const Instruction& root = *fused.root();
  if (!root.Is(Opcode::kTuple) || root.operand_count() != root.shape.leaf_count()) return false;
  std::vector<Dependence> dependences(fused.size(), Dependence::kNone);
  dependences[parameter.index] = Dependence::kInStep;
  for (const Instruction* op : fused.instructions()) {
    if (op == &root) continue;
    Dependence& dependence = dependences[op->index];
    for (const Instruction* operand : op->operands) {
      dependence = Join(dependence, Through(*op, *operand, dependences[operand->index], kind));
    }
    if (dependence == Dependence::kOther) return false;
  }
  return dependences[root.operand(leaf)->index] == Dependence::kInStep;
}

// A fused sort works in the buffers of its results, as a bare one does.
bool IsOnlySorted(const Instruction& parameter, int leaf) {
  const Instruction& root = *parameter.parent->root();
  if (!root.Is(Opcode::kSort) || root.operand(leaf) != &parameter) return false;
  int64_t uses = 0;
  for (const Instruction* op : parameter.parent->instructions()) {
    uses += absl::c_count(op->operands, &parameter);
  }
  return uses == 1 && HaveSamePositions(parameter.shape, root.shape.leaf(leaf));
}

}  // namespace

bool IsXlaGpuLoopOverPositions(const Instruction& op) {
  if (!op.Is(Opcode::kFusion) || !op.parent->module().is_for_xla_gpu) return false;
  const Instruction& root = *op.callee()->root();
  if (op[attr::kFusionKind] != FusionKind::kLoop || !root.Is(Opcode::kTuple)) return false;
  const auto is_update = [](const Instruction* result) {
    while (result->Is(Opcode::kBitcast)) result = result->operand(0);
    return result->Is(Opcode::kDynamicUpdateSlice);
  };
  return !absl::c_all_of(root.operands, is_update);
}

bool XlaGpuKernelWorksInPlace(const Instruction& fusion, int leaf, int operand) {
  const Instruction& parameter = *fusion.callee()->parameter(operand);
  if (!parameter.shape.is_array()) return false;
  // Positions are traced by the layouts inside the fusion, which must be those of the buffers.
  const bool agree_on_layouts =
      HaveSamePositions(parameter.shape, fusion.operand_shape(operand)) &&
      HaveSamePositions(fusion.callee()->root()->shape.leaf(leaf), fusion.shape.leaf(leaf));
  if (!agree_on_layouts) return false;
  const FusionKind kind = fusion[attr::kFusionKind];
  switch (kind) {
    case FusionKind::kLoop:
    case FusionKind::kInput: return IsReadInStep(parameter, leaf, kind);
    case FusionKind::kCustom: return IsOnlySorted(parameter, leaf);
    case FusionKind::kOutput: return false;
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
