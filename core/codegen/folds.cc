// The part of ElementEmitter for ops that fold many elements into one: reductions and products.
#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {
namespace {

constexpr int64_t kMaxUnrolledSteps = 4;
// Enough to hide the latency of an addition.
constexpr int kRegistersPerSum = 4;
// Fewer elements than this do not make a vector worth its while.
constexpr int64_t kMinVectorExtent = 8;

int RegistersPerArray(size_t arrays) { return arrays == 1 ? kRegistersPerSum : 1; }

int64_t MinorExtent(const Shape& shape) {
  const std::optional<int64_t> minor = MinorDimension(shape);
  return minor ? shape.dimension(*minor) : 1;
}

// True if the reducer gives the same bits in any order.
bool IsOrderFree(const Computation& reducer) {
  const Instruction& root = *reducer.root();
  if (reducer.size() != 3 || root.operand_count() != 2 || root.operand(0) == root.operand(1) ||
      !root.shape.is_scalar())
    return false;
  if (root.Is(Opcode::kMaximum) || root.Is(Opcode::kMinimum)) return true;
  return !IsInexact(root.shape.type()) &&
         (root.Is(Opcode::kAdd) || root.Is(Opcode::kMultiply) || root.Is(Opcode::kAnd) ||
          root.Is(Opcode::kOr) || root.Is(Opcode::kXor));
}

bool IsScalarArithmetic(const Computation& computation) {
  return absl::c_all_of(computation.instructions(), [](const Instruction* op) {
    return op->Is(Opcode::kTuple) ||
           (op->shape.is_scalar() && (IsElementwise(op->opcode) || op->operands.empty()));
  });
}

// The place of an integer that a reducer of several arrays takes from one side or the other.
std::optional<int> CarriedIndex(const Computation& reducer) {
  const Instruction& root = *reducer.root();
  const int count = root.operand_count();
  if (!root.Is(Opcode::kTuple)) return std::nullopt;
  // From the end, since the values usually come first and may be integers too.
  for (int i = count - 1; i >= 0; --i) {
    const Instruction& result = *root.operand(i);
    const auto sides = {reducer.parameter(i), reducer.parameter(count + i)};
    if (result.Is(Opcode::kSelect) && IsInteger(result.shape.type()) &&
        absl::c_is_permutation(absl::MakeConstSpan(result.operands).subspan(1), sides)) {
      return i;
    }
  }
  return std::nullopt;
}

// The place in `folded` of the dimension of `operand` that is best for lanes, if any is long
// enough.
std::optional<int64_t> BestForLanes(const Shape& operand, IntSpan folded) {
  for (const int64_t d : operand.minor_to_major()) {
    if (Contains(folded, d) && operand.dimension(d) >= kMinVectorExtent)
      return PositionOf(folded, d);
  }
  return std::nullopt;
}

IntList ReducedDimensions(const Instruction& reduce) {
  IntList dimensions = reduce[attr::kDimensions];
  absl::c_sort(dimensions);
  return dimensions;
}

std::optional<int64_t> LaneDimension(const Instruction& op, const EmitOptions& options) {
  if (options.vector_lanes == 1) return std::nullopt;
  const bool result_is_narrow = MinorExtent(op.shape.leaf(0)) < kMinVectorExtent;
  if (op.Is(Opcode::kReduce)) {
    if (!MayReorder(op, options)) return std::nullopt;
    const IntList reduced = ReducedDimensions(op);
    const std::optional<int64_t> best = BestForLanes(op.operand_shape(0), reduced);
    return best && (result_is_narrow || reduced[*best] == MinorDimension(op.operand_shape(0)))
               ? best
               : std::nullopt;
  }
  if (!op.Is(Opcode::kDot) || (options.strict_float && IsInexact(op.shape.type())))
    return std::nullopt;
  const DotDimensions d(op);
  const std::optional<int64_t> best = BestForLanes(op.operand_shape(0), d.lhs.contracting);
  if (!best || result_is_narrow) return best;
  // Lanes on the result read along a free dimension of one operand, which should be contiguous.
  const int64_t free = *MinorDimension(op.shape) - std::ssize(d.lhs.batch);
  if (free < 0) return best;
  const bool left = free < std::ssize(d.lhs.free);
  const int64_t followed = left ? d.lhs.free[free] : d.rhs.free[free - d.lhs.free.size()];
  return followed == MinorDimension(op.operand_shape(left ? 0 : 1)) ? std::nullopt : best;
}

void SetCoordinates(Coordinates& index, IntSpan dimensions, absl::Span<const Affine> coordinates) {
  for (size_t i = 0; i < dimensions.size(); ++i) index[dimensions[i]] = coordinates[i];
}

std::vector<ElementVariable> NewVariables(LoopNest& nest, absl::Span<const ElementType> types,
                                          int lanes, const IrElements& initial) {
  std::vector<ElementVariable> variables;
  for (size_t i = 0; i < types.size(); ++i)
    variables.emplace_back(nest, types[i], lanes).Set(initial[i]);
  return variables;
}

IrElements GetAll(const std::vector<ElementVariable>& variables) {
  IrElements elements;
  for (const ElementVariable& variable : variables) elements.push_back(variable.Get());
  return elements;
}

}  // namespace

