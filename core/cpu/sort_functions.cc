#include "hlov/core/cpu/sort_functions.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/element_emitter.h"
#include "hlov/core/codegen/sort_keys.h"
#include "hlov/core/cpu/micro_kernels.h"

namespace hlov::cpu {
namespace {

using llvm::Value;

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
  const bool has_keys = codegen::ComparesKeys(root);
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
    result = codegen::ToAscendingBits(b, result, root.operand_shape(0).type(),
                                      Comparison(root).direction);
    spec = KeySortSpec{.sort = std::get<SortSpec>(spec),
                       .key_bytes = ByteWidth(root.operand_shape(0).type())};
  }
  b.CreateRet(b.CreateZExt(result, function->getReturnType()));
  return function;
}

}  // namespace hlov::cpu
