#include "hlov/proofs/values/formulas/encoder.h"

#include <absl/strings/str_format.h>

#include <cmath>

#include "hlov/proofs/values/formulas/binder.h"
#include "hlov/proofs/values/formulas/bit_vectors.h"
#include "hlov/proofs/values/formulas/indices.h"
#include "hlov/proofs/values/formulas/polynomials.h"

namespace hlov::formulas {
namespace {

using z3::expr;
using Kind = Formula::Kind;
using Outcome = SolverAnswer::Outcome;

// A constant becomes a chain of if-then-else, one for each element. A larger one is uninterpreted.
constexpr int64_t kMaxTabulatedElements = 256;
// A higher power is uninterpreted.
constexpr int64_t kMaxMultipliedPower = 4;
// The queries about folds that one question may lead to.
constexpr int kMaxFoldQueries = 12;

// Turns formulas into Z3 expressions, for one query.
class Encoder {
 public:
  Encoder(Query& query, FormulaTable& table)
      : query_(query), context_(query.context()), table_(table) {}

  expr Encode(Expr formula) {
    if (const auto known = encoded_.find(formula); known != encoded_.end()) return known->second;
    expr result = EncodeNew(*formula);
    encoded_.emplace(formula, result);
    return result;
  }

  expr Encode(const Index& index) {
    if (index.overflowed) table_.GiveUp();
    expr sum = query_.Int(index.constant);
    for (const auto& [atom, factor] : index.addends) sum = sum + query_.Int(factor) * Encode(atom);
    return sum;
  }

  // An integer has bits and a value, and Z3 is slow to convert between them. Where both are used,
  // it is enough to say that each comparison comes out the same for both.
  void RelateValuesToBits() {
    if (!mixes_values_and_bits_) return;
    // Encoding an index can bring further comparisons.
    for (size_t next = 0; next < integer_comparisons_.size(); ++next) {
      const Expr comparison = integer_comparisons_[next];
      const Index left = IndexOf(comparison->operands[0]);
      const Index right = IndexOf(comparison->operands[1]);
      if (!IsUnclamped(left) && !IsUnclamped(right)) continue;
      const bool is_less = static_cast<Relation>(comparison->number) == Relation::kLess;
      const expr of_values = is_less ? Encode(left) < Encode(right) : Encode(left) == Encode(right);
      query_.Assume((Encode(comparison) != 0) == of_values);
    }
  }

  const Exprs& folds() const { return folds_; }

  // After the query has found a model. A read in an arm that is not taken may be out of bounds.
  std::vector<InputHint::ArgumentElement> ArgumentsInModel() {
    std::vector<InputHint::ArgumentElement> elements;
    for (const Expr read : argument_reads_) {
      const Shape& shape = read->array->shape;
      const std::optional<int64_t> offset = ValueInModel(read->index);
      if (!offset || *offset < 0 || *offset >= shape.element_count()) continue;
      elements.push_back({.argument = *read->array->entry_argument,
                          .index = RowMajorIndex(*offset, shape.dimensions()),
                          .value = LiteralOf(query_.ValueOf(Encode(read)), shape.type())});
    }
    return elements;
  }

  std::optional<int64_t> ValueInModel(const Index& index) {
    int64_t value = 0;
    if (!query_.ValueOf(Encode(index)).is_numeral_i64(value)) return std::nullopt;
    return value;
  }

 private:
  expr Function(const std::string& name, const std::vector<expr>& arguments, ElementType type) {
    if (table_.IsReal(type)) return Uninterpreted(name, arguments, context_.real_sort());
    if (IsPred(type)) return PredOf(Uninterpreted(name, arguments, context_.bool_sort()));
    return Uninterpreted(name, arguments, context_.bv_sort(BitWidth(type)));
  }

  std::vector<expr> EncodeAll(const Exprs& formulas) {
    std::vector<expr> results;
    for (const Expr formula : formulas) results.push_back(Encode(formula));
    return results;
  }

  expr InRange(const expr& value, const Range& range) {
    query_.Assume(value >= query_.Int(static_cast<int64_t>(range.low)) &&
                  value <= query_.Int(static_cast<int64_t>(range.high)));
    return value;
  }

