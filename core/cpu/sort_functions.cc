#include "hlov/core/cpu/sort_functions.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/element_emitter.h"
#include "hlov/core/cpu/micro_kernels.h"

namespace hlov::cpu {
namespace {

using llvm::Value;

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

bool ComparesKeys(const Instruction& root) {
  if (!root.Is(Opcode::kCompare)) return false;
  const Comparison comparison(root);
  const ElementType type = root.operand_shape(0).type();
  const bool is_strict =
      comparison.direction == Direction::kLt || comparison.direction == Direction::kGt;
  const bool is_total = IsInteger(type) || (IsFloat(type) && comparison.total_order);
  return is_strict && is_total && MirrorTest().AreMirrors(*root.operand(0), *root.operand(1));
}

// An unsigned integer of the same width, which is lower for an element that comes earlier.
Value* ToAscendingBits(llvm::IRBuilderBase& b, const Instruction& compare, Value* key) {
  const ElementType type = compare.operand_shape(0).type();
  if (IsFloat(type)) key = codegen::TotalOrderKey(b, key, type);
  if (IsFloat(type) || IsSigned(type)) key = b.CreateXor(key, uint64_t{1} << (BitWidth(type) - 1));
  return Comparison(compare).direction == Direction::kGt ? b.CreateNot(key) : key;
}

// The comparator's arguments, from the two offsets.
codegen::IrElements LoadArguments(codegen::LoopNest& nest, const Instruction& sort, Value* arrays,
                                  Value* left, Value* right) {
  llvm::IRBuilderBase& b = nest.builder();
  codegen::IrElements arguments;
  for (int i = 0; i < sort.operand_count(); ++i) {
    const int64_t count = sort.operand_shape(i).element_count();
    const codegen::IrArray array{
        .address = b.CreateLoad(b.getPtrTy(), b.CreateConstGEP1_64(b.getPtrTy(), arrays, i)),
        .shape = Shape::Array(sort.operand_shape(i).type(), {count})};
    for (Value* side : {left, right}) {
      const codegen::Affine offset = nest.indices().FromValue(side, count - 1);
      arguments.push_back(Load(nest, array, {.coordinates = {offset}}));
    }
  }
  return arguments;
}

}  // namespace

llvm::Function* EmitSortFunction(const Instruction& sort, const codegen::EmitOptions& options,
                                 llvm::Module& code, RoutineSpec& spec) {
  llvm::IRBuilder<> b(code.getContext());
  Instruction& root = *sort.callee()->root();
  const bool has_keys = ComparesKeys(root);
  llvm::Function* function =
      has_keys ? NewFunction(code, b.getInt64Ty(), {b.getPtrTy(), b.getInt64Ty()})
               : NewFunction(code, b.getInt8Ty(), {b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty()});
  b.SetInsertPoint(llvm::BasicBlock::Create(code.getContext(), "", function));
  codegen::LoopNest nest(b);
  const codegen::IrElements arguments = LoadArguments(
      nest, sort, function->getArg(0), function->getArg(1), function->getArg(has_keys ? 1 : 2));
  codegen::ElementEmitter emitter(nest, options);
  Value* result = emitter.EmitCall(has_keys ? *root.operand(0) : root, arguments)[0].value;
  if (has_keys) {
    result = ToAscendingBits(b, root, result);
    spec = KeySortSpec{.sort = std::get<SortSpec>(spec),
                       .key_bytes = ByteWidth(root.operand_shape(0).type())};
  }
  b.CreateRet(b.CreateZExt(result, function->getReturnType()));
  return function;
}

}  // namespace hlov::cpu