std::optional<int64_t> MinorDimension(const Shape& shape) {
  for (const int64_t d : shape.minor_to_major()) {
    if (shape.dimension(d) > 1) return d;
  }
  return std::nullopt;
}

ElementType TypeForSum(ElementType type, int64_t terms, const EmitOptions& options) {
  // The error of a shorter sum stays below 1e-5, even if all of its roundings go one way.
  constexpr int64_t kMaxTermsInF32 = 256;
  if (options.strict_float || terms <= kMaxTermsInF32) return type;
  if (type == ElementType::kF32) return ElementType::kF64;
  return type == ElementType::kC64 ? ElementType::kC128 : type;
}

bool MayReorder(const Instruction& reduce, const EmitOptions& options) {
  return IsScalarArithmetic(*reduce.callee()) &&
         (!options.strict_float || IsOrderFree(*reduce.callee()));
}

bool FoldsAcrossLanes(const Instruction& op, const EmitOptions& options) {
  return LaneDimension(op, options).has_value();
}

IrElements ElementEmitter::Run(const Fold& fold) {
  if (Product(fold.sizes) == 0) return fold.initial;
  const bool runs_across_lanes = fold.across_lanes && nest_.lanes() == 1;
  if (fold.is_sum) {
    const int registers = RegistersPerArray(fold.types.size());
    const int lanes =
        runs_across_lanes ? LanesFor(fold.sizes[*fold.across_lanes], options_, registers) : 1;
    std::vector<ElementType> wide_types;
    for (const ElementType type : fold.types)
      wide_types.push_back(TypeForSum(type, Product(fold.sizes) / lanes, options_));
    if (wide_types != fold.types) return RunInWiderTypes(fold, wide_types);
  }
  if (runs_across_lanes) return RunAcrossLanes(fold);
  const std::vector<ElementVariable> sums =
      NewVariables(nest_, fold.types, nest_.lanes(), fold.initial);
  const LoopOrder order{Sequence(std::ssize(fold.sizes)), 1,
                        Product(fold.sizes) <= kMaxUnrolledSteps};
  nest_.ForEach(fold.sizes, order, Coordinates(fold.sizes.size()), [&](const Coordinates& at) {
    const FoldTerm step = fold.step(at);
    if (step.elements.empty()) return;
    const IrElements before = GetAll(sums);
    const IrElements after = fold.combine(before, step.elements);
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i].Set(Select(nest_, step.inside, after[i], before[i]));
  });
  return GetAll(sums);
}

IrElements ElementEmitter::RunInWiderTypes(const Fold& sum, const std::vector<ElementType>& types) {
  Fold wide = sum;
  wide.types = types;
  wide.initial = ops_.ConvertEach(sum.initial, sum.types, types);
  wide.step = [&](const Coordinates& at) {
    FoldTerm step = sum.step(at);
    step.elements = ops_.ConvertEach(step.elements, sum.types, types);
    return step;
  };
  wide.combine = [&](const IrElements& a, const IrElements& b) {
    return ops_.AddEach(types, a, b);
  };
  wide.merge = nullptr;
  return ops_.ConvertEach(Run(wide), types, sum.types);
}

