#include "hlov/proofs/values/formulas/scalars.h"

#include <bit>
#include <cmath>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/proofs/values/formulas/float_laws.h"
#include "hlov/proofs/values/formulas/indices.h"
#include "hlov/proofs/values/formulas/polynomials.h"
#include "hlov/proofs/values/formulas/real_laws.h"

namespace hlov::formulas {
namespace {

using Kind = Formula::Kind;
using enum Opcode;

bool IsConstant(Expr formula) { return formula->kind == Kind::kConstant; }

bool IsLatticeOp(Opcode opcode, ElementType type) {
  if (opcode == kMaximum || opcode == kMinimum) return !IsComplex(type);
  return opcode == kAnd || opcode == kOr || opcode == kXor;
}

// The op's operands as a set: flattened, sorted, with constants folded and repeats removed.
Expr ApplyLatticeOp(Opcode opcode, ElementType type, const Exprs& operands) {
  FormulaTable& table = *operands[0]->table;
  Exprs members;
  std::optional<Literal> constant;
  for (const Expr operand : operands) {
    for (const Expr member : operand->Is(opcode) ? operand->operands : Exprs{operand}) {
      if (IsConstant(member)) {
        constant = constant ? ScalarOp(opcode, *constant, *member->value) : *member->value;
      } else if (const auto repeat = absl::c_find(members, member); repeat == members.end()) {
        members.push_back(member);
      } else if (opcode == kXor) {
        members.erase(repeat);
      }
    }
  }
  const Expr identity = IdentityOf(table, opcode, type);
  if (constant) {
    const Expr folded = Constant(table, *constant);
    const bool absorbs = (opcode == kAnd && folded == IdentityOf(table, kOr, type)) ||
                         (opcode == kOr && folded == IdentityOf(table, kAnd, type));
    if (absorbs) return folded;
    if (folded != identity) members.push_back(folded);
  }
  if (members.empty()) return identity;
  if (members.size() == 1) return members[0];
  absl::c_sort(members, HasSmallerId);
  return PlainOp(opcode, type, std::move(members));
}

// Division, remainders, shifts and masks of an index that is not negative. Null for other ops.
Expr ApplyToIndex(Opcode opcode, ElementType type, Expr a, int64_t constant) {
  const std::optional<Index> index = AsPlainIndex(a);
  if (!index || RangeOf(*index).low < 0 || constant <= 0 || constant > kMaxValue) return nullptr;
  // An arithmetic shift takes the top bit of an unsigned number for a sign.
  const bool shifts =
      opcode == kShiftRightLogical || (opcode == kShiftRightArithmetic && IsSigned(type));
  const bool masks = opcode == kAnd && std::has_single_bit(static_cast<uint64_t>(constant) + 1);
  int64_t divisor = constant;
  if (shifts && constant < std::countr_zero(uint64_t{kMaxValue})) {
    divisor = int64_t{1} << constant;
  } else if (masks) {
    divisor = constant + 1;
  } else if (opcode != kDivide && opcode != kRemainder) {
    return nullptr;
  }
  const Index quotient = Divide(*index, divisor);
  const bool is_quotient = shifts || opcode == kDivide;
  return FromIndex(*a->table, type, is_quotient ? quotient : *index - quotient * divisor);
}

// Null if no rule applies.
Expr ApplyIntegerRule(Opcode opcode, ElementType type, Expr a, Expr b) {
  FormulaTable& table = *a->table;
  const auto negated = [&](Expr x) { return Multiply(type, x, WholeNumber(table, type, -1)); };
  if (opcode == kAdd) return Add(type, a, b);
  if (opcode == kMultiply) return Multiply(type, a, b);
  if (opcode == kNegate) return negated(a);
  if (opcode == kSubtract) return Add(type, a, negated(b));
  if (!IsConstant(b)) return nullptr;

  constexpr int64_t kMaxUnrolledPower = 64;
  const int64_t constant = b->value->Int(0);
  const bool shifts =
      opcode == kShiftLeft || opcode == kShiftRightLogical || opcode == kShiftRightArithmetic;
  if ((shifts && constant == 0) || (opcode == kDivide && constant == 1)) return a;
  if (opcode == kShiftLeft && constant > 0 && constant < BitWidth(type))
    return Multiply(type, a,
                    WholeNumber(table, type, static_cast<int64_t>(uint64_t{1} << constant)));
  if (opcode == kPower && constant >= 0 && constant <= kMaxUnrolledPower)
    return Power(type, a, constant);
  return ApplyToIndex(opcode, type, a, constant);
}

Opcode OnPreds(Opcode opcode) {
  if (opcode == kAdd || opcode == kMaximum) return kOr;
  if (opcode == kMultiply || opcode == kMinimum) return kAnd;
  return opcode;
}

bool IsIndexCondition(Expr condition) {
  if (condition->Is(kAnd)) return absl::c_all_of(condition->operands, IsIndexCondition);
  return condition->kind == Kind::kNonNegative;
}

bool HoldsOfConstants(Relation relation, const Literal& a, const Literal& b) {
  std::partial_ordering order = std::partial_ordering::unordered;
  if (relation == Relation::kTotalEqual || relation == Relation::kTotalLess) {
    order = TotalOrderKey(a, 0) <=> TotalOrderKey(b, 0);
  } else if (IsFloat(a.type())) {
    order = a.Real(0) <=> b.Real(0);
  } else {
    order = IntegerAt(a, 0) <=> IntegerAt(b, 0);
  }
  if (relation == Relation::kEqual || relation == Relation::kTotalEqual) return order == 0;
  return relation == Relation::kLessOrEqual ? order <= 0 : order < 0;
}

// A condition on indices, if both sides are indices or their ranges decide. Otherwise null.
Expr RelateIntegers(Relation relation, Expr a, Expr b) {
  const Index left = IndexOf(a);
  const Index right = IndexOf(b);
  if (!IsUnclamped(left) && !IsUnclamped(right)) return nullptr;
  FormulaTable& table = *a->table;
  const Expr condition = relation == Relation::kLess ? IsNonNegative(table, right - left - 1)
                                                     : And(IsNonNegative(table, right - left),
                                                           IsNonNegative(table, left - right));
  return IsConstant(condition) || (AsPlainIndex(a) && AsPlainIndex(b)) ? condition : nullptr;
}

}  // namespace

Expr Constant(FormulaTable& table, const Literal& value) {
  Literal scalar = value.shape().rank() == 0 ? value : value.ScalarAt(0);
  if (table.IsReal(value.type())) {
    if (std::isfinite(value.Real(0))) return RealNumber(table, value.Real(0));
    scalar = Literal::OfNumber(ElementType::kF64, std::isnan(value.Real(0)) ? NAN : value.Real(0));
  }
  return table.Intern({.kind = Kind::kConstant, .type = scalar.type(), .value = scalar});
}

Expr Read(FormulaTable& table, const Term& array, const Index& offset) {
  if (array.kind == Term::Kind::kConstant && offset.is_constant()) {
    // Nothing depends on what is read out of bounds, so long as it is always the same.
    const bool is_inside = offset.constant >= 0 && offset.constant < array.value.size();
    return Constant(table, array.value.ScalarAt(is_inside ? offset.constant : 0));
  }
  return table.Intern(
      {.kind = Kind::kRead, .type = array.shape.type(), .index = offset, .array = &array});
}

Expr PlainOp(Opcode opcode, ElementType type, Exprs operands) {
  FormulaTable& table = *operands[0]->table;
  return table.Intern(
      {.kind = Kind::kOp, .type = type, .opcode = opcode, .operands = std::move(operands)});
}

Expr UninterpretedOp(std::string name, ElementType type, Exprs operands) {
  FormulaTable& table = *operands[0]->table;
  return table.Intern({.kind = Kind::kUninterpreted,
                       .type = type,
                       .name = std::move(name),
                       .operands = std::move(operands)});
}

Expr Apply(Opcode opcode, ElementType type, const Exprs& operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  FormulaTable& table = *a->table;
  if (opcode == kConvert) return Convert(a, type);
  if (opcode == kBitcastConvert) return Reinterpret(a, a->type, type);
  if (opcode == kSelect) return Select(a, operands[1], b);
  if (opcode == kClamp) return Apply(kMinimum, type, {Apply(kMaximum, type, {a, operands[1]}), b});
  if (IsPred(a->type)) opcode = OnPreds(opcode);
  if (opcode == kNot && IsPred(type)) return Not(a);

  // These change the type, and the interpreter's arithmetic does not have them.
  if (opcode == kComplex || opcode == kIsFinite) {
    if (!IsConstant(a) || !IsConstant(b)) return PlainOp(opcode, type, operands);
    if (opcode == kIsFinite) return Pred(table, std::isfinite(a->value->Real(0)));
    Literal value(Shape::Scalar(type));
    value.SetComplex(0, {a->value->Real(0), b->value->Real(0)});
    return Constant(table, value);
  }
  if (operands.size() <= 2 && IsConstant(a) && IsConstant(b))
    return Constant(table, Converted(ScalarOp(opcode, *a->value, *b->value), type));

  Expr simpler = nullptr;
  if (table.IsReal(a->type)) {
    simpler = ApplyRealLaw(opcode, type, operands);
  } else if (IsFloat(a->type)) {
    simpler = ApplyFloatLaw(opcode, a, b);
  } else if (IsInteger(type) && operands.size() <= 2) {
    simpler = ApplyIntegerRule(opcode, type, a, b);
  }
  if (simpler) return simpler;
  if ((opcode == kMaximum || opcode == kMinimum) && operands.size() == 2 && IsInteger(type)) {
    // The ranges may decide, as they do for a clamp that has no effect.
    const Expr is_less = RelateIntegers(Relation::kLess, a, b);
    const Expr is_greater = RelateIntegers(Relation::kLess, b, a);
    if (is_less == Pred(table, false)) return opcode == kMaximum ? a : b;
    if (is_greater == Pred(table, false)) return opcode == kMaximum ? b : a;
  }
  if (IsLatticeOp(opcode, type)) return ApplyLatticeOp(opcode, type, operands);
  const bool commutes = opcode == kAdd || opcode == kMultiply || opcode == kMulhi;
  if (commutes && b->id < a->id) return PlainOp(opcode, type, {b, a});
  return PlainOp(opcode, type, operands);
}

Expr Convert(Expr operand, ElementType type) {
  FormulaTable& table = *operand->table;
  const ElementType from = operand->type;
  if (table.IsReal(from)) {
    if (const Expr simpler = ConvertReal(operand, type)) return simpler;
  }
  if (from == type) return operand;
  if (IsConstant(operand)) {
    // A real constant keeps its value, and learns how far it may be rounded.
    if (table.IsReal(type))
      return Convert(Constant(table, Converted(*operand->value, ElementType::kF64)), type);
    return Constant(table, Converted(*operand->value, type));
  }
  if (IsPred(from) && IsRing(table, type)) return Indicator(type, operand);
  if (IsPred(type) && IsInteger(from))
    return Not(Relate(Relation::kEqual, operand, WholeNumber(table, from, 0)));
  if (const std::optional<Index> index = AsPlainIndex(operand)) {
    if (IsRing(table, type)) return FromIndex(table, type, *index);
    return PlainOp(kConvert, type, {FromIndex(table, ElementType::kS64, *index)});
  }
  if (operand->Is(kConvert) && !table.IsReal(from) &&
      HoldsEveryValueOf(from, operand->operands[0]->type))
    return Convert(operand->operands[0], type);
  return PlainOp(kConvert, type, {operand});
}

Expr Reinterpret(Expr operand, ElementType from, ElementType to) {
  FormulaTable& table = *operand->table;
  if (from == to) return operand;
  if (IsInteger(from) && IsInteger(to)) return Convert(operand, to);
  if (IsConstant(operand) && operand->type == from)
    return Constant(table, operand->value->Reinterpreted(Shape::Scalar(to)));
  // A real number has no bits.
  if (table.IsReal(from) || table.IsReal(to))
    return UninterpretedOp(absl::StrCat("bits of ", Name(from), " as ", Name(to)), to, {operand});
  if (operand->Is(kBitcastConvert))
    return Reinterpret(operand->operands[0], operand->operands[0]->type, to);
  return PlainOp(kBitcastConvert, to, {operand});
}

Expr Select(Expr condition, Expr if_true, Expr if_false) {
  FormulaTable& table = *condition->table;
  const ElementType type = if_true->type;
  if (IsConstant(condition)) return condition->value->Int(0) != 0 ? if_true : if_false;
  if (condition->Is(kNot)) return Select(condition->operands[0], if_false, if_true);
  const auto arm_under_same_condition = [&](Expr arm, int which) {
    return arm->Is(kSelect) && arm->operands[0] == condition ? arm->operands[which] : arm;
  };
  if_true = arm_under_same_condition(if_true, 1);
  if_false = arm_under_same_condition(if_false, 2);
  if (if_true == if_false) return if_true;
  if (if_false == Pred(table, false)) return And(condition, if_true);

  // Zero padding is a factor, so that it can move through products and out of sums.
  if (IsRing(table, type) && IsIndexCondition(condition)) {
    const Expr zero = WholeNumber(table, type, 0);
    if (if_false == zero) return Multiply(type, Indicator(type, condition), if_true);
    if (if_true == zero && !condition->Is(kAnd)) return Select(Not(condition), if_false, zero);
  }
  if (condition->kind == Kind::kNonNegative && !condition->index.addends.empty() &&
      condition->index.addends[0].factor < 0)
    return PlainOp(kSelect, type, {Not(condition), if_false, if_true});
  return PlainOp(kSelect, type, {condition, if_true, if_false});
}

Expr Not(Expr pred) {
  if (IsConstant(pred)) return Pred(*pred->table, pred->value->Int(0) == 0);
  if (pred->Is(kNot)) return pred->operands[0];
  if (pred->kind == Kind::kNonNegative) return IsNonNegative(*pred->table, Index(-1) - pred->index);
  return PlainOp(kNot, ElementType::kPred, {pred});
}

Expr Compare(Direction direction, bool total_order, Expr a, Expr b) {
  total_order = total_order && IsFloat(a->type);
  const Relation equal = total_order ? Relation::kTotalEqual : Relation::kEqual;
  const Relation less = total_order ? Relation::kTotalLess : Relation::kLess;
  // With a NaN, a <= b is not the opposite of b < a.
  const bool may_be_unordered = IsFloat(a->type) && !total_order;
  switch (direction) {
    case Direction::kEq: return Relate(equal, a, b);
    case Direction::kNe: return Not(Relate(equal, a, b));
    case Direction::kLt: return Relate(less, a, b);
    case Direction::kGt: return Relate(less, b, a);
    case Direction::kGe: return Compare(Direction::kLe, total_order, b, a);
    case Direction::kLe:
      return may_be_unordered ? Relate(Relation::kLessOrEqual, a, b) : Not(Relate(less, b, a));
  }
  HLOV_UNREACHABLE();
}

Expr Relate(Relation relation, Expr a, Expr b) {
  FormulaTable& table = *a->table;
  if (IsConstant(a) && IsConstant(b))
    return Pred(table, HoldsOfConstants(relation, *a->value, *b->value));
  if (IsInteger(a->type)) {
    if (const Expr condition = RelateIntegers(relation, a, b)) return condition;
  }
  const bool is_symmetric = relation == Relation::kEqual || relation == Relation::kTotalEqual;
  if (is_symmetric && b->id < a->id) std::swap(a, b);
  return table.Intern({.kind = Kind::kOp,
                       .type = ElementType::kPred,
                       .opcode = kCompare,
                       .number = static_cast<int64_t>(relation),
                       .operands = {a, b}});
}

Expr IdentityOf(FormulaTable& table, Opcode opcode, ElementType type) {
  if (IsComplex(type)) return nullptr;
  if (IsFloat(type)) {
    if (table.IsReal(type) && (opcode == kAdd || opcode == kMultiply))
      return WholeNumber(table, type, opcode == kAdd ? 0 : 1);
    if (!IsIeeeFloat(type) || (opcode != kMaximum && opcode != kMinimum)) return nullptr;
    return Number(table, type, opcode == kMaximum ? -INFINITY : INFINITY);
  }
  if (IsPred(type)) opcode = OnPreds(opcode);
  const int64_t lowest =
      IsSigned(type) ? static_cast<int64_t>(~uint64_t{0} << (BitWidth(type) - 1)) : 0;
  if (opcode == kAdd || opcode == kOr || opcode == kXor) return WholeNumber(table, type, 0);
  if (opcode == kMultiply) return WholeNumber(table, type, 1);
  if (opcode == kAnd) return WholeNumber(table, type, -1);
  if (opcode == kMaximum) return WholeNumber(table, type, lowest);
  if (opcode == kMinimum) return WholeNumber(table, type, ~lowest);
  return nullptr;
}

bool IsIdempotent(Opcode opcode) {
  return opcode == kAnd || opcode == kOr || opcode == kMaximum || opcode == kMinimum;
}

}  // namespace hlov::formulas
