// Generates the ops that fold many elements into one, or that apply a computation to elements.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

Opcode DrawMonoidOpcode(Random& random, ElementType type) {
  using enum Opcode;
  // It has no zero.
  if (Info(type).specials == Specials::kPowersOfTwo) return kMultiply;
  // These have no order, or lack the infinities that a maximum or minimum starts from.
  if (IsInexact(type) && !IsIeeeFloat(type)) return kAdd;
  if (IsFloat(type)) return random.Choose({kAdd, kAdd, kMaximum, kMinimum, kMultiply});
  return random.Choose({kAdd, kAdd, kMaximum, kMinimum, kMultiply, kAnd, kOr, kXor});
}

// The bits of an integer type's least value. Their complement is its greatest.
int64_t LeastBits(ElementType type) {
  return IsSigned(type) ? static_cast<int64_t>(uint64_t{1} << (BitWidth(type) - 1)) : 0;
}

Literal LeastValue(ElementType type) {
  return IsFloat(type) ? Literal::OfNumber(type, -INFINITY) : Literal::OfInt(type, LeastBits(type));
}

Literal GreatestValue(ElementType type) {
  return IsFloat(type) ? Literal::OfNumber(type, INFINITY) : Literal::OfInt(type, ~LeastBits(type));
}

Literal IdentityOf(Opcode opcode, ElementType type) {
  if (opcode == Opcode::kMaximum) return LeastValue(type);
  if (opcode == Opcode::kMinimum) return GreatestValue(type);
  if (opcode == Opcode::kMultiply) return Literal::OfNumber(type, 1);
  if (opcode == Opcode::kAnd) return Literal::OfNumber(type, -1);
  return Literal::OfNumber(type, 0);
}

// With `may_dilate`, it may also have negative padding. A select-and-scatter gets neither.
Window DrawWindow(Random& random, IntSpan base, bool may_dilate) {
  // Past this, the other dimensions get a size of one.
  constexpr int64_t kEnoughElements = 4;
  Window window;
  int64_t elements = 1;
  for (const int64_t base_size : base) {
    WindowDimension& d = window.emplace_back();
    if (elements > kEnoughElements || random.OneIn(3)) continue;
    d.size = random.Between(1, std::clamp<int64_t>(base_size, 1, 3));
    elements *= d.size;
    d.stride = random.Choose({1, 1, 2, 3});
    const int least_padding = may_dilate && base_size > 0 ? -1 : 0;
    d.pad_low = random.Choose({0, 0, 1, 2, least_padding});
    d.pad_high = random.Choose({0, 0, 1});
    if (may_dilate && random.OneIn(4)) {
      int64_t& dilation = random.OneIn(2) ? d.base_dilation : d.window_dilation;
      dilation = 2;
    }
  }
  return window;
}

// That of a cumulative sum, from either end.
Window DrawCumulativeWindow(Random& random, IntSpan base) {
  Window window(base.size());
  const int64_t dimension = random.Below(std::ssize(base));
  WindowDimension& d = window[dimension];
  d.size = std::max<int64_t>(base[dimension], 1);
  int64_t& padding = random.OneIn(3) ? d.pad_high : d.pad_low;
  padding = d.size - 1;
  return window;
}

// Of two pairs of an element and its index, keeps the larger element, or in a tie the first. As in
// NumPy, the first NaN wins, so the order of folding shows.
Computation* MakeArgMaxCombiner(RandomBuilder& b, ElementType type) {
  Builder inner(*b.computation().module().AddComputation("argmax"));
  Instruction* x = inner.Parameter(Shape::Scalar(type));
  Instruction* x_index = inner.Parameter(Shape::Scalar(ElementType::kS32));
  Instruction* y = inner.Parameter(Shape::Scalar(type));
  Instruction* y_index = inner.Parameter(Shape::Scalar(ElementType::kS32));
  Instruction* is_tie = inner.Compare(Direction::kEq, x, y);
  Instruction* is_first = inner.Compare(Direction::kLt, x_index, y_index);
  Instruction* wins_tie = inner.Op(Opcode::kAnd, {is_tie, is_first});
  Instruction* is_larger = inner.Compare(Direction::kGt, x, y);
  Instruction* wins = inner.Op(Opcode::kOr, {is_larger, wins_tie});
  if (IsFloat(type)) wins = inner.Op(Opcode::kOr, {wins, inner.Compare(Direction::kNe, x, x)});
  Instruction* element = inner.Op(Opcode::kSelect, {wins, x, y});
  Instruction* index = inner.Op(Opcode::kSelect, {wins, x_index, y_index});
  inner.computation().set_root(inner.Tuple({element, index}));
  return &inner.computation();
}

