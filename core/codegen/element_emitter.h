// Emits the code for one element of an HLO expression, at a symbolic index. That is all that fusion
// takes: asking for an element asks for the operand elements behind it, down to arrays in memory.
//
// Each element is emitted once for each index at which it is wanted, in the outermost scope that
// knows that index. So common subexpressions are shared and loop invariants are hoisted by
// construction, and the code is vectorized because a coordinate may stand for a vector of them.
//
// How one fused loop is emitted. Take this fusion, with eight lanes:
//
//   x = f32[3,20] parameter(0)
//   scale = f32[3] parameter(1)
//   wide = f32[3,20] broadcast(scale), dimensions={0}
//   ROOT product = f32[3,20] multiply(x, wide)
//
// 1. The back end picks the loops, and LoopNest opens a scope for each: i over the rows (depth 1),
//    v over the three vectors of a row (depth 2), and the lanes (depth 3), which are masked since 8
//    does not divide 20. The index is (i, 8v + lane). No code has been emitted for it.
// 2. KernelBody asks for `product` at that index, which asks for `x` and `wide` at the same one.
// 3. `x` is in memory, at the offset 20i + 8v + lane. The lanes are adjacent, so that is one
//    masked vector load (ir_array.h).
// 4. A broadcast only changes the index (movement.h), and asks for `scale` at (i). That is known at
//    depth 1, so its load is appended there, ahead of the loop over v (scope_stack.h). A scalar.
// 5. The multiply splats that scalar (element_ops.h), and KernelBody stores the result.
//
//   for i in [0, 3):
//     s = load scale[i]
//     for v in [0, 3):
//       mask = lane < 20 - 8v
//       masked store product[20i + 8v], (masked load x[20i + 8v]) * splat(s)
//
// A reduce, dot or convolution opens more loops in the scope of its own index (folds.h,
// products.h).
#pragma once

#include "hlov/core/codegen/arithmetic/element_ops.h"
#include "hlov/core/codegen/ir_array.h"
#include "hlov/core/codegen/movement.h"

namespace hlov::codegen {

class ElementEmitter {
 public:
  // Nothing is hoisted out of the nest's current scope.
  ElementEmitter(LoopNest& nest, const EmitOptions& options);
  ElementEmitter(const ElementEmitter&) = delete;
  ElementEmitter& operator=(const ElementEmitter&) = delete;

  // Elements of this position are to be loaded from memory.
  void Bind(Position position, IrArray array) { arrays_[position] = std::move(array); }
  const IrArray& BoundArray(Position position) const { return arrays_.at(position); }
  // This element of this op has been computed elsewhere.
  void Provide(const Instruction& op, const GuardedIndex& index, const IrElement& element);

  IrElement Emit(Position position, const GuardedIndex& index);
  IrElement EmitOperand(const Instruction& op, int64_t operand, const GuardedIndex& index) {
    return Emit({op.operand(operand), 0}, index);
  }
  // Inlines a call of a computation on scalars, or on one scalar for each lane.
  IrElements EmitCall(const Computation& computation, absl::Span<const IrElement> arguments);
  // The same for any value of such a computation.
  IrElements EmitCall(Instruction& result, absl::Span<const IrElement> arguments);

  // The depth of the scope in which an element at this index is emitted.
  int HoistDepth(const GuardedIndex& index) const { return std::max(index.depth(), min_depth_); }

  LoopNest& nest() const { return nest_; }
  const EmitOptions& options() const { return options_; }
  ElementOps& ops() { return ops_; }
  MovementEmitter& movement() { return movement_; }

 private:
  struct CacheKey {
    int scope_id;
    const Instruction* instruction;
    int leaf;
    Coordinates coordinates;
    llvm::Value* guard;

    bool operator==(const CacheKey&) const = default;
    template <typename H>
    friend H AbslHashValue(H state, const CacheKey& key) {
      return H::combine(std::move(state), key.scope_id, key.instruction, key.leaf, key.coordinates,
                        key.guard);
    }
  };

  CacheKey KeyOf(const Instruction& op, int leaf, const GuardedIndex& index) const;
  // The result of `emit`, from the cache or newly hoisted. The next call invalidates the reference.
  const IrElements& Cached(const Instruction& op, int leaf, const GuardedIndex& index,
                           absl::FunctionRef<IrElements()> emit);

  IrElement EmitConstant(Position position, const GuardedIndex& index);
  // Gives an element for each leaf, since a variadic op computes them all at once.
  IrElements Compute(const Instruction& op, const GuardedIndex& index);
  IrElements EmitElementwiseOperands(const Instruction& op, const GuardedIndex& index);
  IrElement EmitIota(const Instruction& op, const GuardedIndex& index);

  LoopNest& nest_;
  const EmitOptions options_;
  ElementOps ops_;
  MovementEmitter movement_;
  // The bound arrays' addresses and the arguments are not known outside this scope.
  const int min_depth_;
  // In an emitter that EmitCall made.
  absl::Span<const IrElement> arguments_;
  absl::flat_hash_map<Position, IrArray> arrays_;
  absl::flat_hash_map<CacheKey, IrElements> cache_;
};

}  // namespace hlov::codegen
