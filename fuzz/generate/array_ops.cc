// Generates arithmetic, data movement and updates in place, and picks among all array ops.
#include "hlov/fuzz/generate/array_ops.h"

#include "hlov/fuzz/trial/exactness.h"

namespace hlov::generator {
namespace {

void Elementwise(Block& b) {
  Instruction* first = b.AnyArray();
  const Shape shape = first->shape;
  std::vector<Opcode> opcodes = {Opcode::kAdd, Opcode::kAdd, Opcode::kMultiply};
  if (!IsPred(shape.type())) opcodes.insert(opcodes.end(), 4, Opcode::kSubtract);
  for (const OpInfo& info : kOps) {
    if (IsElementwise(info.opcode) && Accepts(info.opcode, shape.type()) &&
        (!b.style.whole_numbers || KeepsWholeNumbers(info.opcode)))
      opcodes.push_back(info.opcode);
  }
  // Implementations disagree on large and negative exponents.
  if (b.style.portable) std::erase(opcodes, Opcode::kPower);
  // StableHLO, through which a module reaches XLA, lacks these.
  if (b.style.portable)
    std::erase_if(opcodes, [&](Opcode each) {
      return each == Opcode::kMulhi ||
             (IsUnsigned(shape.type()) && (each == Opcode::kAbs || each == Opcode::kSign));
    });
  const Opcode opcode = b.random.Choose(opcodes);
  InstructionList operands = {first};
  // Simplifiers look for these.
  if (Info(opcode).operand_count == 2 && b.random.OneIn(IsFloat(shape.type()) ? 3 : 8))
    operands.push_back(
        b.Broadcast(b.Scalar(shape.type(), b.random.Choose({0.0, 1.0, -0.0})), shape));
  while (std::ssize(operands) < Info(opcode).operand_count) operands.push_back(b.Array(shape));
  Attributes attributes;
  if (opcode == Opcode::kConvert)
    return void(b.Keep(b.Op(opcode, shape.WithType(b.AnyType()), operands)));
  if (opcode == Opcode::kComplex && IsNarrowFloat(shape.type())) return;
  if (opcode == Opcode::kSelect)
    operands = {b.Array(shape.WithType(ElementType::kPred)), operands[0], operands[1]};
  if (opcode == Opcode::kClamp && b.random.OneIn(2))
    operands = {b.Array(Shape::Scalar(shape.type())), first, operands[1]};
  if (opcode == Opcode::kReducePrecision)
    attributes = {{attr::kExponentBits, b.random.Between(1, 12)},
                  {attr::kMantissaBits, b.random.Below(26)}};
  if (opcode == Opcode::kCompare) {
    attributes.Set(
        {attr::kDirection, kDirections[b.random.Below(IsComplex(shape.type()) ? 2 : 6)]});
    if (IsFloat(shape.type()) && b.random.OneIn(6))
      attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  }
  b.Keep(b.Op(opcode, operands, attributes));
}

// A reshape on either side can hide from a compiler that the update is in place.
void Update(Block& b) {
  Instruction* target = Input(b, 1);
  if (b.random.OneIn(4)) target = b.Reshape(target, Concat({1}, target->shape.dimensions()));
  Instruction* updated = UpdateInPlace(b, target);
  b.Keep(b.random.OneIn(3) ? b.Reshape(updated, Concat({1}, target->shape.dimensions())) : updated);
}
void Copy(Block& b) { b.Keep(b.Op(Opcode::kCopy, {b.AnyArray()})); }

void Transpose(Block& b) {
  Instruction* input = Input(b, 2);
  b.Keep(b.Op(Opcode::kTranspose, {input},
              {{attr::kDimensions, Shuffled(b.random, input->shape.rank())}}));
}

void Reverse(Block& b) {
  Instruction* input = Input(b, 1);
  b.Keep(b.Op(Opcode::kReverse, {input},
              {{attr::kDimensions, SomeDimensions(b.random, input->shape.rank())}}));
}

void ReshapeOrBitcast(Block& b) {
  Instruction* input = b.AnyArray();
  IntList sizes;
  int64_t left = input->shape.element_count();
  for (const int64_t factor : {b.random.Between(1, 4), b.random.Choose(b.style.sizes)}) {
    if (factor == 0 || left % factor != 0) continue;
    sizes.push_back(factor);
    left /= factor;
  }
  sizes.push_back(left);
  b.random.Shuffle(sizes);
  const Opcode opcode =
      !b.style.portable && b.random.OneIn(3) ? Opcode::kBitcast : Opcode::kReshape;
  b.Keep(
      b.Op(opcode,
           Shape::Array(input->shape.type(), b.random.OneIn(4) ? input->shape.dimensions() : sizes),
           {input}));
}

void BitcastConvert(Block& b) {
  Instruction* input = b.AnyArray();
  const ElementType from = input->shape.type();
  const ElementType to =
      b.random.OneIn(2) ? b.AnyType()
                        : b.random.Choose({ElementType::kU8, ElementType::kS16, ElementType::kU32});
  if (IsPred(from) || IsPred(to) || IsComplex(from) || IsComplex(to) ||
      input->shape.element_count() > 64)
    return;
  IntList sizes = input->shape.dimensions();
  if (BitWidth(from) > BitWidth(to)) sizes.push_back(BitWidth(from) / BitWidth(to));
  if (BitWidth(from) < BitWidth(to))
    input = b.Adapt(input, Shape::Array(from, Concat(sizes, {BitWidth(to) / BitWidth(from)})));
  b.Keep(b.Op(Opcode::kBitcastConvert, Shape::Array(to, sizes), {input}));
}

void BroadcastOrIota(Block& b) {
  if (b.random.OneIn(3)) {
    const Shape shape = b.AnyShape();
    if (shape.rank() > 0 && !IsPred(shape.type()))
      b.Keep(
          b.Op(Opcode::kIota, shape, {}, {{attr::kIotaDimension, b.random.Below(shape.rank())}}));
    return;
  }
  Instruction* input = b.AnyArray();
  IntList sizes = input->shape.dimensions();
  const int64_t added = b.random.Between(0, std::ssize(sizes));
  sizes.insert(sizes.begin() + added,
               input->shape.element_count() > 32 ? 1 : b.random.Choose(b.style.sizes));
  if (sizes.size() <= 5)
    b.Keep(b.Broadcast(input, Shape::Array(input->shape.type(), sizes),
                       OtherDimensions(std::ssize(sizes), {added})));
}

void Slice(Block& b) {
  Instruction* input = Input(b, 1);
  SliceBounds bounds;
  int64_t d = 0;
  for (const int64_t size : PartOf(b.random, input->shape)) {
    const int64_t start = b.random.Between(0, input->shape.dimension(d++) - size);
    bounds.push_back({start, start + size, b.random.Choose({1, 1, 1, 2, 3, 5})});
  }
  b.Keep(b.Op(Opcode::kSlice, {input}, {{attr::kSlice, bounds}}));
}

InstructionList Starts(Block& b, const Shape& whole, IntSpan part) {
  InstructionList starts;
  for (int64_t d = 0; d < whole.rank(); ++d) {
    // XLA wants all the starts of one op to have one type.
    Instruction* start = b.StartIndex(whole.dimension(d) - part[d]);
    starts.push_back(d == 0 ? start : b.Convert(start, starts[0]->shape.type()));
  }
  return starts;
}

Instruction* WithStarts(Block& b, Opcode opcode, InstructionList operands,
                        const InstructionList& starts, Attributes attributes = {}) {
  operands.insert(operands.end(), starts.begin(), starts.end());
  return b.Op(opcode, std::move(operands), std::move(attributes));
}

void DynamicSlice(Block& b) {
  Instruction* input = Input(b, 1);
  const IntList sizes = PartOf(b.random, input->shape);
  b.Keep(WithStarts(b, Opcode::kDynamicSlice, {input}, Starts(b, input->shape, sizes),
                    {{attr::kDynamicSliceSizes, sizes}}));
}

void Concatenate(Block& b) {
  InstructionList parts = {Input(b, 1)};
  const int64_t dimension = b.random.Below(parts[0]->shape.rank());
  for (int64_t more = b.random.Below(3); more > 0; --more) {
    IntList sizes = parts[0]->shape.dimensions();
    if (b.random.OneIn(2)) sizes[dimension] = b.random.Below(4);
    parts.push_back(b.Array(Shape::Array(parts[0]->shape.type(), sizes)));
  }
  b.Keep(b.Op(Opcode::kConcatenate, parts, {{attr::kDimensions, {dimension}}}));
}

void Pad(Block& b) {
  Instruction* input = Input(b, 1);
  Padding padding;
  for (const int64_t size : input->shape.dimensions()) {
    PaddingDimension& d = padding.emplace_back();
    if (b.random.OneIn(2)) continue;
    d.low = b.random.Between(-std::min<int64_t>(size + 1, 2), 2);
    d.high = b.random.Between(std::max<int64_t>(-size - d.low, -2), 2);
    d.interior = b.random.Choose({0, 0, 0, 1, 2});
  }
  b.Keep(b.Op(Opcode::kPad, {input, b.Array(Shape::Scalar(input->shape.type()))},
              {{attr::kPadding, padding}}));
}

constexpr void (*kKinds[])(Block&) = {Elementwise,
                                      Elementwise,
                                      Elementwise,
                                      Elementwise,
                                      Update,
                                      Update,
                                      Copy,
                                      Transpose,
                                      Reverse,
                                      ReshapeOrBitcast,
                                      BitcastConvert,
                                      BroadcastOrIota,
                                      Slice,
                                      DynamicSlice,
                                      Concatenate,
                                      Pad,
                                      Reduce,
                                      ReduceWindow,
                                      Dot,
                                      Convolution,
                                      Gather,
                                      SortOrTopK,
                                      Map};

}  // namespace

Instruction* UpdateInPlace(Block& b, Instruction* target) {
  if (target->shape.rank() > 0 && target->shape.element_count() > 0 && b.random.OneIn(4))
    return Scatter(b, target);
  const IntList sizes = PartOf(b.random, target->shape);
  const InstructionList starts = Starts(b, target->shape, sizes);
  Instruction* update = b.Array(Shape::Array(target->shape.type(), sizes));
  if (!b.random.OneIn(3)) {
    Instruction* old = WithStarts(b, Opcode::kDynamicSlice, {target},
                                  b.random.OneIn(2) ? starts : Starts(b, target->shape, sizes),
                                  {{attr::kDynamicSliceSizes, sizes}});
    if (b.random.OneIn(3)) old = b.Slice(target, IntList(sizes.size()), sizes);
    if (b.random.OneIn(4))
      old = b.Op(Opcode::kReverse, {old},
                 {{attr::kDimensions, SomeDimensions(b.random, std::ssize(sizes))}});
    if (b.random.OneIn(4)) old = b.Reshape(b.Reshape(old, {Product(sizes)}), sizes);
    update = b.random.OneIn(4) ? old : b.Op(Opcode::kAdd, {old, update});
  }
  return WithStarts(b, Opcode::kDynamicUpdateSlice, {target, update}, starts);
}

Instruction* Input(Block& b, int64_t min_rank, Opcode opcode) {
  Instruction* array = b.AnyArray();
  IntList sizes = array->shape.dimensions();
  while (std::ssize(sizes) < min_rank) sizes.push_back(b.random.Between(1, 4));
  const ElementType type = Accepts(opcode, array->shape.type())
                               ? array->shape.type()
                               : b.TypeFor(opcode).value_or(ElementType::kS32);
  return b.Adapt(array, Shape::Array(type, sizes));
}

IntList SomeDimensions(Random& random, int64_t rank) {
  IntList dimensions;
  for (int64_t d = 0; d < rank; ++d) {
    if (random.OneIn(2)) dimensions.push_back(d);
  }
  return dimensions;
}

IntList Shuffled(Random& random, int64_t rank) {
  IntList permutation = Sequence(rank);
  random.Shuffle(permutation);
  return permutation;
}

IntList PartOf(Random& random, const Shape& shape) {
  IntList sizes;
  for (const int64_t size : shape.dimensions())
    sizes.push_back(random.OneIn(3) ? size : random.Between(std::min<int64_t>(size, 1), size));
  return sizes;
}

void AddElementwiseOp(Block& block) { Elementwise(block); }

int ArrayOpKinds() { return std::size(kKinds); }

void AddArrayOp(Block& block) {
  if (block.style.whole_numbers && block.random.OneIn(4))
    return block.random.Choose({Dot, Dot, Convolution, Reduce})(block);
  if (!block.style.portable && !block.style.whole_numbers && block.random.OneIn(30))
    return AddRareOp(block);
  kKinds[ChooseWeighted(block.random, block.style.array_weights)](block);
  // Real programs are mostly arithmetic, whatever else they do.
  if (block.random.OneIn(4)) Elementwise(block);
}

}  // namespace hlov::generator
