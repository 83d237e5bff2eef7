#include "hlov/fuzz/generate/random_builder.h"

#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {

RandomBuilder::RandomBuilder(Module& module, absl::string_view name, Random& random,
                             const Profile& profile, int depth)
    : Builder(*module.AddComputation(name)), random(random), profile(profile), depth(depth) {}

RandomBuilder RandomBuilder::StartCallee(absl::string_view name) const {
  return RandomBuilder(computation().module(), name, random, profile, depth + 1);
}

std::optional<ElementType> RandomBuilder::AnyTypeFor(Opcode opcode) const {
  std::vector<ElementType> accepted;
  for (const ElementType type : profile.types) {
    if (Accepts(opcode, type)) accepted.push_back(type);
  }
  if (accepted.empty()) return std::nullopt;
  return random.Choose(accepted);
}

Shape RandomBuilder::AnyShape() const {
  const ElementType type = AnyType();
  const IntList sizes = random.Choose(profile.shapes);
  return WithRandomLayouts(Shape::Array(type, sizes));
}

Shape RandomBuilder::WithRandomLayouts(const Shape& shape) const {
  return shape.MapLeaves([&](const Shape& leaf, int) {
    IntList layout = Shape::RowMajor(leaf.rank());
    if (leaf.rank() > 1 && !profile.portable && random.OneIn(profile.odd_layout_one_in))
      random.Shuffle(layout);
    return leaf.WithLayout(layout);
  });
}

Instruction* RandomBuilder::ParameterFor(const Instruction& argument, const char* name) {
  return Parameter(WithRandomLayouts(argument.shape), name);
}

Instruction* RandomBuilder::AnyConstant(const Shape& shape, ValueRange range) {
  // One choice stands for all the elements, which keeps a fuzzer's bytes for the structure.
  Random elements(random.Below(1 << 16));
  // XLA flushes denormals.
  if (profile.portable && IsInexact(shape.type())) range = ValueRange::kModerate;
  if (profile.whole_numbers) range = ValueRange::kExactSums;
  return Offer(Constant(RandomLiteral(shape, range, elements)));
}

Instruction* RandomBuilder::Offer(Instruction* value) {
  // Pads, broadcasts and concatenations would otherwise feed each other without bound.
  constexpr int64_t kMaxGrowth = 4;
  const Shape& shape = value->shape;
  if (shape.is_token()) latest_token_ = value;
  const bool fits = shape.is_array() && shape.element_count() <= kMaxGrowth * profile.max_elements;
  if (fits && !absl::c_linear_search(pool_, value)) {
    pool_.push_back(value);
    unused_.push_back(value);
  }
  for (int64_t i = 0; i < shape.tuple_size(); ++i)
    Offer(Op(Opcode::kGetTupleElement, {value}, {{attr::kIndex, i}}));
  return value;
}

void RandomBuilder::OfferSummary(Instruction* array) {
  if (absl::c_linear_search(pool_, array) || array->shape.rank() == 0) return;
  const Monoid monoid = MakeMonoid(*this, array->shape.type());
  Offer(Op(Opcode::kReduce, {array, monoid.identity},
           {{attr::kDimensions, {array->shape.rank() - 1}}}, {monoid.combiner}));
}

Instruction* RandomBuilder::LayOutAndOffer(Instruction* op) {
  // An older op may have users, which were built for the layout that it has.
  const bool is_newest = op == computation().instructions().back();
  const bool inherits_layout = op->Is(Opcode::kGetTupleElement) || op->Is(Opcode::kParameter);
  if (is_newest && !inherits_layout) op->shape = WithRandomLayouts(op->shape);
  return Offer(op);
}

Instruction* RandomBuilder::MarkUsed(Instruction* array) {
  std::erase(unused_, array);
  return array;
}

void RandomBuilder::ChainToNewest() {
  if (!pool_.empty()) chained_ = pool_.back();
}

Instruction* RandomBuilder::AnyArray() {
  if (chained_ != nullptr) return MarkUsed(std::exchange(chained_, nullptr));
  if (pool_.empty()) AnyConstant(AnyShape(), ValueRange::kModerate);
  const bool may_be_used = unused_.empty() || random.OneIn(3);
  return MarkUsed(random.Choose(may_be_used ? pool_ : unused_));
}

Instruction* RandomBuilder::AnyArrayOfRankAtLeast(int64_t rank, std::optional<Opcode> user) {
  Instruction* array = AnyArray();
  IntList sizes = array->shape.dimensions();
  while (std::ssize(sizes) < rank) sizes.push_back(random.Between(1, 4));
  ElementType type = array->shape.type();
  if (user && !Accepts(*user, type)) type = AnyTypeFor(*user).value_or(ElementType::kS32);
  return Coerce(array, Shape::Array(type, sizes));
}

Instruction* RandomBuilder::AnyCube() {
  Instruction* array = AnyArray();
  const int64_t side = random.Between(2, 3);
  return Coerce(array, Shape::Array(array->shape.type(), {side, side, side}));
}

