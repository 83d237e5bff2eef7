#include "hlov/core/codegen/movement.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {
namespace {

llvm::Value* ExtendTo64Bits(llvm::IRBuilderBase& b, llvm::Value* value, bool is_signed) {
  return b.CreateIntCast(value, value->getType()->getWithNewBitWidth(64), is_signed);
}

llvm::Value* ClampTo(llvm::IRBuilderBase& b, llvm::Value* value, bool is_signed, int64_t max) {
  llvm::Value* zero = llvm::Constant::getNullValue(value->getType());
  llvm::Value* top = llvm::ConstantInt::get(value->getType(), max);
  if (is_signed) value = b.CreateSelect(b.CreateICmpSLT(value, zero), zero, value);
  return b.CreateSelect(b.CreateICmpUGT(value, top), top, value);
}

}  // namespace

Affine MovementEmitter::ClampedStart(Position indices, const GuardedIndex& index, int64_t last,
                                     llvm::Value** inside) {
  llvm::IRBuilderBase& b = nest_.builder();
  const bool is_signed = IsSigned(indices.shape().type());
  llvm::Value* start = elements_.Emit(indices, index).value;
  if (inside) {
    // As an unsigned number, a negative start is too large.
    llvm::Value* wide = ExtendTo64Bits(b, start, is_signed);
    llvm::Value* fits = b.CreateICmpULE(wide, llvm::ConstantInt::get(wide->getType(), last));
    *inside = And(b, *inside, fits);
  }
  // Equal starts get one atom, so that a slice and an update of one window have equal coordinates.
  const int depth = elements_.HoistDepth(index);
  const auto [known, is_new] =
      starts_.try_emplace({nest_.scopes().id(depth), start, is_signed, last});
  if (is_new) {
    nest_.scopes().HoistTo(depth, [&] {
      llvm::Value* clamped = ClampTo(b, ExtendTo64Bits(b, start, is_signed), is_signed, last);
      known->second = nest_.indices().FromValue(clamped, last, depth);
    });
  }
  return known->second;
}

Coordinates MovementEmitter::DynamicStarts(const IndexMap& map) {
  Coordinates starts(map.operand_sizes.size());
  for (size_t d = 0; d < starts.size(); ++d) {
    const std::optional<DynamicStart>& start = (*map.coordinates())[d].start;
    if (!start) continue;
    starts[d] = ClampedStart({.instruction = start->value, .leaf = 0}, GuardedIndex{}, start->max,
                             /*inside=*/nullptr);
  }
  return starts;
}

Coordinates MovementEmitter::WindowStart(const Instruction& op) {
  const int placed_operand = op.Is(Opcode::kDynamicUpdateSlice) ? 1 : 0;
  return DynamicStarts(*OperandIndexMap(op, placed_operand));
}

Coordinates MovementEmitter::WindowStart(const Instruction& op, const IndexedWindows& windows,
                                         const GuardedIndex& index, llvm::Value*& inside) {
  // A gather clamps a window that is out of bounds, and a scatter drops it.
  const bool is_gather = op.Is(Opcode::kGather);
  llvm::Value** unclamped = is_gather ? nullptr : &inside;
  const Position indices{.instruction = op.operand(is_gather ? 1 : VariadicCount(op)), .leaf = 0};

  Coordinates in_indices(windows.indices.rank());
  for (size_t i = 0; i < windows.batch.size(); ++i)
    in_indices[windows.indices_batch[i]] = index.coordinates[windows.batch[i]];

  Coordinates start(windows.operand.rank());
  for (size_t i = 0; i < windows.operand_batching.size(); ++i)
    start[windows.operand_batching[i]] = in_indices[windows.indices_batching[i]];

  const bool has_vector_dimension = windows.index_vector_dimension < windows.indices.rank();
  for (int64_t entry = 0; entry < std::ssize(windows.started); ++entry) {
    if (has_vector_dimension) in_indices[windows.index_vector_dimension] = entry;
    const int64_t d = windows.started[entry];
    const int64_t last = windows.operand.dimension(d) - windows.window_sizes[d];
    start[d] = ClampedStart(indices, index.WithCoordinates(in_indices), last, unclamped);
  }
  return start;
}

