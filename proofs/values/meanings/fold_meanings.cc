// The ops of which an element combines many: products, reductions, scatters and sorts.
#include "hlov/proofs/values/formulas/encoder.h"
#include "hlov/proofs/values/formulas/folds.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/substitution.h"
#include "hlov/proofs/values/meanings/op_meanings.h"

namespace hlov::formulas {
namespace {

using enum ElementType;

Expr Adder(FormulaTable& table, ElementType type, int64_t array = 0) {
  return Apply(Opcode::kAdd, type,
               {Parameter(table, type, 2 * array), Parameter(table, type, 2 * array + 1)});
}

// Either zero counts as the identity of a sum.
bool StartsFromIdentity(const Reduce& reduce, int array) {
  const Expr initial = reduce.initial[array];
  FormulaTable& table = *initial->table;
  const ElementType type = initial->type;
  if (reduce.reducers[array] == Adder(table, type, array) && initial == Number(table, type, 0))
    return true;
  if (!initial->free.empty()) return false;
  const Exprs parameters = {Parameter(table, type, 2 * array),
                            Parameter(table, type, 2 * array + 1)};
  for (const int side : {0, 1}) {
    Substitution with_initial;
    with_initial.SetParameter(parameters[side], initial);
    if (with_initial(reduce.reducers[array]) != parameters[1 - side]) return false;
  }
  return true;
}

// HLO does not say how often a reduction uses an initial value that is no identity, nor in which
// order the updates of a scatter meet.
void MarkWhatIsOpen(OpContext& context, Reduce& reduce, ElementType type) {
  const auto promise = [&](const char* what) {
    if (context.IsMarked(what)) absl::StrAppend(&reduce.promises, what, ";");
  };
  const bool is_unordered = reduce.reducers.size() == 1 && UnorderedOpOf(reduce.reducers[0], type);
  if (reduce.uses_initial_once) {
    // With one window, there is nothing to promise.
    if (reduce.variables.empty()) return;
    if (context.op()[attr::kUniqueIndices]) promise("unique");
    if (!is_unordered) promise("in any order");
    return;
  }
  for (int i = 0; i < std::ssize(reduce.reducers); ++i) {
    if (StartsFromIdentity(reduce, i)) continue;
    if (!is_unordered) return promise("has an identity");
    reduce.initial[i] = context.Promised("is an identity", reduce.initial[i]);
  }
}

// Folds `reduce` with the op's callee, whose arguments are all accumulators and then all elements.
Expr FoldWithCallee(OpContext& context, Reduce reduce, int leaf, int first_result = 0) {
  FormulaTable& table = context.table();
  const Instruction& op = context.op();
  const int count = op.shape.leaf_count();
  const ElementType type = op.shape.leaf(leaf).type();
  if (IsNarrowSum(op)) {
    const ElementType wide = AccumulatorType(type);
    reduce.elements = {Convert(reduce.elements[leaf], wide)};
    reduce.initial = {Convert(reduce.initial[leaf], wide)};
    reduce.reducers = {Adder(table, wide)};
    MarkWhatIsOpen(context, reduce, wide);
    return Convert(Fold(reduce, /*array=*/0, wide), type);
  }
  Exprs parameters;
  for (int i = 0; i < 2 * count; ++i)
    parameters.push_back(
        Parameter(table, op.shape.leaf(i % count).type(), 2 * (i % count) + i / count));
  std::optional<Exprs> reducers = context.Call(first_result, count, parameters);
  if (!reducers) return nullptr;
  reduce.reducers = *std::move(reducers);
  MarkWhatIsOpen(context, reduce, type);
  return Fold(reduce, leaf, type);
}

// For a select-and-scatter: a fold over one window, of the operand and of each of its coordinates.
// Those are -1 until there is an element to select.
std::optional<Reduce> SelectionInWindow(OpContext& context, CoordinateSpan position) {
  FormulaTable& table = context.table();
  const Instruction& op = context.op();
  const ElementType type = op.operand_shape(0).type();
  const std::optional<Exprs> prefers_chosen = context.Call(
      /*first=*/0, /*count=*/1, {Parameter(table, type, 0), Parameter(table, type, 1)});
  if (!prefers_chosen) return std::nullopt;
  const Expr none = WholeNumber(table, kS32, -1);
  const Expr has_chosen = Not(Relate(Relation::kEqual, Parameter(table, kS32, 2), none));
  const Expr lacks_next = Relate(Relation::kEqual, Parameter(table, kS32, 3), none);
  const Expr keeps_chosen =
      Apply(Opcode::kOr, kPred, {And(has_chosen, prefers_chosen->front()), lacks_next});

  const BoundIndex tap = BindIndex(table, meaning::TapCounts(op[attr::kWindow]));
  const auto read =
      meaning::TapRead(context, op[attr::kWindow], op.shape.dimensions(), position, tap.index);
  Reduce selection = {.variables = tap.binder.variables,
                      .guard = read.when,
                      .elements = {context.Read(0, read.index)},
                      .initial = {Convert(context.Read(2, {}), type)}};
  for (const Index& coordinate : read.index) {
    selection.elements.push_back(FromIndex(table, kS32, coordinate));
    selection.initial.push_back(none);
  }
  for (int64_t i = 0; i < std::ssize(selection.elements); ++i) {
    const ElementType of_array = i == 0 ? type : kS32;
    selection.reducers.push_back(Select(keeps_chosen, Parameter(table, of_array, 2 * i),
                                        Parameter(table, of_array, 2 * i + 1)));
  }
  MarkWhatIsOpen(context, selection, type);
  return selection;
}

// The index in the operands from which the element at `index` of a stable sort comes. The
// comparator has a pair of parameters for each of the first `key_count` operands.
Coordinates SortedIndex(OpContext& context, int64_t dimension, int key_count, Expr less,
                        CoordinateSpan index) {
  Coordinates source(index.begin(), index.end());
  const int64_t length = context.op().operand_shape(0).dimension(dimension);
  if (length == 1) return source;
  const Expr variable = context.table().NewVariable(length);
  source[dimension] = Index::Of(variable);
  Exprs keys;
  for (int i = 0; i < key_count; ++i) keys.push_back(context.Read(i, source));
  source[dimension] = SortedFrom(variable, keys, less, index[dimension]);
  return source;
}

}  // namespace

Expr SumOver(FormulaTable& table, ElementType type, IntSpan sizes,
             absl::FunctionRef<Expr(CoordinateSpan)> term) {
  const Expr zero = Number(table, type, 0);
  if (Product(sizes) == 0) return zero;
  const BoundIndex step = BindIndex(table, sizes);
  return Fold({.variables = step.binder.variables,
               .guard = Pred(table, true),
               .elements = {term(step.index)},
               .initial = {zero},
               .reducers = {Adder(table, type)}},
              /*array=*/0, type);
}

Expr ProductElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  FormulaTable& table = context.table();
  const Instruction& op = context.op();
  const ElementType type = AccumulatorType(op.shape.type());
  const meaning::Contraction contraction(op);
  const IntList outer_sizes = contraction.outer_sizes();
  const IntList sizes = Concat(outer_sizes, contraction.inner_sizes());
  const Expr zero = Number(table, type, 0);
  if (Product(sizes) == 0) return Convert(zero, op.shape.type());

