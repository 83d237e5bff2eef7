// Batch norms, and the recurrences of small matrices. All compute in the accumulator type, and
// round once at the end.
#include <map>

#include "hlov/proofs/values/meanings/op_meanings.h"

namespace hlov::formulas {
namespace {

using enum Opcode;

// A recurrence is written out, which takes the cube of this many ops.
constexpr int64_t kMaxMatrixSize = 8;

// One feature of a batch norm.
class Feature {
 public:
  Feature(OpContext& context, Index number)
      : context_(context),
        op_(context.op()),
        type_(AccumulatorType(op_.operand_shape(0).type())),
        dimension_(op_[attr::kFeatureIndex]),
        number_(std::move(number)),
        others_(OtherDimensions(op_.operand_shape(0).rank(), {dimension_})) {
    if (op_.Is(kBatchNormTraining)) {
      mean_ = Average(Sum([&](CoordinateSpan at) { return Input(at); }));
      variance_ = Average(Sum([&](CoordinateSpan at) { return Centered(at) * Centered(at); }));
    } else {
      const int first_statistic = op_.Is(kBatchNormGrad) ? 2 : 3;
      mean_ = PerFeature(first_statistic);
      variance_ = PerFeature(first_statistic + 1);
    }
  }

  // The results are the output, the mean and the variance.
  Typed Forward(int leaf, CoordinateSpan index) const {
    if (leaf == 0) return Normalized(index) * PerFeature(1) + PerFeature(2);
    return leaf == 1 ? mean_ : variance_;
  }

  // The results are the gradients of the input, the scale and the offset.
  Typed Backward(int leaf, CoordinateSpan index) const {
    const auto incoming = [&](CoordinateSpan at) { return ReadTyped(context_, 4, at).To(type_); };
    const Typed of_scale = Sum([&](CoordinateSpan at) { return incoming(at) * Normalized(at); });
    const Typed of_offset = Sum(incoming);
    if (leaf != 0) return leaf == 1 ? of_scale : of_offset;
    const Typed total =
        incoming(index) - Average(of_offset) - Normalized(index) * Average(of_scale);
    return PerFeature(1) / Deviation() * total;
  }

 private:
  IntList OtherSizes() const { return Pick(op_.operand_shape(0).dimensions(), others_); }
  Typed Input(CoordinateSpan at) const { return ReadTyped(context_, 0, at).To(type_); }
  Typed PerFeature(int operand) const { return ReadTyped(context_, operand, {number_}).To(type_); }
  Typed Centered(CoordinateSpan at) const { return Input(at) - mean_; }
  Typed Deviation() const { return (variance_ + variance_.Real(op_[attr::kEpsilon])).Of(kSqrt); }
  Typed Normalized(CoordinateSpan at) const { return Centered(at) / Deviation(); }
  Typed Average(const Typed& sum) const {
    return sum / sum.Real(static_cast<double>(Product(OtherSizes())));
  }

  Typed Sum(absl::FunctionRef<Typed(CoordinateSpan)> term) const {
    const auto at_step = [&](CoordinateSpan step) {
      Coordinates index(others_.size() + 1, number_);
      meaning::Place(index, others_, step);
      return term(index).formula;
    };
    return {SumOver(context_.table(), type_, OtherSizes(), at_step), type_};
  }

  OpContext& context_;
  const Instruction& op_;
  const ElementType type_;
  const int64_t dimension_;
  const Index number_;
  const IntList others_;
  Typed mean_ = {};
  Typed variance_ = {};
};

Typed Conjugate(const Typed& x) {
  if (!IsComplex(x.type)) return x;
  const ElementType part = ComponentType(x.type);
  const Expr real = Apply(kReal, part, {x.formula});
  const Expr imaginary = Apply(kNegate, part, {Apply(kImag, part, {x.formula})});
  return {Apply(kComplex, x.type, {real, imaginary}), x.type};
}

// The matrix of an operand that holds `index`, or its transpose.
class Matrix {
 public:
  Matrix(OpContext& context, int operand, CoordinateSpan index, bool transposed)
      : context_(context),
        operand_(operand),
        batch_(index.first(index.size() - 2)),
        transposed_(transposed) {}

