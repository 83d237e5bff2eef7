// Elementwise ops, data movement, gathers and iotas.
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"
#include "hlov/oracles/interpreter/single_element.h"

namespace hlov {
namespace {

class ElementwiseArray final : public LazyArray {
 public:
  ElementwiseArray(LazyHeap& heap, const Instruction& op, LazyArrays operands)
      : LazyArray(heap, op.shape, Memory::kRemembersOnceShared),
        selects_(op.Is(Opcode::kSelect)),
        apply_(op, heap.arithmetic()),
        operands_(std::move(operands)) {}

 private:
  LazyElement Compute(IntSpan index) override {
    // A scalar operand stands for every index.
    const auto read = [&](LazyArray* operand) {
      return operand->At(index.first(operand->shape().rank()));
    };
    LazyElements elements = {read(operands_[0])};
    if (selects_ && !elements[0].is_open())
      return read(operands_[elements[0].integer != 0 ? 1 : 2]);
    for (size_t i = 1; i < operands_.size(); ++i) elements.push_back(read(operands_[i]));
    return apply_(elements);
  }

  bool selects_;
  ElementOp apply_;
  LazyArrays operands_;
};

class BitcastArray final : public LazyArray {
 public:
  BitcastArray(LazyHeap& heap, const Instruction& op, LazyArray* operand)
      : LazyArray(heap, op.shape, Memory::kForgets),
        op_(op),
        reinterpret_(op, heap.arithmetic()),
        operand_(operand) {}

 private:
  LazyElement Compute(IntSpan index) override {
    const IntList source = IndexAtByte(op_.operand_shape(0), ByteOffset(op_.shape, index));
    return reinterpret_({operand_->At(source)});
  }

  const Instruction& op_;
  ElementOp reinterpret_;
  LazyArray* operand_;
};

class MovedArray final : public LazyArray {
 public:
  MovedArray(LazyHeap& heap, const Instruction& op, LazyArrays operands)
      : LazyArray(heap, op.shape, Memory::kForgets), op_(op), operands_(std::move(operands)) {
    if (op.Is(Opcode::kGather)) windows_ = std::make_unique<IndexedWindows>(op);
  }

 private:
  LazyElement Compute(IntSpan index) override {
    bool open = false;
    const auto read_index = [&](int operand, IntSpan at) {
      const LazyElement start = operands_[operand]->At(at);
      open |= start.is_open();
      return IndexValue(operands_[operand]->shape().type(), start.integer);
    };
    if (!visited_) NoteLandmarks(read_index);
    const auto read_start = [&](IntSpan at) { return read_index(1, at); };
    const OperandElement source =
        windows_
            ? OperandElement{0, *WindowedElement(*windows_, read_start, index, OutOfBounds::kClamp)}
            : SourceOf(op_, read_index, index);
    const LazyElement element = operands_[source.operand]->At(source.index);
    return open ? Opened(element) : element;
  }

  // Notes the first and last element that come from each piece.
  void NoteLandmarks(IndexReader read_index) {
    const auto note = [&](IntList first, IntSpan extents) {
      heap().NoteLandmark(shape().dimensions(), first);
      for (size_t d = 0; d < first.size(); ++d) first[d] += extents[d] - 1;
      heap().NoteLandmark(shape().dimensions(), first);
    };
    IntList corner(shape().rank(), 0);
    if (op_.Is(Opcode::kDynamicUpdateSlice)) {
      note(ClampedStarts(op_, read_index), op_.operand_shape(1).dimensions());
    } else if (op_.Is(Opcode::kConcatenate)) {
      const int64_t dimension = op_[attr::kDimensions][0];
      for (const Instruction* piece : op_.operands) {
        note(corner, piece->shape.dimensions());
        corner[dimension] += piece->shape.dimension(dimension);
      }
    } else if (op_.Is(Opcode::kPad)) {
      IntList extents = shape().dimensions();
      for (size_t d = 0; d < corner.size(); ++d) {
        const PaddingDimension& padding = op_[attr::kPadding][d];
        corner[d] = padding.low;
        extents[d] -= padding.low + padding.high;
      }
      note(corner, extents);
    }
    visited_ = !heap().stopped();
  }

  const Instruction& op_;
  LazyArrays operands_;
  std::unique_ptr<IndexedWindows> windows_;
  bool visited_ = false;
};

class IotaArray final : public LazyArray {
 public:
  IotaArray(LazyHeap& heap, const Instruction& op)
      : LazyArray(heap, op.shape, Memory::kForgets), dimension_(op[attr::kIotaDimension]) {}

 private:
  LazyElement Compute(IntSpan index) override {
    return Convert({.integer = index[dimension_]}, ElementType::kS64, shape().type(),
                   heap().arithmetic());
  }

  int64_t dimension_;
};

class OpenedArray final : public LazyArray {
 public:
  OpenedArray(LazyHeap& heap, LazyArray* array)
      : LazyArray(heap, array->shape(), Memory::kForgets), array_(array) {}

 private:
  LazyElement Compute(IntSpan index) override { return Opened(array_->At(index)); }

  LazyArray* array_;
};

}  // namespace

LazyArray* LazyMap(LazyHeap& heap, const Instruction& op, const LazyArrays& operands) {
  if (Family(op.opcode) == OpFamily::kMovement) return heap.New<MovedArray>(op, operands);
  if (!IsElementByElement(op)) return nullptr;
  if (op.Is(Opcode::kIota)) return heap.New<IotaArray>(op);
  if (op.Is(Opcode::kBitcast)) return heap.New<BitcastArray>(op, operands[0]);
  return heap.New<ElementwiseArray>(op, operands);
}

LazyArray* LazyOpened(LazyHeap& heap, LazyArray* array) { return heap.New<OpenedArray>(array); }

}  // namespace hlov
