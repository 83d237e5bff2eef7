// Generates the ops that read or update an array at indices which are known only at run time.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

InstructionList MakeStarts(RandomBuilder& b, const Shape& whole, IntSpan slice_sizes) {
  InstructionList starts;
  for (int64_t d = 0; d < whole.rank(); ++d) {
    Instruction* start = b.StartIndex(whole.dimension(d) - slice_sizes[d]);
    // XLA wants all the starts of one op to have one type.
    if (d > 0) start = b.Convert(start, starts[0]->shape.type());
    starts.push_back(start);
  }
  return starts;
}

Instruction* MakeDynamicSlice(RandomBuilder& b, Instruction* input, const InstructionList& starts,
                              const IntList& sizes) {
  InstructionList operands = {input};
  absl::c_copy(starts, std::back_inserter(operands));
  return b.Op(Opcode::kDynamicSlice, operands, {{attr::kDynamicSliceSizes, sizes}});
}

// A part of the array that is about to be updated at `update_starts`. Unless it is that very part,
// element for element, an update in place would overwrite what it has yet to read.
Instruction* MakeReadOfTarget(RandomBuilder& b, Instruction* target,
                              const InstructionList& update_starts, const IntList& sizes) {
  const bool is_same_place = b.random.OneIn(2);
  const InstructionList starts =
      is_same_place ? update_starts : MakeStarts(b, target->shape, sizes);
  Instruction* part = MakeDynamicSlice(b, target, starts, sizes);
  if (b.random.OneIn(3)) part = b.Slice(target, /*starts=*/IntList(sizes.size()), sizes);
  if (b.random.OneIn(4)) {
    const IntList reversed = DrawSomeDimensions(b.random, std::ssize(sizes));
    part = b.Op(Opcode::kReverse, {part}, {{attr::kDimensions, reversed}});
  }
  // These two start at the same element, and go on with other strides.
  if (sizes.size() > 1 && b.random.OneIn(4)) {
    const IntList permutation = DrawPermutation(b.random, std::ssize(sizes));
    part = b.Reshape(b.Op(Opcode::kTranspose, {part}, {{attr::kDimensions, permutation}}), sizes);
  } else if (Product(sizes) > 1 && b.random.OneIn(6)) {
    Instruction* first = MakeDynamicSlice(b, target, starts, IntList(sizes.size(), 1));
    part = b.Broadcast(b.Reshape(first, {}), Shape::Array(target->shape.type(), sizes));
  }
  if (b.random.OneIn(4)) {
    Instruction* flat = b.Reshape(part, {Product(sizes)});
    part = b.Reshape(flat, sizes);
  }
  return part;
}

Instruction* MakeDynamicUpdateSlice(RandomBuilder& b, Instruction* target) {
  const IntList sizes = DrawSliceSizes(b.random, target->shape);
  const InstructionList starts = MakeStarts(b, target->shape, sizes);
  Instruction* update = b.ArrayOf(Shape::Array(target->shape.type(), sizes));
  if (!b.random.OneIn(3)) {
    Instruction* old = MakeReadOfTarget(b, target, starts, sizes);
    update = b.random.OneIn(4) ? old : b.Op(Opcode::kAdd, {old, update});
  }
  InstructionList operands = {target, update};
  absl::c_copy(starts, std::back_inserter(operands));
  return b.Op(Opcode::kDynamicUpdateSlice, operands);
}

// What a gather and a scatter have in common. The windowed array is a gather's result, or a
// scatter's updates.
struct Indexing {
  Instruction* indices = nullptr;
  int64_t index_vector_dimension = 0;
  // By dimension of the operand.
  IntList window_sizes;
  // These three list dimensions of the operand.
  IntList batching;
  IntList started;
  IntList collapsed;
  // The sizes of the windowed array, and which of its dimensions run over a window.
  IntList windowed_sizes;
  IntList window_dimensions;

  // The indices have their batching dimensions first.
  IntList indices_batching() const { return Sequence(std::ssize(batching)); }
  bool has_one_window_per_batch() const { return index_vector_dimension == std::ssize(batching); }
};

