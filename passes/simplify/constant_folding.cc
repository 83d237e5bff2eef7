#include "hlov/passes/simplify/constant_folding.h"

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

constexpr int64_t kMaxNewElements = 256;
constexpr int64_t kMaxSteps = 100'000;

bool IsKnown(const Instruction& op) {
  if (!op.shape.is_plain() || Family(op.opcode) == OpFamily::kEffect ||
      (op.Is(Opcode::kConstant) && !op.has_value()))
    return false;
  return absl::c_all_of(op.callees, [](const Computation* callee) {
    return absl::c_all_of(callee->instructions(), [](const Instruction* inner) {
      return inner->shape.byte_size() <= kMaxNewElements && IsKnown(*inner);
    });
  });
}

bool WorthFolding(const Instruction& op) {
  // A broadcast costs nothing once it is fused, and a barrier is there to stop this.
  if (op.operands.empty() || op.Is(Opcode::kBroadcast) || op.Is(Opcode::kOptBarrier) ||
      op.Is(Opcode::kTuple))
    return false;
  if (!absl::c_all_of(op.operands, [](const Instruction* operand) { return operand->has_value(); }))
    return false;
  // The interpreter sums from left to right, and compiled code is more accurate.
  const bool sums = IsSum(op) || op.Is(Opcode::kDot) || op.Is(Opcode::kConvolution);
  const bool rounds =
      absl::c_any_of(op.shape.leaves(), [](const Shape& leaf) { return IsInexact(leaf.type()); });
  if (sums && rounds && op.operand_shape(0).element_count() > kMaxNewElements) return false;
  return absl::c_all_of(op.shape.leaves(), [&](const Shape& leaf) {
    return leaf.is_array() &&
           leaf.element_count() <= std::max(kMaxNewElements, op.operand_shape(0).element_count());
  });
}

}  // namespace

bool FoldConstants(Module& module) {
  return Rewrite(module, [](Instruction& op, Builder& builder) -> Instruction* {
    if (!WorthFolding(op) || !IsKnown(op)) return nullptr;
    Leaves operands;
    for (const Instruction* operand : op.operands)
      absl::c_copy(operand->literals, std::back_inserter(operands));
    Evaluator evaluator({.max_steps = kMaxSteps});
    const Leaves results = evaluator.Evaluate(op, operands);
    if (!evaluator.status().ok()) return nullptr;
    InstructionList leaves;
    for (int leaf = 0; leaf < std::ssize(results); ++leaf)
      leaves.push_back(builder.Constant(results[leaf].Reinterpreted(op.shape.leaf(leaf))));
    return builder.Assemble(op.shape, leaves);
  });
}

}  // namespace hlov
