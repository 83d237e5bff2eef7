#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

using enum Direction;
using Arrays = std::vector<Expression>;

// The last two dimensions of a batch of matrices.
int64_t Rows(const Expression& x) { return x.shape().rank() - 2; }
int64_t Columns(const Expression& x) { return x.shape().rank() - 1; }

Expression Transposed(const Expression& x) {
  IntList order = Sequence(x.shape().rank());
  std::swap(order[Rows(x)], order[Columns(x)]);
  return x.Apply(Opcode::kTranspose, {{attr::kDimensions, order}});
}

Expression Conjugate(const Expression& x) {
  if (!IsComplex(x.shape().type())) return x;
  const Expression real = x.Apply(Opcode::kReal);
  return real.Apply(Opcode::kComplex, x.Apply(Opcode::kImag).Apply(Opcode::kNegate));
}

// The slice at index `at` of one dimension, which keeps its size of one.
Expression Line(const Expression& x, int64_t dimension, const Expression& at) {
  IntList sizes = x.shape().dimensions();
  sizes[dimension] = 1;
  InstructionList operands(1 + sizes.size(), at.Number(0).op());
  operands[0] = x.op();
  operands[1 + dimension] = at.op();
  return Expression(
      x.builder().Op(Opcode::kDynamicSlice, operands, {{attr::kDynamicSliceSizes, sizes}}));
}

// Repeats the dimensions of size one, up to the dimensions of `like`.
Expression Spread(const Expression& x, const Expression& like) {
  const IntList& sizes = like.shape().dimensions();
  IntList kept = Sequence(std::ssize(sizes));
  kept.erase(std::remove_if(kept.begin(), kept.end(),
                            [&](int64_t d) { return x.shape().dimension(d) != sizes[d]; }),
             kept.end());
  return x.Reshape(Pick(sizes, kept)).Broadcast(sizes, kept);
}

Expression Counting(const Expression& like, int64_t dimension) {
  return Expression::Iota(*like.op()->parent, like.shape().WithType(ElementType::kS32), dimension);
}

// Replaces the first array `count` times by what `step` makes of the counter and all the arrays.
Expression Iterate(int64_t count, const Arrays& arrays,
                   absl::FunctionRef<Expression(const Expression&, const Arrays&)> step) {
  Builder outside = arrays[0].builder();
  InstructionList slots = {outside.Scalar(ElementType::kS32, 0)};
  for (const Expression& array : arrays) slots.push_back(array.op());
  Instruction* initial = outside.Tuple(slots);

  Builder test(*outside.computation().module().AddComputation("more_columns"));
  const Expression tested(test.Element(test.Parameter(initial->shape), 0));
  test.computation().set_root(tested.Is(kLt, tested.Bits(count)).op());

  Builder body(*outside.computation().module().AddComputation("one_column"));
  Instruction* state = body.Parameter(initial->shape);
  for (int64_t i = 0; i < std::ssize(slots); ++i) slots[i] = body.Element(state, i);
  const Expression counter(slots[0]);
  slots[1] = step(counter, Arrays(slots.begin() + 1, slots.end())).op();
  slots[0] = (counter + counter.Number(1)).op();
  body.computation().set_root(body.Tuple(slots));
  return Expression(outside.Element(
      outside.Op(Opcode::kWhile, {initial}, {}, {&test.computation(), &body.computation()}), 1));
}

Expression Widened(Instruction* operand, const Instruction& op) {
  return Expression(operand).To(AccumulatorType(op.operand_shape(0).type()));
}

}  // namespace

// Each trip finishes one column, and takes its share out of the columns to its right.
Instruction* ExpandCholesky(const Instruction& op, Builder&) {
  if (op.shape.element_count() == 0) return op.operand(0);
  Expression input = Widened(op.operand(0), op);
  if (!op[attr::kLower]) input = Transposed(input);
  const Expression factor =
      Iterate(op.shape.dimensions().back(), {input}, [](const Expression& j, const Arrays& arrays) {
        const Expression& a = arrays[0];
        const ElementType type = a.shape().type();
        const Expression rest = Line(a, Columns(a), j);
        const Expression pivot = Spread(
            Line(rest, Rows(a), j).To(ComponentType(type)).Apply(Opcode::kSqrt).To(type), rest);
        const Expression column = Counting(rest, Rows(a)).Is(kEq, j).Select(pivot, rest / pivot);
        const Expression across = Spread(column, a);
        const Expression updated = a - across * Spread(Transposed(Conjugate(column)), a);
        const Expression number = Counting(a, Columns(a));
        const Expression finished = number.Is(kEq, j).Select(across, a);
        return number.Is(kGt, j).Select(updated, finished);
      });
  const Expression row = Counting(factor, Rows(factor));
  const Expression below = row.Is(kGe, Counting(factor, Columns(factor)));
  const Expression lower = below.Select(factor, factor.Number(0));
  return (op[attr::kLower] ? lower : Transposed(lower)).To(op.shape.type()).op();
}

