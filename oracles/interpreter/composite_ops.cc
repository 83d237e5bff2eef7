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

// A view of one matrix in a batch, or of its transpose.
class MatrixView {
 public:
  MatrixView(Literal& array, int64_t batch, bool transposed) : array_(array) {
    const Shape& shape = array.shape();
    rows_ = shape.dimension(shape.rank() - 2);
    columns_ = shape.dimension(shape.rank() - 1);
    first_ = batch * rows_ * columns_;
    row_stride_ = columns_;
    if (transposed) {
      std::swap(rows_, columns_);
      std::swap(row_stride_, column_stride_);
    }
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  Literal operator()(int64_t i, int64_t j) const { return array_.ScalarAt(Offset(i, j)); }
  void Set(int64_t i, int64_t j, const Literal& value) const {
    array_.CopyElement(Offset(i, j), value, 0);
  }

 private:
  int64_t Offset(int64_t i, int64_t j) const {
    return first_ + i * row_stride_ + j * column_stride_;
  }

  Literal& array_;
  int64_t rows_;
  int64_t columns_;
  int64_t first_;
  int64_t row_stride_;
  int64_t column_stride_ = 1;
};

int64_t MatrixCount(const Shape& shape) {
  if (shape.element_count() == 0) return 0;
  return Product(IntSpan(shape.dimensions()).first(shape.rank() - 2));
}

// One feature of a batch norm: the elements of the input that it has, and their statistics.
class Feature {
 public:
  // `offsets` are row-major, into `input`.
  Feature(const Literal& input, const IntList& offsets, double epsilon)
      : input_(input),
        offsets_(offsets),
        count_(Literal::OfNumber(input.type(), static_cast<double>(offsets.size()))),
        epsilon_(Literal::OfNumber(input.type(), epsilon)) {}

  void MeasureStatistics() {
    mean_ = Sum([&](int64_t i) { return input_.ScalarAt(i); }) / count_;
    const Literal squares = Sum([&](int64_t i) { return Centered(i) * Centered(i); });
    SetStatistics(mean_, squares / count_);
  }
  void SetStatistics(const Literal& mean, const Literal& variance) {
    mean_ = mean;
    variance_ = variance;
    deviation_ = Sqrt(variance + epsilon_);
  }
  const Literal& mean() const { return mean_; }
  const Literal& variance() const { return variance_; }

  void Normalize(const Literal& scale, const Literal& offset, Literal& output) const {
    for (const int64_t i : offsets_) output.CopyElement(i, Normalized(i) * scale + offset, 0);
  }

  struct Gradients {
    Literal of_scale;
    Literal of_offset;
  };
  Gradients Backpropagate(const Literal& scale, const Literal& output_gradient,
                          Literal& input_gradient) const {
    const auto incoming = [&](int64_t i) { return output_gradient.ScalarAt(i); };
    const Literal of_scale = Sum([&](int64_t i) { return incoming(i) * Normalized(i); });
    const Literal of_offset = Sum(incoming);
    for (const int64_t i : offsets_) {
      const Literal through_mean = of_offset / count_;
      const Literal through_variance = Normalized(i) * (of_scale / count_);
      const Literal total = incoming(i) - through_mean - through_variance;
      input_gradient.CopyElement(i, scale / deviation_ * total, 0);
    }
    return {.of_scale = of_scale, .of_offset = of_offset};
  }

 private:
  Literal Sum(absl::FunctionRef<Literal(int64_t)> term) const {
    Literal total = Literal::OfNumber(input_.type(), 0);
    for (const int64_t i : offsets_) total = total + term(i);
    return total;
  }
  Literal Centered(int64_t i) const { return input_.ScalarAt(i) - mean_; }
  Literal Normalized(int64_t i) const { return Centered(i) / deviation_; }

  const Literal& input_;
  const IntList& offsets_;
  Literal count_;
  Literal epsilon_;
  Literal mean_;
  Literal variance_;
  Literal deviation_;
};

// Computes one feature's share of the results.
//
//   op          operands                                   results
//   training    input, scale, offset                       output, mean, variance
//   inference   input, scale, offset, mean, variance       output
//   grad        input, scale, mean, variance, d(output)    d(input), d(scale), d(offset)
void NormalizeFeature(const Instruction& op, const Leaves& operands, int64_t number,
                      const IntList& offsets, Leaves& results) {
  const auto operand = [&](int i) { return operands[i].ScalarAt(number); };
  Feature feature(operands[0], offsets, op[attr::kEpsilon]);
  if (op.Is(Opcode::kBatchNormTraining)) {
    feature.MeasureStatistics();
    feature.Normalize(operand(1), operand(2), results[0]);
    results[1].CopyElement(number, feature.mean(), 0);
    results[2].CopyElement(number, feature.variance(), 0);
  } else if (op.Is(Opcode::kBatchNormInference)) {
    feature.SetStatistics(operand(3), operand(4));
    feature.Normalize(operand(1), operand(2), results[0]);
  } else {
    feature.SetStatistics(operand(2), operand(3));
    const Feature::Gradients gradients = feature.Backpropagate(operand(1), operands[4], results[0]);
    results[1].CopyElement(number, gradients.of_scale, 0);
    results[2].CopyElement(number, gradients.of_offset, 0);
  }
}

}  // namespace

