// Emits the code for one element of an expression, at a symbolic index. That is all that fusion
// takes: asking for an element asks for the operand elements behind it.
#pragma once

#include "hlov/core/codegen/element_ops.h"

namespace hlov::codegen {

// True if a reduce may combine its elements in any order, also as vectors.
bool MayReorder(const Instruction& reduce, const EmitOptions& options);

// The type in which one accumulator is to sum this many terms. A long sum of f32 is kept in f64, so
// that its error does not grow with its length.
ElementType TypeForSum(ElementType type, int64_t terms, const EmitOptions& options);

// The dimension that runs fastest in memory, leaving out those of size one.
std::optional<int64_t> MinorDimension(const Shape& shape);

// True for a reduce or dot that is best run with the lanes on what it folds, not on its result.
bool FoldsAcrossLanes(const Instruction& op, const EmitOptions& options);

// The lanes for a loop over `size` elements, using up to `registers` registers for each value.
int LanesFor(int64_t size, const EmitOptions& options, int registers = 1);

class ElementEmitter {
 public:
  ElementEmitter(LoopNest& nest, const EmitOptions& options);

  // Elements of this position are loaded from memory.
  void Bind(Position position, IrArray array) { arrays_[position] = std::move(array); }
  // This element of this op has been computed elsewhere.
  void Provide(const Instruction& op, const GuardedIndex& index, const IrElement& element) {
    emitted_[{nest_.scope_id(HomeOf(index)), &op, 0, index.coordinates, index.guard.value}] = {
        element};
  }
  IrElement Emit(Position position, const GuardedIndex& index);
  // Calls a computation on scalars, or on one scalar for each lane.
  IrElements Apply(const Computation& computation, absl::Span<const IrElement> arguments);

  // Combines two partial results of a reduce that may have come in either order.
  IrElements Merge(const Computation& reducer, IrElements a, IrElements b);

  // Where the window of a dynamic-slice or dynamic-update-slice starts, after clamping.
  Coordinates WindowStart(const Instruction& op);
  // The start of the window of a gather or scatter for one index of the windowed array. It is
  // clamped; `inside` is narrowed to where that changed nothing.
  Coordinates WindowStart(const Instruction& op, const IndexedWindows& windows,
                          const GuardedIndex& index, llvm::Value*& inside);
  // The element under one tap of a window, if it can be inside the array; see LoopNest::Restrict.
  std::optional<GuardedIndex> Tap(const Window& window, IntSpan base, const GuardedIndex& position,
                                  const Coordinates& tap, llvm::Value*& inside);

  LoopNest& nest() const { return nest_; }
  ElementOps& ops() { return ops_; }

 private:
  struct Key {
    int scope;
    const Instruction* instruction;
    int leaf;
    Coordinates coordinates;
    llvm::Value* guard;

    bool operator==(const Key&) const = default;
    template <typename H>
    friend H AbslHashValue(H state, const Key& key) {
      return H::combine(std::move(state), key.scope, key.instruction, key.leaf, key.coordinates,
                        key.guard);
    }
  };

  // One step of a fold: the elements to combine, unless `inside` is false or there are none.
  struct FoldTerm {
    IrElements elements;
    llvm::Value* inside = nullptr;
  };
  struct Fold {
    IntList sizes;
    std::vector<ElementType> types;
    IrElements initial;
    std::function<FoldTerm(const Coordinates&)> step;
    std::function<IrElements(const IrElements&, const IrElements&)> combine;
    // Combines the lanes' results, if `combine` does not.
    std::function<IrElements(const IrElements&, const IrElements&)> merge;
    // All that `combine` does is to add.
    bool is_sum = false;
    // The dimension to run in lanes, which reorders the fold.
    std::optional<int64_t> across_lanes;
  };

  IrElement Operand(const Instruction& op, int64_t operand, const GuardedIndex& index) {
    return Emit({op.operand(operand), 0}, index);
  }
  int HomeOf(const GuardedIndex& index) const { return std::max(index.depth(), floor_); }
  IrElements Compute(const Instruction& op, const GuardedIndex& index);
  IrElement Constant(const Instruction& op, int leaf, const GuardedIndex& index);
  IrElement BitcastConvert(const Instruction& op, const GuardedIndex& index);

  // In movement.cc.
  IrElement Move(const Instruction& op, const GuardedIndex& index);
  IrElement Concatenate(const Instruction& op, const GuardedIndex& index);
  IrElement Pad(const Instruction& op, const GuardedIndex& index);
  IrElement UpdateSlice(const Instruction& op, const GuardedIndex& index);
  Affine ClampedStart(Position indices, const GuardedIndex& index, int64_t last,
                      llvm::Value** inside);
  // The element of a dimension that has `size` elements `step` apart at `coordinate`.
  std::optional<Affine> Undilate(const Affine& coordinate, int64_t size, int64_t step, Guard& guard,
                                 llvm::Value*& inside);

  // In folds.cc.
  IrElements Reduce(const Instruction& op, const GuardedIndex& index);
  IrElement Dot(const Instruction& op, const GuardedIndex& index);
  IrElement Convolution(const Instruction& op, const GuardedIndex& index);
  IrElement SumOfProducts(const Instruction& op, IntList sizes, std::optional<int64_t> across_lanes,
                          const std::function<FoldTerm(const Coordinates&)>& factors);
  IrElements Run(const Fold& fold);
  IrElements RunInWiderTypes(const Fold& sum, const std::vector<ElementType>& types);
  IrElements RunAcrossLanes(const Fold& fold);

  LoopNest& nest_;
  EmitOptions options_;
  ElementOps ops_;
  // Nothing is emitted outside this scope, where the arguments of an applied computation are known.
  int floor_;
  absl::Span<const IrElement> arguments_;
  absl::flat_hash_map<Position, IrArray> arrays_;
  absl::flat_hash_map<Key, IrElements> emitted_;
  absl::flat_hash_map<std::tuple<int, llvm::Value*, bool, int64_t>, Affine> starts_;
};

}  // namespace hlov::codegen