  // Exactly, as a fraction. Z3 misreads exponents.
  expr Real(double value) {
    int exponent = 0;
    std::frexp(value, &exponent);
    const int fraction_bits = std::max(std::numeric_limits<double>::digits - exponent, 0);
    const long double scale = std::ldexp(1.0L, fraction_bits);
    return context_.real_val(absl::StrFormat("%.0f/%.0f", value * scale, scale).c_str());
  }

  expr EncodeNew(const Formula& formula) {
    switch (formula.kind) {
      case Kind::kVariable:
        return InRange(context_.int_const(absl::StrCat("i", formula.id).c_str()), formula.range);
      case Kind::kQuotient: return Encode(formula.index) / query_.Int(formula.number);
      case Kind::kPositivePart: return z3::max(Encode(formula.index), query_.Int(0));
      case Kind::kValueOf: return EncodeValueOf(formula);
      case Kind::kConstant:
        if (!table_.IsReal(formula.type)) return NumeralOf(context_, *formula.value, 0);
        return Function(absl::StrCat("special", formula.id), {}, formula.type);
      case Kind::kParameter:
        return Function(absl::StrCat("parameter", formula.id), {}, formula.type);
      case Kind::kRead: return EncodeRead(formula);
      case Kind::kFromIndex: return NumberOf(Encode(formula.index), formula.type);
      case Kind::kNonNegative: return PredOf(Encode(formula.index) >= 0);
      case Kind::kOp: return EncodeOp(formula);
      case Kind::kUninterpreted: return EncodeUninterpreted(formula.name, formula);
      case Kind::kPolynomial: return EncodePolynomial(formula);
      case Kind::kFold:
        folds_.push_back(&formula);
        return Function(absl::StrCat("fold", formula.id), {}, formula.type);
    }
    HLOV_UNREACHABLE();
  }

  expr EncodeValueOf(const Formula& value) {
    mixes_values_and_bits_ = true;
    const Expr integer = value.operands[0];
    const expr result = Uninterpreted(absl::StrCat("value.", Name(integer->type)),
                                      {Encode(integer)}, context_.int_sort());
    if (integer->Is(Opcode::kSelect)) {
      const Exprs& select = integer->operands;
      query_.Assume(result == z3::ite(Encode(select[0]) != 0, Encode(IndexOf(select[1])),
                                      Encode(IndexOf(select[2]))));
    }
    return InRange(result, value.range);
  }

  expr NumberOf(const expr& index, ElementType type) {
    if (table_.IsReal(type)) return z3::to_real(index);
    mixes_values_and_bits_ = true;
    return Function(absl::StrCat("bits.", Name(type)), {index}, type);
  }

  expr EncodeRead(const Formula& read) {
    const Term& array = *read.array;
    const expr offset = Encode(read.index);
    if (array.entry_argument && !table_.IsReal(read.type)) argument_reads_.push_back(&read);
    if (array.kind != Term::Kind::kConstant || array.value.size() > kMaxTabulatedElements)
      return Function(absl::StrCat("array", array.id), {offset}, read.type);
    expr element = Encode(Read(table_, array, 0));
    for (int64_t i = 1; i < array.value.size(); ++i)
      element = z3::ite(offset == query_.Int(i), Encode(Read(table_, array, i)), element);
    return element;
  }

  expr EncodeUninterpreted(absl::string_view name, const Formula& op) {
    return Function(absl::StrCat(name, ".", Name(op.operands[0]->type), ".", Name(op.type)),
                    EncodeAll(op.operands), op.type);
  }

  expr EncodeComparison(const Formula& comparison, const expr& a, const expr& b) {
    const auto relation = static_cast<Relation>(comparison.number);
    const ElementType type = comparison.operands[0]->type;
    if (IsInteger(type)) integer_comparisons_.push_back(&comparison);
    if (!table_.IsReal(type)) return PredOf(EncodeRelation(relation, type, a, b));
    if (relation == Relation::kEqual) return PredOf(a == b);
    if (relation == Relation::kLess) return PredOf(a < b);
    if (relation == Relation::kLessOrEqual) return PredOf(a <= b);
    // The total order tells the zeros apart, which real numbers do not.
    return EncodeUninterpreted(absl::StrCat("relation", comparison.number), comparison);
  }

