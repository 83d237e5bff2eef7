// Generates the ops that move or reinterpret data in a way that is known at compile time.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

// Up to three sizes, in any order, whose product is `element_count`.
IntList DrawFactors(RandomBuilder& b, int64_t element_count) {
  const int64_t small = b.random.Between(1, 4);
  const int64_t usual = b.random.Choose(b.profile.dimension_sizes);
  IntList factors;
  int64_t rest = element_count;
  for (const int64_t factor : {small, usual}) {
    if (factor == 0 || rest % factor != 0) continue;
    factors.push_back(factor);
    rest /= factor;
  }
  factors.push_back(rest);
  b.random.Shuffle(factors);
  return factors;
}

void AddIota(RandomBuilder& b) {
  const Shape shape = b.AnyShape();
  if (shape.rank() == 0 || IsPred(shape.type())) return;
  const int64_t dimension = b.random.Below(shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kIota, shape, {}, {{attr::kIotaDimension, dimension}}));
}

void AddBroadcast(RandomBuilder& b) {
  constexpr int64_t kMaxElementsToGrow = 32;
  constexpr int64_t kMaxRank = 5;
  Instruction* input = b.AnyArray();
  const int64_t rank = input->shape.rank() + 1;
  const int64_t new_dimension = b.random.Below(rank);
  const bool may_grow = input->shape.element_count() <= kMaxElementsToGrow;
  const int64_t new_size = may_grow ? b.random.Choose(b.profile.dimension_sizes) : 1;
  if (rank > kMaxRank) return;
  IntList sizes = input->shape.dimensions();
  sizes.insert(sizes.begin() + new_dimension, new_size);
  const Shape shape = Shape::Array(input->shape.type(), sizes);
  b.LayOutAndOffer(b.Broadcast(input, shape, OtherDimensions(rank, {new_dimension})));
}

}  // namespace

void AddBitcastConvert(RandomBuilder& b) {
  using enum ElementType;
  constexpr int64_t kMaxElements = 64;
  Instruction* input = b.AnyArray();
  const ElementType from = input->shape.type();
  const ElementType to = b.random.OneIn(2) ? b.AnyType() : b.random.Choose({kU8, kS16, kU32});
  if (IsPred(from) || IsPred(to) || IsComplex(from) || IsComplex(to)) return;
  if (input->shape.element_count() > kMaxElements) return;

  // The side with the narrower type has one more dimension, for the parts of an element.
  IntList sizes = input->shape.dimensions();
  if (BitWidth(from) > BitWidth(to)) {
    sizes.push_back(BitWidth(from) / BitWidth(to));
  } else if (BitWidth(from) < BitWidth(to)) {
    input = b.Coerce(input, Shape::Array(from, Concat(sizes, {BitWidth(to) / BitWidth(from)})));
  }
  b.LayOutAndOffer(b.Op(Opcode::kBitcastConvert, Shape::Array(to, sizes), {input}));
}

void AddBroadcastOrIota(RandomBuilder& b) {
  if (b.random.OneIn(3)) {
    AddIota(b);
  } else {
    AddBroadcast(b);
  }
}

void AddConcatenate(RandomBuilder& b) {
  Instruction* first = b.AnyArrayOfRankAtLeast(1);
  const int64_t dimension = b.random.Below(first->shape.rank());
  const int64_t count = b.random.Between(1, 3);
  InstructionList parts = {first};
  while (std::ssize(parts) < count) {
    IntList sizes = first->shape.dimensions();
    if (b.random.OneIn(2)) sizes[dimension] = b.random.Below(4);
    parts.push_back(b.ArrayOf(Shape::Array(first->shape.type(), sizes)));
  }
  b.LayOutAndOffer(b.Op(Opcode::kConcatenate, parts, {{attr::kDimensions, {dimension}}}));
}

void AddCopy(RandomBuilder& b) { b.LayOutAndOffer(b.Op(Opcode::kCopy, {b.AnyArray()})); }

void AddPad(RandomBuilder& b) {
  constexpr int64_t kMaxEdge = 2;
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  Padding padding;
  for (const int64_t size : input->shape.dimensions()) {
    PaddingDimension& d = padding.emplace_back();
    if (b.random.OneIn(2)) continue;
    // A negative edge cuts elements off. The two together leave a size of at least zero.
    d.low = b.random.Between(-std::min(size + 1, kMaxEdge), kMaxEdge);
    d.high = b.random.Between(std::max(-size - d.low, -kMaxEdge), kMaxEdge);
    d.interior = b.random.Choose({0, 0, 0, 1, 2});
  }
  Instruction* filler = b.ScalarOf(input->shape.type());
  b.LayOutAndOffer(b.Op(Opcode::kPad, {input, filler}, {{attr::kPadding, padding}}));
}

void AddReshapeOrBitcast(RandomBuilder& b) {
  Instruction* input = b.AnyArray();
  IntList sizes = DrawFactors(b, input->shape.element_count());
  const bool is_bitcast = !b.profile.portable && b.random.OneIn(3);
  // Then only the layout can change.
  if (b.random.OneIn(4)) sizes = input->shape.dimensions();
  const Opcode opcode = is_bitcast ? Opcode::kBitcast : Opcode::kReshape;
  b.LayOutAndOffer(b.Op(opcode, Shape::Array(input->shape.type(), sizes), {input}));
}

void AddReverse(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  const IntList dimensions = DrawSomeDimensions(b.random, input->shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kReverse, {input}, {{attr::kDimensions, dimensions}}));
}

void AddSlice(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  const IntList sizes = DrawSliceSizes(b.random, input->shape);
  SliceBounds bounds;
  for (int64_t d = 0; d < input->shape.rank(); ++d) {
    const int64_t start = b.random.Between(0, input->shape.dimension(d) - sizes[d]);
    const int64_t stride = b.random.Choose({1, 1, 1, 2, 3, 5});
    bounds.push_back({.start = start, .limit = start + sizes[d], .stride = stride});
  }
  b.LayOutAndOffer(b.Op(Opcode::kSlice, {input}, {{attr::kSlice, bounds}}));
}

void AddTranspose(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(2);
  const IntList permutation = DrawPermutation(b.random, input->shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kTranspose, {input}, {{attr::kDimensions, permutation}}));
}

}  // namespace hlov::generator
