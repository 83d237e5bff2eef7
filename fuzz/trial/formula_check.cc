#include "hlov/fuzz/trial/formula_check.h"

#include <cmath>

#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/binder.h"
#include "hlov/proofs/values/meanings/element_builder.h"
#include "hlov/proofs/values/terms/symbolic_run.h"

namespace hlov {
namespace formulas {
namespace {

constexpr int64_t kMaxSteps = 100'000;
constexpr int64_t kFormulaBudget = 100'000;
constexpr int kMaxEvaluations = 3000;
constexpr int kElementsPerResult = 3;

using Kind = Formula::Kind;

class FormulaEvaluator {
 public:
  explicit FormulaEvaluator(const Leaves& arguments) : arguments_(arguments) {}

  // False once it has met something that has no value here.
  bool is_known() const { return is_known_; }

  bool has_left_a_range() const { return has_left_a_range_; }

  void Set(Expr variable, int64_t value) {
    variables_[variable] = value;
    absl::erase_if(known_,
                   [&](const auto& entry) { return DependsOnAny(entry.first, {variable}); });
  }

  Literal Value(Expr formula) {
    if (const auto known = known_.find(formula); known != known_.end()) return known->second;
    // Nested folds multiply.
    --steps_left_;
    if (steps_left_ < 0) return Unknown(formula->type);
    const Literal value = Compute(*formula);
    known_[formula] = value;
    return value;
  }

 private:
  Int128 Value(const Index& index) {
    Int128 sum = index.constant;
    for (const auto& [atom, factor] : index.addends) {
      const Int128 value = Value(atom).Int(0);
      if (is_known_ && (value < atom->range.low || value > atom->range.high))
        has_left_a_range_ = true;
      sum += factor * value;
    }
    return sum;
  }

  static Literal S64(Int128 value) {
    return Literal::OfInt(ElementType::kS64, static_cast<int64_t>(value));
  }

  Literal Unknown(ElementType type) {
    is_known_ = false;
    return Literal(Shape::Scalar(type));
  }

  Literal Compute(const Formula& f) {
    switch (f.kind) {
      case Kind::kVariable: return S64(variables_.at(&f));
      case Kind::kQuotient:
        return S64(meaning::Numbers::Divide(static_cast<int64_t>(Value(f.index)), f.number));
      case Kind::kPositivePart: return S64(std::max<Int128>(Value(f.index), 0));
      case Kind::kValueOf:
        return S64(std::clamp<Int128>(IntegerAt(Value(f.operands[0]), 0), -kMaxValue, kMaxValue));
      case Kind::kConstant: return *f.value;
      case Kind::kParameter: return parameters_[f.number];
      case Kind::kRead: {
        if (f.array->kind != Term::Kind::kConstant && !f.array->entry_argument)
          return Unknown(f.type);
        const Literal& array =
            f.array->entry_argument ? arguments_[*f.array->entry_argument] : f.array->value;
        const Int128 offset = Value(f.index);
        return array.ScalarAt(offset >= 0 && offset < array.size() ? static_cast<int64_t>(offset)
                                                                   : 0);
      }
      case Kind::kFromIndex: return Converted(S64(Value(f.index)), f.type);
      case Kind::kNonNegative:
        return Literal::OfInt(ElementType::kPred, Value(f.index) >= 0 ? 1 : 0);
      case Kind::kUninterpreted: return Unknown(f.type);
      case Kind::kOp: return ComputeOp(f);
      case Kind::kPolynomial:
        return IsFloat(f.type) ? ComputeRealPolynomial(f) : ComputePolynomial(f);
      case Kind::kFold: return ComputeFold(f);
    }
    HLOV_UNREACHABLE();
  }

  Literal ComputeOp(const Formula& f) {
    if (f.Is(Opcode::kSelect)) return Value(f.operands[Value(f.operands[0]).Int(0) != 0 ? 1 : 2]);
    // On constants, each op is the interpreter's.
    FormulaTable table({}, /*budget=*/1000);
    Exprs constants;
    for (const Expr operand : f.operands) constants.push_back(Constant(table, Value(operand)));
    if (f.Is(Opcode::kCompare))
      return *Relate(static_cast<Relation>(f.number), constants[0], constants[1])->value;
    return *Apply(f.opcode, f.type, constants)->value;
  }

  Literal ComputePolynomial(const Formula& f) {
    uint64_t sum = 0;
    for (const Monomial& monomial : f.polynomial) {
      uint64_t product = monomial.coefficient.bits;
      for (const auto& [base, exponent] : monomial.factors) {
        for (int64_t i = 0; i < exponent; ++i) product *= Value(base).Bits(0);
      }
      sum += product;
    }
    return Literal::OfInt(f.type, static_cast<int64_t>(sum));
  }

  Literal ComputeRealPolynomial(const Formula& f) {
    double sum = 0;
    for (const Monomial& monomial : f.polynomial) {
      double product = monomial.coefficient.value;
      for (const auto& [base, exponent] : monomial.factors)
        product *= std::pow(Value(base).Real(0), exponent);
      sum += product;
    }
    return Literal::OfNumber(f.type, sum);
  }

  Literal Call(Expr reducer, const Leaves& first, const Leaves& second) {
    FormulaEvaluator inside(arguments_);
    for (size_t i = 0; i < first.size(); ++i)
      inside.parameters_.insert(inside.parameters_.end(), {first[i], second[i]});
    Literal result = inside.Value(reducer);
    is_known_ &= inside.is_known_;
    return result;
  }

