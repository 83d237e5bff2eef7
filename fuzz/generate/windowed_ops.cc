// Generates the ops that have windows, or apply a computation.
#include "hlov/fuzz/generate/array_ops.h"

namespace hlov::generator {
namespace {

Computation* BinaryComputation(
    Block& b, ElementType type,
    absl::FunctionRef<Instruction*(Builder&, Instruction*, Instruction*)> body) {
  Builder inner(*b.computation().module().AddComputation("scalar"));
  Instruction* lhs = inner.Parameter(Shape::Scalar(type));
  Instruction* rhs = inner.Parameter(Shape::Scalar(type));
  inner.computation().set_root(body(inner, lhs, rhs));
  return &inner.computation();
}

// An associative and commutative op, and its identity.
std::pair<Computation*, Instruction*> Monoid(Block& b, ElementType type) {
  using enum Opcode;
  const Opcode opcode =
      Info(type).specials == Specials::kPowersOfTwo ? kMultiply
      : IsInexact(type) && !IsIeeeFloat(type)       ? kAdd
      : IsFloat(type)
          ? b.random.Choose({kAdd, kAdd, kMaximum, kMinimum, kMultiply})
          : b.random.Choose({kAdd, kAdd, kMaximum, kMinimum, kMultiply, kAnd, kOr, kXor});
  Literal identity = Literal::OfNumber(type, opcode == kMultiply ? 1 : opcode == kAnd ? -1 : 0);
  if (opcode == kMaximum || opcode == kMinimum) {
    const uint64_t least = IsSigned(type) ? uint64_t{1} << (BitWidth(type) - 1) : 0;
    identity = IsFloat(type) ? Literal::OfNumber(type, opcode == kMaximum ? -INFINITY : INFINITY)
                             : Literal::OfInt(
                                   type, static_cast<int64_t>(opcode == kMaximum ? least : ~least));
  }
  return {BinaryComputation(b, type,
                            [&](Builder& inner, Instruction* x, Instruction* y) {
                              return inner.Op(opcode, {x, y});
                            }),
          b.Constant(identity)};
}

Window AnyWindow(Random& random, IntSpan base, bool dilations) {
  Window window;
  int64_t taps = 1;
  for (const int64_t size : base) {
    WindowDimension& d = window.emplace_back();
    if (taps > 4 || random.OneIn(3)) continue;
    taps *= d.size = random.Between(1, std::clamp<int64_t>(size, 1, 3));
    d.stride = random.Choose({1, 1, 2, 3});
    d.pad_low = random.Choose({0, 0, 1, 2, dilations && size > 0 ? -1 : 0});
    d.pad_high = random.Choose({0, 0, 1});
    if (dilations && random.OneIn(4)) (random.OneIn(2) ? d.base_dilation : d.window_dilation) = 2;
  }
  return window;
}

// The largest element and its index, with ties going to the first.
void ArgMax(Block& b, Instruction* input) {
  const ElementType type = input->shape.type();
  Builder inner(*b.computation().module().AddComputation("argmax"));
  InstructionList p;
  for (const ElementType each : {type, ElementType::kS32, type, ElementType::kS32})
    p.push_back(inner.Parameter(Shape::Scalar(each)));
  Instruction* tie = inner.Op(Opcode::kAnd, {inner.Compare(Direction::kEq, p[0], p[2]),
                                             inner.Compare(Direction::kLt, p[1], p[3])});
  Instruction* first = inner.Op(Opcode::kOr, {inner.Compare(Direction::kGt, p[0], p[2]), tie});
  inner.computation().set_root(inner.Tuple({inner.Op(Opcode::kSelect, {first, p[0], p[2]}),
                                            inner.Op(Opcode::kSelect, {first, p[1], p[3]})}));
  const int64_t dimension = b.random.Below(input->shape.rank());
  const int64_t least =
      IsSigned(type) ? static_cast<int64_t>(uint64_t{1} << (BitWidth(type) - 1)) : 0;
  b.Keep(b.Op(Opcode::kReduce,
              {input,
               b.Op(Opcode::kIota, input->shape.WithType(ElementType::kS32), {},
                    {{attr::kIotaDimension, dimension}}),
               b.Constant(Literal::OfInt(type, least)),
               b.Scalar(ElementType::kS32, std::numeric_limits<int32_t>::max())},
              {{attr::kDimensions, {dimension}}}, {&inner.computation()}));
}

// That of a cumulative sum, from either end.
Window RunningWindow(Random& random, IntSpan base) {
  Window window(base.size());
  const int64_t d = random.Below(std::ssize(base));
  window[d].size = std::max<int64_t>(base[d], 1);
  (random.OneIn(3) ? window[d].pad_high : window[d].pad_low) = window[d].size - 1;
  return window;
}

// What a gather and a scatter have in common.
struct Windows {
  Windows(Block& b, const Shape& operand) : sizes(PartOf(b.random, operand)) {
    const bool batches = operand.rank() > 1 && b.random.OneIn(5);
    if (batches) batching = {b.random.Below(operand.rank())};
    IntList batch_sizes = batches ? Pick(operand.dimensions(), batching) : IntList{};
    if (batches) sizes[batching[0]] = 1;
    if (!b.random.OneIn(3)) batch_sizes.push_back(b.random.Between(1, Product(sizes) > 16 ? 2 : 9));
    for (const int64_t d : OtherDimensions(operand.rank(), batching)) {
      if (!b.random.OneIn(3)) started.push_back(d);
      if (sizes[d] == 1 && b.random.OneIn(2)) collapsed.push_back(d);
    }
    b.random.Shuffle(started);
    vector_dimension = std::ssize(batch_sizes);
    const bool implicit = started.size() == 1 && b.random.OneIn(2);
    const ElementType type = b.random.Choose(
        {ElementType::kS32, ElementType::kS32, ElementType::kU8, ElementType::kS64});
    indices = b.Array(
        Shape::Array(type, implicit ? batch_sizes : Concat(batch_sizes, {std::ssize(started)})));
    const IntList kept = Pick(sizes, OtherDimensions(operand.rank(), Concat(collapsed, batching)));
    const bool window_first = b.random.OneIn(3);
    windowed = window_first ? Concat(kept, batch_sizes) : Concat(batch_sizes, kept);
    for (int64_t i = 0; i < std::ssize(kept); ++i)
      window.push_back(window_first ? i : i + std::ssize(batch_sizes));
  }