  const BoundIndex step = BindIndex(table, sizes);
  const CoordinateSpan coordinates = step.index;
  const auto first = contraction.FirstReads(context, index, coordinates.first(outer_sizes.size()));
  auto reads = first;
  contraction.MoveTo(first, coordinates.subspan(outer_sizes.size()), reads);
  const Typed lhs = ReadTyped(context, 0, reads.lhs).To(type);
  const Typed rhs = ReadTyped(context, 1, reads.rhs).To(type);
  const Reduce sum = {.variables = step.binder.variables,
                      .guard = reads.when,
                      .elements = {(lhs * rhs).formula},
                      .initial = {zero},
                      .reducers = {Adder(table, type)}};
  return Convert(Fold(sum, /*array=*/0, type), op.shape.type());
}

Expr ReductionElement(OpContext& context, int leaf, CoordinateSpan index) {
  const int count = VariadicCount(context.op());
  const meaning::Reduction reduction(context.op());
  if (Product(reduction.step_sizes()) == 0) return context.Read(count + leaf, {});
  const BoundIndex step = BindIndex(context.table(), reduction.step_sizes());
  const auto read = reduction.ReadAt(context, index, step.index);
  Reduce reduce = {.variables = step.binder.variables, .guard = read.when};
  for (int i = 0; i < count; ++i) {
    reduce.elements.push_back(context.Read(i, read.index));
    reduce.initial.push_back(context.Read(count + i, {}));
  }
  return FoldWithCallee(context, std::move(reduce), leaf);
}

