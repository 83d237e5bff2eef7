#include "hlov/core/codegen/scatter_emitter.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/kernel/vectorization.h"

namespace hlov::codegen {
namespace {

// The operands of a select-and-scatter.
constexpr int kSelectedFrom = 0;
constexpr int kSource = 1;
constexpr int kInitialValue = 2;

bool HasNoWindowIn(const Instruction& root, int64_t dimension) {
  return root[attr::kWindow][dimension] == WindowDimension{};
}

}  // namespace

std::optional<int64_t> SlabDimension(const Instruction& root) {
  if (!root.Is(Opcode::kSelectAndScatter) || root.shape.rank() == 0) return std::nullopt;
  const int64_t major = root.shape.minor_to_major().back();
  if (!HasNoWindowIn(root, major) || root.shape.element_count() == 0) return std::nullopt;
  return major;
}

ScatterEmitter::ScatterEmitter(KernelBody& body)
    : root_(body.root()),
      emitter_(body.emitter()),
      nest_(emitter_.nest()),
      results_(body.results()) {}

void ScatterEmitter::EmitSlab(std::optional<int64_t> dimension, const Affine& index) {
  const auto apply = [&](const ScatterUpdate& update) { ApplyWithoutAtomics(update); };
  const IntList& sizes = ScatterUpdatesShape(root_).dimensions();
  if (root_.Is(Opcode::kSelectAndScatter)) {
    const int64_t count = results_[0].shape.element_count() / (dimension ? sizes[*dimension] : 1);
    const LoopOrder flat{.dimensions = {0}, .lanes = LanesFor(count, emitter_.options())};
    nest_.ForEach({count}, flat,
                  [&](const Coordinates& at) { EmitInitialValue(index * count + at[0]); });

    Coordinates base(sizes.size());
    IntList outside;
    if (dimension) {
      base[*dimension] = index;
      outside.push_back(*dimension);
    }
    // Lanes that no window reaches across never meet in one element.
    const std::optional<int64_t> minor = MinorDimension(results_[0].shape);
    const bool has_lanes = minor && minor != dimension && HasNoWindowIn(root_, *minor);
    if (has_lanes) outside.push_back(*minor);
    LoopOrder order{.dimensions = OtherDimensions(std::ssize(sizes), outside)};
    if (has_lanes) {
      order.dimensions.push_back(*minor);
      order.lanes = LanesFor(sizes[*minor], emitter_.options());
    }
    nest_.ForEach(sizes, order, base,
                  [&](const Coordinates& position) { EmitSelectAndScatter(position, apply); });
    return;
  }
  if (Product(sizes) == 0) return;
  const IndexedWindows windows(root_);
  const LoopOrder within_window = OrderWithinWindow(windows);
  nest_.ForEach(sizes, {.dimensions = windows.batch},
                [&](const Coordinates& at) { EmitScatterWindow(at, within_window, apply); });
}

void ScatterEmitter::EmitInitialValue(const Affine& offset) {
  const IrElement initial = emitter_.EmitOperand(root_, kInitialValue, kScalarIndex);
  Store(nest_, FlatResult(), {.coordinates = {offset}}, initial);
}

void ScatterEmitter::EmitUpdate(const Coordinates& at, ApplyUpdate apply) {
  if (root_.Is(Opcode::kScatter)) {
    EmitScatterWindow(at, LoopOrder{}, apply);
  } else {
    EmitSelectAndScatter(at, apply);
  }
}

void ScatterEmitter::ApplyWithoutAtomics(const ScatterUpdate& update) {
  IrElements old;
  for (const IrArray& array : update.arrays) old.push_back(Load(nest_, array, update.target));
  const IrElements combined = emitter_.EmitCall(update.combiner, Concatenated(old, update.values));
  for (size_t i = 0; i < update.arrays.size(); ++i) {
    Store(nest_, update.arrays[i], update.target, combined[i]);
  }
}

// The elements of one window are distinct, so they may go in the result's order, and in lanes.
LoopOrder ScatterEmitter::OrderWithinWindow(const IndexedWindows& windows) const {
  const IntList& sizes = ScatterUpdatesShape(root_).dimensions();
  LoopOrder order;
  for (const int64_t in_result : NonUnitDimensions(results_[0].shape, windows.operand_window)) {
    const int64_t in_updates = windows.window[PositionOf(windows.operand_window, in_result)];
    if (sizes[in_updates] > 1) order.dimensions.push_back(in_updates);
  }
  if (!order.dimensions.empty()) {
    order.lanes = LanesFor(sizes[order.dimensions.back()], emitter_.options());
  }
  return order;
}

void ScatterEmitter::EmitScatterWindow(const Coordinates& at, const LoopOrder& order,
                                       ApplyUpdate apply) {
  const IndexedWindows windows(root_);
  const int count = VariadicCount(root_);
  llvm::Value* in_bounds = nullptr;
  const Coordinates start =
      emitter_.movement().WindowStart(root_, windows, {.coordinates = at}, in_bounds);
  const auto emit_update = [&](const Coordinates& in_updates) {
    ScatterUpdate update{
        .arrays = results_, .target = {.coordinates = start}, .combiner = *root_.callee()};
    for (size_t i = 0; i < windows.window.size(); ++i) {
      Affine& coordinate = update.target.coordinates[windows.operand_window[i]];
      coordinate = coordinate + in_updates[windows.window[i]];
    }
    // The operands are the arrays, the indices, and then the updates.
    for (int i = 0; i < count; ++i) {
      update.values.push_back(
          emitter_.EmitOperand(root_, count + 1 + i, {.coordinates = in_updates}));
    }
    apply(update);
  };
  nest_.If(in_bounds,
           [&] { nest_.ForEach(ScatterUpdatesShape(root_).dimensions(), order, at, emit_update); });
}

IrArray ScatterEmitter::FlatResult() const {
  const Shape& shape = results_[0].shape;
  return {.address = results_[0].address,
          .shape = Shape::Array(shape.type(), {shape.element_count()})};
}

void ScatterEmitter::EmitSelectAndScatter(const Coordinates& position, ApplyUpdate apply) {
  llvm::IRBuilderBase& b = nest_.builder();
  IndexEmitter& indices = nest_.indices();
  const Computation& select = *root_.callees[0];
  const Computation& scatter = *root_.callees[1];
  const Shape& shape = results_[0].shape;
  const Window& window = root_[attr::kWindow];
  IntList window_sizes;
  for (const WindowDimension& dimension : window) window_sizes.push_back(dimension.size);

  // The element that is selected so far, and its offset in the result.
  constexpr int64_t kNoneSelected = -1;
  const ElementVariable selected(b, shape.type(), nest_.scopes().lanes());
  const ElementVariable selected_offset(b, ElementType::kS64, nest_.scopes().lanes());
  selected.Set(emitter_.EmitOperand(root_, kInitialValue, kScalarIndex));
  selected_offset.Set({.value = b.getInt64(kNoneSelected)});
  // All lanes have their padding in the same places, so the first speaks for them.
  const auto has_selection = [&] {
    llvm::Value* offset = selected_offset.Get().value;
    return b.CreateIsNotNeg(IsVector(offset) ? b.CreateExtractElement(offset, uint64_t{0})
                                             : offset);
  };

  nest_.ForEach(window_sizes, {.dimensions = Sequence(shape.rank())}, [&](const Coordinates& tap) {
    llvm::Value* inside = nullptr;
    const std::optional<GuardedIndex> index =
        emitter_.movement().Tap(window, shape.dimensions(), {.coordinates = position}, tap, inside);
    if (!index) return;
    const IrElement candidate = emitter_.EmitOperand(root_, kSelectedFrom, *index);
    llvm::Value* prefers_old = emitter_.EmitCall(select, {selected.Get(), candidate})[0].value;
    llvm::Value* keeps_old = And(b, prefers_old, has_selection());
    llvm::Value* takes_new = And(b, inside, b.CreateNot(keeps_old));
    const Affine offset = Linearize(index->coordinates, shape.dimensions(), shape.minor_to_major());
    selected.Set(Select(b, takes_new, candidate, selected.Get()));
    selected_offset.Set(
        Select(b, takes_new, {.value = indices.ValueOf(offset)}, selected_offset.Get()));
  });

  nest_.If(has_selection(), [&] {
    const Affine offset = indices.FromValue(selected_offset.Get().value, shape.element_count() - 1);
    const IrArray result = FlatResult();
    apply({.arrays = absl::MakeConstSpan(&result, 1),
           .target = {.coordinates = {offset}},
           .values = {emitter_.EmitOperand(root_, kSource, {.coordinates = position})},
           .combiner = scatter});
  });
}

}  // namespace hlov::codegen
