#include "hlov/fuzz/trial/exactness.h"

#include <cmath>

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

// Sums of products of such numbers stay far below 2^24, in any order.
constexpr double kLargestExact = 1024;

bool TouchesFloats(const Instruction& op) {
  const auto inexact = [](const Instruction* each) {
    return absl::c_any_of(each->shape.leaves(),
                          [](const Shape& leaf) { return IsInexact(leaf.type()); });
  };
  return inexact(&op) || absl::c_any_of(op.operands, inexact);
}

bool AnyOp(const Module& module, absl::FunctionRef<bool(const Instruction*)> test) {
  return absl::c_any_of(module.PostOrder(), [&](const Computation* computation) {
    return absl::c_any_of(computation->instructions(), test);
  });
}

bool MayRound(const Instruction* op) {
  if (!TouchesFloats(*op)) return false;
  const bool reinterprets =
      op->Is(Opcode::kBitcast) && op->shape.type() != op->operand_shape(0).type();
  // In another order, a product can overflow before it meets its zero.
  const bool multiplies_up = !op->Is(Opcode::kMap) && Family(op->opcode) == OpFamily::kArray &&
                             absl::c_any_of(op->callees, [](const Computation* callee) {
                               return callee->root()->Is(Opcode::kMultiply);
                             });
  return !KeepsWholeNumbers(op->opcode) || reinterprets || multiplies_up ||
         (op->Is(Opcode::kCompare) && Comparison(*op).total_order) ||
         absl::c_any_of(op->shape.leaves(), [](const Shape& leaf) {
           return IsNarrowFloat(leaf.type()) || IsComplex(leaf.type());
         });
}

}  // namespace

bool KeepsWholeNumbers(Opcode opcode) { return Info(opcode).exactness == Exactness::kWhole; }

bool HasOp(const Module& module, Opcode opcode) {
  return AnyOp(module, [&](const Instruction* op) { return op->Is(opcode); });
}

bool HasInexactCall(const Module& module, bool real_too) {
  return AnyOp(module, [&](const Instruction* op) {
    if (op->Is(Opcode::kRng))
      return real_too && (*op)[attr::kDistribution] == Distribution::kNormal;
    const bool solves = op->Is(Opcode::kCholesky) || op->Is(Opcode::kTriangularSolve);
    if (!IsElementwise(op->opcode) && !solves) return false;
    const Exactness exactness = Info(op->opcode).exactness;
    const ElementType type = op->operand_shape(0).type();
    // The magnitude of a complex number takes a square root.
    if (IsComplex(type)) return exactness != Exactness::kWhole || op->Is(Opcode::kAbs);
    return real_too && IsFloat(type) && exactness == Exactness::kApprox;
  });
}

bool HasFloats(const Module& module) {
  return AnyOp(module, [](const Instruction* op) { return TouchesFloats(*op); });
}

bool MayBeExact(const Module& module) { return !AnyOp(module, MayRound); }

bool IsExactRun(const Module& module, const Leaves& arguments, int64_t max_steps) {
  bool exact = MayBeExact(module);
  const auto inspect = [&](const Instruction&, const Leaves& value) {
    for (const Literal& leaf : value) {
      for (int64_t i = 0; i < leaf.size() && IsFloat(leaf.type()); ++i) {
        exact &= std::isinf(leaf.Real(i)) || (leaf.Real(i) == std::floor(leaf.Real(i)) &&
                                              std::fabs(leaf.Real(i)) <= kLargestExact);
      }
    }
  };
  RecordingHost host;
  return Interpret(module, arguments, {&host, max_steps, inspect}).ok() && exact;
}

}  // namespace hlov
