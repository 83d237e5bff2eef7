#include "hlov/core/kernel/reducers.h"

namespace hlov::codegen {
namespace {

// The error of a sum this short stays below 1e-5, even if all of its roundings go one way.
constexpr int64_t kMaxTermsInF32 = 256;

// True if the reducer is one op on its two parameters, which gives the same bits in any order.
bool IsExactInAnyOrder(const Computation& reducer) {
  const Instruction& root = *reducer.root();
  const bool is_one_op = reducer.size() == 3 && root.operand_count() == 2 &&
                         root.operand(0) != root.operand(1) && root.shape.is_scalar();
  if (!is_one_op) return false;
  if (root.Is(Opcode::kMaximum) || root.Is(Opcode::kMinimum)) return true;
  if (IsInexact(root.shape.type())) return false;
  return root.Is(Opcode::kAdd) || root.Is(Opcode::kMultiply) || root.Is(Opcode::kAnd) ||
         root.Is(Opcode::kOr) || root.Is(Opcode::kXor);
}

// True if the computation works on vectors of any width just as it does on scalars.
bool IsScalarArithmetic(const Computation& computation) {
  return absl::c_all_of(computation.instructions(), [](const Instruction* op) {
    if (op->Is(Opcode::kTuple)) return true;
    return op->shape.is_scalar() && (IsElementwise(op->opcode) || op->operands.empty());
  });
}

}  // namespace

IntList ReducedDimensions(const Instruction& reduce) {
  IntList dimensions = reduce[attr::kDimensions];
  absl::c_sort(dimensions);
  return dimensions;
}

bool MayReorder(const Instruction& reduce, const EmitOptions& options) {
  const Computation& reducer = *reduce.callee();
  if (!IsScalarArithmetic(reducer)) return false;
  return !options.strict_float || IsExactInAnyOrder(reducer);
}

std::optional<int> CarriedIndex(const Computation& reducer) {
  const Instruction& root = *reducer.root();
  if (!root.Is(Opcode::kTuple)) return std::nullopt;
  const int count = root.operand_count();
  // From the end, since the values usually come first and may be integers too.
  for (int i = count - 1; i >= 0; --i) {
    const Instruction& result = *root.operand(i);
    if (!result.Is(Opcode::kSelect) || !IsInteger(result.shape.type())) continue;
    const auto choices = {result.operand(1), result.operand(2)};
    const auto sides = {reducer.parameter(i), reducer.parameter(count + i)};
    if (absl::c_is_permutation(choices, sides)) return i;
  }
  return std::nullopt;
}

ElementType TypeForSum(ElementType type, int64_t terms, const EmitOptions& options) {
  if (options.strict_float || terms <= kMaxTermsInF32) return type;
  if (type == ElementType::kF32) return ElementType::kF64;
  if (type == ElementType::kC64) return ElementType::kC128;
  return type;
}

}  // namespace hlov::codegen
