// Generates the short sequences that simplifiers look for. Ops that are drawn one by one rarely
// meet: of 25 kinds, the right two follow each other once in 600 times.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum Opcode;
using Adder = void (*)(RandomBuilder&);

// Rules merge these with each other, and fold them into the ops of the second list.
constexpr Adder kFirstLinks[] = {AddCopy,
                                 AddTranspose,
                                 AddTranspose,
                                 AddReshapeOrBitcast,
                                 AddBroadcastOrIota,
                                 AddSlice,
                                 AddDynamicSlice,
                                 AddConcatenate,
                                 AddPad,
                                 AddReverse,
                                 AddElementwise,
                                 AddUpdate};
constexpr Adder kLastLinks[] = {AddReshapeOrBitcast, AddDot,         AddDot,   AddReduce,
                                AddReduceWindow,     AddElementwise, AddSlice, AddDynamicSlice,
                                AddGather,           AddSortOrTopK};

Instruction* Transpose(Builder& b, Instruction* array, const IntList& permutation) {
  return b.Op(kTranspose, {array}, {{attr::kDimensions, permutation}});
}

// Zero half of the time, and else off by one.
int64_t DrawMiss(Random& random) { return random.Choose({0, 0, 1, -1}); }

// The `size` elements along `dimension` from `start`, or from as near to it as there is room.
Instruction* SliceAlong(Builder& b, Instruction* array, int64_t dimension, int64_t start,
                        int64_t size) {
  IntList starts(array->shape.rank());
  IntList sizes = array->shape.dimensions();
  starts[dimension] = std::clamp<int64_t>(start, 0, sizes[dimension] - size);
  sizes[dimension] = size;
  return b.Slice(array, starts, sizes);
}

Instruction* TransposeAndBack(RandomBuilder& b) {
  Instruction* array = b.random.OneIn(4) ? b.AnyArrayOfRankAtLeast(3) : b.AnyCube();
  const IntList there = DrawPermutation(b.random, array->shape.rank());
  IntList back = InversePermutation(there);
  if (!b.random.OneIn(3)) b.random.Shuffle(back);
  return Transpose(b, Transpose(b, array, there), back);
}

Instruction* PadAndSlice(RandomBuilder& b) {
  Instruction* array = b.AnyArrayOfRankAtLeast(1);
  const int64_t dimension = b.random.Below(array->shape.rank());
  Padding padding(array->shape.rank());
  padding[dimension].low = b.random.Below(3);
  padding[dimension].high = b.random.Below(3);
  padding[dimension].interior = b.random.Choose({0, 0, 0, 1});
  Instruction* filler = b.ScalarOf(array->shape.type());
  Instruction* padded = b.Op(kPad, {array, filler}, {{attr::kPadding, padding}});
  const int64_t start = padding[dimension].low + DrawMiss(b.random);
  return SliceAlong(b, padded, dimension, start, array->shape.dimension(dimension));
}

Instruction* ConcatenateAndSlice(RandomBuilder& b) {
  InstructionList parts = {b.AnyArrayOfRankAtLeast(1)};
  const Shape shape = parts[0]->shape;
  const int64_t count = b.random.Between(2, 3);
  while (std::ssize(parts) < count) parts.push_back(b.ArrayOf(shape));
  const int64_t dimension = b.random.Below(shape.rank());
  Instruction* joined = b.Op(kConcatenate, parts, {{attr::kDimensions, {dimension}}});
  const int64_t size = shape.dimension(dimension);
  const int64_t border = size * b.random.Below(count);
  const int64_t start = border + DrawMiss(b.random);
  return SliceAlong(b, joined, dimension, start, b.random.Between(size / 2, size));
}

