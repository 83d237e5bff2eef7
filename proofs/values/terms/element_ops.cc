#include "hlov/proofs/values/terms/element_ops.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

using z3::expr;

unsigned Width(const expr& bits) { return bits.get_sort().bv_size(); }

expr IntegerLike(const expr& bits, int64_t value) { return bits.ctx().bv_val(value, Width(bits)); }
expr AllOnesLike(const expr& bits) { return IntegerLike(bits, -1); }

expr PredOf(const expr& condition) {
  z3::context& context = condition.ctx();
  return z3::ite(condition, context.bv_val(1, kPredBits), context.bv_val(0, kPredBits));
}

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
expr OrderKey(ElementType type, const Comparison& how, expr bits) {
  const bool has_sign_bit = Info(type).specials != Specials::kPowersOfTwo;
  if (!has_sign_bit) bits = z3::zext(bits, 1);
  const expr is_negative = bits < 0;
  const expr if_negative = how.total_order ? ~WithoutSignBit(bits) : -WithoutSignBit(bits);
  return z3::ite(is_negative, if_negative, bits);
}

expr Less(bool is_signed, const expr& a, const expr& b) {
  return is_signed ? a < b : z3::ult(a, b);
}

expr EncodeCompare(const Comparison& how, ElementType type, expr a, expr b) {
  expr ordered = a.ctx().bool_val(true);
  if (IsFloat(type)) {
    if (!how.total_order) ordered = !IsNan(type, a) && !IsNan(type, b);
    a = OrderKey(type, how, a);
    b = OrderKey(type, how, b);
  }
  const bool is_signed = IsFloat(type) || IsSigned(type);
  switch (how.direction) {
    case Direction::kEq: return ordered && a == b;
    case Direction::kNe: return !ordered || a != b;
    case Direction::kLt: return ordered && Less(is_signed, a, b);
    case Direction::kLe: return ordered && !Less(is_signed, b, a);
    case Direction::kGt: return ordered && Less(is_signed, b, a);
    case Direction::kGe: return ordered && !Less(is_signed, a, b);
  }
  HLOV_UNREACHABLE();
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
    // EncodeElementwise has these.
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

// The float e for which op(x, e) is x for every x. For a sum it is -0, since -0 + 0 is 0.
std::optional<double> RightIdentity(Opcode opcode, ElementType type) {
  if (!IsFloat(type) || Info(type).specials == Specials::kPowersOfTwo) return std::nullopt;
  if (opcode == Opcode::kAdd) return -0.0;
  if (opcode == Opcode::kSubtract) return 0.0;
  if (opcode == Opcode::kMultiply || opcode == Opcode::kDivide) return 1.0;
  return std::nullopt;
}

// For an op whose operands and result have one type, and whose meaning no attribute changes.
expr EncodeBinary(Query& query, Opcode opcode, ElementType type, const expr& a, const expr& b) {
  if (!IsInexact(type) && !IsTooCostly(opcode, a, b)) {
    if (const std::optional<expr> exact = EncodeIntegerOp(opcode, type, a, b)) return *exact;
  }
  const bool is_commutative = IsCommutative(opcode, type);
  const std::string name = absl::StrCat(Info(opcode).name, ".", Name(type));
  expr result = Uninterpreted(name, {a, b}, a.get_sort());
  if (is_commutative) query.Assume(result == Uninterpreted(name, {b, a}, a.get_sort()));

  if (const std::optional<double> number = RightIdentity(opcode, type)) {
    const expr identity = FloatNumeral(a.ctx(), type, *number);
    if (z3::eq(b, identity)) return a;
    if (is_commutative && z3::eq(a, identity)) return b;
  }
  return result;
}

expr ConvertInteger(ElementType from, ElementType to, const expr& a) {
  const auto width = static_cast<unsigned>(BitWidth(to));
  if (IsPred(to)) return PredOf(a != 0);
  if (width <= Width(a)) return a.extract(width - 1, 0);
  return IsSigned(from) ? z3::sext(a, width - Width(a)) : z3::zext(a, width - Width(a));
}

expr EvaluateOnNumerals(const Instruction& op, const std::vector<expr>& operands) {
  Leaves scalars;
  for (int i = 0; i < op.operand_count(); ++i)
    scalars.push_back(LiteralOf(operands[i], op.operand_shape(i).type()));
  return NumeralOf(operands[0].ctx(), EvaluateOneElement(op, scalars), 0);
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

bool IsCommutative(Opcode opcode, ElementType type) {
  using enum Opcode;
  // Complex numbers can tie without having the same bits.
  if (opcode == kMaximum || opcode == kMinimum) return !IsComplex(type);
  return opcode == kAdd || opcode == kMultiply || opcode == kAnd || opcode == kOr || opcode == kXor;
}

expr EncodeElementwise(Query& query, const Instruction& op, const std::vector<expr>& operands) {
  if (absl::c_all_of(operands, [](const expr& each) { return each.is_numeral(); }))
    return EvaluateOnNumerals(op, operands);

  // The first operand of a select is a pred, so the last has the type that the op works on.
  const ElementType type = op.operands.back()->shape.type();
  const ElementType result = op.shape.type();
  if (op.Is(Opcode::kSelect)) return z3::ite(operands[0] != 0, operands[1], operands[2]);
  if (op.Is(Opcode::kClamp)) {
    const expr raised = EncodeBinary(query, Opcode::kMaximum, type, operands[0], operands[1]);
    return EncodeBinary(query, Opcode::kMinimum, type, raised, operands[2]);
  }
  if (op.Is(Opcode::kCompare) && !IsComplex(type))
    return PredOf(EncodeCompare(Comparison(op), type, operands[0], operands[1]));
  if (op.Is(Opcode::kConvert)) {
    if (type == result) return operands[0];
    if (!IsInexact(type) && !IsInexact(result)) return ConvertInteger(type, result, operands[0]);
  }
  if (op.operand_count() == 2 && type == result)
    return EncodeBinary(query, op.opcode, type, operands[0], operands[1]);
  if (!IsInexact(type)) {
    const std::optional<expr> exact =
        EncodeIntegerOp(op.opcode, type, operands.front(), operands.back());
    if (exact) return *exact;
  }

  const std::string name = absl::StrCat(op.op_name(), ".", Name(type), ".", Name(result), ".",
                                        op.attributes.Signature());
  z3::context& context = query.context();
  if (IsPred(result)) return PredOf(Uninterpreted(name, operands, context.bool_sort()));
  return Uninterpreted(name, operands, context.bv_sort(BitWidth(result)));
}

}  // namespace hlov
