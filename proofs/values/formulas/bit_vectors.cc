#include "hlov/proofs/values/formulas/bit_vectors.h"

namespace hlov::formulas {
namespace {

using z3::expr;

unsigned Width(const expr& bits) { return bits.get_sort().bv_size(); }

expr IntegerLike(const expr& bits, int64_t value) { return bits.ctx().bv_val(value, Width(bits)); }
expr AllOnesLike(const expr& bits) { return IntegerLike(bits, -1); }

expr FloatNumeral(z3::context& context, ElementType type, double value) {
  return NumeralOf(context, Literal::OfNumber(type, value), 0);
}

expr WithoutSignBit(const expr& bits) { return z3::zext(bits.extract(Width(bits) - 2, 0), 1); }

expr IsNan(ElementType type, const expr& bits) {
  z3::context& context = bits.ctx();
  switch (Info(type).specials) {
    case Specials::kIeee:
      return z3::ugt(WithoutSignBit(bits), FloatNumeral(context, type, INFINITY));
    case Specials::kNanOnly: return WithoutSignBit(bits) == FloatNumeral(context, type, NAN);
    case Specials::kFinite: return context.bool_val(false);
    case Specials::kNanForNegativeZero:
    case Specials::kPowersOfTwo: return bits == FloatNumeral(context, type, NAN);
  }
  HLOV_UNREACHABLE();
}

// A signed integer that is ordered as the float is. Only the total order tells the zeros apart.
expr OrderKey(ElementType type, bool total_order, expr bits) {
  const bool has_sign_bit = Info(type).specials != Specials::kPowersOfTwo;
  if (!has_sign_bit) bits = z3::zext(bits, 1);
  const expr is_negative = bits < 0;
  const expr if_negative = total_order ? ~WithoutSignBit(bits) : -WithoutSignBit(bits);
  return z3::ite(is_negative, if_negative, bits);
}

expr Less(bool is_signed, const expr& a, const expr& b) {
  return is_signed ? a < b : z3::ult(a, b);
}

// The exact meaning of an op on integers or preds, or none if it is to stay uninterpreted. A unary
// op ignores `b`.
std::optional<expr> EncodeIntegerOp(Opcode opcode, ElementType type, const expr& a, const expr& b) {
  const bool is_signed = IsSigned(type);
  const expr is_negative = is_signed ? a < 0 : a.ctx().bool_val(false);
  switch (opcode) {
    case Opcode::kAbs: return z3::ite(is_negative, -a, a);
    case Opcode::kAdd: return IsPred(type) ? a | b : a + b;
    case Opcode::kAnd: return a & b;
    case Opcode::kDivide:
      return z3::ite(b == 0, AllOnesLike(a), is_signed ? a / b : z3::udiv(a, b));
    case Opcode::kMaximum: return z3::ite(Less(is_signed, a, b), b, a);
    case Opcode::kMinimum: return z3::ite(Less(is_signed, a, b), a, b);
    case Opcode::kMultiply: return a * b;
    case Opcode::kNegate: return -a;
    case Opcode::kNot: return IsPred(type) ? a ^ 1 : ~a;
    case Opcode::kOr: return a | b;
    case Opcode::kRemainder: return z3::ite(b == 0, a, is_signed ? z3::srem(a, b) : z3::urem(a, b));
    case Opcode::kShiftLeft: return z3::shl(a, b);
    case Opcode::kShiftRightArithmetic: return z3::ashr(a, b);
    case Opcode::kShiftRightLogical: return z3::lshr(a, b);
    case Opcode::kSign:
      return z3::ite(is_negative, AllOnesLike(a), z3::ite(a == 0, a, IntegerLike(a, 1)));
    case Opcode::kSubtract: return a - b;
    case Opcode::kXor: return a ^ b;

    // These stay uninterpreted on integers.
    case Opcode::kClz:
    case Opcode::kConvert:
    case Opcode::kMulhi:
    case Opcode::kPopcnt:
    case Opcode::kPower:
    // Formulas have these in other forms.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kSelect:
    // These take no integers.
    case Opcode::kAcos:
    case Opcode::kAcosh:
    case Opcode::kAsin:
    case Opcode::kAsinh:
    case Opcode::kAtan2:
    case Opcode::kAtanh:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kComplex:
    case Opcode::kCos:
    case Opcode::kCosh:
    case Opcode::kErf:
    case Opcode::kExp:
    case Opcode::kExpm1:
    case Opcode::kFloor:
    case Opcode::kImag:
    case Opcode::kIsFinite:
    case Opcode::kLog:
    case Opcode::kLog1p:
    case Opcode::kLogistic:
    case Opcode::kReal:
    case Opcode::kReducePrecision:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kRsqrt:
    case Opcode::kSin:
    case Opcode::kSinh:
    case Opcode::kSqrt:
    case Opcode::kTan:
    case Opcode::kTanh:
      return std::nullopt;

      HLOV_CASES_BUT_ELEMENTWISE
      break;
  }
  HLOV_UNREACHABLE();
}

// Z3 builds a circuit for each of these before it looks at its budget, and a wide one takes
// minutes.
bool IsTooCostly(Opcode opcode, const expr& a, const expr& b) {
  constexpr unsigned kMaxDividerBits = 8;
  constexpr unsigned kMaxMultiplierBits = 32;
  if (b.is_numeral()) return false;
  if (opcode == Opcode::kDivide || opcode == Opcode::kRemainder) return Width(a) > kMaxDividerBits;
  return opcode == Opcode::kMultiply && !a.is_numeral() && Width(a) > kMaxMultiplierBits;
}

// Of a NaN, these give some NaN.
std::optional<expr> EncodeIeeeOp(Opcode opcode, ElementType type, const expr& a, const expr& b) {
  if (opcode == Opcode::kAbs) return WithoutSignBit(a);
  if (opcode == Opcode::kNegate) return a ^ FloatNumeral(a.ctx(), type, -0.0);
  if (opcode != Opcode::kMaximum && opcode != Opcode::kMinimum) return std::nullopt;
  const expr a_is_less = EncodeRelation(Relation::kTotalLess, type, a, b);
  const expr extreme =
      opcode == Opcode::kMaximum ? z3::ite(a_is_less, b, a) : z3::ite(a_is_less, a, b);
  return z3::ite(IsNan(type, a) || IsNan(type, b), FloatNumeral(a.ctx(), type, NAN), extreme);
}

// A c128 is too wide for one of Z3's machine integers, and goes in and out as two words.
Shape TwoWords() { return Shape::Array(ElementType::kU64, {2}); }

}  // namespace

expr NumeralOf(z3::context& context, const Literal& literal, int64_t i) {
  if (literal.type() != ElementType::kC128)
    return context.bv_val(literal.Bits(i), BitWidth(literal.type()));
  const Literal words = literal.ScalarAt(i).Reinterpreted(TwoWords());
  return z3::concat(NumeralOf(context, words, 1), NumeralOf(context, words, 0)).simplify();
}

Literal LiteralOf(const expr& numeral, ElementType type) {
  if (type != ElementType::kC128) {
    Literal scalar(Shape::Scalar(type));
    scalar.SetBits(0, numeral.get_numeral_uint64());
    return scalar;
  }
  Literal words(TwoWords());
  words.SetBits(0, numeral.extract(63, 0).simplify().get_numeral_uint64());
  words.SetBits(1, numeral.extract(127, 64).simplify().get_numeral_uint64());
  return words.Reinterpreted(Shape::Scalar(type));
}

expr Uninterpreted(const std::string& name, const std::vector<expr>& arguments,
                   const z3::sort& result) {
  z3::sort_vector sorts(result.ctx());
  z3::expr_vector values(result.ctx());
  for (const expr& argument : arguments) {
    sorts.push_back(argument.get_sort());
    values.push_back(argument);
  }
  return result.ctx().function(name.c_str(), sorts, result)(values);
}

expr SameValue(ElementType type, const expr& a, const expr& b) {
  if (!IsFloat(type)) return a == b;
  return a == b || (IsNan(type, a) && IsNan(type, b));
}

expr PredOf(const expr& condition) {
  z3::context& context = condition.ctx();
  return z3::ite(condition, context.bv_val(1, kPredBits), context.bv_val(0, kPredBits));
}

expr EncodeArithmetic(Query& query, Opcode opcode, ElementType type, const expr& a, const expr& b) {
  std::optional<expr> exact;
  if (IsIeeeFloat(type)) exact = EncodeIeeeOp(opcode, type, a, b);
  if (!IsInexact(type) && !IsTooCostly(opcode, a, b)) exact = EncodeIntegerOp(opcode, type, a, b);
  if (exact) return *exact;

  const std::string name = absl::StrCat(Info(opcode).name, ".", Name(type));
  expr result = Uninterpreted(name, {a, b}, a.get_sort());
  if (IsCommutative(opcode, type))
    query.Assume(result == Uninterpreted(name, {b, a}, a.get_sort()));
  return result;
}

expr EncodeRelation(Relation relation, ElementType type, expr a, expr b) {
  const bool total_order = relation == Relation::kTotalEqual || relation == Relation::kTotalLess;
  expr ordered = a.ctx().bool_val(true);
  if (IsFloat(type)) {
    if (!total_order) ordered = !IsNan(type, a) && !IsNan(type, b);
    a = OrderKey(type, total_order, a);
    b = OrderKey(type, total_order, b);
  }
  const bool is_signed = IsFloat(type) || IsSigned(type);
  switch (relation) {
    case Relation::kEqual:
    case Relation::kTotalEqual: return ordered && a == b;
    case Relation::kLess:
    case Relation::kTotalLess: return ordered && Less(is_signed, a, b);
    case Relation::kLessOrEqual: return ordered && !Less(is_signed, b, a);
  }
  HLOV_UNREACHABLE();
}

expr EncodeConversion(ElementType from, ElementType to, const expr& a) {
  const auto width = static_cast<unsigned>(BitWidth(to));
  if (width <= Width(a)) return a.extract(width - 1, 0);
  return IsSigned(from) ? z3::sext(a, width - Width(a)) : z3::zext(a, width - Width(a));
}

}  // namespace hlov::formulas