// A reducer that carries indices along may favour its left side, as argmax does between two NaNs.
// With the lower index on the left, the result is that of a fold in order.
IrElements ElementEmitter::Merge(const Computation& reducer, IrElements a, IrElements b) {
  if (const std::optional<int> carried = CarriedIndex(reducer)) {
    llvm::IRBuilderBase& builder = nest_.builder();
    llvm::Value* left = nest_.Widen(a[*carried].value, b[*carried].value);
    llvm::Value* right = nest_.Widen(b[*carried].value, left);
    const bool is_signed = IsSigned(reducer.parameter(*carried)->shape.type());
    llvm::Value* swaps =
        is_signed ? builder.CreateICmpSLT(right, left) : builder.CreateICmpULT(right, left);
    for (size_t i = 0; i < a.size(); ++i) {
      const IrElement first = Select(nest_, swaps, b[i], a[i]);
      b[i] = Select(nest_, swaps, a[i], b[i]);
      a[i] = first;
    }
  }
  a.insert(a.end(), b.begin(), b.end());
  return Apply(reducer, a);
}

// Each lane starts from its first element, so the initial value is used once even if it is no
// identity.
IrElements ElementEmitter::RunAcrossLanes(const Fold& fold) {
  llvm::IRBuilderBase& b = nest_.builder();
  const int64_t extent = fold.sizes[*fold.across_lanes];
  const int registers = RegistersPerArray(fold.types.size());
  // No wider than the dimension, so that the first vector is full.
  int lanes = std::min(LanesFor(extent, options_, registers),
                       static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(extent, 1024))));
  const std::vector<ElementVariable> sums = NewVariables(nest_, fold.types, lanes, fold.initial);
  const ElementVariable started(nest_, ElementType::kPred, 1);
  started.Set({b.getFalse()});
  const LoopOrder order{
      Concat(OtherDimensions(std::ssize(fold.sizes), {*fold.across_lanes}), {*fold.across_lanes}),
      lanes};
  nest_.ForEach(fold.sizes, order, Coordinates(fold.sizes.size()), [&](const Coordinates& at) {
    const IrElements next = fold.step(at).elements;
    const IrElements before = GetAll(sums);
    const IrElements after = fold.combine(before, next);
    llvm::Value* later = started.Get().value;
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i].Set(Select(nest_, nest_.mask(), Select(nest_, later, after[i], next[i]), before[i]));
    }
    started.Set({b.getTrue()});
  });

  IrElements partial = GetAll(sums);
  for (lanes /= 2; lanes > 0; lanes /= 2) {
    const auto half = [&](int first) {
      llvm::SmallVector<int> picked(lanes);
      absl::c_iota(picked, first);
      IrElements halves;
      for (const IrElement& whole : partial) {
        llvm::Value* value = whole.value;
        if (value->getType()->isVectorTy())
          value = lanes == 1 ? b.CreateExtractElement(value, first)
                             : b.CreateShuffleVector(value, picked);
        halves.push_back({value});
      }
      return halves;
    };
    const IrElements low = half(0);
    partial = (fold.merge ? fold.merge : fold.combine)(low, half(lanes));
  }
  return fold.combine(fold.initial, partial);
}

IrElements ElementEmitter::Reduce(const Instruction& op, const GuardedIndex& index) {
  const int count = VariadicCount(op);
  const Shape& input = op.operand_shape(0);
  const Window& window = op[attr::kWindow];
  const IntList reduced = ReducedDimensions(op);
  Fold fold{.sizes = Pick(input.dimensions(), reduced),
            .across_lanes = LaneDimension(op, options_)};
  for (const WindowDimension& dimension : window) fold.sizes.push_back(dimension.size);
  for (int i = 0; i < count; ++i) {
    fold.types.push_back(op.operand_shape(i).type());
    fold.initial.push_back(Operand(op, count + i, {}));
  }
  fold.step = [&](const Coordinates& at) {
    FoldTerm step;
    std::optional<GuardedIndex> source = GuardedIndex{Coordinates(input.rank()), index.guard};
    if (op.Is(Opcode::kReduceWindow)) {
      source = Tap(window, input.dimensions(), index, at, step.inside);
    } else {
      SetCoordinates(source->coordinates, OtherDimensions(input.rank(), reduced),
                     index.coordinates);
      SetCoordinates(source->coordinates, reduced, at);
    }
    for (int i = 0; source && i < count; ++i)
      step.elements.push_back(Operand(op, i, source->With(source->coordinates)));
    return step;
  };
  fold.combine = [&](IrElements arguments, const IrElements& next) {
    arguments.insert(arguments.end(), next.begin(), next.end());
    return Apply(*op.callee(), arguments);
  };
  fold.merge = [&](const IrElements& a, const IrElements& b) { return Merge(*op.callee(), a, b); };
  fold.is_sum = IsSum(op);
  return Run(fold);
}

