// The part of ElementEmitter for ops that only move data: index arithmetic.
#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {

Affine ElementEmitter::ClampedStart(Position indices, const GuardedIndex& index, int64_t last,
                                    llvm::Value** inside) {
  llvm::IRBuilderBase& b = nest_.builder();
  const ElementType type = indices.shape().type();
  const IrElement start = Emit(indices, index);
  const int home = HomeOf(index);
  const auto widened = [&] {
    return b.CreateIntCast(start.value, start.value->getType()->getWithNewBitWidth(64),
                           IsSigned(type));
  };
  if (inside) {
    llvm::Value* value = widened();
    *inside =
        nest_.And(*inside, b.CreateICmpULE(value, llvm::ConstantInt::get(value->getType(), last)));
  }
  const auto [known, is_new] =
      starts_.try_emplace({nest_.scope_id(home), start.value, IsSigned(type), last});
  if (is_new) {
    nest_.At(home, [&] {
      llvm::Value* value = widened();
      llvm::Value* zero = llvm::Constant::getNullValue(value->getType());
      llvm::Value* top = llvm::ConstantInt::get(value->getType(), last);
      if (IsSigned(type)) value = b.CreateSelect(b.CreateICmpSLT(value, zero), zero, value);
      known->second =
          nest_.Opaque(b.CreateSelect(b.CreateICmpUGT(value, top), top, value), last, home);
    });
  }
  return known->second;
}

Coordinates ElementEmitter::WindowStart(const Instruction& op) {
  const bool update = op.Is(Opcode::kDynamicUpdateSlice);
  const Shape& window = update ? op.operand_shape(1) : op.shape;
  Coordinates start;
  for (int64_t d = 0; d < window.rank(); ++d) {
    const int64_t last = op.operand_shape(0).dimension(d) - window.dimension(d);
    start.push_back(
        last == 0 ? 0 : ClampedStart({op.operand((update ? 2 : 1) + d), 0}, {}, last, nullptr));
  }
  return start;
}

Coordinates ElementEmitter::WindowStart(const Instruction& op, const IndexedWindows& w,
                                        const GuardedIndex& index, llvm::Value*& inside) {
  const bool gather = op.Is(Opcode::kGather);
  Coordinates in_indices(w.indices.rank());
  for (size_t i = 0; i < w.batch.size(); ++i)
    in_indices[w.indices_batch[i]] = index.coordinates[w.batch[i]];
  Coordinates start(w.operand.rank());
  for (size_t i = 0; i < w.operand_batching.size(); ++i)
    start[w.operand_batching[i]] = in_indices[w.indices_batching[i]];
  for (int64_t entry = 0; entry < std::ssize(w.started); ++entry) {
    if (w.index_vector_dimension < w.indices.rank()) in_indices[w.index_vector_dimension] = entry;
    const int64_t d = w.started[entry];
    start[d] = ClampedStart({op.operand(gather ? 1 : VariadicCount(op)), 0}, index.With(in_indices),
                            w.operand.dimension(d) - w.window_sizes[d], gather ? nullptr : &inside);
  }
  return start;
}

std::optional<Affine> ElementEmitter::Undilate(const Affine& coordinate, int64_t size, int64_t step,
                                               Guard& guard, llvm::Value*& inside) {
  std::optional<Affine> dilated =
      nest_.Restrict(coordinate, size == 0 ? 0 : (size - 1) * step + 1, guard, inside);
  if (!dilated || step == 1) return dilated;
  Affine element = nest_.Divide(*dilated, step);
  inside =
      nest_.And(inside, nest_.builder().CreateIsNull(nest_.ValueOf(*dilated - element * step)));
  return element;
}

std::optional<GuardedIndex> ElementEmitter::Tap(const Window& window, IntSpan base,
                                                const GuardedIndex& position,
                                                const Coordinates& tap, llvm::Value*& inside) {
  GuardedIndex element{{}, position.guard};
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    const std::optional<Affine> coordinate =
        Undilate(position.coordinates[d] * w.stride + tap[d] * w.window_dilation - w.pad_low,
                 base[d], w.base_dilation, element.guard, inside);
    if (!coordinate) return std::nullopt;
    element.coordinates.push_back(*coordinate);
  }
  return element;
}