  Literal ComputeFold(const Formula& f) {
    IntList sizes;
    for (const Expr variable : f.variables) sizes.push_back(variable->size());
    if (Product(sizes) > steps_left_) return Unknown(f.type);
    std::vector<Leaves> terms;
    ForEachIndex(sizes, [&](const IntList& step) {
      for (size_t i = 0; i < step.size(); ++i) Set(f.variables[i], step[i]);
      Leaves& term = terms.emplace_back();
      for (const Expr operand : f.operands) term.push_back(Value(operand));
    });
    if (f.opcode == Opcode::kSort) {
      IntList order = Sequence(std::ssize(terms));
      absl::c_stable_sort(order, [&](int64_t a, int64_t b) {
        return Call(f.reducers[0], terms[a], terms[b]).Int(0) != 0;
      });
      return S64(order[std::clamp<int64_t>(terms[0].back().Int(0), 0, std::ssize(terms) - 1)]);
    }
    if (f.opcode != Opcode::kReduce) {
      Literal total = terms[0][0];
      for (size_t i = 1; i < terms.size(); ++i) total = ScalarOp(f.opcode, total, terms[i][0]);
      return total;
    }
    Leaves accumulators(terms[0].end() - f.reducers.size(), terms[0].end());
    for (const Leaves& term : terms) {
      if (term[0].Int(0) == 0) continue;
      Leaves next;
      for (const Expr reducer : f.reducers)
        next.push_back(Call(reducer, accumulators, Leaves(term.begin() + 1, term.end())));
      accumulators = next;
    }
    return accumulators[f.number];
  }

  const Leaves& arguments_;
  Leaves parameters_;
  absl::flat_hash_map<Expr, int64_t> variables_;
  absl::flat_hash_map<Expr, Literal> known_;
  bool is_known_ = true;
  bool has_left_a_range_ = false;
  int steps_left_ = kMaxEvaluations;
};

void CheckResult(const Term& result, const Literal& expected, const Leaves& input,
                 FloatModel floats, Random& random, FormulaCheck& check) {
  const IntList& sizes = result.shape.dimensions();
  const bool expands = random.OneIn(3);
  FormulaTable table({.floats = floats,
                      .distributes = expands,
                      .cuts_at_known_folds = expands,
                      .max_unrolled_terms = expands ? 4 : 1},
                     kFormulaBudget);
  const TermSet no_cut_points;
  ElementBuilder builder(table, no_cut_points, Promises::kDropped);
  const BoundIndex symbolic = BindIndex(table, sizes);
  const Expr at_any_index = builder.At(result, symbolic.index);
  for (int round = 0; round < kElementsPerResult; ++round) {
    const int64_t offset = random.Below(expected.size());
    const IntList index = RowMajorIndex(offset, sizes);
    // A known index decides conditions, and so meets other rules.
    const Expr formula =
        round == 0 ? builder.At(result, Coordinates(index.begin(), index.end())) : at_any_index;
    if (table.has_given_up()) return;

    FormulaEvaluator evaluator(input);
    for (size_t d = 0; d < index.size(); ++d) {
      if (sizes[d] > 1) evaluator.Set(symbolic.index[d].addends[0].atom, index[d]);
    }
    const Literal actual = evaluator.Value(formula);
    if (!evaluator.is_known()) continue;
    ++check.compared;
    std::optional<std::string> difference =
        FindDifference(expected.ScalarAt(offset), actual, floats);
    if (evaluator.has_left_a_range()) difference = "an index is outside its range";
    if (difference)
      check.difference =
          absl::StrCat("by the formula of the element ", AttributeText(index), ", ", *difference);
  }
}

}  // namespace
}  // namespace formulas

FormulaCheck CheckFormulas(const Module& module, FloatModel floats, Random& random) {
  const bool has_extremes = floats == FloatModel::kBits && random.OneIn(2);
  const absl::StatusOr<Leaves> input = RandomArguments(
      module, random.Bits(), has_extremes ? ValueRange::kWithExtremes : ValueRange::kModerate);
  if (!input.ok()) return {};
  const absl::StatusOr<Observation> expected = Observe(module, *input, formulas::kMaxSteps);
  if (!expected.ok() || expected->unspecified || !expected->events.empty()) return {};

  const CheckOptions options;
  TermTable terms(options, SolverUse::kNever);
  symbolic::SymbolicRun run(terms, {});
  const Terms results = run.ExecuteAlone(module);
  FormulaCheck check;
  for (size_t leaf = 0; leaf < results.size(); ++leaf) {
    const Shape& shape = results[leaf]->shape;
    if (shape.is_array() && shape.element_count() > 0)
      formulas::CheckResult(*results[leaf], expected->results[leaf], *input, floats, random, check);
  }
  return check;
}

std::optional<std::string> FindDifference(const Literal& expected, const Literal& actual,
                                          FloatModel floats) {
  // In f64, on moderate numbers, this is far more than rounding and far less than any wrong term.
  constexpr double kTolerance = 1e-6;
  if (floats == FloatModel::kBits || !IsFloat(expected.type()))
    return FindDifference(Leaves{expected}, Leaves{actual});
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double distance = std::fabs(expected.Real(i) - actual.Real(i));
    if (std::isfinite(distance) && distance > kTolerance * (1 + std::fabs(expected.Real(i))))
      return absl::StrCat("element ", i, " is ", actual.Real(i), ", not ", expected.Real(i));
  }
  return std::nullopt;
}

}  // namespace hlov