// After transposing, A is on the left. Each trip finishes one row, and takes it out of the others.
Instruction* ExpandTriangularSolve(const Instruction& op, Builder&) {
  if (op.shape.element_count() == 0) return op.operand(1);
  const bool right_side = !op[attr::kLeftSide];
  const bool adjoint = op[attr::kTransposeA] == Transposition::kAdjoint;
  const bool transposed =
      (adjoint || op[attr::kTransposeA] == Transposition::kTranspose) != right_side;
  const bool forward = op[attr::kLower] != transposed;
  Expression factors = Widened(op.operand(0), op);
  if (adjoint) factors = Conjugate(factors);
  if (transposed) factors = Transposed(factors);
  Expression given = Widened(op.operand(1), op);
  if (right_side) given = Transposed(given);
  const int64_t size = factors.shape().dimensions().back();
  const Expression solution =
      Iterate(size, {given, factors}, [&](const Expression& trip, const Arrays& arrays) {
        const Expression& x = arrays[0];
        const Expression i = forward ? trip : trip.Bits(size - 1) - trip;
        const Expression column = Line(arrays[1], Columns(x), i);
        Expression row = Line(x, Rows(x), i);
        if (!op[attr::kUnitDiagonal]) row = row / Spread(Line(column, Rows(x), i), row);
        const Expression down = Spread(row, x);
        const Expression updated = x - Spread(column, x) * down;
        const Expression number = Counting(x, Rows(x));
        const Expression finished = number.Is(kEq, i).Select(down, x);
        return number.Is(forward ? kGt : kLt, i).Select(updated, finished);
      });
  return (right_side ? Transposed(solution) : solution).To(op.shape.type()).op();
}

Instruction* ExpandBatchNorm(const Instruction& op, Builder& builder) {
  Arrays in;
  for (Instruction* operand : op.operands) in.push_back(Widened(operand, op));
  const Expression& x = in[0];
  const IntList feature = {op[attr::kFeatureIndex]};
  const IntList others = OtherDimensions(x.shape().rank(), feature);
  const auto everywhere = [&](const Expression& by_feature) {
    return by_feature.Broadcast(x.shape().dimensions(), feature);
  };
  const auto sum = [&](const Expression& terms) {
    Builder add(*op.parent->module().AddComputation("sum"));
    const Shape scalar = Shape::Scalar(x.shape().type());
    add.computation().set_root(
        add.Op(Opcode::kAdd, {add.Parameter(scalar), add.Parameter(scalar)}));
    return Expression(builder.Op(Opcode::kReduce, {terms.op(), x.Number(0).op()},
                                 {{attr::kDimensions, others}}, {&add.computation()}));
  };
  const Expression count =
      x.Number(static_cast<double>(Product(Pick(x.shape().dimensions(), others))));
  const bool training = op.Is(Opcode::kBatchNormTraining);
  const int first_statistic = op.Is(Opcode::kBatchNormGrad) ? 2 : 3;
  const Expression mean = training ? sum(x) / count : in[first_statistic];
  const Expression centered = x - everywhere(mean);
  const Expression variance = training ? sum(centered * centered) / count : in[first_statistic + 1];
  const Expression deviation = (variance + x.Number(op[attr::kEpsilon])).Apply(Opcode::kSqrt);
  const Expression normalized = centered / everywhere(deviation);

  Arrays out = {normalized, mean, variance};
  if (op.Is(Opcode::kBatchNormGrad)) {
    out[1] = sum(in[4] * normalized);
    out[2] = sum(in[4]);
    const Expression without_mean = in[4] - everywhere(out[2] / count);
    const Expression rest = without_mean - normalized * everywhere(out[1] / count);
    out[0] = everywhere(in[1] / deviation) * rest;
  } else {
    const Expression scaled = normalized * everywhere(in[1]);
    out[0] = scaled + everywhere(in[2]);
  }
  InstructionList leaves;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    leaves.push_back(out[leaf].To(op.shape.leaf(leaf).type()).op());
  return builder.Assemble(op.shape, leaves);
}

}  // namespace hlov
