#include "hlov/core/codegen/kernel_body.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::codegen {

KernelBody::KernelBody(LoopNest& nest, Instruction& op, const EmitOptions& options,
                       ArrayOf array_of)
    : nest_(nest), root_(RootOf(op)), options_(options), emitter_(nest, options) {
  for (int i = 0; i < op.operand_count(); ++i) {
    Instruction* input = op.Is(Opcode::kFusion) ? op.callee()->parameter(i) : op.operand(i);
    for (int leaf = 0; leaf < input->shape.leaf_count(); ++leaf)
      emitter_.Bind({input, leaf}, array_of({op.operand(i), leaf}));
  }
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    results_.push_back(array_of({&op, leaf}));
}

void KernelBody::Iteration(const Coordinates& at) {
  const bool update = root_.Is(Opcode::kDynamicUpdateSlice);
  GuardedIndex target{at};
  if (update)
    absl::c_transform(at, emitter_.WindowStart(root_), target.coordinates.begin(), std::plus());
  IrElements values;
  for (int leaf = 0; leaf < std::ssize(results_); ++leaf)
    values.push_back(emitter_.Emit({update ? root_.operand(1) : &root_, leaf}, {at}));
  for (size_t leaf = 0; leaf < results_.size(); ++leaf)
    Store(nest_, results_[leaf], target, values[leaf]);
}

void KernelBody::RunAlong(int64_t dimension, Coordinates at) {
  const int count = VariadicCount(root_);
  const int64_t size = root_.operand_shape(0).dimension(dimension);
  const auto place = [&](const Affine& step) {
    return root_[attr::kWindow][dimension].pad_high == 0 ? step : size - 1 - step;
  };
  const bool is_sum = IsSum(root_);
  ElementOps& ops = emitter_.ops();
  std::vector<ElementType> types;
  std::vector<ElementType> running_types;
  std::vector<ElementVariable> running;
  for (int i = 0; i < count; ++i) {
    types.push_back(results_[i].shape.type());
    running_types.push_back(is_sum ? TypeForSum(types[i], size, options_) : types[i]);
    const IrElement initial = emitter_.Emit({root_.operand(count + i), 0}, {});
    running.emplace_back(nest_, running_types[i], nest_.lanes());
    running[i].Set(ops.Convert(initial, types[i], running_types[i]));
  }
  nest_.ForEach({size}, {{0}}, {0}, [&](const Coordinates& step) {
    at[dimension] = place(step[0]);
    IrElements before;
    IrElements terms;
    for (int i = 0; i < count; ++i) {
      before.push_back(running[i].Get());
      terms.push_back(emitter_.Emit({root_.operand(i), 0}, {at}));
    }
    IrElements after;
    if (is_sum) {
      after = ops.AddEach(running_types, before, ops.ConvertEach(terms, types, running_types));
    } else {
      before.insert(before.end(), terms.begin(), terms.end());
      after = emitter_.Apply(*root_.callee(), before);
    }
    for (int i = 0; i < count; ++i) {
      running[i].Set(after[i]);
      Store(nest_, results_[i], {at}, ops.Convert(after[i], running_types[i], types[i]));
    }
  });
}

void KernelBody::CombineAlone(absl::Span<const IrArray> arrays, const GuardedIndex& target,
                              const IrElements& values, const Computation& combiner) {
  IrElements arguments;
  for (const IrArray& array : arrays) arguments.push_back(Load(nest_, array, target));
  arguments.insert(arguments.end(), values.begin(), values.end());
  const IrElements combined = emitter_.Apply(combiner, arguments);
  for (size_t i = 0; i < arrays.size(); ++i) Store(nest_, arrays[i], target, combined[i]);
}

void KernelBody::ScatterWindow(const Coordinates& which, const LoopOrder& within, Combine combine) {
  const IndexedWindows windows(root_);
  llvm::Value* inside = nullptr;
  const Coordinates start = emitter_.WindowStart(root_, windows, {which}, inside);
  nest_.If(inside, [&] {
    nest_.ForEach(
        root_.operands.back()->shape.dimensions(), within, which, [&](const Coordinates& at) {
          GuardedIndex target{start};
          for (size_t i = 0; i < windows.window.size(); ++i) {
            Affine& coordinate = target.coordinates[windows.operand_window[i]];
            coordinate = coordinate + at[windows.window[i]];
          }
          IrElements values;
          for (size_t i = 0; i < results_.size(); ++i)
            values.push_back(emitter_.Emit({root_.operands[results_.size() + 1 + i], 0}, {at}));
          combine(results_, target, values, *root_.callee());
        });
  });
}

