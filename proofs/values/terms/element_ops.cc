#include "hlov/proofs/values/terms/element_ops.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov {
namespace {

using z3::expr;

unsigned Width(const expr& bits) { return bits.get_sort().bv_size(); }
expr Like(const expr& bits, int64_t value) { return bits.ctx().bv_val(value, Width(bits)); }
expr Pred(const expr& condition) {
  return z3::ite(condition, condition.ctx().bv_val(1, 8), condition.ctx().bv_val(0, 8));
}
expr Number(z3::context& context, ElementType type, double value) {
  return NumeralOf(context, Literal::OfNumber(type, value), 0);
}
expr Magnitude(const expr& bits) { return z3::zext(bits.extract(Width(bits) - 2, 0), 1); }
expr IsNan(ElementType type, const expr& bits) {
  switch (Info(type).specials) {
    case Specials::kIeee: return z3::ugt(Magnitude(bits), Number(bits.ctx(), type, INFINITY));
    case Specials::kNanOnly: return Magnitude(bits) == Number(bits.ctx(), type, NAN);
    case Specials::kFinite: return bits.ctx().bool_val(false);
    default: return bits == Number(bits.ctx(), type, NAN);
  }
}
expr Less(ElementType type, const expr& a, const expr& b) {
  return IsSigned(type) ? a < b : z3::ult(a, b);
}

expr Compare(Comparison how, ElementType type, expr a, expr b) {
  expr ordered = a.ctx().bool_val(true);
  if (IsFloat(type)) {
    if (!how.total_order) ordered = !IsNan(type, a) && !IsNan(type, b);
    // As signed integers in the same order. Only the total order tells the zeros apart.
    for (expr* bits : {&a, &b}) {
      if (Info(type).specials == Specials::kPowersOfTwo) *bits = z3::zext(*bits, 1);
      *bits = z3::ite(*bits < 0, how.total_order ? ~Magnitude(*bits) : -Magnitude(*bits), *bits);
    }
    type = ElementType::kS64;
  }
  switch (how.direction) {
    case Direction::kEq: return ordered && a == b;
    case Direction::kNe: return !ordered || a != b;
    case Direction::kLt: return ordered && Less(type, a, b);
    case Direction::kLe: return ordered && !Less(type, b, a);
    case Direction::kGt: return ordered && Less(type, b, a);
    case Direction::kGe: return ordered && !Less(type, a, b);
  }
  HLOV_UNREACHABLE();
}

std::optional<expr> Integer(Opcode opcode, ElementType type, const expr& a, const expr& b) {
  const bool is_signed = IsSigned(type);
  const expr negative = is_signed ? a < 0 : a.ctx().bool_val(false);
  switch (opcode) {
    case Opcode::kAbs: return z3::ite(negative, -a, a);
    case Opcode::kAdd: return IsPred(type) ? a | b : a + b;
    case Opcode::kAnd: return a & b;
    case Opcode::kDivide: return z3::ite(b == 0, Like(a, -1), is_signed ? a / b : z3::udiv(a, b));
    case Opcode::kMaximum: return z3::ite(Less(type, a, b), b, a);
    case Opcode::kMinimum: return z3::ite(Less(type, a, b), a, b);
    case Opcode::kMultiply: return a * b;
    case Opcode::kNegate: return -a;
    case Opcode::kNot: return IsPred(type) ? a ^ 1 : ~a;
    case Opcode::kOr: return a | b;
    case Opcode::kRemainder: return z3::ite(b == 0, a, is_signed ? z3::srem(a, b) : z3::urem(a, b));
    case Opcode::kShiftLeft: return z3::shl(a, b);
    case Opcode::kShiftRightArithmetic: return z3::ashr(a, b);
    case Opcode::kShiftRightLogical: return z3::lshr(a, b);
    case Opcode::kSign: return z3::ite(negative, Like(a, -1), z3::ite(a == 0, a, Like(a, 1)));
    case Opcode::kSubtract: return a - b;
    case Opcode::kXor: return a ^ b;
    default: return std::nullopt;
  }
}

// Z3 builds a circuit for each of these before it looks at its budget, and a wide one takes
// minutes.
bool IsTooCostly(Opcode opcode, const expr& a, const expr& b) {
  if (Width(a) <= 8 || b.is_numeral()) return false;
  return opcode == Opcode::kDivide || opcode == Opcode::kRemainder ||
         (opcode == Opcode::kMultiply && !a.is_numeral() && Width(a) > 32);
}

expr Binary(Query& query, Opcode opcode, ElementType type, const expr& a, const expr& b) {
  if (!IsInexact(type) && !IsTooCostly(opcode, a, b)) {
    if (const std::optional<expr> exact = Integer(opcode, type, a, b)) return *exact;
  }
  const bool commutes = Commutes(opcode, type);
  const std::string name = absl::StrCat(Info(opcode).name, ".", Name(type));
  expr result = Uninterpreted(name, {a, b}, a.get_sort());
  if (commutes) query.Assume(result == Uninterpreted(name, {b, a}, a.get_sort()));
  const bool adds = opcode == Opcode::kAdd || opcode == Opcode::kSubtract;
  if (!IsFloat(type) || Info(type).specials == Specials::kPowersOfTwo ||
      (!adds && opcode != Opcode::kMultiply && opcode != Opcode::kDivide))
    return result;
  const expr identity = Number(a.ctx(), type, opcode == Opcode::kAdd ? -0.0 : adds ? 0 : 1);
  return z3::eq(b, identity) ? a : commutes && z3::eq(a, identity) ? b : result;
}

expr ConvertInteger(ElementType from, ElementType to, const expr& a) {
  const auto width = static_cast<unsigned>(BitWidth(to));
  if (IsPred(to)) return Pred(a != 0);
  if (width <= Width(a)) return a.extract(width - 1, 0);
  return IsSigned(from) ? z3::sext(a, width - Width(a)) : z3::zext(a, width - Width(a));
}

}  // namespace