void AddArgMax(RandomBuilder& b, Instruction* input) {
  const ElementType type = input->shape.type();
  Computation* combiner = MakeArgMaxCombiner(b, type);
  const int64_t dimension = b.random.Below(input->shape.rank());
  Instruction* indices = b.Op(Opcode::kIota, input->shape.WithType(ElementType::kS32), {},
                              {{attr::kIotaDimension, dimension}});
  Instruction* least = b.Constant(LeastValue(type));
  Instruction* no_index = b.Scalar(ElementType::kS32, std::numeric_limits<int32_t>::max());
  b.LayOutAndOffer(b.Op(Opcode::kReduce, {input, indices, least, no_index},
                        {{attr::kDimensions, {dimension}}}, {combiner}));
}

// Its source is a reduce-window of the same input, which has the right shape.
void AddSelectAndScatter(RandomBuilder& b, Instruction* input) {
  const ElementType type = input->shape.type();
  const Attributes window = {
      {attr::kWindow, DrawWindow(b.random, input->shape.dimensions(), /*may_dilate=*/false)}};
  const Monoid monoid = MakeMonoid(b, type);
  Instruction* source =
      b.Op(Opcode::kReduceWindow, {input, monoid.identity}, window, {monoid.combiner});
  Computation* select =
      MakeBinaryComputation(b, type, [](Builder& inner, Instruction* x, Instruction* y) {
        return inner.Compare(Direction::kGe, x, y);
      });
  b.LayOutAndOffer(b.Op(Opcode::kSelectAndScatter, {input, source, monoid.identity}, window,
                        {select, monoid.combiner}));
}

// An array whose dimension `places[i]` has size `sizes[i]`.
Instruction* MakePermutedArray(RandomBuilder& b, ElementType type, IntSpan sizes, IntSpan places) {
  return b.ArrayOf(Shape::Array(type, Pick(sizes, InversePermutation(places))));
}

IntList Sublist(const IntList& list, int64_t first, int64_t count) {
  return IntList(list.begin() + first, list.begin() + first + count);
}

void AddTopK(RandomBuilder& b, Instruction* input) {
  const int64_t k = b.random.Between(0, input->shape.dimensions().back());
  const bool largest = b.random.OneIn(2);
  b.LayOutAndOffer(b.Op(Opcode::kTopK, {input}, {{attr::kK, k}, {attr::kLargest, largest}}));
}

// Stable and by a total order, so that it has one right result.
void AddSort(RandomBuilder& b, Instruction* keys) {
  InstructionList arrays = {keys};
  if (b.random.OneIn(2)) {
    const ElementType value_type = b.AnyType();
    arrays.push_back(b.ArrayOf(keys->shape.WithType(value_type)));
  }
  Computation& comparator = *b.computation().module().AddComputation("order");
  Builder inner(comparator);
  for (const Instruction* array : arrays) {
    inner.Parameter(Shape::Scalar(array->shape.type()));
    inner.Parameter(Shape::Scalar(array->shape.type()));
  }
  const Direction direction = b.random.Choose({Direction::kLt, Direction::kGt});
  Instruction* precedes =
      inner.Compare(direction, comparator.parameter(0), comparator.parameter(1));
  if (IsFloat(keys->shape.type()))
    precedes->attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  comparator.set_root(precedes);
  const int64_t dimension = b.random.Below(keys->shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kSort, arrays,
                        {{attr::kDimensions, {dimension}}, {attr::kIsStable, true}},
                        {&comparator}));
}

}  // namespace

Computation* MakeBinaryComputation(RandomBuilder& b, ElementType type, ScalarBody body) {
  Builder inner(*b.computation().module().AddComputation("scalar"));
  Instruction* x = inner.Parameter(Shape::Scalar(type));
  Instruction* y = inner.Parameter(Shape::Scalar(type));
  inner.computation().set_root(body(inner, x, y));
  return &inner.computation();
}

Monoid MakeMonoid(RandomBuilder& b, ElementType type) {
  const Opcode opcode = DrawMonoidOpcode(b.random, type);
  Computation* combiner = MakeBinaryComputation(
      b, type,
      [&](Builder& inner, Instruction* x, Instruction* y) { return inner.Op(opcode, {x, y}); });
  return {.combiner = combiner, .identity = b.Constant(IdentityOf(opcode, type))};
}