IrArray KernelBody::FlatResult() const {
  const Shape& shape = results_[0].shape;
  return {results_[0].address, Shape::Array(shape.type(), {shape.element_count()})};
}

void KernelBody::Clear(const Affine& offset) {
  Store(nest_, FlatResult(), {{offset}}, emitter_.Emit({root_.operand(2), 0}, {}));
}

void KernelBody::SelectAndScatter(const Coordinates& position, Combine combine) {
  llvm::IRBuilderBase& b = nest_.builder();
  const Shape& shape = results_[0].shape;
  const Window& window = root_[attr::kWindow];
  IntList taps;
  for (const WindowDimension& dimension : window) taps.push_back(dimension.size);
  const ElementVariable best(nest_, shape.type(), 1);
  // The offset of the best element so far, or -1.
  const ElementVariable place(nest_, ElementType::kS64, 1);
  best.Set(emitter_.Emit({root_.operand(2), 0}, {}));
  place.Set({b.getInt64(-1)});
  nest_.ForEach(
      taps, {Sequence(shape.rank())}, Coordinates(shape.rank()), [&](const Coordinates& tap) {
        llvm::Value* inside = nullptr;
        const std::optional<GuardedIndex> index =
            emitter_.Tap(window, shape.dimensions(), {position}, tap, inside);
        if (!index) return;
        const IrElement next = emitter_.Emit({root_.operand(0), 0}, *index);
        llvm::Value* keep = emitter_.Apply(*root_.callees[0], {best.Get(), next})[0].value;
        nest_.If(
            nest_.And(inside, b.CreateNot(b.CreateAnd(keep, b.CreateIsNotNeg(place.Get().value)))),
            [&] {
              best.Set(next);
              place.Set({nest_.ValueOf(nest_.Linearize(index->coordinates, shape.dimensions(),
                                                       shape.minor_to_major()))});
            });
      });
  nest_.If(b.CreateIsNotNeg(place.Get().value), [&] {
    const GuardedIndex target{
        {nest_.Opaque(place.Get().value, shape.element_count() - 1, nest_.depth())}};
    combine({FlatResult()}, target, {emitter_.Emit({root_.operand(1), 0}, {position})},
            *root_.callees[1]);
  });
}

void KernelBody::ScatterOne(const Coordinates& at, Combine combine) {
  root_.Is(Opcode::kScatter) ? ScatterWindow(at, {}, combine) : SelectAndScatter(at, combine);
}

void KernelBody::ScatterInOrder() {
  const auto alone = [&](const auto&... arguments) { CombineAlone(arguments...); };
  if (root_.Is(Opcode::kSelectAndScatter)) {
    const int64_t count = results_[0].shape.element_count();
    nest_.ForEach({count}, {{0}, LanesFor(count, options_)}, {0},
                  [&](const Coordinates& at) { Clear(at[0]); });
    const Shape& source = root_.operand_shape(1);
    return nest_.ForEach(source.dimensions(), {Sequence(source.rank())}, Coordinates(source.rank()),
                         [&](const Coordinates& position) { SelectAndScatter(position, alone); });
  }
  const IndexedWindows windows(root_);
  const IntList& sizes = root_.operands.back()->shape.dimensions();
  if (Product(sizes) == 0) return;
  // The elements of one window are distinct, so they may go in any order and in lanes.
  LoopOrder within;
  for (const int64_t d : LongDimensions(results_[0].shape, windows.operand_window)) {
    const int64_t followed = windows.window[PositionOf(windows.operand_window, d)];
    if (sizes[followed] > 1) within.dimensions.push_back(followed);
  }
  if (!within.dimensions.empty())
    within.lanes = LanesFor(sizes[within.dimensions.back()], options_);
  nest_.ForEach(sizes, {windows.batch}, Coordinates(sizes.size()),
                [&](const Coordinates& which) { ScatterWindow(which, within, alone); });
}

}  // namespace hlov::codegen
