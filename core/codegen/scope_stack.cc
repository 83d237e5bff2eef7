#include "hlov/core/codegen/scope_stack.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::codegen {

ScopeStack::ScopeStack(llvm::IRBuilderBase& builder) : builder_(builder), scopes_{Scope{}} {}

void ScopeStack::SetLanes(int lanes, llvm::Value* mask) {
  scopes_.back().lanes = lanes;
  scopes_.back().mask = mask;
}

llvm::BasicBlock* ScopeStack::EmitInner(llvm::BasicBlock* first, absl::FunctionRef<void()> emit) {
  scopes_.back().last_block = builder_.GetInsertBlock();
  scopes_.push_back({.id = next_id_++, .lanes = lanes(), .mask = mask()});
  builder_.SetInsertPoint(first);
  emit();
  scopes_.pop_back();
  // Hoisted code may have added blocks meanwhile.
  return scopes_.back().last_block;
}

void ScopeStack::HoistTo(int depth, absl::FunctionRef<void()> emit) {
  if (depth >= this->depth()) {
    emit();
    return;
  }
  llvm::BasicBlock* resume = builder_.GetInsertBlock();
  const llvm::SmallVector<Scope, 8> suspended(scopes_.begin() + depth + 1, scopes_.end());
  scopes_.resize(depth + 1);

  builder_.SetInsertPoint(scopes_.back().last_block);
  emit();
  scopes_.back().last_block = builder_.GetInsertBlock();

  scopes_.insert(scopes_.end(), suspended.begin(), suspended.end());
  builder_.SetInsertPoint(resume);
}

}  // namespace hlov::codegen
