// Recognizes the folds that only add, for op_views.h.
//
// The reducer is evaluated on symbols. In one that folds a single array, the parameters are kLeft
// and kRight, `add(y, copy(x))` is kSum, and `add(x, x)` or `maximum(x, y)` is kOther.
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

struct Symbol {
  enum class Kind : uint8_t { kLeft, kRight, kSum, kOther };

  Kind kind = Kind::kOther;
  // Which of the arrays that are folded together it belongs to.
  int array = 0;

  bool operator==(const Symbol&) const = default;
};
// One for each leaf of a value.
using Symbols = std::vector<Symbol>;

Symbol Add(Symbol a, Symbol b) {
  const Symbol left = {Symbol::Kind::kLeft, a.array};
  const Symbol right = {Symbol::Kind::kRight, a.array};
  const bool adds_both_sides = (a == left && b == right) || (a == right && b == left);
  if (!adds_both_sides) return {};
  return {Symbol::Kind::kSum, a.array};
}

Symbols Evaluate(const Computation& computation, const std::vector<Symbols>& arguments);

// It sees through calls, copies and tuples, so that the passes which add and remove those do not
// change how a sum rounds.
Symbols Evaluate(const Instruction& op, const std::vector<Symbols>& operands) {
  if (op.Is(Opcode::kAdd)) return {Add(operands[0][0], operands[1][0])};
  if (op.Is(Opcode::kCall) || op.Is(Opcode::kFusion)) return Evaluate(*op.callee(), operands);
  if (op.Is(Opcode::kGetTupleElement)) {
    const auto first = operands[0].begin() + op.operand_shape(0).first_leaf(op[attr::kIndex]);
    return Symbols(first, first + op.shape.leaf_count());
  }
  if (op.Is(Opcode::kCopy) || op.Is(Opcode::kTuple) || op.Is(Opcode::kOptBarrier)) {
    Symbols leaves;
    for (const Symbols& operand : operands) absl::c_copy(operand, std::back_inserter(leaves));
    return leaves;
  }
  return Symbols(op.shape.leaf_count());
}

Symbols Evaluate(const Computation& computation, const std::vector<Symbols>& arguments) {
  std::vector<Symbols> values(computation.size());
  for (const Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kParameter)) {
      values[op->index] = arguments[op->parameter_number];
      continue;
    }
    std::vector<Symbols> operands;
    for (const Instruction* operand : op->operands) operands.push_back(values[operand->index]);
    values[op->index] = Evaluate(*op, operands);
  }
  return values[computation.root()->index];
}

}  // namespace

bool IsSum(const Instruction& op) {
  if (!op.Is(Opcode::kReduce) && !op.Is(Opcode::kReduceWindow) && !op.Is(Opcode::kScatter)) {
    return false;
  }
  const int count = VariadicCount(op);
  std::vector<Symbols> arguments(2 * count);
  Symbols sums;
  for (int array = 0; array < count; ++array) {
    arguments[array] = {{Symbol::Kind::kLeft, array}};
    arguments[count + array] = {{Symbol::Kind::kRight, array}};
    sums.push_back({Symbol::Kind::kSum, array});
  }
  return Evaluate(*op.callee(), arguments) == sums;
}

bool IsNarrowSum(const Instruction& op) {
  bool has_narrow_result = false;
  for (const Shape& leaf : op.shape.leaves()) {
    if (!IsNarrowFloat(leaf.type())) continue;
    // Such a type has no zero, so nothing in it is a sum's identity.
    if (Info(leaf.type()).specials == Specials::kPowersOfTwo) return false;
    has_narrow_result = true;
  }
  if (!has_narrow_result || !IsSum(op)) return false;
  if (!op.Is(Opcode::kScatter)) return true;
  // With one update for each element there is nothing to accumulate.
  const IntList windows = Pick(op.operands.back()->shape.dimensions(), IndexedWindows(op).batch);
  return !op[attr::kUniqueIndices] && Product(windows) > 1;
}

}  // namespace hlov
