#include "hlov/passes/simplify/constant_folding.h"

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// A constant is stored in the executable, so a result may outgrow its first operand only up to
// this.
constexpr int64_t kMaxNewElements = 256;
// Values inside a callee are made anew on each call, so they must be small too.
constexpr int64_t kMaxBytesInCallee = 256;
// The interpreter's sum of this many floats is about as accurate as that of compiled code.
constexpr int64_t kMaxElementsInFloatSum = 256;
// Bounds the compile time that one instruction can take, and ends a loop that would not end.
constexpr int64_t kMaxSteps = 100'000;

bool CanEvaluate(const Instruction& op) {
  if (!op.shape.is_plain() || Family(op.opcode) == OpFamily::kEffect) return false;
  const bool is_elided = op.Is(Opcode::kConstant) && !op.has_value();
  if (is_elided) return false;
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (inner->shape.byte_size() > kMaxBytesInCallee || !CanEvaluate(*inner)) return false;
    }
  }
  return true;
}

bool HasOnlyConstantOperands(const Instruction& op) {
  const auto is_constant = [](const Instruction* operand) { return operand->has_value(); };
  return !op.operands.empty() && absl::c_all_of(op.operands, is_constant);
}

// The interpreter sums from left to right, so folding such a sum would make it less accurate.
bool IsLongFloatSum(const Instruction& op) {
  if (!IsSum(op) && !op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution)) return false;
  const auto rounds = [](const Shape& leaf) { return IsInexact(leaf.type()); };
  return absl::c_any_of(op.shape.leaves(), rounds) &&
         op.operand_shape(0).element_count() > kMaxElementsInFloatSum;
}

bool IsWorthFolding(const Instruction& op) {
  // A broadcast costs nothing once it is fused, and a barrier is there to stop this. A tuple of
  // constants is what folding makes.
  if (op.Is(Opcode::kBroadcast) || op.Is(Opcode::kOptBarrier) || op.Is(Opcode::kTuple)) {
    return false;
  }
  if (IsLongFloatSum(op)) return false;
  const int64_t max_elements = std::max(kMaxNewElements, op.operand_shape(0).element_count());
  return absl::c_all_of(op.shape.leaves(), [&](const Shape& leaf) {
    return leaf.is_array() && leaf.element_count() <= max_elements;
  });
}

Instruction* Fold(Instruction& op, Builder& builder) {
  if (!HasOnlyConstantOperands(op) || !IsWorthFolding(op) || !CanEvaluate(op)) return nullptr;
  Leaves operands;
  for (const Instruction* operand : op.operands) {
    absl::c_copy(operand->literals, std::back_inserter(operands));
  }
  Evaluator evaluator({.max_steps = kMaxSteps});
  const Leaves results = evaluator.Evaluate(op, operands);
  if (!evaluator.status().ok()) return nullptr;

  NoteDecision(decisions::kFoldsConstant);
  InstructionList constants;
  for (int leaf = 0; leaf < std::ssize(results); ++leaf) {
    // The constant keeps the layout that the op had.
    constants.push_back(builder.Constant(results[leaf].Reinterpreted(op.shape.leaf(leaf))));
  }
  return builder.Assemble(op.shape, constants);
}

}  // namespace

bool FoldConstants(Module& module) { return Rewrite(module, Fold); }

}  // namespace hlov