Indexing MakeIndexing(RandomBuilder& b, const Shape& operand) {
  using enum ElementType;
  Random& random = b.random;
  Indexing indexing{.window_sizes = DrawSliceSizes(random, operand)};

  // The dimensions of the indices, apart from the one that holds a start vector.
  IntList batch_sizes;
  if (operand.rank() > 1 && random.OneIn(5)) {
    const int64_t dimension = random.Below(operand.rank());
    indexing.batching = {dimension};
    indexing.window_sizes[dimension] = 1;
    batch_sizes.push_back(operand.dimension(dimension));
  }
  if (!random.OneIn(3)) {
    const bool has_large_windows = Product(indexing.window_sizes) > 16;
    batch_sizes.push_back(random.Between(1, has_large_windows ? 2 : 9));
  }

  for (const int64_t d : OtherDimensions(operand.rank(), indexing.batching)) {
    if (!random.OneIn(3)) indexing.started.push_back(d);
    if (indexing.window_sizes[d] == 1 && random.OneIn(2)) indexing.collapsed.push_back(d);
  }
  random.Shuffle(indexing.started);

  indexing.index_vector_dimension = std::ssize(batch_sizes);
  IntList indices_sizes = batch_sizes;
  const bool has_implicit_vector = indexing.started.size() == 1 && random.OneIn(2);
  if (!has_implicit_vector) indices_sizes.push_back(std::ssize(indexing.started));
  const ElementType index_type = random.Choose({kS32, kS32, kU8, kS64});
  indexing.indices = b.ArrayOf(Shape::Array(index_type, indices_sizes));

  const IntList dropped = Concat(indexing.collapsed, indexing.batching);
  const IntList window = Pick(indexing.window_sizes, OtherDimensions(operand.rank(), dropped));
  indexing.window_dimensions = Sequence(std::ssize(window));
  if (random.OneIn(3)) {
    indexing.windowed_sizes = Concat(window, batch_sizes);
  } else {
    indexing.windowed_sizes = Concat(batch_sizes, window);
    for (int64_t& dimension : indexing.window_dimensions) dimension += std::ssize(batch_sizes);
  }
  return indexing;
}

Instruction* MakeScatter(RandomBuilder& b, Instruction* target) {
  const ElementType type = target->shape.type();
  Indexing indexing = MakeIndexing(b, target->shape);
  if (!b.profile.portable && b.random.OneIn(4)) {
    const IntList window = Pick(indexing.windowed_sizes, indexing.window_dimensions);
    b.random.Shuffle(indexing.window_dimensions);
    for (size_t i = 0; i < window.size(); ++i)
      indexing.windowed_sizes[indexing.window_dimensions[i]] = window[i];
  }
  const Shape shape = Shape::Array(type, indexing.windowed_sizes);
  Instruction* updates = b.random.OneIn(3) ? b.Coerce(target, shape) : b.ArrayOf(shape);
  // With one window no two updates meet, so the combiner may depend on their order.
  const bool overwrites = indexing.has_one_window_per_batch() && b.random.OneIn(2);
  const auto second = [](Builder&, Instruction*, Instruction* y) { return y; };
  Computation* combiner =
      overwrites ? MakeBinaryComputation(b, type, second) : MakeMonoid(b, type).combiner;
  return b.Op(Opcode::kScatter, {target, indexing.indices, updates},
              {{attr::kUpdateWindowDims, indexing.window_dimensions},
               {attr::kInsertedWindowDims, indexing.collapsed},
               {attr::kScatterDimsToOperandDims, indexing.started},
               {attr::kInputBatchingDims, indexing.batching},
               {attr::kScatterIndicesBatchingDims, indexing.indices_batching()},
               {attr::kIndexVectorDim, indexing.index_vector_dimension}},
              {combiner});
}

Instruction* WithLeadingUnitDimension(RandomBuilder& b, Instruction* array) {
  return b.Reshape(array, Concat({1}, array->shape.dimensions()));
}

}  // namespace

void AddDynamicSlice(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  const IntList sizes = DrawSliceSizes(b.random, input->shape);
  const InstructionList starts = MakeStarts(b, input->shape, sizes);
  b.LayOutAndOffer(MakeDynamicSlice(b, input, starts, sizes));
}

void AddGather(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  if (input->shape.element_count() == 0) return;
  const Indexing indexing = MakeIndexing(b, input->shape);
  b.LayOutAndOffer(b.Op(Opcode::kGather, {input, indexing.indices},
                        {{attr::kOffsetDims, indexing.window_dimensions},
                         {attr::kCollapsedSliceDims, indexing.collapsed},
                         {attr::kStartIndexMap, indexing.started},
                         {attr::kOperandBatchingDims, indexing.batching},
                         {attr::kStartIndicesBatchingDims, indexing.indices_batching()},
                         {attr::kIndexVectorDim, indexing.index_vector_dimension},
                         {attr::kSliceSizes, indexing.window_sizes}}));
}

// A reshape on either side can hide from a compiler that the update is in place.
void AddUpdate(RandomBuilder& b) {
  Instruction* target = b.AnyArrayOfRankAtLeast(1);
  if (b.random.OneIn(4)) target = WithLeadingUnitDimension(b, target);
  Instruction* updated = MakeUpdate(b, target);
  if (b.random.OneIn(3)) updated = WithLeadingUnitDimension(b, updated);
  b.LayOutAndOffer(updated);
}

Instruction* MakeUpdate(RandomBuilder& b, Instruction* target) {
  const bool can_scatter = target->shape.rank() > 0 && target->shape.element_count() > 0;
  if (can_scatter && b.random.OneIn(4)) return MakeScatter(b, target);
  return MakeDynamicUpdateSlice(b, target);
}

}  // namespace hlov::generator
