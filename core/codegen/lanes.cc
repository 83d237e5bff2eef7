#include "hlov/core/codegen/lanes.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::codegen {

bool IsVector(const llvm::Value* value) { return value->getType()->isVectorTy(); }

int LaneCount(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Type* TypeLike(const llvm::Value* like, llvm::Type* scalar) {
  return like->getType()->getWithNewType(scalar);
}

llvm::Value* IntLike(const llvm::Value* like, uint64_t number) {
  return llvm::ConstantInt::get(like->getType(), number);
}

llvm::Value* SplatLike(llvm::IRBuilderBase& builder, llvm::Value* value, const llvm::Value* like) {
  if (IsVector(value) || !IsVector(like)) return value;
  return builder.CreateVectorSplat(LaneCount(like), value);
}

llvm::Value* And(llvm::IRBuilderBase& builder, llvm::Value* a, llvm::Value* b) {
  if (!a) return b;
  if (!b) return a;
  llvm::Value* left = SplatLike(builder, a, b);
  llvm::Value* right = SplatLike(builder, b, a);
  return builder.CreateAnd(left, right);
}

llvm::Value* LaneNumbers(llvm::Type* integer, int lanes) {
  llvm::SmallVector<llvm::Constant*> numbers;
  for (int lane = 0; lane < lanes; ++lane) numbers.push_back(llvm::ConstantInt::get(integer, lane));
  return llvm::ConstantVector::get(numbers);
}

llvm::Value* FirstLanesMask(llvm::IRBuilderBase& builder, llvm::Value* count, int lanes) {
  llvm::Type* i32 = builder.getInt32Ty();
  llvm::Value* counts = builder.CreateVectorSplat(lanes, builder.CreateTrunc(count, i32));
  return builder.CreateICmpULT(LaneNumbers(i32, lanes), counts);
}

}  // namespace hlov::codegen