IrElement ElementEmitter::Concatenate(const Instruction& op, const GuardedIndex& index) {
  const int64_t dimension = op[attr::kDimensions][0];
  std::optional<IrElement> result;
  int64_t offset = 0;
  for (int i = 0; i < op.operand_count(); ++i) {
    const int64_t size = op.operand_shape(i).dimension(dimension);
    GuardedIndex source = index;
    llvm::Value* inside = nullptr;
    const std::optional<Affine> coordinate =
        nest_.Restrict(index.coordinates[dimension] - offset, size, source.guard, inside);
    offset += size;
    if (!coordinate) continue;
    source.coordinates[dimension] = *coordinate;
    const IrElement element = Operand(op, i, source.With(source.coordinates));
    result = result ? Select(nest_, inside, element, *result) : element;
  }
  HLOV_CHECK(result);
  return *result;
}

IrElement ElementEmitter::Pad(const Instruction& op, const GuardedIndex& index) {
  const IrElement padding = Operand(op, 1, {});
  GuardedIndex source = index;
  llvm::Value* inside = nullptr;
  for (int64_t d = 0; d < op.shape.rank(); ++d) {
    const PaddingDimension& edge = op[attr::kPadding][d];
    const std::optional<Affine> coordinate =
        Undilate(index.coordinates[d] - edge.low, op.operand_shape(0).dimension(d),
                 edge.interior + 1, source.guard, inside);
    if (!coordinate) return padding;
    source.coordinates[d] = *coordinate;
  }
  return Select(nest_, inside, Operand(op, 0, source.With(source.coordinates)), padding);
}

IrElement ElementEmitter::UpdateSlice(const Instruction& op, const GuardedIndex& index) {
  const IrElement old = Operand(op, 0, index);
  const Coordinates start = WindowStart(op);
  GuardedIndex source = index;
  llvm::Value* inside = nullptr;
  for (int64_t d = 0; d < op.shape.rank(); ++d) {
    const std::optional<Affine> coordinate = nest_.Restrict(
        index.coordinates[d] - start[d], op.operand_shape(1).dimension(d), source.guard, inside);
    if (!coordinate) return old;
    source.coordinates[d] = *coordinate;
  }
  return Select(nest_, inside, Operand(op, 1, source.With(source.coordinates)), old);
}

IrElement ElementEmitter::Move(const Instruction& op, const GuardedIndex& index) {
  const Shape& operand = op.operand_shape(0);
  const IntList& dimensions = op[attr::kDimensions];
  const Coordinates& at = index.coordinates;
  Coordinates source = at;
  switch (op.opcode) {
    case Opcode::kConcatenate: return Concatenate(op, index);
    case Opcode::kDynamicUpdateSlice: return UpdateSlice(op, index);
    case Opcode::kPad: return Pad(op, index);
    case Opcode::kBroadcast:
      source.clear();
      for (const int64_t d : dimensions) source.push_back(at[d]);
      break;
    case Opcode::kDynamicSlice:
      absl::c_transform(at, WindowStart(op), source.begin(), std::plus());
      break;
    case Opcode::kGather: {
      const IndexedWindows windows(op);
      llvm::Value* unused = nullptr;
      source = WindowStart(op, windows, index, unused);
      for (size_t i = 0; i < windows.window.size(); ++i) {
        source[windows.operand_window[i]] =
            source[windows.operand_window[i]] + at[windows.window[i]];
      }
      break;
    }
    case Opcode::kReshape:
      source = nest_.Delinearize(
          nest_.Linearize(at, op.shape.dimensions(), Shape::RowMajor(op.shape.rank())),
          operand.dimensions(), Shape::RowMajor(operand.rank()));
      break;
    case Opcode::kReverse:
      for (const int64_t d : dimensions) source[d] = operand.dimension(d) - 1 - at[d];
      break;
    case Opcode::kSlice:
      for (size_t d = 0; d < at.size(); ++d)
        source[d] = at[d] * op[attr::kSlice][d].stride + op[attr::kSlice][d].start;
      break;
    case Opcode::kTranspose:
      for (size_t d = 0; d < at.size(); ++d) source[dimensions[d]] = at[d];
      break;
    default: HLOV_UNREACHABLE();
  }
  return Operand(op, 0, index.With(std::move(source)));
}

}  // namespace hlov::codegen
