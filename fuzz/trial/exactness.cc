#include "hlov/fuzz/trial/exactness.h"

#include <cmath>

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

// Sums of products of such numbers stay far below 2^24, in any order.
constexpr double kLargestExact = 1024;

bool AnyOp(const Module& module, absl::FunctionRef<bool(const Instruction&)> test) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (test(*op)) return true;
    }
  }
  return false;
}

bool GivesFloats(const Instruction* op) {
  return absl::c_any_of(op->shape.leaves(),
                        [](const Shape& leaf) { return IsInexact(leaf.type()); });
}

bool TouchesFloats(const Instruction& op) {
  return GivesFloats(&op) || absl::c_any_of(op.operands, GivesFloats);
}

bool FoldsByMultiplying(const Instruction& op) {
  if (Family(op.opcode) != OpFamily::kArray || op.Is(Opcode::kMap)) return false;
  return absl::c_any_of(
      op.callees, [](const Computation* callee) { return callee->root()->Is(Opcode::kMultiply); });
}

bool MayRound(const Instruction& op) {
  if (!TouchesFloats(op)) return false;
  if (!KeepsWholeNumbers(op.opcode)) return true;
  // These two can tell the sign of a zero.
  if (op.Is(Opcode::kBitcast) && op.shape.type() != op.operand_shape(0).type()) return true;
  if (op.Is(Opcode::kCompare) && Comparison(op).total_order) return true;
  // In another order, a product can overflow before it meets its zero.
  if (FoldsByMultiplying(op)) return true;
  return absl::c_any_of(op.shape.leaves(), [](const Shape& leaf) {
    return IsNarrowFloat(leaf.type()) || IsComplex(leaf.type());
  });
}

// The ops that apply a scalar function to elements of their first operand's type.
bool AppliesFunction(const Instruction& op) {
  return IsElementwise(op.opcode) || op.Is(Opcode::kCholesky) || op.Is(Opcode::kTriangularSolve);
}

// Infinities pass too, since a maximum or minimum starts from one.
bool HasOnlySmallWholeFloats(const Literal& array) {
  if (!IsFloat(array.type())) return true;
  for (int64_t i = 0; i < array.size(); ++i) {
    const double value = array.Real(i);
    if (std::isinf(value)) continue;
    if (value != std::floor(value) || std::fabs(value) > kLargestExact) return false;
  }
  return true;
}

}  // namespace

bool KeepsWholeNumbers(Opcode opcode) { return Info(opcode).exactness == Exactness::kWhole; }

bool MayBeExact(const Module& module) { return !AnyOp(module, MayRound); }

bool IsExactRun(const Module& module, const Leaves& arguments, int64_t max_steps) {
  if (!MayBeExact(module)) return false;
  bool is_exact = true;
  const auto watch = [&](const Instruction&, const Leaves& value) {
    if (!absl::c_all_of(value, HasOnlySmallWholeFloats)) is_exact = false;
  };
  RecordingHost host;
  const bool ended =
      Interpret(module, arguments, {.host = &host, .max_steps = max_steps, .watch = watch}).ok();
  return ended && is_exact;
}

bool HasFloats(const Module& module) { return AnyOp(module, TouchesFloats); }

bool HasOp(const Module& module, Opcode opcode) {
  return AnyOp(module, [&](const Instruction& op) { return op.Is(opcode); });
}

bool HasComplexFunction(const Module& module) {
  return AnyOp(module, [](const Instruction& op) {
    if (!AppliesFunction(op) || !IsComplex(op.operand_shape(0).type())) return false;
    // The magnitude of a complex number takes a square root.
    return !KeepsWholeNumbers(op.opcode) || op.Is(Opcode::kAbs);
  });
}

bool HasRealLibraryFunction(const Module& module) {
  return AnyOp(module, [](const Instruction& op) {
    if (op.Is(Opcode::kRng)) return op[attr::kDistribution] == Distribution::kNormal;
    return AppliesFunction(op) && IsFloat(op.operand_shape(0).type()) &&
           Info(op.opcode).exactness == Exactness::kApprox;
  });
}

}  // namespace hlov
