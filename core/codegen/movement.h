// One element of an op that only moves data: the operand's element at another index.
#pragma once

#include "hlov/core/codegen/guarded_index.h"
#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"

namespace hlov::codegen {

class ElementEmitter;

class MovementEmitter {
 public:
  MovementEmitter(ElementEmitter& elements, LoopNest& nest, UnneededReads unneeded_reads)
      : elements_(elements), nest_(nest), bounds_(nest, unneeded_reads) {}

  // For any op of OpFamily::kMovement. For a bitcast, the element has the operand's type.
  IrElement Move(const Instruction& op, const GuardedIndex& index);

  // Where the window of a dynamic-slice or dynamic-update-slice starts, after clamping.
  Coordinates WindowStart(const Instruction& op);
  // The start of the window of a gather or scatter for one index of the windowed array. It is
  // clamped, and for a scatter `inside` is narrowed to where that changed nothing.
  Coordinates WindowStart(const Instruction& op, const IndexedWindows& windows,
                          const GuardedIndex& index, llvm::Value*& inside);
  // The index, in an array of the sizes `base`, under one tap of the window at `position`. `inside`
  // is narrowed to where the tap is neither on padding nor on a hole. None if it always is.
  std::optional<GuardedIndex> Tap(const Window& window, IntSpan base, const GuardedIndex& position,
                                  const Coordinates& tap, llvm::Value*& inside);

 private:
  IrElement Gather(const Instruction& op, const GuardedIndex& index);
  // The operand's element where its index map is defined, and `background` elsewhere.
  std::optional<IrElement> Overlay(const Instruction& op, int operand, const GuardedIndex& index,
                                   const std::optional<IrElement>& background);
  // Evaluates the operand's index map, and narrows `inside` to where it is defined. None if that is
  // nowhere.
  std::optional<GuardedIndex> MappedIndex(const Instruction& op, int operand,
                                          const GuardedIndex& index, llvm::Value*& inside);
  // Clamped, and zero for a coordinate that has none.
  Coordinates DynamicStarts(const IndexMap& map);
  // An element of `indices`, clamped to [0, last]. If `inside` is given, it is narrowed to where
  // that changed nothing.
  Affine ClampedStart(Position indices, const GuardedIndex& index, int64_t last,
                      llvm::Value** inside);
  // Which of `size` elements, placed `step` apart, lies at `coordinate`. Narrows `inside` to where
  // one does, and gives none if that is nowhere.
  std::optional<Affine> Undilate(const Affine& coordinate, int64_t size, int64_t step, Guard& guard,
                                 llvm::Value*& inside);

  ElementEmitter& elements_;
  LoopNest& nest_;
  BoundsChecker bounds_;
  // The results of ClampedStart, by scope id, value, signedness and `last`.
  absl::flat_hash_map<std::tuple<int, llvm::Value*, bool, int64_t>, Affine> starts_;
};

}  // namespace hlov::codegen