void AddReduce(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  const ElementType type = input->shape.type();
  if (b.random.OneIn(4)) {
    // Rows that fill some vectors or warps, and leave a remainder.
    const int64_t rows = b.random.Between(1, 2);
    const int64_t columns = b.random.Between(9, 70);
    input = b.Coerce(input, Shape::Array(type, {rows, columns}));
  }
  const bool has_arg_max = IsInteger(type) || (IsIeeeFloat(type) && !b.profile.portable);
  if (has_arg_max && b.random.OneIn(3)) {
    AddArgMax(b, input);
    return;
  }
  const Monoid monoid = MakeMonoid(b, type);
  const IntList dimensions = DrawSomeDimensions(b.random, input->shape.rank());
  b.LayOutAndOffer(b.Op(Opcode::kReduce, {input, monoid.identity},
                        {{attr::kDimensions, dimensions}}, {monoid.combiner}));
}

void AddReduceWindow(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1);
  const ElementType type = input->shape.type();
  if (!IsComplex(type) && b.random.OneIn(3)) {
    AddSelectAndScatter(b, input);
    return;
  }
  const IntList& sizes = input->shape.dimensions();
  const Window window = b.random.OneIn(4) ? DrawCumulativeWindow(b.random, sizes)
                                          : DrawWindow(b.random, sizes, /*may_dilate=*/true);
  const Monoid monoid = MakeMonoid(b, type);
  b.LayOutAndOffer(b.Op(Opcode::kReduceWindow, {input, monoid.identity}, {{attr::kWindow, window}},
                        {monoid.combiner}));
}

void AddDot(RandomBuilder& b) {
  Random& random = b.random;
  Instruction* lhs = random.OneIn(2) ? b.AnyCube() : b.AnyArrayOfRankAtLeast(1);
  // Large enough for several tiles and blocks along each axis.
  const bool is_wide = random.OneIn(4);
  if (is_wide) {
    IntList sizes = {random.Between(2, 14), random.Between(2, 14)};
    if (random.OneIn(2)) sizes = {2, sizes[0] / 2 + 1, sizes[1]};
    lhs = b.Coerce(lhs, Shape::Array(lhs->shape.type(), sizes));
  }
  // That is the type which every library takes.
  if (IsInexact(lhs->shape.type()) && random.OneIn(2)) lhs = b.Convert(lhs, ElementType::kF32);
  if (random.OneIn(3)) {
    const IntList permutation = DrawPermutation(random, lhs->shape.rank());
    lhs = b.Op(Opcode::kTranspose, {lhs}, {{attr::kDimensions, permutation}});
  }
  const int64_t rank = lhs->shape.rank();
  // Each side lists its contracting dimensions, then its batch dimensions, then its free ones.
  const IntList lhs_roles = DrawPermutation(random, rank);
  const bool may_be_outer_product = random.OneIn(8);
  const int64_t most_contracting = std::min<int64_t>(rank, random.Between(1, 2));
  const int64_t contracting = random.Between(may_be_outer_product ? 0 : 1, most_contracting);
  const int64_t batch = random.Between(0, std::min<int64_t>(rank - contracting, 1));

  IntList rhs_sizes = Pick(lhs->shape.dimensions(), Sublist(lhs_roles, 0, contracting + batch));
  if (!random.OneIn(4)) {
    // A free dimension, short enough to keep the result small.
    constexpr int64_t kMaxFreeSize = 17;
    const bool is_large = lhs->shape.element_count() > 32;
    const int64_t size = is_large ? 2 : random.Choose(b.profile.dimension_sizes);
    rhs_sizes.push_back(std::min(size, kMaxFreeSize));
    // A product of two large matrices, as libraries want it.
    if (b.profile.has_large_arrays() && rank == 2 && contracting == 1 && batch == 0)
      rhs_sizes.back() = b.profile.dimension_sizes[0];
    if (is_wide && contracting > 0) rhs_sizes.back() = random.Choose({4, 7, 8, 12, 13});
    if (!is_large && size <= 4 && random.OneIn(4)) rhs_sizes.push_back(size);
  }
  const IntList rhs_roles = DrawPermutation(random, std::ssize(rhs_sizes));
  Instruction* rhs = MakePermutedArray(b, lhs->shape.type(), rhs_sizes, rhs_roles);
  Instruction* dot = b.Op(Opcode::kDot, {lhs, rhs},
                          {{attr::kLhsBatchDims, Sublist(lhs_roles, contracting, batch)},
                           {attr::kLhsContractingDims, Sublist(lhs_roles, 0, contracting)},
                           {attr::kRhsBatchDims, Sublist(rhs_roles, contracting, batch)},
                           {attr::kRhsContractingDims, Sublist(rhs_roles, 0, contracting)}});
  // As a quantized model has it.
  if (IsInteger(dot->shape.type()) && BitWidth(dot->shape.type()) < 32 && random.OneIn(2))
    dot->shape = dot->shape.WithType(ElementType::kS32);
  // As in the gradient of a weight.
  if (random.OneIn(6)) {
    IntList swapped = Sequence(dot->shape.rank());
    std::rotate(swapped.begin() + batch, swapped.begin() + rank - contracting, swapped.end());
    dot = b.Op(Opcode::kTranspose, {dot}, {{attr::kDimensions, swapped}});
  }
  b.LayOutAndOffer(dot);
  b.OfferSummary(dot);
}

