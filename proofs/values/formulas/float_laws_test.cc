// Makes all small expressions over two floats, and checks on every pair of values that those with
// one normal form give the same bits.
#include "hlov/proofs/values/formulas/float_laws.h"

#include <cmath>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/scalars.h"
#include "hlov/testing/matchers.h"

namespace hlov::formulas {
namespace {

using enum Opcode;

constexpr Opcode kUnary[] = {kNegate, kAbs};
constexpr Opcode kBinary[] = {kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum};

Literal WithBits(ElementType type, uint64_t bits) {
  Literal value(Shape::Scalar(type));
  value.SetBits(0, bits);
  return value;
}

// All NaNs give the same.
uint64_t BitsOf(const Literal& value) {
  const bool is_nan = IsFloat(value.type()) && std::isnan(value.Real(0));
  return is_nan ? Literal::OfNumber(value.type(), NAN).Bits(0) : value.Bits(0);
}

class Expressions {
 public:
  explicit Expressions(ElementType type) : type_(type), count_(1 << BitWidth(type)) {
    for (const Opcode opcode : Concatenated(kUnary, kBinary)) {
      for (int pair = 0; pair < count_ * count_; ++pair)
        results_[opcode] += static_cast<char>(
            BitsOf(ScalarOp(opcode, WithBits(type, pair / count_), WithBits(type, pair % count_))));
    }
  }

  struct Expression {
    Expr formula;
    std::string text;
    // For each pair of values of x and y.
    std::string values;
  };

  Expression Variable(int number) {
    Expression variable = {Parameter(table_, type_, number), number == 0 ? "x" : "y"};
    for (int pair = 0; pair < count_ * count_; ++pair)
      variable.values +=
          static_cast<char>(BitsOf(WithBits(type_, number == 0 ? pair / count_ : pair % count_)));
    return Checked(variable);
  }

  Expression Constant(double value) {
    const auto bits = static_cast<char>(BitsOf(Literal::OfNumber(type_, value)));
    return {Number(table_, type_, value), absl::StrCat(value), std::string(count_ * count_, bits)};
  }

  Expression Op(Opcode opcode, const Expression& a, const Expression& b) {
    const bool is_unary = Info(opcode).operand_count == 1;
    Expression result = {
        Apply(opcode, type_, is_unary ? Exprs{a.formula} : Exprs{a.formula, b.formula}),
        absl::StrCat(Info(opcode).name, "(", a.text, is_unary ? "" : ", " + b.text, ")"), a.values};
    const char* table = results_[opcode].data();
    const auto* left = reinterpret_cast<const uint8_t*>(a.values.data());
    const auto* right = reinterpret_cast<const uint8_t*>(b.values.data());
    char* values = result.values.data();
    for (int i = 0, end = count_ * count_; i < end; ++i)
      values[i] = table[left[i] * count_ + right[i]];
    return Checked(result);
  }

  int merged() const { return merged_; }

 private:
  static std::vector<Opcode> Concatenated(absl::Span<const Opcode> a, absl::Span<const Opcode> b) {
    std::vector<Opcode> both(a.begin(), a.end());
    both.insert(both.end(), b.begin(), b.end());
    return both;
  }

  Expression Checked(const Expression& expression) {
    const auto [first, is_new] = by_formula_.try_emplace(expression.formula, expression);
    EXPECT_TRUE(first->second.values == expression.values)
        << first->second.text << " and " << expression.text << " in " << Name(type_);
    if (!is_new) ++merged_;
    return expression;
  }

  const ElementType type_;
  const int count_;
  FormulaTable table_{{}, /*budget=*/1'000'000};
  std::map<Opcode, std::string> results_;
  std::map<Expr, Expression> by_formula_;
  int merged_ = 0;
};

TEST(FloatLawsTest, HoldForEveryPairOfValues) {
  using enum ElementType;
  // Two IEEE types, and one with each other kind of special values.
  for (const ElementType type : {kF8E5M2, kF8E3M4, kF8E4M3FN, kF8E4M3FNUZ, kF4E2M1FN, kF8E8M0FNU}) {
    Expressions all(type);
    const auto x = all.Variable(0);
    const auto y = all.Variable(1);
    std::vector operands = {x,
                            y,
                            all.Op(kNegate, x, x),
                            all.Op(kNegate, y, y),
                            all.Op(kAbs, x, x),
                            all.Op(kMaximum, x, y)};
    // The reciprocals of the last two are out of range in one of the types.
    for (const double value : {0.0, -0.0, 1.0, -1.0, 2.0, -0.5, 3.0, -HUGE_VAL, 0x1p-6, 0x1p-16})
      operands.push_back(all.Constant(value));
    for (const auto& a : operands) {
      for (const Opcode opcode : kUnary) all.Op(opcode, a, a);
      for (const auto& b : absl::MakeSpan(operands).first(a.formula->value ? 6 : operands.size())) {
        for (const Opcode opcode : kBinary) {
          const auto result = all.Op(opcode, a, b);
          if (&a == &operands[0] && opcode != kAdd) all.Op(kNegate, result, result);
        }
      }
    }
    EXPECT_GT(all.merged(), IsIeeeFloat(type) ? 400 : 200) << Name(type);
  }
}

TEST(FloatLawsTest, AConversionThatIsSkippedLosesNothing) {
  int skipped = 0;
  for (const TypeInfo& narrow : kTypes) {
    for (const TypeInfo& wide : kTypes) {
      if (narrow.bits > 16 || !HoldsEveryValueOf(wide.type, narrow.type)) continue;
      ++skipped;
      Literal all(Shape::Array(narrow.type, {int64_t{1} << narrow.bits}));
      for (int64_t bits = 0; bits < all.size(); ++bits) all.SetBits(bits, bits);
      const Literal direct = Converted(all, ElementType::kF64);
      const Literal indirect = Converted(Converted(all, wide.type), ElementType::kF64);
      int differences = 0;
      for (int64_t i = 0; i < all.size(); ++i) {
        if (direct.Bits(i) != indirect.Bits(i) &&
            !(std::isnan(direct.Real(i)) && std::isnan(indirect.Real(i))))
          ++differences;
      }
      EXPECT_EQ(differences, 0) << narrow.name << " in " << wide.name;
    }
  }
  EXPECT_GT(skipped, 40);
}

}  // namespace
}  // namespace hlov::formulas
