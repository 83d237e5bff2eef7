#include "hlov/proofs/values/formulas/polynomials.h"

#include <cmath>

#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;
using Factor = Monomial::Factor;

// A product of sums that would have more terms stays a product.
constexpr size_t kMaxDistributedTerms = 256;
// However many roundings went into a coefficient, it is allowed no more than this. So it never
// passes for zero.
constexpr double kMaxRelativeError = 1.0 / 64;
// Repeated squaring would soon overflow an exponent.
constexpr int64_t kMaxExponent = 1 << 20;

// The arithmetic of coefficients.
class Ring {
 public:
  explicit Ring(ElementType type) : type_(type) {}

  bool Equals(const Coefficient& a, uint64_t number) const {
    if (!IsFloat(type_)) return a.bits == number;
    return std::fabs(a.value - static_cast<double>(number)) <= a.error;
  }

  Coefficient Add(const Coefficient& a, const Coefficient& b) const {
    if (!IsFloat(type_)) return Wrapped(a.bits + b.bits);
    return Rounded(static_cast<long double>(a.value) + b.value, a.error + b.error);
  }

  Coefficient Multiply(const Coefficient& a, const Coefficient& b) const {
    if (!IsFloat(type_)) return Wrapped(a.bits * b.bits);
    const double error = a.error * std::fabs(b.value) + b.error * std::fabs(a.value);
    if (IsExactUnit(a) || IsExactUnit(b)) return {.value = a.value * b.value, .error = error};
    return Rounded(static_cast<long double>(a.value) * b.value, error);
  }

  Coefficient Invert(const Coefficient& a) const {
    return Rounded(1.0L / a.value, a.error / a.value / a.value);
  }

  Coefficient Wrapped(uint64_t bits) const {
    return {.bits = bits & (~uint64_t{0} >> (64 - BitWidth(type_)))};
  }

 private:
  static bool IsExactUnit(const Coefficient& a) { return std::fabs(a.value) == 1 && a.error == 0; }

  // A number beyond the range of a double becomes NaN, on which the table gives up.
  Coefficient Rounded(long double value, double error) const {
    const auto rounded = static_cast<double>(value);
    if (value != 0 && !std::isnormal(rounded)) return {.value = NAN};
    return {.value = rounded, .error = WithRoundingError(type_, value, error)};
  }

  ElementType type_;
};

bool ComesBefore(const Monomial& a, const Monomial& b) {
  return absl::c_lexicographical_compare(
      a.factors, b.factors, [](const Factor& x, const Factor& y) {
        return std::pair(x.base->id, x.exponent) < std::pair(y.base->id, y.exponent);
      });
}

Expr FromPolynomial(FormulaTable& table, ElementType type, Polynomial terms) {
  const Ring ring(type);
  absl::c_stable_sort(terms, ComesBefore);
  Polynomial sum;
  for (Monomial& term : terms) {
    if (!sum.empty() && sum.back().factors == term.factors) {
      sum.back().coefficient = ring.Add(sum.back().coefficient, term.coefficient);
    } else {
      sum.push_back(std::move(term));
    }
  }
  for (Monomial& term : sum) {
    term.coefficient.error =
        std::min(term.coefficient.error, kMaxRelativeError * std::fabs(term.coefficient.value));
    if (!std::isfinite(term.coefficient.value + term.coefficient.error)) table.GiveUp();
  }
  std::erase_if(sum, [&](const Monomial& term) { return ring.Equals(term.coefficient, 0); });

  const bool is_constant = sum.empty() || (sum.size() == 1 && sum[0].factors.empty());
  if (is_constant && IsInteger(type)) {
    Literal value(Shape::Scalar(type));
    if (!sum.empty()) value.SetBits(0, sum[0].coefficient.bits);
    return Constant(table, value);
  }
  if (sum.size() == 1 && sum[0].factors.size() == 1 && sum[0].factors[0].exponent == 1 &&
      ring.Equals(sum[0].coefficient, 1))
    return sum[0].factors[0].base;
  return table.Intern({.kind = Kind::kPolynomial, .type = type, .polynomial = std::move(sum)});
}

