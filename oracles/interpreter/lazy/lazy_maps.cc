// Elementwise ops, data movement, gathers and iotas.
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/oracles/meaning/reads.h"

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

// The operands of an op that moves data, for one element of its result.
class OperandReader : public meaning::Numbers {
 public:
  using Value = LazyElement;

  explicit OperandReader(const LazyArrays& operands) : operands_(operands) {}

  LazyElement Read(int operand, IntSpan index) const {
    const LazyElement element = operands_[operand]->At(index);
    return has_open_index_ ? Opened(element) : element;
  }
  int64_t ClampedIndex(int operand, IntSpan index, int64_t low, int64_t high) {
    const LazyElement start = operands_[operand]->At(index);
    has_open_index_ |= start.is_open();
    return std::clamp(IndexValue(operands_[operand]->shape().type(), start.integer), low, high);
  }

 private:
  const LazyArrays& operands_;
  bool has_open_index_ = false;
};

class MovedArray final : public LazyArray {
 public:
  MovedArray(LazyHeap& heap, const Instruction& op, LazyArrays operands)
      : LazyArray(heap, op.shape, Memory::kForgets), op_(op), operands_(std::move(operands)) {
    if (op.Is(Opcode::kGather)) windows_ = std::make_unique<IndexedWindows>(op);
  }

 private:
  LazyElement Compute(IntSpan index) override {
    OperandReader reader(operands_);
    if (!visited_) NoteLandmarks(reader);
    if (windows_) return meaning::GatheredElement(reader, *windows_, index);
    return meaning::MovedElement(reader, op_, index);
  }

  // Notes the first and last element that come from each piece.
  void NoteLandmarks(OperandReader& reader) {
    const auto note = [&](IntList first, IntSpan extents) {
      heap().NoteLandmark(shape().dimensions(), first);
      for (size_t d = 0; d < first.size(); ++d) first[d] += extents[d] - 1;
      heap().NoteLandmark(shape().dimensions(), first);
    };
    IntList corner(shape().rank(), 0);
    if (op_.Is(Opcode::kDynamicUpdateSlice)) {
      note(meaning::WindowStart(reader, op_), op_.operand_shape(1).dimensions());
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