  Typed operator()(const Index& row, const Index& column) const {
    Coordinates index(batch_.begin(), batch_.end());
    index.push_back(transposed_ ? column : row);
    index.push_back(transposed_ ? row : column);
    const Typed element = ReadTyped(context_, operand_, index);
    return element.To(AccumulatorType(element.type));
  }

 private:
  OpContext& context_;
  int operand_;
  CoordinateSpan batch_;
  bool transposed_;
};

}  // namespace

Expr BatchNormElement(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  const Feature feature(context, index[leaf == 0 ? op[attr::kFeatureIndex] : 0]);
  const Typed element =
      op.Is(kBatchNormGrad) ? feature.Backward(leaf, index) : feature.Forward(leaf, index);
  return Convert(element.formula, op.shape.leaf(leaf).type());
}

// Only at a known row and column. An upper factor is the lower factor of the transpose.
Expr CholeskyElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  const Instruction& op = context.op();
  const bool transposed = !op[attr::kLower];
  const Index& row = index[index.size() - (transposed ? 1 : 2)];
  const Index& column = index[index.size() - (transposed ? 2 : 1)];
  const int64_t size = op.shape.dimensions().back();
  if (!row.is_constant() || !column.is_constant() || size > kMaxMatrixSize) return nullptr;
  if (std::min(row.constant, column.constant) < 0 || row.constant >= size) return nullptr;
  const ElementType type = AccumulatorType(op.shape.type());
  if (row.constant < column.constant)
    return Convert(Number(context.table(), type, 0), op.shape.type());

  const Matrix a(context, 0, index, transposed);
  std::map<std::pair<int64_t, int64_t>, Typed> l;
  for (int64_t j = 0; j <= column.constant; ++j) {
    for (int64_t i = j; i <= row.constant; ++i) {
      Typed rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest = rest - l.at({i, k}) * Conjugate(l.at({j, k}));
      l[{i, j}] = i == j ? rest.To(ComponentType(type)).Of(kSqrt).To(type) : rest / l.at({j, j});
    }
  }
  return Convert(l.at({row.constant, column.constant}).formula, op.shape.type());
}

// Only at a known row. X A = B is solved as its transpose, which has A on the left.
Expr TriangularSolveElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  const Instruction& op = context.op();
  const bool is_on_right = !op[attr::kLeftSide];
  const Index& row = index[index.size() - (is_on_right ? 1 : 2)];
  const Index& column = index[index.size() - (is_on_right ? 2 : 1)];
  const int64_t size = op.operand_shape(0).dimensions().back();
  if (!row.is_constant() || size > kMaxMatrixSize) return nullptr;

  const bool is_adjoint = op[attr::kTransposeA] == Transposition::kAdjoint;
  const bool asks_for_transpose = is_adjoint || op[attr::kTransposeA] == Transposition::kTranspose;
  const bool transposed = asks_for_transpose != is_on_right;
  const Matrix a(context, 0, index, transposed);
  const Matrix b(context, 1, index, is_on_right);
  const auto factor = [&](int64_t i, int64_t j) {
    return is_adjoint ? Conjugate(a(i, j)) : a(i, j);
  };
  const auto row_at = [&](int64_t step) {
    return op[attr::kLower] != transposed ? step : size - 1 - step;
  };
  std::vector<Typed> solved;
  for (int64_t step = 0; step < size; ++step) {
    const int64_t i = row_at(step);
    Typed rest = b(i, column);
    for (int64_t earlier = 0; earlier < step; ++earlier)
      rest = rest - factor(i, row_at(earlier)) * solved[earlier];
    solved.push_back(op[attr::kUnitDiagonal] ? rest : rest / factor(i, i));
    if (i == row.constant) return Convert(solved.back().formula, op.shape.type());
  }
  return nullptr;
}

}  // namespace hlov::formulas
