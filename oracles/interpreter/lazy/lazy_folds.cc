// Dots, convolutions and reductions: each element is a fold over a set of indices.
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"
#include "hlov/oracles/interpreter/lazy/reordered_product.h"
#include "hlov/oracles/meaning/reads.h"

namespace hlov {
namespace {

// Calls `visit` for each index until the heap stops. The steps are charged first, so that a fold
// past the limit ends at once.
template <typename Visit>
void ForEachStep(LazyHeap& heap, IntSpan sizes, const Visit& visit) {
  if (!heap.Spend(Product(sizes))) return;
  ForEachIndex(sizes, [&](const IntList& step) {
    if (!heap.stopped()) visit(step);
  });
}

// A sum in the accumulator type. In bounded arithmetic its error holds for any order of the terms.
class Sum {
 public:
  Sum(ElementType result, Arithmetic arithmetic, bool is_closed)
      : result_(result),
        type_(AccumulatorType(result)),
        arithmetic_(arithmetic),
        is_closed_(is_closed),
        any_order_(arithmetic.bounded && IsInexact(result)),
        add_(Opcode::kAdd, type_, arithmetic),
        multiply_(Opcode::kMultiply, type_, arithmetic) {}

  void StartFrom(const LazyElement& initial) { total_ = initial; }

  void AddProduct(const LazyElement& a, ElementType a_type, const LazyElement& b,
                  ElementType b_type) {
    const LazyElement left = Convert(a, a_type, type_, arithmetic_);
    const LazyElement right = Convert(b, b_type, type_, arithmetic_);
    Add(multiply_({left, right}));
  }

  void Add(const LazyElement& term) {
    if (any_order_ && term.is_finite()) magnitude_ += Magnitude(term.number);
    if (!any_order_ || !term.is_finite() || !total_.is_finite()) {
      total_ = add_({total_, term});
      return;
    }
    total_.number += term.number;
    total_.error += term.error;
    ++count_;
  }

  LazyElement Total() const {
    LazyElement total = total_;
    if (any_order_ && total.is_finite()) {
      // Roundings mostly cancel, but not in a sum of equal constants.
      const double roundings = is_closed_ ? count_ : std::sqrt(count_);
      total.error += roundings * UnitRoundoff(type_) * (magnitude_ + Magnitude(total.number));
    }
    // The finite terms may overflow among themselves, also against an infinite one.
    if (any_order_ && magnitude_ > LargestFinite(ComponentType(type_))) total = Opened(total);
    return Convert(total, type_, result_, arithmetic_);
  }

 private:
  ElementType result_;
  ElementType type_;
  Arithmetic arithmetic_;
  bool is_closed_;
  bool any_order_;
  ElementOp add_;
  ElementOp multiply_;
  LazyElement total_;
  double magnitude_ = 0;
  double count_ = 0;
};

class ProductArray final : public LazyArray {
 public:
  ProductArray(LazyHeap& heap, const Instruction& op, const LazyArrays& operands)
      : LazyArray(heap, op.shape, Memory::kRemembers),
        op_(op),
        lhs_(*operands[0]),
        rhs_(*operands[1]) {}

 private:
  LazyElement Compute(IntSpan index) override {
    Sum sum(shape().type(), heap().arithmetic(), is_closed);
    // HLO does not say whether padding is multiplied, and a zero may be padding that a step has
    // written out. That matters only against a NaN or an infinity.
    const bool padding_may_count =
        op_.Is(Opcode::kConvolution) && heap().arithmetic().bounded && IsInexact(shape().type());
    const auto add = [&](IntSpan left, IntSpan right, bool is_padding) {
      const LazyElement a = is_padding ? LazyElement{} : lhs_.At(left);
      const LazyElement b = rhs_.At(right);
      const bool is_open = padding_may_count && a.number == 0.0 && !b.is_finite();
      if (is_padding && !is_open && !b.is_open()) return;
      sum.AddProduct(is_open ? Opened(a) : a, lhs_.shape().type(), b, rhs_.shape().type());
    };
    meaning::Numbers numbers;
    const meaning::Contraction contraction(op_);
    const IntList inner_sizes = contraction.inner_sizes();
    ForEachStep(heap(), contraction.outer_sizes(), [&](IntSpan outer) {
      const auto first = contraction.FirstReads(numbers, index, outer);
      if (!first.when && !padding_may_count) return;
      auto reads = first;
      ForEachStep(heap(), inner_sizes, [&](IntSpan inner) {
        contraction.MoveTo(first, inner, reads);
        add(reads.lhs, reads.rhs, /*is_padding=*/!first.when);
      });
    });
    return sum.Total();
  }

  const Instruction& op_;
  LazyArray& lhs_;
  LazyArray& rhs_;
};

LazyElements ElementsAt(absl::Span<LazyArray* const> arrays, IntSpan index) {
  LazyElements elements;
  for (LazyArray* array : arrays) elements.push_back(array->At(index));
  return elements;
}

bool IsAssociativeAndCommutative(std::optional<Opcode> opcode) {
  constexpr Opcode kOpcodes[] = {Opcode::kAdd,     Opcode::kAnd,      Opcode::kMaximum,
                                 Opcode::kMinimum, Opcode::kMultiply, Opcode::kOr,
                                 Opcode::kXor};
  return opcode && absl::c_linear_search(kOpcodes, *opcode);
}

// One leaf of a reduce, a reduce-window or a map.
class ReducedArray final : public LazyArray {
 public:
  ReducedArray(LazyHeap& heap, const Instruction& op, int leaf, LazyArrays operands,
               Combiner& combiner)
      : LazyArray(heap, op.shape.leaf(leaf), Memory::kRemembers),
        op_(op),
        leaf_(leaf),
        operands_(std::move(operands)),
        combiner_(combiner) {}