  std::optional<expr> EncodeRealOp(Opcode opcode, const expr& a, const expr& b) {
    if (opcode == Opcode::kMaximum) return z3::ite(a < b, b, a);
    if (opcode == Opcode::kMinimum) return z3::ite(a < b, a, b);
    if (opcode == Opcode::kAbs) return z3::ite(a < 0, -a, a);
    if (opcode == Opcode::kSign) return z3::ite(a < 0, Real(-1), z3::ite(a > 0, Real(1), Real(0)));
    return std::nullopt;
  }

  expr EncodeOp(const Formula& op) {
    const std::vector<expr> operands = EncodeAll(op.operands);
    const ElementType from = op.operands[0]->type;
    if (op.Is(Opcode::kSelect)) return z3::ite(operands[0] != 0, operands[1], operands[2]);
    if (op.Is(Opcode::kCompare)) return EncodeComparison(op, operands[0], operands[1]);
    if (IsIndicator(&op) && IsRing(table_, op.type))
      return z3::ite(operands[0] != 0, Encode(WholeNumber(table_, op.type, 1)),
                     Encode(WholeNumber(table_, op.type, 0)));
    if (op.Is(Opcode::kBitcastConvert)) return operands[0];
    if (op.Is(Opcode::kConvert) && IsInteger(from) && IsInteger(op.type))
      return EncodeConversion(from, op.type, operands[0]);
    if (from != op.type) return EncodeUninterpreted(Info(op.opcode).name, op);

    // A unary op takes its operand twice, and one of many operands takes them in turn.
    expr result = operands[0];
    for (size_t i = operands.size() == 1 ? 0 : 1; i < operands.size(); ++i) {
      if (!table_.IsReal(from)) {
        result = EncodeArithmetic(query_, op.opcode, from, result, operands[i]);
        continue;
      }
      const std::optional<expr> exact = EncodeRealOp(op.opcode, result, operands[i]);
      if (!exact) return EncodeUninterpreted(Info(op.opcode).name, op);
      result = *exact;
    }
    return result;
  }

  expr Times(ElementType type, const expr& a, const expr& b) {
    if (!table_.IsReal(type)) return EncodeArithmetic(query_, Opcode::kMultiply, type, a, b);
    expr product = Function("times", {a, b}, type);
    query_.Assume(product == Function("times", {b, a}, type));
    return product;
  }

  expr EncodePower(ElementType type, const Monomial::Factor& factor) {
    const expr base = Encode(factor.base);
    if (factor.exponent < 0 || factor.exponent > kMaxMultipliedPower)
      return Function(absl::StrCat("power", factor.exponent, ".", Name(type)), {base}, type);
    expr power = base;
    for (int64_t i = 1; i < factor.exponent; ++i) power = Times(type, power, base);
    return power;
  }

  expr EncodeMonomial(ElementType type, const Monomial& monomial) {
    std::optional<expr> product;
    expr is_indicated = query_.True();
    for (const Monomial::Factor& factor : monomial.factors) {
      if (IsIndicator(factor.base)) {
        is_indicated = is_indicated && Encode(factor.base->operands[0]) != 0;
      } else {
        product =
            product ? Times(type, *product, EncodePower(type, factor)) : EncodePower(type, factor);
      }
    }
    const Coefficient& coefficient = monomial.coefficient;
    const expr scale = table_.IsReal(type) ? Real(coefficient.value)
                                           : context_.bv_val(coefficient.bits, BitWidth(type));
    return z3::ite(is_indicated, product ? scale * *product : scale, Zero(type));
  }

  expr Zero(ElementType type) {
    return table_.IsReal(type) ? Real(0) : context_.bv_val(0, BitWidth(type));
  }

  // The indices in an integer become bits all together, so that equal sums have equal bits.
  expr EncodePolynomial(const Formula& formula) {
    const auto is_index = [&](const Monomial& monomial) {
      return IsInteger(formula.type) && monomial.factors.size() == 1 &&
             monomial.factors[0].exponent == 1 &&
             monomial.factors[0].base->kind == Kind::kFromIndex;
    };
    const bool has_indices = absl::c_any_of(formula.polynomial, is_index);
    expr indices = query_.Int(0);
    expr sum = Zero(formula.type);
    for (const Monomial& monomial : formula.polynomial) {
      if (has_indices && (monomial.factors.empty() || is_index(monomial))) {
        const expr factor = query_.Int(SignedCoefficient(monomial.coefficient, formula.type));
        indices =
            indices +
            (monomial.factors.empty() ? factor : factor * Encode(monomial.factors[0].base->index));
      } else {
        sum = sum + EncodeMonomial(formula.type, monomial);
      }
    }
    return has_indices ? sum + NumberOf(indices, formula.type) : sum;
  }