// A sum becomes a single factor. A real one is scaled to start with 1, so that 2x + 2y and x + y
// give the same factor.
Monomial AsMonomial(Expr formula) {
  Polynomial terms = AsPolynomial(formula);
  if (terms.size() == 1) return terms[0];
  if (terms.empty() || !IsFloat(formula->type)) return {.factors = {{.base = formula}}};
  const Ring ring(formula->type);
  const Coefficient leading = terms[0].coefficient;
  const Coefficient inverse = ring.Invert(leading);
  for (Monomial& term : terms) term.coefficient = ring.Multiply(term.coefficient, inverse);
  terms[0].coefficient = Coefficient();
  const Expr scaled = FromPolynomial(*formula->table, formula->type, std::move(terms));
  return {.coefficient = leading, .factors = {{.base = scaled}}};
}

Monomial MultiplyMonomials(ElementType type, Monomial product, const Monomial& other) {
  product.coefficient = Ring(type).Multiply(product.coefficient, other.coefficient);
  for (const Factor& factor : other.factors) {
    const auto place = absl::c_find_if(
        product.factors, [&](const Factor& each) { return each.base->id >= factor.base->id; });
    if (place == product.factors.end() || place->base != factor.base) {
      product.factors.insert(place, factor);
      continue;
    }
    place->exponent += factor.exponent;
    if (place->exponent == 0) product.factors.erase(place);
  }
  return product;
}

Expr Scale(ElementType type, Expr formula, const Coefficient& by) {
  Polynomial terms = AsPolynomial(formula);
  for (Monomial& term : terms) term.coefficient = Ring(type).Multiply(term.coefficient, by);
  return FromPolynomial(*formula->table, type, std::move(terms));
}

bool IsConstant(const Polynomial& terms) { return terms.size() == 1 && terms[0].factors.empty(); }

// Takes out of a real monomial the factors that have a simpler product, and gives those products:
// sqrt(x)^2 is x, abs(x)^2 is x^2, and exp(x) * exp(y)^2 is exp(x + 2y).
Exprs ExtractRealIdentities(FormulaTable& table, ElementType type, Monomial& monomial) {
  const auto is_exponential = [](const Factor& factor) { return factor.base->Is(Opcode::kExp); };
  const bool has_several_exponentials = absl::c_count_if(monomial.factors, is_exponential) > 1;
  Exprs extracted;
  Expr exponent_sum = nullptr;
  decltype(monomial.factors) kept;
  for (auto [base, exponent] : monomial.factors) {
    const bool is_root = base->Is(Opcode::kSqrt);
    if ((is_root || base->Is(Opcode::kAbs)) && IsFloat(base->operands[0]->type) &&
        exponent / 2 != 0) {
      extracted.push_back(Power(type, base->operands[0], exponent / 2 * (is_root ? 1 : 2)));
      exponent %= 2;
    } else if (base->Is(Opcode::kExp) && (has_several_exponentials || exponent != 1)) {
      const Expr term = Multiply(type, base->operands[0], WholeNumber(table, type, exponent));
      exponent_sum = exponent_sum ? Add(type, exponent_sum, term) : term;
      exponent = 0;
    }
    if (exponent != 0) kept.push_back({.base = base, .exponent = exponent});
  }
  if (exponent_sum) extracted.push_back(Apply(Opcode::kExp, type, {exponent_sum}));
  monomial.factors = std::move(kept);
  return extracted;
}

}  // namespace

Polynomial AsPolynomial(Expr formula) {
  if (formula->kind == Kind::kPolynomial) return formula->polynomial;
  if (formula->kind != Kind::kConstant || !IsInteger(formula->type))
    return {{.factors = {{.base = formula}}}};
  if (formula->value->Bits(0) == 0) return {};
  return {{.coefficient = {.bits = formula->value->Bits(0)}}};
}

Expr FromMonomial(FormulaTable& table, ElementType type, Monomial monomial) {
  for (Factor& factor : monomial.factors) {
    if (std::abs(factor.exponent) > kMaxExponent) table.GiveUp();
    if (table.has_given_up()) factor.exponent = 1;
    if (factor.exponent > 1 && IsIndicator(factor.base)) factor.exponent = 1;
  }
  const Exprs extracted = IsFloat(type) && !table.has_given_up()
                              ? ExtractRealIdentities(table, type, monomial)
                              : Exprs();
  const bool is_scaled = monomial.factors.size() == 1 && monomial.factors[0].exponent == 1;
  Expr product = is_scaled ? Scale(type, monomial.factors[0].base, monomial.coefficient)
                           : FromPolynomial(table, type, {std::move(monomial)});
  for (const Expr factor : extracted) product = Multiply(type, product, factor);
  return product;
}

