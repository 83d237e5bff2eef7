// Cholesky and triangular solve, as loops over batches of matrices. Shapes are static, so each trip
// computes on whole matrices, and then selects the part that it is meant to change.
#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

using enum Direction;
using Arrays = std::vector<Expression>;

// The last two dimensions of a batch of matrices.
int64_t RowDimension(const Expression& x) { return x.shape().rank() - 2; }
int64_t ColumnDimension(const Expression& x) { return x.shape().rank() - 1; }

Expression Widened(Instruction* operand) {
  return Expression(operand).To(AccumulatorType(operand->shape.type()));
}

Expression Transposed(const Expression& x) {
  IntList order = Sequence(x.shape().rank());
  std::swap(order[RowDimension(x)], order[ColumnDimension(x)]);
  return x.Apply(Opcode::kTranspose, {{attr::kDimensions, order}});
}

Expression Conjugate(const Expression& x) {
  if (!IsComplex(x.shape().type())) return x;
  const Expression real = x.Apply(Opcode::kReal);
  const Expression imaginary = x.Apply(Opcode::kImag);
  return real.Apply(Opcode::kComplex, imaginary.Apply(Opcode::kNegate));
}

// The slice at `index` of one dimension, which stays, with a size of one.
Expression SliceAt(const Expression& x, int64_t dimension, const Expression& index) {
  IntList sizes = x.shape().dimensions();
  sizes[dimension] = 1;
  InstructionList starts(sizes.size(), index.Constant(0).op());
  starts[dimension] = index.op();
  InstructionList operands = {x.op()};
  absl::c_copy(starts, std::back_inserter(operands));
  return Expression(
      x.builder().Op(Opcode::kDynamicSlice, operands, {{attr::kDynamicSliceSizes, sizes}}));
}

Expression Row(const Expression& x, const Expression& index) {
  return SliceAt(x, RowDimension(x), index);
}

Expression Column(const Expression& x, const Expression& index) {
  return SliceAt(x, ColumnDimension(x), index);
}

// Repeats the dimensions of size one, up to the dimensions of `like`.
Expression BroadcastLike(const Expression& x, const Expression& like) {
  const IntList& sizes = like.shape().dimensions();
  IntList kept;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (x.shape().dimension(d) == sizes[d]) kept.push_back(d);
  }
  return x.Reshape(Pick(sizes, kept)).Broadcast(sizes, kept);
}

Expression IndicesAlong(const Expression& x, int64_t dimension) {
  return Expression::Iota(*x.op()->parent, x.shape().WithType(ElementType::kS32), dimension);
}

// For each element of `x`, the number of its row or column.
Expression RowIndices(const Expression& x) { return IndicesAlong(x, RowDimension(x)); }
Expression ColumnIndices(const Expression& x) { return IndicesAlong(x, ColumnDimension(x)); }

using LoopBody = absl::FunctionRef<Expression(const Expression& counter, const Arrays& arrays)>;

// A while loop that replaces the first array `trips` times by what `step` gives. The other arrays
// pass through unchanged.
Expression CountedLoop(int64_t trips, const Arrays& arrays, LoopBody step) {
  constexpr int kCounterSlot = 0;
  constexpr int kFirstArraySlot = 1;
  Builder outside = arrays[0].builder();
  Module& module = outside.computation().module();
  InstructionList initial_slots = {outside.Scalar(ElementType::kS32, 0)};
  for (const Expression& array : arrays) initial_slots.push_back(array.op());
  Instruction* initial = outside.Tuple(initial_slots);

  Builder condition(*module.AddComputation("more_columns"));
  const Expression tested(condition.Element(condition.Parameter(initial->shape), kCounterSlot));
  condition.computation().set_root(tested.Compare(kLt, tested.IntConstant(trips)).op());

  Builder body(*module.AddComputation("one_column"));
  Instruction* state = body.Parameter(initial->shape);
  InstructionList slots;
  for (int64_t i = 0; i < state->shape.tuple_size(); ++i) slots.push_back(body.Element(state, i));
  const Expression counter(slots[kCounterSlot]);
  const Arrays current(slots.begin() + kFirstArraySlot, slots.end());
  slots[kFirstArraySlot] = step(counter, current).op();
  slots[kCounterSlot] = (counter + counter.Constant(1)).op();
  body.computation().set_root(body.Tuple(slots));

  Instruction* loop = outside.Op(Opcode::kWhile, {initial}, /*attributes=*/{},
                                 {&condition.computation(), &body.computation()});
  return Expression(outside.Element(loop, kFirstArraySlot));
}