void AddConvolution(RandomBuilder& b) {
  Random& random = b.random;
  const ElementType type = b.AnyType();
  const int64_t feature_groups = random.Choose({1, 1, 2});
  const int64_t batch_groups = feature_groups == 1 && random.OneIn(4) ? 2 : 1;
  // Enough features for several vectors and tiles.
  const bool is_wide = random.OneIn(3);
  const int64_t features_per_group = random.Between(1, is_wide ? 8 : 2);
  IntList spatial_sizes = {random.Between(1, 6)};
  if (random.OneIn(3)) spatial_sizes.push_back(random.Between(1, 3));
  Window window = DrawWindow(random, spatial_sizes, /*may_dilate=*/true);
  // As in the gradient of a strided convolution.
  if (random.OneIn(4)) {
    const int64_t size = random.Between(1, 4);
    const int64_t dilation = random.Between(2, 3);
    const int64_t low = random.Between(-1, size);
    window[0] = {.size = size,
                 .pad_low = low,
                 .pad_high = size + dilation - 2 - low,
                 .base_dilation = dilation};
  }

  // Both lists of sizes are in the order of ConvolutionRoles.
  const int64_t output_features =
      feature_groups * batch_groups * random.Between(1, is_wide ? 9 : 3);
  IntList kernel_sizes = {output_features, features_per_group};
  for (WindowDimension& d : window) {
    kernel_sizes.push_back(d.size);
    d.reversed = random.OneIn(6) ? 1 : 0;
  }
  const int64_t batch = batch_groups * random.Between(1, 2);
  const IntList input_sizes = Concat({batch, features_per_group * feature_groups}, spatial_sizes);

  const int64_t rank = std::ssize(input_sizes);
  ConvolutionRoles roles;
  roles.input = DrawPermutation(random, rank);
  roles.kernel = DrawPermutation(random, rank);
  roles.output = DrawPermutation(random, rank);
  Instruction* input = MakePermutedArray(b, type, input_sizes, roles.input);
  Instruction* kernel = MakePermutedArray(b, type, kernel_sizes, roles.kernel);
  b.LayOutAndOffer(b.Op(Opcode::kConvolution, {input, kernel},
                        {{attr::kWindow, window},
                         {attr::kDimLabels, roles},
                         {attr::kFeatureGroupCount, feature_groups},
                         {attr::kBatchGroupCount, batch_groups}}));
}

void AddSortOrTopK(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1, Opcode::kTopK);
  if (b.random.OneIn(3)) {
    AddTopK(b, input);
  } else {
    AddSort(b, input);
  }
}

void AddMap(RandomBuilder& b) {
  Instruction* first = b.AnyArray();
  const auto multiply_add = [](Builder& inner, Instruction* x, Instruction* y) {
    Instruction* product = inner.Op(Opcode::kMultiply, {x, y});
    return inner.Op(Opcode::kAdd, {product, x});
  };
  Computation* body = MakeBinaryComputation(b, first->shape.type(), multiply_add);
  Instruction* second = b.ArrayOf(first->shape);
  b.LayOutAndOffer(b.Op(Opcode::kMap, {first, second},
                        {{attr::kDimensions, Sequence(first->shape.rank())}}, {body}));
}

}  // namespace hlov::generator