std::optional<Affine> MovementEmitter::Undilate(const Affine& coordinate, int64_t size,
                                                int64_t step, Guard& guard, llvm::Value*& inside) {
  const int64_t dilated_size = size == 0 ? 0 : (size - 1) * step + 1;
  std::optional<Affine> dilated = bounds_.Restrict(coordinate, dilated_size, guard, inside);
  if (!dilated || step == 1) return dilated;
  Affine element = nest_.indices().Divide(*dilated, step);
  llvm::Value* remainder = nest_.indices().ValueOf(*dilated - element * step);
  inside = And(nest_.builder(), inside, nest_.builder().CreateIsNull(remainder));
  return element;
}

std::optional<GuardedIndex> MovementEmitter::Tap(const Window& window, IntSpan base,
                                                 const GuardedIndex& position,
                                                 const Coordinates& tap, llvm::Value*& inside) {
  GuardedIndex element{.guard = position.guard};
  for (size_t d = 0; d < window.size(); ++d) {
    const WindowDimension& w = window[d];
    const Affine dilated =
        position.coordinates[d] * w.stride + tap[d] * w.window_dilation - w.pad_low;
    const std::optional<Affine> coordinate =
        Undilate(dilated, base[d], w.base_dilation, element.guard, inside);
    if (!coordinate) return std::nullopt;
    element.coordinates.push_back(*coordinate);
  }
  return element;
}

std::optional<GuardedIndex> MovementEmitter::MappedIndex(const Instruction& op, int operand,
                                                         const GuardedIndex& index,
                                                         llvm::Value*& inside) {
  const IndexMap map = *OperandIndexMap(op, operand);
  if (const ReshapeMap* reshape = map.reshape()) {
    const Affine offset = Linearize(index.coordinates, map.result_sizes, reshape->result_order);
    return index.WithCoordinates(
        nest_.indices().Delinearize(offset, map.operand_sizes, reshape->operand_order));
  }

  const Coordinates starts = DynamicStarts(map);
  GuardedIndex mapped{.guard = index.guard};
  Coordinates coordinates;
  for (size_t d = 0; d < map.operand_sizes.size(); ++d) {
    const CoordinateMap& rule = (*map.coordinates())[d];
    std::optional<Affine> coordinate = index.coordinates[*rule.source] * rule.scale + rule.offset;
    if (rule.start) coordinate = *coordinate + starts[d] * rule.start->factor;
    if (rule.partial) {
      coordinate = Undilate(*coordinate, map.operand_sizes[d], rule.divisor, mapped.guard, inside);
    }
    if (!coordinate) return std::nullopt;
    coordinates.push_back(*std::move(coordinate));
  }
  return mapped.WithCoordinates(std::move(coordinates));
}

std::optional<IrElement> MovementEmitter::Overlay(const Instruction& op, int operand,
                                                  const GuardedIndex& index,
                                                  const std::optional<IrElement>& background) {
  llvm::Value* inside = nullptr;
  const std::optional<GuardedIndex> mapped = MappedIndex(op, operand, index, inside);
  if (!mapped) return background;
  const IrElement element = elements_.EmitOperand(op, operand, *mapped);
  if (!background) return element;
  return Select(nest_.builder(), inside, element, *background);
}

IrElement MovementEmitter::Gather(const Instruction& op, const GuardedIndex& index) {
  const IndexedWindows windows(op);
  llvm::Value* unused = nullptr;
  Coordinates source = WindowStart(op, windows, index, unused);
  for (size_t i = 0; i < windows.window.size(); ++i) {
    Affine& coordinate = source[windows.operand_window[i]];
    coordinate = coordinate + index.coordinates[windows.window[i]];
  }
  return elements_.EmitOperand(op, /*operand=*/0, index.WithCoordinates(std::move(source)));
}

IrElement MovementEmitter::Move(const Instruction& op, const GuardedIndex& index) {
  if (op.Is(Opcode::kGather)) return Gather(op, index);
  std::optional<IrElement> element;
  if (op.Is(Opcode::kConcatenate)) {
    for (int i = 0; i < op.operand_count(); ++i) element = Overlay(op, i, index, element);
  } else if (op.Is(Opcode::kPad)) {
    const IrElement padding = elements_.EmitOperand(op, /*operand=*/1, GuardedIndex{});
    element = Overlay(op, /*operand=*/0, index, padding);
  } else if (op.Is(Opcode::kDynamicUpdateSlice)) {
    const IrElement target = elements_.EmitOperand(op, /*operand=*/0, index);
    element = Overlay(op, /*operand=*/1, index, target);
  } else {
    element = Overlay(op, /*operand=*/0, index, /*background=*/std::nullopt);
  }
  HLOV_CHECK(element);
  return *element;
}

}  // namespace hlov::codegen