  Query& query_;
  z3::context& context_;
  FormulaTable& table_;
  absl::flat_hash_map<Expr, expr> encoded_;
  Exprs folds_;
  Exprs argument_reads_;
  Exprs integer_comparisons_;
  bool mixes_values_and_bits_ = false;
};

class Prover {
 public:
  Prover(FormulaTable& table, const CheckOptions& options) : table_(table), options_(options) {}

  // Whether the two lists are equal, one by one.
  SolverAnswer Compare(const Exprs& a, const Exprs& b, const Index& watched, NanEquality nans) {
    Query query(options_);
    Encoder encoder(query, table_);
    std::vector<expr> left;
    for (size_t i = 0; i < a.size(); ++i) left.push_back(encoder.Encode(a[i]));
    const Exprs left_folds = encoder.folds();
    expr differ = !query.True();
    for (size_t i = 0; i < a.size(); ++i) {
      const expr right = encoder.Encode(b[i]);
      const bool ignores_payloads = nans == NanEquality::kAllAlike && !table_.IsReal(a[i]->type);
      differ =
          differ || (ignores_payloads ? !SameValue(a[i]->type, left[i], right) : left[i] != right);
    }
    encoder.Encode(watched);
    encoder.RelateValuesToBits();
    for (size_t i = left_folds.size(); i < encoder.folds().size(); ++i) {
      const Expr fold = encoder.folds()[i];
      const auto equal =
          absl::c_find_if(left_folds, [&](Expr each) { return AreEqualFolds(each, fold); });
      if (equal != left_folds.end()) query.Assume(encoder.Encode(*equal) == encoder.Encode(fold));
    }

    if (table_.has_given_up()) return {};
    switch (query.Check(differ)) {
      case Query::Answer::kUnsatisfiable: return {.outcome = Outcome::kEqual};
      case Query::Answer::kUnknown: return {};
      case Query::Answer::kSatisfiable: break;
    }
    return {.outcome = Outcome::kMayDiffer,
            .arguments = encoder.ArgumentsInModel(),
            .watched = encoder.ValueInModel(watched).value_or(0)};
  }

 private:
  bool AreEqual(const Exprs& a, const Exprs& b) {
    if (a == b) return true;
    if (fold_queries_ == kMaxFoldQueries) return false;
    ++fold_queries_;
    return Compare(a, b, /*watched=*/0, NanEquality::kByBits).outcome == Outcome::kEqual;
  }

  bool AreEqualFolds(Expr a, Expr b) {
    const auto have_same_type = [](Expr x, Expr y) { return x->type == y->type; };
    const auto have_same_size = [](Expr x, Expr y) { return x->size() == y->size(); };
    if (a->opcode != b->opcode || a->type != b->type || a->number != b->number ||
        a->name != b->name)
      return false;
    if (!absl::c_equal(a->operands, b->operands, have_same_type)) return false;
    if (!absl::c_equal(a->variables, b->variables, have_same_size)) return false;
    if (!absl::c_equal(a->reducers, b->reducers, have_same_type)) return false;
    if (a->reducers != b->reducers && !AreEqual(a->reducers, b->reducers)) return false;

    const Binder opened = Open(a);
    const bool may_permute = a->reducers.empty();
    Exprs variables = opened.variables;
    for (int tries = 0; tries < kMaxFoldQueries; ++tries) {
      const bool is_bijection = absl::c_equal(variables, b->variables, have_same_size);
      if (is_bijection && AreEqual(opened.bodies, Open(b, variables))) return true;
      if (!may_permute || !absl::c_next_permutation(variables, HasSmallerId)) break;
    }
    return false;
  }

  FormulaTable& table_;
  const CheckOptions& options_;
  int fold_queries_ = 0;
};

}  // namespace

SolverAnswer AskIfEqual(Expr a, Expr b, const Index& watched, NanEquality nans,
                        const CheckOptions& options) {
  return Prover(*a->table, options).Compare({a}, {b}, watched, nans);
}

}  // namespace hlov::formulas