// Finishes column j of the factor, and takes its outer product out of the columns to its right.
// With j = 0, and * for what is never read:
//
//   4  *        2  *
//   2 10   ->   1  9       as sqrt(4) = 2, 2 / 2 = 1, and 10 - 1 * 1 = 9
Expression CholeskyStep(const Expression& j, const Arrays& arrays) {
  const Expression& a = arrays[0];
  const ElementType type = a.shape().type();
  const Expression old_column = Column(a, j);
  // The diagonal of a Hermitian matrix is real.
  const Expression diagonal = Row(old_column, j).To(ComponentType(type));
  const Expression pivot = BroadcastLike(diagonal.Apply(Opcode::kSqrt).To(type), old_column);
  const Expression on_diagonal = RowIndices(old_column).Compare(kEq, j);
  const Expression column = on_diagonal.Select(pivot, old_column / pivot);

  const Expression columns = BroadcastLike(column, a);
  const Expression rows = BroadcastLike(Transposed(Conjugate(column)), a);
  const Expression remainder = a - columns * rows;
  const Expression index = ColumnIndices(a);
  const Expression finished = index.Compare(kEq, j).Select(columns, a);
  return index.Compare(kGt, j).Select(remainder, finished);
}

struct Substitution {
  // From the first row to the last, for a lower triangle. Otherwise from the last to the first.
  bool is_forward;
  bool has_unit_diagonal;
};

// In solving a x = b, where x starts as b: finishes row i of x, and takes it out of the rows that
// are still to come.
Expression SubstitutionStep(const Substitution& substitution, const Expression& a,
                            const Expression& x, const Expression& i) {
  const Expression column = Column(a, i);
  Expression row = Row(x, i);
  if (!substitution.has_unit_diagonal) {
    const Expression diagonal = Row(column, i);
    row = row / BroadcastLike(diagonal, row);
  }
  const Expression rows = BroadcastLike(row, x);
  const Expression remainder = x - BroadcastLike(column, x) * rows;
  const Expression index = RowIndices(x);
  const Expression finished = index.Compare(kEq, i).Select(rows, x);
  const Expression is_to_come = index.Compare(substitution.is_forward ? kGt : kLt, i);
  return is_to_come.Select(remainder, finished);
}

}  // namespace

Instruction* ExpandCholesky(const Instruction& op, Builder&) {
  if (op.shape.element_count() == 0) return op.operand(0);
  // An upper factor is the transpose of the lower factor of the transpose.
  const bool is_upper = !op[attr::kLower];
  Expression input = Widened(op.operand(0));
  if (is_upper) input = Transposed(input);
  const Expression worked = CountedLoop(op.shape.dimensions().back(), {input}, CholeskyStep);

  const Expression row_indices = RowIndices(worked);
  const Expression in_lower_triangle = row_indices.Compare(kGe, ColumnIndices(worked));
  Expression factor = in_lower_triangle.Select(worked, worked.Constant(0));
  if (is_upper) factor = Transposed(factor);
  return factor.To(op.shape.type()).op();
}

// Every case comes down to a x = b, since x a = b is the same as transpose(a) transpose(x) =
// transpose(b).
Instruction* ExpandTriangularSolve(const Instruction& op, Builder&) {
  if (op.shape.element_count() == 0) return op.operand(1);
  const bool a_is_on_right = !op[attr::kLeftSide];
  const Transposition asked = op[attr::kTransposeA];
  // Two transposes cancel.
  const bool transposes_a = (asked != Transposition::kNone) != a_is_on_right;

  Expression a = Widened(op.operand(0));
  if (asked == Transposition::kAdjoint) a = Conjugate(a);
  if (transposes_a) a = Transposed(a);
  Expression b = Widened(op.operand(1));
  if (a_is_on_right) b = Transposed(b);

  const Substitution substitution = {.is_forward = op[attr::kLower] != transposes_a,
                                     .has_unit_diagonal = op[attr::kUnitDiagonal]};
  const int64_t size = a.shape().dimensions().back();
  Expression x = CountedLoop(size, {b, a}, [&](const Expression& trip, const Arrays& arrays) {
    const Expression row = substitution.is_forward ? trip : trip.IntConstant(size - 1) - trip;
    return SubstitutionStep(substitution, /*a=*/arrays[1], /*x=*/arrays[0], row);
  });
  if (a_is_on_right) x = Transposed(x);
  return x.To(op.shape.type()).op();
}

}  // namespace hlov