// Column by column. An upper factor is the lower factor of the transpose.
Literal EvaluateCholesky(const Instruction& op, const Literal& operand) {
  const ElementType type = AccumulatorType(operand.type());
  const bool transposed = !op[attr::kLower];
  Literal input = Converted(operand, type);
  Literal output(input.shape());
  for (int64_t batch = 0; batch < MatrixCount(op.shape); ++batch) {
    const MatrixView a(input, batch, transposed);
    const MatrixView l(output, batch, transposed);
    for (int64_t j = 0; j < a.rows(); ++j) {
      for (int64_t i = j; i < a.rows(); ++i) {
        Literal rest = a(i, j);
        for (int64_t k = 0; k < j; ++k) rest = rest - l(i, k) * Conjugate(l(j, k));
        if (i == j) {
          const Literal real_part = Converted(rest, ComponentType(type));
          l.Set(j, j, Converted(Sqrt(real_part), type));
        } else {
          l.Set(i, j, rest / l(j, j));
        }
      }
    }
  }
  return Converted(output, operand.type());
}

// By forward or backward substitution. X A = B is solved as its transpose, which has A on the left.
Literal EvaluateTriangularSolve(const Instruction& op, const Literal& a, const Literal& b) {
  Literal factors = Converted(a, AccumulatorType(a.type()));
  Literal solution = Converted(b, factors.type());
  const bool is_on_right = !op[attr::kLeftSide];
  const bool is_adjoint = op[attr::kTransposeA] == Transposition::kAdjoint;
  const bool asks_for_transpose = is_adjoint || op[attr::kTransposeA] == Transposition::kTranspose;
  const bool transposed = asks_for_transpose != is_on_right;
  const bool goes_forward = op[attr::kLower] != transposed;
  for (int64_t batch = 0; batch < MatrixCount(op.shape); ++batch) {
    const MatrixView m(factors, batch, transposed);
    const MatrixView x(solution, batch, /*transposed=*/is_on_right);
    const auto factor = [&](int64_t i, int64_t j) {
      return is_adjoint ? Conjugate(m(i, j)) : m(i, j);
    };
    const auto row_at = [&](int64_t step) { return goes_forward ? step : m.rows() - 1 - step; };
    for (int64_t step = 0; step < x.rows(); ++step) {
      const int64_t i = row_at(step);
      for (int64_t j = 0; j < x.columns(); ++j) {
        Literal rest = x(i, j);
        for (int64_t earlier = 0; earlier < step; ++earlier) {
          const int64_t k = row_at(earlier);
          rest = rest - factor(i, k) * x(k, j);
        }
        x.Set(i, j, op[attr::kUnitDiagonal] ? rest : rest / factor(i, i));
      }
    }
  }
  return Converted(solution, b.type());
}

Leaves EvaluateBatchNorm(const Instruction& op, absl::Span<const Literal> operands) {
  const ElementType type = AccumulatorType(operands[0].type());
  Leaves wide_operands;
  for (const Literal& operand : operands) wide_operands.push_back(Converted(operand, type));
  Leaves results;
  for (const Shape& leaf : op.shape.leaves()) results.emplace_back(leaf.WithType(type));

  const IntList& sizes = op.operand_shape(0).dimensions();
  const int64_t dimension = op[attr::kFeatureIndex];
  std::vector<IntList> offsets_by_feature(sizes[dimension]);
  ForEachIndex(sizes, [&](const IntList& index) {
    offsets_by_feature[index[dimension]].push_back(RowMajorOffset(index, sizes));
  });
  for (int64_t feature = 0; feature < sizes[dimension]; ++feature) {
    NormalizeFeature(op, wide_operands, feature, offsets_by_feature[feature], results);
  }

  for (int leaf = 0; leaf < std::ssize(results); ++leaf) {
    results[leaf] = Converted(results[leaf], op.shape.leaf(leaf).type());
  }
  return results;
}

}  // namespace hlov
