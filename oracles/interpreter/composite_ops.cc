#include "hlov/oracles/interpreter/composite_ops.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

// These work on scalars.
Literal operator+(const Literal& a, const Literal& b) { return ScalarOp(Opcode::kAdd, a, b); }
Literal operator-(const Literal& a, const Literal& b) { return ScalarOp(Opcode::kSubtract, a, b); }
Literal operator*(const Literal& a, const Literal& b) { return ScalarOp(Opcode::kMultiply, a, b); }
Literal operator/(const Literal& a, const Literal& b) { return ScalarOp(Opcode::kDivide, a, b); }
Literal Sqrt(const Literal& a) { return ScalarOp(Opcode::kSqrt, a, a); }

Literal Conjugate(Literal a) {
  if (IsComplex(a.type())) a.SetComplex(0, std::conj(a.Complex(0)));
  return a;
}

// One matrix of a batch, or its transpose.
struct Matrix {
  Matrix(Literal& array, int64_t batch, bool transposed)
      : array(array),
        rows(array.shape().dimensions().end()[-2]),
        columns(array.shape().dimensions().back()),
        first(batch * rows * columns),
        row_step(columns) {
    if (!transposed) return;
    std::swap(rows, columns);
    std::swap(row_step, column_step);
  }

  Literal operator()(int64_t i, int64_t j) const {
    return array.ScalarAt(first + i * row_step + j * column_step);
  }
  void Set(int64_t i, int64_t j, const Literal& value) const {
    array.CopyElement(first + i * row_step + j * column_step, value, 0);
  }

  Literal& array;
  int64_t rows, columns, first, row_step, column_step = 1;
};

int64_t Batches(const Shape& shape) {
  return shape.element_count() == 0 ? 0
                                    : Product(IntSpan(shape.dimensions()).first(shape.rank() - 2));
}

}  // namespace

Literal EvaluateCholesky(const Instruction& op, const Literal& operand) {
  const ElementType type = AccumulatorType(operand.type());
  Literal input = Converted(operand, type);
  Literal output(input.shape());
  for (int64_t batch = 0; batch < Batches(op.shape); ++batch) {
    const Matrix a(input, batch, !op[attr::kLower]);
    const Matrix l(output, batch, !op[attr::kLower]);
    for (int64_t j = 0; j < a.rows; ++j) {
      for (int64_t i = j; i < a.rows; ++i) {
        Literal rest = a(i, j);
        for (int64_t k = 0; k < j; ++k) rest = rest - l(i, k) * Conjugate(l(j, k));
        l.Set(
            i, j,
            i == j ? Converted(Sqrt(Converted(rest, ComponentType(type))), type) : rest / l(j, j));
      }
    }
  }
  return Converted(output, operand.type());
}

Literal EvaluateTriangularSolve(const Instruction& op, const Literal& a, const Literal& b) {
  Literal factors = Converted(a, AccumulatorType(a.type()));
  Literal solution = Converted(b, factors.type());
  // X A = B is the transpose of a system with A on the left.
  const bool right_side = !op[attr::kLeftSide];
  const bool adjoint = op[attr::kTransposeA] == Transposition::kAdjoint;
  const bool transposed =
      (adjoint || op[attr::kTransposeA] == Transposition::kTranspose) != right_side;
  const bool forward = op[attr::kLower] != transposed;
  for (int64_t batch = 0; batch < Batches(op.shape); ++batch) {
    const Matrix m(factors, batch, transposed);
    const Matrix x(solution, batch, right_side);
    const auto factor = [&](int64_t i, int64_t j) {
      return adjoint ? Conjugate(m(i, j)) : m(i, j);
    };
    const auto row = [&](int64_t step) { return forward ? step : m.rows - 1 - step; };
    ForEachIndex({x.rows, x.columns}, [&](const IntList& at) {
      const int64_t i = row(at[0]);
      Literal rest = x(i, at[1]);
      for (int64_t k = 0; k < at[0]; ++k) rest = rest - factor(i, row(k)) * x(row(k), at[1]);
      x.Set(i, at[1], op[attr::kUnitDiagonal] ? rest : rest / factor(i, i));
    });
  }
  return Converted(solution, b.type());
}

Leaves EvaluateBatchNorm(const Instruction& op, absl::Span<const Literal> operands) {
  const ElementType type = AccumulatorType(operands[0].type());
  Leaves in;
  for (const Literal& operand : operands) in.push_back(Converted(operand, type));
  Leaves out;
  for (const Shape& leaf : op.shape.leaves()) out.emplace_back(leaf.WithType(type));
  const IntList& sizes = op.operand_shape(0).dimensions();
  const int64_t dimension = op[attr::kFeatureIndex];
  std::vector<IntList> elements_of(sizes[dimension]);
  ForEachIndex(sizes, [&](const IntList& index) {
    elements_of[index[dimension]].push_back(RowMajorOffset(index, sizes));
  });

  for (int64_t feature = 0; feature < sizes[dimension]; ++feature) {
    const IntList& elements = elements_of[feature];
    const Literal count = Literal::OfNumber(type, static_cast<double>(elements.size()));
    const auto sum = [&](absl::FunctionRef<Literal(int64_t)> term) {
      return absl::c_accumulate(elements, Literal::OfNumber(type, 0),
                                [&](const Literal& total, int64_t i) { return total + term(i); });
    };
    const auto given = [&](int operand) { return in[operand].ScalarAt(feature); };
    const bool training = op.Is(Opcode::kBatchNormTraining);
    const int first_statistic = op.Is(Opcode::kBatchNormGrad) ? 2 : 3;
    const Literal mean = training ? sum([&](int64_t i) { return in[0].ScalarAt(i); }) / count
                                  : given(first_statistic);
    const auto centered = [&](int64_t i) { return in[0].ScalarAt(i) - mean; };
    const Literal variance = training
                                 ? sum([&](int64_t i) { return centered(i) * centered(i); }) / count
                                 : given(first_statistic + 1);
    const Literal deviation = Sqrt(variance + Literal::OfNumber(type, op[attr::kEpsilon]));
    const auto normalized = [&](int64_t i) { return centered(i) / deviation; };

    Leaves statistics = {mean, variance};
    if (op.Is(Opcode::kBatchNormGrad)) {
      statistics = {sum([&](int64_t i) { return in[4].ScalarAt(i) * normalized(i); }),
                    sum([&](int64_t i) { return in[4].ScalarAt(i); })};
    }
    for (const int64_t i : elements) {
      out[0].CopyElement(i,
                         op.Is(Opcode::kBatchNormGrad)
                             ? given(1) / deviation *
                                   (in[4].ScalarAt(i) - statistics[1] / count -
                                    normalized(i) * (statistics[0] / count))
                             : normalized(i) * given(1) + given(2),
                         0);
    }
    for (size_t leaf = 1; leaf < out.size(); ++leaf)
      out[leaf].CopyElement(feature, statistics[leaf - 1], 0);
  }
  for (int leaf = 0; leaf < std::ssize(out); ++leaf)
    out[leaf] = Converted(out[leaf], op.shape.leaf(leaf).type());
  return out;
}

}  // namespace hlov