Instruction* RandomBuilder::ArrayOf(const Shape& shape) {
  constexpr int64_t kMaxConstantElements = 32;
  if (shape.rank() > 0 && random.OneIn(8)) return MakeView(*this, shape);
  for (const std::vector<Instruction*>* candidates : {&unused_, &pool_}) {
    std::vector<Instruction*> fitting;
    for (Instruction* candidate : *candidates) {
      if (candidate->shape.Compatible(shape)) fitting.push_back(candidate);
    }
    if (!fitting.empty() && !random.OneIn(5)) return MarkUsed(random.Choose(fitting));
  }
  if (!random.OneIn(4)) return Coerce(AnyArray(), shape);
  if (shape.element_count() <= kMaxConstantElements && random.OneIn(2))
    return AnyConstant(WithRandomLayouts(shape), ValueRange::kWithExtremes);
  Instruction* scalar = Scalar(shape.type(), random.Choose<double>({0, 0, 1, 1, -1, 2, 3}));
  if (shape.rank() == 0) return scalar;
  return Broadcast(scalar, WithRandomLayouts(shape));
}

Instruction* RandomBuilder::ValueOf(const Shape& shape) {
  if (shape.is_array()) return ArrayOf(shape);
  if (shape.is_token()) {
    if (latest_token_ == nullptr) latest_token_ = NewToken();
    return latest_token_;
  }
  InstructionList elements;
  for (const Shape& element : shape.elements()) elements.push_back(ValueOf(element));
  return Tuple(std::move(elements));
}

Instruction* RandomBuilder::StartIndex(int64_t limit) {
  using enum ElementType;
  const ElementType type = random.Choose({kS32, kS32, kS32, kS32, kS64, kU8, kU8, kU32, kS8});
  if (random.OneIn(3)) {
    const bool is_wild = random.OneIn(3);
    const int64_t start = is_wild ? random.Choose({-1, 200, 1000}) : random.Below(limit + 1);
    return Constant(Literal::OfInt(type, start));
  }
  if (random.OneIn(4)) return ScalarOf(type);
  return Convert(ScalarOf(kS32), type);
}

Instruction* RandomBuilder::Coerce(Instruction* array, const Shape& shape) {
  const int64_t element_count = array->shape.element_count();
  // An empty array has no data to keep.
  if (element_count == 0) array = Scalar(shape.type(), 1);
  if (element_count == shape.element_count()) {
    if (element_count == 0) array = Broadcast(array, shape);
  } else if (array->shape.dimensions() != shape.dimensions()) {
    array = Resize(array, element_count, shape);
  }
  return Convert(Reshape(array, shape.dimensions()), shape.type());
}

Instruction* RandomBuilder::Resize(Instruction* array, int64_t element_count, const Shape& shape) {
  const int64_t wanted = shape.element_count();
  const bool grows = element_count < wanted;
  if (element_count <= 1 || (grows && random.OneIn(2)))
    return BroadcastPart(array, element_count, shape);

  Instruction* flat = Reshape(array, {element_count});
  const int64_t difference = std::abs(wanted - element_count);
  const int64_t offset = random.Between(0, difference);
  if (!grows) return Slice(flat, {offset}, {wanted});
  const Padding padding = {{.low = offset, .high = difference - offset}};
  return Op(Opcode::kPad, {flat, Scalar(flat->shape.type(), 1)}, {{attr::kPadding, padding}});
}

// The part is a vector along one dimension of `shape`, or a scalar if the array is too short.
Instruction* RandomBuilder::BroadcastPart(Instruction* array, int64_t element_count,
                                          const Shape& shape) {
  const ElementType type = array->shape.type();
  if (shape.rank() == 0) return Coerce(array, Shape::Scalar(type));
  const int64_t dimension = random.Below(shape.rank());
  const int64_t length = shape.dimension(dimension);
  IntList kept;
  if (shape.rank() > 1 && length > 0 && length <= element_count) kept = {dimension};
  Instruction* part = Coerce(array, Shape::Array(type, Pick(shape.dimensions(), kept)));
  return Broadcast(part, WithRandomLayouts(shape), kept);
}

Instruction* RandomBuilder::MixInUnused(Instruction* array) {
  MarkUsed(array);
  for (Instruction* unused : TakeUnused(/*at_most=*/3)) {
    // These lose nothing of either operand, so a wrong one still shows.
    const Opcode opcode = IsPred(array->shape.type())
                              ? Opcode::kXor
                              : random.Choose({Opcode::kAdd, Opcode::kSubtract});
    Instruction* other = Coerce(unused, array->shape);
    array = Op(opcode, {array, other});
  }
  return array;
}

InstructionList RandomBuilder::TakeUnused(size_t at_most) {
  InstructionList taken;
  while (!unused_.empty() && taken.size() < at_most) {
    taken.push_back(unused_.back());
    unused_.pop_back();
  }
  return taken;
}

Computation* RandomBuilder::Finish(Instruction* root) {
  HLOV_CHECK(status().ok());
  computation().set_root(root);
  const std::vector<Instruction*>& ops = computation().instructions();
  const int64_t edges = profile.has_control_edges ? random.Below(3) : 0;
  for (int64_t i = 0; i < edges; ++i) {
    Instruction* later = random.Choose(ops);
    if (later->index == 0 || later->Is(Opcode::kParameter)) continue;
    if (!later->control_predecessors.empty()) continue;
    // An edge from an earlier instruction cannot close a cycle.
    later->control_predecessors.push_back(ops[random.Below(later->index)]);
  }
  return &computation();
}

}  // namespace hlov::generator