  IntList sizes, batching, started, collapsed, window, windowed;
  int64_t vector_dimension;
  Instruction* indices;
};

}  // namespace

void Reduce(Block& b) {
  Instruction* input = Input(b, 1);
  // Rows that fill some vectors or warps, and leave a rest.
  if (b.random.OneIn(3))
    input = b.Adapt(input, Shape::Array(input->shape.type(),
                                        {b.random.Between(1, 2), b.random.Between(9, 70)}));
  if (IsInteger(input->shape.type()) && b.random.OneIn(4)) return ArgMax(b, input);
  const auto [combiner, identity] = Monoid(b, input->shape.type());
  b.Keep(b.Op(Opcode::kReduce, {input, identity},
              {{attr::kDimensions, SomeDimensions(b.random, input->shape.rank())}}, {combiner}));
}

void ReduceWindow(Block& b) {
  Instruction* input = Input(b, 1);
  const ElementType type = input->shape.type();
  const bool scatters = !IsComplex(type) && b.random.OneIn(3);
  const IntList& sizes = input->shape.dimensions();
  const Attributes window = {{attr::kWindow, !scatters && b.random.OneIn(4)
                                                 ? RunningWindow(b.random, sizes)
                                                 : AnyWindow(b.random, sizes, !scatters)}};
  const auto [combiner, identity] = Monoid(b, type);
  Instruction* reduced = b.Op(Opcode::kReduceWindow, {input, identity}, window, {combiner});
  if (!scatters) return void(b.Keep(reduced));
  Computation* select =
      BinaryComputation(b, type, [](Builder& inner, Instruction* x, Instruction* y) {
        return inner.Compare(Direction::kGe, x, y);
      });
  b.Keep(b.Op(Opcode::kSelectAndScatter, {input, reduced, identity}, window, {select, combiner}));
}

void Dot(Block& b) {
  Instruction* lhs = Input(b, 1);
  const IntList roles = Shuffled(b.random, lhs->shape.rank());
  const int64_t contracted =
      b.random.Between(b.random.OneIn(8) ? 0 : 1, std::min<int64_t>(std::ssize(roles), 2));
  const int64_t batched = b.random.Below(std::min<int64_t>(std::ssize(roles) - contracted, 1) + 1);
  const IntSpan shared = IntSpan(roles).first(contracted + batched);
  IntList sizes = Pick(lhs->shape.dimensions(), shared);
  if (!b.random.OneIn(4))
    sizes.push_back(lhs->shape.element_count() > 32
                        ? 2
                        : std::min<int64_t>(b.random.Choose(b.style.sizes), 17));
  const IntList places = Shuffled(b.random, std::ssize(sizes));
  Instruction* rhs =
      b.Array(Shape::Array(lhs->shape.type(), Pick(sizes, InversePermutation(places))));
  const auto list = [](IntSpan all, int64_t first, int64_t count) {
    return Concat(all.subspan(first, count), {});
  };
  b.Keep(b.Op(Opcode::kDot, {lhs, rhs},
              {{attr::kLhsBatchDims, list(roles, contracted, batched)},
               {attr::kLhsContractingDims, list(roles, 0, contracted)},
               {attr::kRhsBatchDims, list(places, contracted, batched)},
               {attr::kRhsContractingDims, list(places, 0, contracted)}}));
}

void Convolution(Block& b) {
  const ElementType type = b.AnyType();
  const int64_t feature_groups = b.random.Choose({1, 1, 2});
  const int64_t batch_groups = feature_groups == 1 && b.random.OneIn(4) ? 2 : 1;
  const int64_t features = b.random.Between(1, 2);
  IntList space = {b.random.Between(1, 6)};
  if (b.random.OneIn(3)) space.push_back(b.random.Between(1, 3));
  Window window = AnyWindow(b.random, space, /*dilations=*/true);
  IntList kernel = {feature_groups * batch_groups * b.random.Between(1, 3), features};
  for (WindowDimension& d : window) {
    kernel.push_back(d.size);
    d.reversed = b.random.OneIn(6) ? 1 : 0;
  }
  const IntList input =
      Concat({batch_groups * b.random.Between(1, 2), features * feature_groups}, space);
  const int64_t rank = std::ssize(input);
  const ConvolutionRoles roles{Shuffled(b.random, rank), Shuffled(b.random, rank),
                               Shuffled(b.random, rank)};
  b.Keep(b.Op(Opcode::kConvolution,
              {b.Array(Shape::Array(type, Pick(input, InversePermutation(roles.input)))),
               b.Array(Shape::Array(type, Pick(kernel, InversePermutation(roles.kernel))))},
              {{attr::kWindow, window},
               {attr::kDimLabels, roles},
               {attr::kFeatureGroupCount, feature_groups},
               {attr::kBatchGroupCount, batch_groups}}));
}

void Gather(Block& b) {
  Instruction* input = Input(b, 1);
  if (input->shape.element_count() == 0) return;
  const Windows w(b, input->shape);
  b.Keep(b.Op(Opcode::kGather, {input, w.indices},
              {{attr::kOffsetDims, w.window},
               {attr::kCollapsedSliceDims, w.collapsed},
               {attr::kStartIndexMap, w.started},
               {attr::kOperandBatchingDims, w.batching},
               {attr::kStartIndicesBatchingDims, Sequence(std::ssize(w.batching))},
               {attr::kIndexVectorDim, w.vector_dimension},
               {attr::kSliceSizes, w.sizes}}));
}

Instruction* Scatter(Block& b, Instruction* target) {
  const ElementType type = target->shape.type();
  const Windows w(b, target->shape);
  const Shape shape = Shape::Array(type, w.windowed);
  Instruction* updates = b.random.OneIn(3) ? b.Adapt(target, shape) : b.Array(shape);
  // With one window no two updates meet, so the combiner may depend on their order.
  const bool single = w.vector_dimension == std::ssize(w.batching);
  Computation* combiner =
      single && b.random.OneIn(2)
          ? BinaryComputation(b, type, [](Builder&, Instruction*, Instruction* y) { return y; })
          : Monoid(b, type).first;
  return b.Op(Opcode::kScatter, {target, w.indices, updates},
              {{attr::kUpdateWindowDims, w.window},
               {attr::kInsertedWindowDims, w.collapsed},
               {attr::kScatterDimsToOperandDims, w.started},
               {attr::kInputBatchingDims, w.batching},
               {attr::kScatterIndicesBatchingDims, Sequence(std::ssize(w.batching))},
               {attr::kIndexVectorDim, w.vector_dimension}},
              {combiner});
}

void SortOrTopK(Block& b) {
  InstructionList arrays = {Input(b, 1, Opcode::kTopK)};
  const Shape shape = arrays[0]->shape;
  if (b.random.OneIn(3)) {
    return void(b.Keep(b.Op(Opcode::kTopK, arrays,
                            {{attr::kK, b.random.Between(0, shape.dimensions().back())},
                             {attr::kLargest, b.random.OneIn(2)}})));
  }
  if (b.random.OneIn(2)) arrays.push_back(b.Array(shape.WithType(b.AnyType())));
  Builder inner(*b.computation().module().AddComputation("order"));
  for (size_t i = 0; i < 2 * arrays.size(); ++i)
    inner.Parameter(Shape::Scalar(arrays[i / 2]->shape.type()));
  Instruction* less =
      inner.Compare(b.random.Choose({Direction::kLt, Direction::kGt}),
                    inner.computation().parameter(0), inner.computation().parameter(1));
  if (IsFloat(shape.type()))
    less->attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  inner.computation().set_root(less);
  b.Keep(b.Op(Opcode::kSort, arrays,
              {{attr::kDimensions, {b.random.Below(shape.rank())}}, {attr::kIsStable, true}},
              {&inner.computation()}));
}

void Map(Block& b) {
  Instruction* input = b.AnyArray();
  Computation* body =
      BinaryComputation(b, input->shape.type(), [](Builder& inner, Instruction* x, Instruction* y) {
        return inner.Op(Opcode::kAdd, {inner.Op(Opcode::kMultiply, {x, y}), x});
      });
  b.Keep(b.Op(Opcode::kMap, {input, b.Array(input->shape)},
              {{attr::kDimensions, Sequence(input->shape.rank())}}, {body}));
}

}  // namespace hlov::generator