Instruction* SliceAndConcatenate(RandomBuilder& b) {
  Instruction* array = b.AnyArrayOfRankAtLeast(1);
  const int64_t dimension = b.random.Below(array->shape.rank());
  const int64_t size = array->shape.dimension(dimension);
  const int64_t cut = b.random.Between(0, size);
  InstructionList parts = {SliceAlong(b, array, dimension, /*start=*/0, cut)};
  parts.push_back(SliceAlong(b, array, dimension, cut + DrawMiss(b.random), size - cut));
  if (b.random.OneIn(3)) absl::c_reverse(parts);
  return b.Op(kConcatenate, parts, {{attr::kDimensions, {dimension}}});
}

Instruction* UpdateAndRead(RandomBuilder& b) {
  Instruction* updated = MakeUpdate(b, b.AnyArrayOfRankAtLeast(1));
  if (!updated->Is(kDynamicUpdateSlice)) return updated;
  InstructionList operands = {updated};
  operands.insert(operands.end(), updated->operands.begin() + 2, updated->operands.end());
  IntList sizes = updated->operand_shape(1).dimensions();
  // The same starts are then clamped otherwise.
  if (b.random.OneIn(3)) sizes = DrawSliceSizes(b.random, updated->shape);
  return b.Op(kDynamicSlice, operands, {{attr::kDynamicSliceSizes, sizes}});
}

Instruction* BroadcastAndReduce(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  const int64_t rank = array->shape.rank() + 1;
  const int64_t added = b.random.Below(rank);
  IntList sizes = array->shape.dimensions();
  sizes.insert(sizes.begin() + added, b.random.Between(1, 3));
  const ElementType type = array->shape.type();
  Instruction* wide = b.Broadcast(array, Shape::Array(type, sizes), OtherDimensions(rank, {added}));
  const int64_t reduced = b.random.OneIn(3) ? b.random.Below(rank) : added;
  const Monoid monoid = MakeMonoid(b, type);
  return b.Op(kReduce, {wide, monoid.identity}, {{attr::kDimensions, {reduced}}},
              {monoid.combiner});
}

Instruction* ConvertAndBack(RandomBuilder& b) {
  using enum ElementType;
  Instruction* array = b.AnyArray();
  const ElementType other =
      b.random.OneIn(2) ? b.AnyType() : b.random.Choose({kS8, kU8, kS64, kU32, kPred});
  const bool may_round = !b.profile.portable && !b.profile.whole_numbers && b.random.OneIn(3);
  return b.Convert(b.Convert(array, may_round ? kBF16 : other), array->shape.type());
}

// As JAX writes an update under a condition.
Instruction* UpdateOrKeep(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  InstructionList arms = {MakeUpdate(b, array), array};
  b.random.Shuffle(arms);
  Instruction* predicate = b.ScalarOf(ElementType::kPred);
  const Shape shape = array->shape.WithType(ElementType::kPred);
  return b.Op(kSelect, {b.Broadcast(predicate, shape), arms[0], arms[1]});
}

// Floats that span the range of an integer type and pass its ends, or the other way round.
Instruction* ConvertAtLimits(RandomBuilder& b) {
  using enum ElementType;
  Instruction* array = b.AnyArray();
  if (b.profile.portable || b.profile.whole_numbers) return array;
  const ElementType integer = b.random.Choose({kU8, kS16, kS32, kU32, kU32, kS64, kU64, kU64});
  if (b.random.OneIn(3)) {
    Random elements(b.random.Below(1 << 16));
    const Shape shape = Shape::Array(integer, {32});
    Instruction* extremes = b.Constant(RandomLiteral(shape, ValueRange::kWithExtremes, elements));
    // The barrier leaves the conversion to generated code.
    Instruction* hidden = b.Op(kOptBarrier, {extremes});
    return b.Convert(hidden, b.random.Choose({kBF16, kBF16, kF16, kF32}));
  }
  const ElementType real = b.random.Choose({kF32, kF64});
  Instruction* numbers = b.Convert(array, real);
  Instruction* scale = b.Scalar(real, std::ldexp(0.75, BitWidth(integer)));
  return b.Convert(b.Op(kMultiply, {numbers, b.Broadcast(scale, numbers->shape)}), integer);
}

