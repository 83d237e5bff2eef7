#include "hlov/proofs/values/formulas/float_laws.h"

#include <cmath>

#include "hlov/proofs/values/formulas/scalars.h"

namespace hlov::formulas {
namespace {

using enum Opcode;

std::optional<double> AsNumber(Expr formula) {
  if (formula->kind != Formula::Kind::kConstant) return std::nullopt;
  return formula->value->Real(0);
}

// The e for which op(x, e) is x. For a sum it is -0, since -0 + 0 is 0.
std::optional<double> RightIdentity(Opcode opcode) {
  if (opcode == kAdd) return -0.0;
  if (opcode == kSubtract) return 0.0;
  if (opcode == kMultiply || opcode == kDivide) return 1.0;
  return std::nullopt;
}

Expr Negated(Expr x) { return Apply(kNegate, x->type, {x}); }

bool HasMinusSign(Expr x) { return x->Is(kNegate) || AsNumber(x).value_or(0) < 0; }

// Null unless the formula is a power of two whose reciprocal the type holds too.
Expr ExactReciprocal(Expr x) {
  int exponent = 0;
  const double value = AsNumber(x).value_or(0);
  const bool is_power_of_two = std::frexp(value, &exponent) == 0.5;
  if (!is_power_of_two || !std::isfinite(1 / value)) return nullptr;
  if (RoundedTo(x->type, 1 / value) != 1 / value) return nullptr;
  return Number(*x->table, x->type, 1 / value);
}

Expr ApplyIeeeLaw(Opcode opcode, Expr a, Expr b) {
  const ElementType type = a->type;
  if (opcode == kNegate && a->Is(kNegate)) return a->operands[0];
  if (opcode == kAbs && (a->Is(kNegate) || (a->Is(kAbs) && a->operands[0]->type == type)))
    return Apply(kAbs, type, a->operands);
  if (opcode == kSubtract) return Apply(kAdd, type, {a, Negated(b)});
  if (opcode == kAdd && a == b) return Apply(kMultiply, type, {a, Number(*a->table, type, 2)});
  if (opcode != kMultiply && opcode != kDivide) return nullptr;

  if (HasMinusSign(a)) return Negated(Apply(opcode, type, {Negated(a), b}));
  if (HasMinusSign(b)) return Negated(Apply(opcode, type, {a, Negated(b)}));
  const Expr reciprocal = opcode == kDivide ? ExactReciprocal(b) : nullptr;
  return reciprocal ? Apply(kMultiply, type, {a, reciprocal}) : nullptr;
}

}  // namespace

Expr ApplyFloatLaw(Opcode opcode, Expr a, Expr b) {
  const ElementType type = a->type;
  if (Info(type).specials == Specials::kPowersOfTwo) return nullptr;
  if (const std::optional<double> number = RightIdentity(opcode)) {
    const Expr identity = Number(*a->table, type, *number);
    if (b == identity) return a;
    if (a == identity && (opcode == kAdd || opcode == kMultiply)) return b;
  }
  return IsIeeeFloat(type) ? ApplyIeeeLaw(opcode, a, b) : nullptr;
}

bool HoldsEveryValueOf(ElementType wide, ElementType narrow) {
  if (IsInteger(wide) && IsInteger(narrow))
    return BitWidth(wide) > BitWidth(narrow) && (IsSigned(wide) || IsUnsigned(narrow));
  if (!IsIeeeFloat(wide) || !IsFloat(narrow)) return false;
  if (!IsIeeeFloat(narrow)) return !IsNarrowFloat(wide);
  return Info(wide).exponent_bits >= Info(narrow).exponent_bits &&
         Info(wide).mantissa_bits >= Info(narrow).mantissa_bits;
}

}  // namespace hlov::formulas