expr NumeralOf(z3::context& context, const Literal& literal, int64_t i) {
  if (literal.type() != ElementType::kC128)
    return context.bv_val(literal.Bits(i), BitWidth(literal.type()));
  const Literal parts = literal.ScalarAt(i).Reinterpreted(Shape::Array(ElementType::kU64, {2}));
  return z3::concat(NumeralOf(context, parts, 1), NumeralOf(context, parts, 0)).simplify();
}

Literal LiteralOf(const expr& numeral, ElementType type) {
  const bool two_words = type == ElementType::kC128;
  Literal words(two_words ? Shape::Array(ElementType::kU64, {2}) : Shape::Scalar(type));
  for (unsigned i = 0; i < words.size(); ++i) {
    words.SetBits(i, (two_words ? numeral.extract(64 * i + 63, 64 * i).simplify() : numeral)
                         .get_numeral_uint64());
  }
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
  return IsFloat(type) ? a == b || (IsNan(type, a) && IsNan(type, b)) : a == b;
}

bool Commutes(Opcode opcode, ElementType type) {
  using enum Opcode;
  // Complex numbers can tie without having the same bits.
  if (opcode == kMaximum || opcode == kMinimum) return !IsComplex(type);
  return opcode == kAdd || opcode == kMultiply || opcode == kAnd || opcode == kOr || opcode == kXor;
}

expr EncodeElementwise(Query& query, const Instruction& op, const std::vector<expr>& operands) {
  const ElementType type = op.operands.back()->shape.type();
  const ElementType result = op.shape.type();
  const expr& a = operands.front();
  const expr& b = operands.back();
  if (absl::c_all_of(operands, [](const expr& each) { return each.is_numeral(); })) {
    Leaves scalars;
    for (int i = 0; i < op.operand_count(); ++i)
      scalars.push_back(LiteralOf(operands[i], op.operand_shape(i).type()));
    return NumeralOf(a.ctx(), EvaluateOneElement(op, scalars), 0);
  }
  if (op.Is(Opcode::kSelect)) return z3::ite(a != 0, operands[1], b);
  if (op.Is(Opcode::kClamp))
    return Binary(query, Opcode::kMinimum, type,
                  Binary(query, Opcode::kMaximum, type, a, operands[1]), b);
  if (op.Is(Opcode::kCompare) && !IsComplex(type)) return Pred(Compare(Comparison(op), type, a, b));
  if (op.Is(Opcode::kConvert) && type == result) return a;
  if (op.Is(Opcode::kConvert) && !IsInexact(type) && !IsInexact(result))
    return ConvertInteger(type, result, a);
  if (op.operand_count() == 2 && type == result) return Binary(query, op.opcode, type, a, b);
  if (const std::optional<expr> exact =
          IsInexact(type) ? std::nullopt : Integer(op.opcode, type, a, b))
    return *exact;
  const std::string name = absl::StrCat(op.op_name(), ".", Name(type), ".", Name(result), ".",
                                        op.attributes.Signature());
  if (IsPred(result)) return Pred(Uninterpreted(name, operands, a.ctx().bool_sort()));
  return Uninterpreted(name, operands, a.ctx().bv_sort(BitWidth(result)));
}

}  // namespace hlov