 private:
  void ForEachInput(IntSpan index, absl::FunctionRef<void(const LazyElements&)> visit) {
    const auto inputs = absl::MakeConstSpan(operands_).first(VariadicCount(op_));
    meaning::Numbers numbers;
    const meaning::Reduction reduction(op_);
    ForEachStep(heap(), reduction.step_sizes(), [&](IntSpan step) {
      const auto read = reduction.ReadAt(numbers, index, step);
      if (read.when) visit(ElementsAt(inputs, read.index));
    });
  }

  LazyElements Sums(IntSpan index, const LazyElements& initial) {
    std::vector<Sum> sums;
    for (int i = 0; i < op_.shape.leaf_count(); ++i) {
      sums.emplace_back(op_.shape.leaf(i).type(), heap().arithmetic(), is_closed);
      sums.back().StartFrom(initial[i]);
    }
    ForEachInput(index, [&](const LazyElements& input) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i].Add(input[i]);
    });
    LazyElements totals;
    for (const Sum& sum : sums) totals.push_back(sum.Total());
    return totals;
  }

  // True if this leaf is a sum of its own array, beside leaves that are none.
  bool IsSumAmongOthers() const {
    const Computation& reducer = *op_.callee();
    if (!reducer.root()->Is(Opcode::kTuple) || IsSum(op_)) return false;
    const Instruction& combine = *reducer.root()->operand(leaf_);
    const InstructionList own = {reducer.parameter(leaf_),
                                 reducer.parameter(VariadicCount(op_) + leaf_)};
    return combine.Is(Opcode::kAdd) && absl::c_is_permutation(combine.operands, own);
  }

  // A sum that is exact in one order may round in another.
  double ErrorOfReorderedSum(IntSpan index, const LazyElement& initial) {
    Sum sum(shape().type(), heap().arithmetic(), is_closed);
    sum.StartFrom(initial);
    ForEachInput(index, [&](const LazyElements& input) { sum.Add(input[leaf_]); });
    return sum.Total().error;
  }

  double ErrorOfReorderedProduct(IntSpan index) {
    ReorderedProduct product;
    ForEachInput(index, [&](const LazyElements& input) { product.Add(input[0]); });
    return product.Error(shape().type());
  }

  // An implementation may use the initial value any number of times.
  bool IsIdentity(const LazyElements& initial, const LazyElements& folded) {
    return absl::c_equal(combiner_(initial, initial), initial, AreWithinRounding) &&
           absl::c_equal(combiner_(folded, initial), folded, AreWithinRounding);
  }

  LazyElement Compute(IntSpan index) override {
    if (op_.Is(Opcode::kMap)) return combiner_(ElementsAt(operands_, index))[0];
    const Arithmetic arithmetic = heap().arithmetic();
    const auto initial_values = absl::MakeConstSpan(operands_).subspan(VariadicCount(op_));
    const LazyElements initial = ElementsAt(initial_values, {});
    LazyElements folded = initial;
    // A rounding step may reorder any reduction, so a second order shows whether that matters.
    const bool tries_two_orders = arithmetic.bounded && arithmetic.is_original &&
                                  !IsAssociativeAndCommutative(combiner_.only_opcode()) &&
                                  !IsSum(op_);
    LazyElements reordered = initial;
    if (IsNarrowSum(op_) || (arithmetic.bounded && IsSum(op_))) {
      folded = Sums(index, initial);
    } else {
      ForEachInput(index, [&](const LazyElements& input) {
        heap().Spend(combiner_.cost());
        folded = combiner_(folded, input);
        if (tries_two_orders) reordered = combiner_(input, reordered);
      });
    }
    if (arithmetic.bounded && IsInexact(shape().type()) &&
        combiner_.only_opcode() == Opcode::kMultiply)
      folded[leaf_].error += ErrorOfReorderedProduct(index);
    if (arithmetic.bounded && IsInexact(shape().type()) && IsSumAmongOthers()) {
      double& error = folded[leaf_].error;
      error = std::max(error, ErrorOfReorderedSum(index, initial[leaf_]));
    }
    const bool order_matters =
        tries_two_orders && !absl::c_equal(folded, reordered, AgreesInOtherOrder);
    const bool is_empty = op_.operand_shape(0).element_count() == 0;
    const bool initial_matters =
        arithmetic.is_original && !is_empty && !IsIdentity(initial, folded);
    return order_matters || initial_matters ? Opened(folded[leaf_]) : folded[leaf_];
  }

  const Instruction& op_;
  int leaf_;
  LazyArrays operands_;
  Combiner& combiner_;
};

}  // namespace

LazyArray* LazyProduct(LazyHeap& heap, const Instruction& dot_or_convolution,
                       const LazyArrays& operands) {
  return heap.New<ProductArray>(dot_or_convolution, operands);
}

LazyArrays LazyReduce(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                      Combiner& combiner) {
  LazyArrays leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    leaves.push_back(heap.New<ReducedArray>(op, leaf, operands, combiner));
  return leaves;
}

}  // namespace hlov