int64_t SignedCoefficient(const Coefficient& coefficient, ElementType type) {
  const int unused_bits = 64 - BitWidth(type);
  return static_cast<int64_t>(coefficient.bits << unused_bits) >> unused_bits;
}

Expr WholeNumber(FormulaTable& table, ElementType type, int64_t number) {
  if (IsFloat(type)) return RealNumber(table, static_cast<double>(number));
  return Constant(table, Literal::OfInt(type, number));
}

Expr RealNumber(FormulaTable& table, double value, double error) {
  return FromPolynomial(table, ElementType::kF64,
                        {{.coefficient = {.value = value, .error = error}}});
}

std::optional<Coefficient> AsRealNumber(Expr formula) {
  if (formula->kind != Kind::kPolynomial || !IsFloat(formula->type)) return std::nullopt;
  if (formula->polynomial.empty()) return Coefficient{.value = 0};
  if (!IsConstant(formula->polynomial)) return std::nullopt;
  return formula->polynomial[0].coefficient;
}

double WithRoundingError(ElementType type, long double value, double error) {
  if (error == 0 && RoundedTo(type, value) == value) return 0;
  return error + std::ldexp(std::fabs(static_cast<double>(value)), -Info(type).mantissa_bits - 1);
}

Expr Add(ElementType type, Expr a, Expr b) { return Sum(*a->table, type, {a, b}); }

Expr Sum(FormulaTable& table, ElementType type, absl::Span<const Expr> addends) {
  Polynomial terms;
  for (const Expr addend : addends) absl::c_move(AsPolynomial(addend), std::back_inserter(terms));
  return FromPolynomial(table, type, std::move(terms));
}

Expr Multiply(ElementType type, Expr a, Expr b) {
  FormulaTable& table = *a->table;
  const Polynomial left = AsPolynomial(a);
  const Polynomial right = AsPolynomial(b);
  if (left.empty() || table.has_given_up()) return a;
  if (right.empty()) return b;
  if (IsConstant(left)) return Scale(type, b, left[0].coefficient);
  if (IsConstant(right)) return Scale(type, a, right[0].coefficient);
  if (!table.normalization().distributes || left.size() * right.size() > kMaxDistributedTerms)
    return FromMonomial(table, type, MultiplyMonomials(type, AsMonomial(a), AsMonomial(b)));

  Exprs products;
  for (const Monomial& x : left) {
    for (const Monomial& y : right)
      products.push_back(FromMonomial(table, type, MultiplyMonomials(type, x, y)));
  }
  return Sum(table, type, products);
}

Expr Power(ElementType type, Expr base, int64_t exponent) {
  FormulaTable& table = *base->table;
  if (exponent == 0) return WholeNumber(table, type, 1);
  if (exponent == 1) return base;
  if (exponent == -1) {
    Monomial inverse = AsMonomial(base);
    // An indicator must not cancel: it is zero just where another one hides the quotient.
    if (absl::c_any_of(inverse.factors, [](const Factor& each) { return IsIndicator(each.base); }))
      return PlainOp(Opcode::kDivide, type, {WholeNumber(table, type, 1), base});
    inverse.coefficient = Ring(type).Invert(inverse.coefficient);
    for (Factor& factor : inverse.factors) factor.exponent = -factor.exponent;
    return FromMonomial(table, type, std::move(inverse));
  }
  const Expr half = Power(type, base, exponent / 2);
  return Multiply(type, Multiply(type, half, half), Power(type, base, exponent % 2));
}

Expr Indicator(ElementType type, Expr condition) {
  FormulaTable& table = *condition->table;
  if (condition->kind == Kind::kConstant) return WholeNumber(table, type, condition->value->Int(0));
  if (!condition->Is(Opcode::kAnd))
    return table.Intern(
        {.kind = Kind::kOp, .type = type, .opcode = Opcode::kConvert, .operands = {condition}});
  Expr product = WholeNumber(table, type, 1);
  for (const Expr part : condition->operands)
    product = Multiply(type, product, Indicator(type, part));
  return product;
}

bool IsIndicator(Expr formula) {
  return formula->Is(Opcode::kConvert) && IsPred(formula->operands[0]->type);
}

}  // namespace hlov::formulas