IrElement ElementEmitter::SumOfProducts(
    const Instruction& op, IntList sizes, std::optional<int64_t> across_lanes,
    const std::function<FoldTerm(const Coordinates&)>& factors) {
  const ElementType type = AccumulatorType(op.shape.type());
  Fold fold{.sizes = std::move(sizes),
            .types = {type},
            .initial = {ConstantElement(nest_.builder(), Literal::OfNumber(type, 0), 0)},
            .is_sum = true,
            .across_lanes = across_lanes};
  fold.step = [&](const Coordinates& at) {
    FoldTerm step = factors(at);
    if (step.elements.empty()) return step;
    const IrElement lhs = ops_.Convert(step.elements[0], op.operand_shape(0).type(), type);
    step.elements = {
        ops_.Arithmetic(Opcode::kMultiply, type, lhs,
                        ops_.Convert(step.elements[1], op.operand_shape(1).type(), type))};
    return step;
  };
  fold.combine = [&](const IrElements& sum, const IrElements& product) {
    return IrElements{ops_.Arithmetic(Opcode::kAdd, type, sum[0], product[0])};
  };
  return ops_.Convert(Run(fold)[0], type, op.shape.type());
}

IrElement ElementEmitter::Dot(const Instruction& op, const GuardedIndex& index) {
  const DotDimensions d(op);
  const absl::Span<const Affine> result = index.coordinates;
  const auto factor = [&](int operand, const DotDimensions::Side& side, size_t first_free,
                          const Coordinates& at) {
    Coordinates source(op.operand_shape(operand).rank());
    SetCoordinates(source, side.batch, result);
    SetCoordinates(source, side.free, result.subspan(first_free));
    SetCoordinates(source, side.contracting, at);
    return Operand(op, operand, index.With(std::move(source)));
  };
  return SumOfProducts(
      op, Pick(op.operand_shape(0).dimensions(), d.lhs.contracting), LaneDimension(op, options_),
      [&](const Coordinates& at) {
        return FoldTerm{{factor(0, d.lhs, d.lhs.batch.size(), at),
                         factor(1, d.rhs, d.lhs.batch.size() + d.lhs.free.size(), at)}};
      });
}

IrElement ElementEmitter::Convolution(const Instruction& op, const GuardedIndex& index) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const Window& window = op[attr::kWindow];
  const IntList input_sizes = Pick(op.operand_shape(0).dimensions(), roles.input);
  const IntList kernel_sizes = Pick(op.operand_shape(1).dimensions(), roles.kernel);
  Coordinates out;
  for (const int64_t d : roles.output) out.push_back(index.coordinates[d]);
  const auto group = [&](AttributeKey<int64_t> count) {
    return nest_.Divide(out[1], kernel_sizes[0] / op.attributes.GetOr(count, 1));
  };
  const Affine batch = out[0] + group(attr::kBatchGroupCount) * op.shape.dimension(roles.output[0]);
  const Affine first_feature = group(attr::kFeatureGroupCount) * kernel_sizes[1];
  const GuardedIndex position{{out.begin() + 2, out.end()}, index.guard};

  return SumOfProducts(
      op, Concat(IntSpan(kernel_sizes).subspan(2), {kernel_sizes[1]}), std::nullopt,
      [&](Coordinates tap) {
        const Affine feature = tap.back();
        tap.pop_back();
        FoldTerm step;
        const std::optional<GuardedIndex> place =
            Tap(window, IntSpan(input_sizes).subspan(2), position, tap, step.inside);
        if (!place) return step;
        Coordinates input(out.size());
        SetCoordinates(input, IntSpan(roles.input).first(2), {batch, first_feature + feature});
        SetCoordinates(input, IntSpan(roles.input).subspan(2), place->coordinates);
        Coordinates kernel(out.size());
        SetCoordinates(kernel, IntSpan(roles.kernel).first(2), {out[1], feature});
        for (size_t d = 0; d < window.size(); ++d) {
          kernel[roles.kernel[d + 2]] =
              window[d].reversed != 0 ? window[d].size - 1 - tap[d] : tap[d];
        }
        step.elements = {Operand(op, 0, place->With(input)), Operand(op, 1, index.With(kernel))};
        return step;
      });
}

}  // namespace hlov::codegen
