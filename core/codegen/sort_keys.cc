#include "hlov/core/codegen/sort_keys.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/element_ops.h"

namespace hlov::codegen {
namespace {

// Finds whether one expression is another with the right element in place of the left.
class MirrorTest {
 public:
  bool AreMirrors(const Instruction& left, const Instruction& right) {
    const bool is_new = matched_.emplace(&left, &right).second;
    if (!is_new) return true;
    if (left.opcode != right.opcode || left.shape != right.shape) return false;
    if (left.Is(Opcode::kParameter))
      return left.parameter_number % 2 == 0 && right.parameter_number == left.parameter_number + 1;
    if (left.Is(Opcode::kConstant)) return left.literals == right.literals;
    if (!IsElementwise(left.opcode) && !left.Is(Opcode::kBitcastConvert)) return false;
    if (left.Is(Opcode::kReducePrecision) ||
        (left.Is(Opcode::kCompare) && !CompareAlike(left, right)))
      return false;
    return absl::c_equal(
        left.operands, right.operands,
        [&](const Instruction* x, const Instruction* y) { return AreMirrors(*x, *y); });
  }

 private:
  static bool CompareAlike(const Instruction& left, const Instruction& right) {
    const Comparison x(left);
    const Comparison y(right);
    return x.direction == y.direction && x.total_order == y.total_order;
  }

  // The first mismatch ends the search, so every pair that is met again has matched.
  absl::flat_hash_set<std::pair<const Instruction*, const Instruction*>> matched_;
};

}  // namespace

bool ComparesKeys(const Instruction& root) {
  if (!root.Is(Opcode::kCompare)) return false;
  const Comparison comparison(root);
  const ElementType type = root.operand_shape(0).type();
  const bool is_strict =
      comparison.direction == Direction::kLt || comparison.direction == Direction::kGt;
  const bool is_total = IsInteger(type) || (IsFloat(type) && comparison.total_order);
  return is_strict && is_total && MirrorTest().AreMirrors(*root.operand(0), *root.operand(1));
}

llvm::Value* ToAscendingBits(llvm::IRBuilderBase& builder, llvm::Value* key, ElementType type,
                             Direction direction) {
  if (IsFloat(type)) key = TotalOrderKey(builder, key, type);
  if (IsFloat(type) || IsSigned(type))
    key = builder.CreateXor(key, uint64_t{1} << (BitWidth(type) - 1));
  return direction == Direction::kGt ? builder.CreateNot(key) : key;
}

}  // namespace hlov::codegen
