// The control flow of one kernel: loops, branches, and the step from one iteration to a vector.
// element_emitter.h has a worked example of a whole kernel.
//
// Each method opens a scope on the ScopeStack and calls `emit` for its body. An induction variable
// is passed on as a symbolic Affine, which knows its range and the scope that it belongs to.
#pragma once

#include "hlov/core/codegen/index_emitter.h"
#include "hlov/core/codegen/scope_stack.h"

namespace hlov::codegen {

// How to run over the elements of an array.
struct LoopOrder {
  // Outermost first.
  IntList dimensions;
  // For the innermost dimension.
  int lanes = 1;
  // Straight-line code with constant coordinates.
  bool unroll = false;
};

// What a vector loop does if its lanes do not divide its dimension.
enum class TailStrategy : uint8_t {
  // One body, which is masked in every iteration.
  kMaskEveryVector,
  // The body is emitted twice: with no mask for the full vectors, and masked for the last one.
  kSeparateTail,
};

class LoopNest {
 public:
  using Body = absl::FunctionRef<void(const Affine&)>;
  using IndexedBody = absl::FunctionRef<void(const Coordinates&)>;

  // Starts where the builder stands. Each method leaves it standing after the code.
  explicit LoopNest(llvm::IRBuilderBase& builder,
                    TailStrategy tails = TailStrategy::kMaskEveryVector)
      : builder_(builder), tails_(tails), scopes_(builder), indices_(scopes_) {}
  LoopNest(const LoopNest&) = delete;
  LoopNest& operator=(const LoopNest&) = delete;

  llvm::IRBuilderBase& builder() const { return builder_; }
  ScopeStack& scopes() { return scopes_; }
  IndexEmitter& indices() { return indices_; }
  // At most how often the code so far runs the body of an innermost loop.
  double trips() const { return trips_; }

  // A null condition is true, and opens no scope.
  void If(llvm::Value* condition, absl::FunctionRef<void()> emit);

  // Runs over [0, count), which may be empty.
  void For(int64_t count, Body emit);
  // Runs over [begin, end), which must be a part of [0, limit) that is not empty.
  void ForRange(llvm::Value* begin, llvm::Value* end, int64_t limit, Body emit);

  // Runs the coordinates from `vector * lanes` on as the lanes of one vector. Those from `size` on
  // are masked off. Such scopes do not nest.
  void InLanes(const Affine& vector, int lanes, int64_t size, Body emit);

  // Runs over the dimensions in `order`. The coordinates of the others are those of `base`, or 0.
  void ForEach(IntSpan sizes, const LoopOrder& order, Coordinates base, IndexedBody emit);
  void ForEach(IntSpan sizes, const LoopOrder& order, IndexedBody emit);

 private:
  llvm::BasicBlock* NewBlock();
  // The body of InLanes, in a scope that is already open. It is masked unless lanes divides size.
  void EmitVector(const Affine& vector, int lanes, int64_t size, Body emit);
  // The loops of ForEach from `order.dimensions[level]` inwards.
  void EmitLoops(IntSpan sizes, const LoopOrder& order, size_t level, Coordinates& coordinates,
                 IndexedBody emit);

  llvm::IRBuilderBase& builder_;
  const TailStrategy tails_;
  ScopeStack scopes_;
  IndexEmitter indices_;
  // Of the loop body that is being emitted.
  double trips_ = 0;
};

}  // namespace hlov::codegen