// A fold over the windows, each of which has at most one update for this element.
Expr ScatterElement(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  const int count = VariadicCount(op);
  const Shape& updates = op.operands.back()->shape;
  if (updates.element_count() == 0) return context.Read(leaf, index);
  const IndexedWindows windows(op);
  const IntList sizes = Pick(updates.dimensions(), windows.batch);
  BoundIndex window = BindIndex(context.table(), sizes);
  if (const std::optional<Index> only = context.only_window()) {
    window.binder.variables.clear();
    meaning::Delinearize(context, *only, sizes, absl::MakeSpan(window.index));
  }
  const auto update =
      meaning::ScatteredUpdate(context, windows, /*indices_operand=*/count, index, window.index);
  Reduce reduce = {
      .variables = window.binder.variables, .guard = update.when, .uses_initial_once = true};
  for (int i = 0; i < count; ++i) {
    reduce.elements.push_back(context.Read(count + 1 + i, update.index));
    reduce.initial.push_back(context.Read(i, index));
  }
  return FoldWithCallee(context, std::move(reduce), leaf);
}

// A scatter of the source, whose indices are what the windows select.
Expr SelectAndScatterElement(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  if (op.operand_shape(1).element_count() == 0) return context.Read(2, {});
  if (op.shape.rank() == 0 || op.shape.element_count() > std::numeric_limits<int32_t>::max())
    return nullptr;
  const BoundIndex position = BindIndex(context.table(), op.operand_shape(1).dimensions());
  const std::optional<Reduce> selection = SelectionInWindow(context, position.index);
  if (!selection) return nullptr;

  Expr is_selected = context.True();
  for (int d = 0; d < op.shape.rank(); ++d) {
    const int64_t size = op.shape.dimension(d);
    const Index selected = Clamp(IndexOf(Fold(*selection, /*array=*/1 + d, kS32)), -1, size);
    is_selected = And(is_selected, meaning::IsInRange(context, selected, size));
    is_selected = And(is_selected, meaning::IsInRange(context, index[d] - selected, 1));
  }
  return FoldWithCallee(context,
                        {.variables = position.binder.variables,
                         .guard = is_selected,
                         .elements = {context.Read(1, position.index)},
                         .initial = {context.Read(2, {})},
                         .uses_initial_once = true},
                        leaf, /*first_result=*/1);
}

Expr SortElement(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  Exprs parameters;
  for (int i = 0; i < 2 * op.operand_count(); ++i)
    parameters.push_back(Parameter(context.table(), op.operand_shape(i / 2).type(), i));
  const std::optional<Exprs> comparator = context.Call(/*first=*/0, /*count=*/1, parameters);
  if (!comparator) return nullptr;
  const Expr less =
      op[attr::kIsStable] ? comparator->front() : context.Promised("unstable", comparator->front());
  return context.Read(
      leaf, SortedIndex(context, op[attr::kDimensions][0], op.operand_count(), less, index));
}

Expr TopKElement(OpContext& context, int leaf, CoordinateSpan index) {
  FormulaTable& table = context.table();
  const Shape& input = context.op().operand_shape(0);
  const bool largest = context.op().attributes.GetOr(attr::kLargest, /*absent=*/true);
  const Expr less = Compare(largest ? Direction::kGt : Direction::kLt, /*total_order=*/true,
                            Parameter(table, input.type(), 0), Parameter(table, input.type(), 1));
  // XLA's custom call also names a comparator, which must be the same.
  if (!context.op().callees.empty()) {
    if (context.op().callees.size() != 1 || !context.op().callee()->root()->shape.is_scalar())
      return nullptr;
    const Exprs parameters = {Parameter(table, input.type(), 0), Parameter(table, input.type(), 1)};
    const std::optional<Exprs> named = context.Call(/*first=*/0, /*count=*/1, parameters);
    if (!named || !IsPred(named->front()->type)) return nullptr;
    const SolverAnswer answer =
        AskIfEqual(named->front(), less, /*watched=*/0, NanEquality::kByBits, CheckOptions());
    if (answer.outcome != SolverAnswer::Outcome::kEqual) return nullptr;
  }
  const Coordinates source = SortedIndex(context, input.rank() - 1, /*key_count=*/1, less, index);
  return leaf == 0 ? context.Read(0, source) : FromIndex(table, kS32, source.back());
}

}  // namespace hlov::formulas
