// The loops and branches that are open while a kernel is emitted, and hoisting out of them.
//
// Depth 0 is where the kernel starts, and each loop body or taken branch is one deeper. The block
// ahead of a scope gets its terminator only once that scope is finished. Until then code can still
// be appended to it, and such code dominates everything in the scope. That is how loop invariants
// are hoisted as they are emitted, with no pass of LLVM's.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

namespace llvm {
class BasicBlock;
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace hlov::codegen {

class ScopeStack {
 public:
  explicit ScopeStack(llvm::IRBuilderBase& builder);

  llvm::IRBuilderBase& builder() const { return builder_; }
  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  // Tells the scope that is open at this depth from all others, closed ones too. A cache of emitted
  // values has it in its key, so that no value is used where it does not dominate.
  int id(int depth) const { return scopes_[depth].id; }

  // How many iterations the current scope runs at once, as the lanes of vectors.
  int lanes() const { return scopes_.back().lanes; }
  // The active lanes, or null if all are.
  llvm::Value* mask() const { return scopes_.back().mask; }
  // Sets both, for the current scope and those that are opened inside it.
  void SetLanes(int lanes, llvm::Value* mask);

  // Emits an inner scope that starts in `first`, and leaves the builder at its end. Returns the
  // last block of the outer scope, from which the caller must branch to `first`.
  llvm::BasicBlock* EmitInner(llvm::BasicBlock* first, absl::FunctionRef<void()> emit);

  // Appends code to the scope at `depth`, ahead of the scopes that are open inside it. While `emit`
  // runs, that scope is the current one, so it may open loops of its own.
  void HoistTo(int depth, absl::FunctionRef<void()> emit);

 private:
  struct Scope {
    int id = 0;
    // Where its code ends so far. Kept only while an inner scope is open.
    llvm::BasicBlock* last_block = nullptr;
    int lanes = 1;
    llvm::Value* mask = nullptr;
  };

  llvm::IRBuilderBase& builder_;
  std::vector<Scope> scopes_;
  int next_id_ = 1;
};

}  // namespace hlov::codegen