constexpr std::pair<Opcode, Opcode> kInverseOps[] = {{kNegate, kNegate},
                                                     {kNot, kNot},
                                                     {kNegate, kAbs},
                                                     {kExp, kLog},
                                                     {kLog, kExp},
                                                     {kAdd, kSubtract},
                                                     {kMultiply, kDivide},
                                                     {kDivide, kMultiply},
                                                     {kDivide, kDivide},
                                                     {kRemainder, kRemainder},
                                                     {kAdd, kRemainder},
                                                     {kXor, kXor},
                                                     {kMaximum, kMinimum},
                                                     {kMinimum, kMaximum},
                                                     {kShiftLeft, kShiftRightLogical},
                                                     {kShiftLeft, kShiftRightArithmetic}};

Instruction* ApplyAndUndo(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  const Shape shape = array->shape;
  const auto draw_other = [&] {
    if (b.random.OneIn(3)) return b.ArrayOf(shape);
    return b.Broadcast(b.Scalar(shape.type(), b.random.Choose({2, 3, 4, -1, -2, 100})), shape);
  };
  const auto [first, second] = b.random.Choose(kInverseOps);
  Instruction* other = nullptr;
  for (const Opcode opcode : {first, second}) {
    if (!MayGenerate(b.profile, opcode, shape.type())) continue;
    InstructionList operands = {array};
    if (Info(opcode).operand_count == 2) {
      if (other == nullptr || b.random.OneIn(2)) other = draw_other();
      operands.push_back(other);
    }
    array = b.Op(opcode, operands);
  }
  return array;
}

}  // namespace

void AddChain(RandomBuilder& b) {
  // With fewer dimensions, all permutations commute.
  if (b.random.OneIn(2)) b.ChainTo(b.AnyCube());
  Adder link = b.random.Choose(kFirstLinks);
  link(b);
  if (!b.random.OneIn(3)) {
    if (b.random.OneIn(2)) link = b.random.Choose(kFirstLinks);
    b.ChainToNewest();
    link(b);
    if (b.random.OneIn(2)) return;
  }
  b.ChainToNewest();
  b.random.Choose(kLastLinks)(b);
}

void AddInversePair(RandomBuilder& b) {
  const auto make =
      b.random.Choose({TransposeAndBack, TransposeAndBack, PadAndSlice, ConcatenateAndSlice,
                       SliceAndConcatenate, UpdateAndRead, UpdateOrKeep, BroadcastAndReduce,
                       ConvertAndBack, ConvertAtLimits, ApplyAndUndo, ApplyAndUndo});
  b.Offer(make(b));
}

Instruction* MakeView(RandomBuilder& b, const Shape& shape) {
  enum View { kTransposed, kReversed, kBroadcasted, kCounted };
  const ElementType type = shape.type();
  const int64_t rank = shape.rank();
  const View view = b.random.Choose({kTransposed, kTransposed, kReversed, kBroadcasted, kCounted});
  if (view == kTransposed && rank > 1) {
    const IntList permutation = DrawPermutation(b.random, rank);
    const IntList sizes = Pick(shape.dimensions(), InversePermutation(permutation));
    return Transpose(b, b.ArrayOf(Shape::Array(type, sizes)), permutation);
  }
  if (view == kCounted && !IsPred(type))
    return b.Op(kIota, shape.WithRowMajorLayouts(), {},
                {{attr::kIotaDimension, b.random.Below(rank)}});
  const IntList dimensions = DrawSomeDimensions(b.random, rank);
  if (view == kReversed)
    return b.Op(kReverse, {b.ArrayOf(shape)}, {{attr::kDimensions, dimensions}});
  Instruction* part = b.ArrayOf(Shape::Array(type, Pick(shape.dimensions(), dimensions)));
  return b.Broadcast(part, shape.WithRowMajorLayouts(), dimensions);
}

}  // namespace hlov::generator
