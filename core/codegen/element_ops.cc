#include "hlov/core/codegen/element_ops.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/complex_math.h"
#include "hlov/core/codegen/float_math.h"

namespace hlov::codegen {
namespace {

using llvm::Value;
using Predicate = llvm::CmpInst::Predicate;

Value* IntLike(Value* like, int64_t number) {
  return llvm::ConstantInt::getSigned(like->getType(), number);
}

struct Predicates {
  Predicate for_floats, for_signed, for_unsigned;
};

// By Direction.
constexpr Predicates kPredicates[] = {
    {Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ},
    {Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE},
    {Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT},
    {Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE},
    {Predicate::FCMP_OGT, Predicate::ICMP_SGT, Predicate::ICMP_UGT},
    {Predicate::FCMP_OGE, Predicate::ICMP_SGE, Predicate::ICMP_UGE},
};

// Division by zero, and of the least number by -1, must not trap.
Value* DivideOrRemainder(llvm::IRBuilderBase& builder, bool remainder, bool is_signed, Value* a,
                         Value* b) {
  Value* by_zero = builder.CreateIsNull(b);
  Value* by_minus_one = is_signed ? builder.CreateICmpEQ(b, IntLike(b, -1)) : by_zero;
  Value* safe = builder.CreateSelect(builder.CreateOr(by_zero, by_minus_one), IntLike(b, 1), b);
  if (remainder)
    return builder.CreateSelect(
        by_zero, a, is_signed ? builder.CreateSRem(a, safe) : builder.CreateURem(a, safe));
  Value* quotient = is_signed ? builder.CreateSDiv(a, safe) : builder.CreateUDiv(a, safe);
  if (is_signed) quotient = builder.CreateSelect(by_minus_one, builder.CreateNeg(a), quotient);
  return builder.CreateSelect(by_zero, IntLike(a, -1), quotient);
}

}  // namespace

ElementOps::ElementOps(LoopNest& nest, const EmitOptions& options)
    : nest_(nest), b_(nest.builder()), options_(options) {}

Value* ElementOps::IntegerPower(ElementType type, Value* base, Value* exponent) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(base->getType());
  const int lanes = vector ? static_cast<int>(vector->getNumElements()) : 1;
  const ElementVariable result(nest_, type, lanes);
  result.Set({IntLike(base, 1)});
  nest_.For(b_.getInt64(0), b_.getInt64(BitWidth(type)), BitWidth(type), [&](const Affine& step) {
    Value* bit = nest_.Widen(
        b_.CreateTrunc(nest_.ValueOf(BitWidth(type) - 1 - step), RegisterType(b_, type)), base);
    Value* set = b_.CreateIsNotNull(b_.CreateAnd(b_.CreateLShr(exponent, bit), 1));
    Value* so_far = result.Get().value;
    Value* squared = b_.CreateMul(so_far, so_far);
    result.Set({b_.CreateSelect(set, b_.CreateMul(squared, base), squared)});
  });
  Value* power = result.Get().value;
  if (!IsSigned(type)) return power;
  Value* not_unit = b_.CreateICmpNE(Integer(Opcode::kAbs, type, base, base), IntLike(base, 1));
  return b_.CreateSelect(b_.CreateAnd(not_unit, b_.CreateIsNeg(exponent)), IntLike(base, 0), power);
}

Value* ElementOps::Integer(Opcode opcode, ElementType type, Value* a, Value* b) {
  namespace intrinsic = llvm::Intrinsic;
  const bool is_signed = IsSigned(type);
  const auto unless_shifted_out = [&](Value* shifted) {
    return b_.CreateSelect(b_.CreateICmpULT(b, IntLike(b, BitWidth(type))), shifted, IntLike(a, 0));
  };
  switch (opcode) {
    case Opcode::kAbs:
      return is_signed ? b_.CreateBinaryIntrinsic(intrinsic::abs, a, b_.getFalse()) : a;
    case Opcode::kAdd: return IsPred(type) ? b_.CreateOr(a, b) : b_.CreateAdd(a, b);
    case Opcode::kAnd: return b_.CreateAnd(a, b);
    case Opcode::kClz: return b_.CreateBinaryIntrinsic(intrinsic::ctlz, a, b_.getFalse());
    case Opcode::kDivide: return DivideOrRemainder(b_, /*remainder=*/false, is_signed, a, b);
    case Opcode::kMaximum:
      return IsPred(type)
                 ? b_.CreateOr(a, b)
                 : b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Opcode::kMinimum:
      return IsPred(type)
                 ? b_.CreateAnd(a, b)
                 : b_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Opcode::kMulhi: {
      llvm::Type* wide = a->getType()->getWithNewBitWidth(2 * BitWidth(type));
      Value* left = b_.CreateIntCast(a, wide, is_signed);
      return b_.CreateTrunc(
          b_.CreateLShr(b_.CreateMul(left, b_.CreateIntCast(b, wide, is_signed)), BitWidth(type)),
          a->getType());
    }
    case Opcode::kMultiply: return IsPred(type) ? b_.CreateAnd(a, b) : b_.CreateMul(a, b);
    case Opcode::kNegate: return b_.CreateNeg(a);
    case Opcode::kNot: return b_.CreateNot(a);
    case Opcode::kOr: return b_.CreateOr(a, b);
    case Opcode::kPopcnt: return b_.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Opcode::kPower: return IntegerPower(type, a, b);
    case Opcode::kRemainder: return DivideOrRemainder(b_, /*remainder=*/true, is_signed, a, b);
    case Opcode::kShiftLeft: return unless_shifted_out(b_.CreateShl(a, b));
    case Opcode::kShiftRightArithmetic:
      return b_.CreateAShr(
          a, b_.CreateBinaryIntrinsic(intrinsic::umin, b, IntLike(b, BitWidth(type) - 1)));
    case Opcode::kShiftRightLogical: return unless_shifted_out(b_.CreateLShr(a, b));
    case Opcode::kSign:
      return Integer(Opcode::kMinimum, type,
                     is_signed ? Integer(Opcode::kMaximum, type, a, IntLike(a, -1)) : a,
                     IntLike(a, 1));
    case Opcode::kSubtract: return b_.CreateSub(a, b);
    case Opcode::kXor: return b_.CreateXor(a, b);
    default: HLOV_UNREACHABLE();
  }
}

IrElement ElementOps::Complex(Opcode opcode, ElementType type, const IrElement& a,
                              const IrElement& b) {
  const ElementType part = ComponentType(type);
  switch (opcode) {
    case Opcode::kReal: return {a.value};
    case Opcode::kImag: return {a.imaginary};
    case Opcode::kAdd:
    case Opcode::kSubtract:
    case Opcode::kNegate:
      return {Arithmetic(opcode, part, {a.value}, {b.value}).value,
              Arithmetic(opcode, part, {a.imaginary}, {b.imaginary}).value};
    case Opcode::kMaximum: return Select(nest_, Compare(Direction::kGe, false, type, a, b), a, b);
    case Opcode::kMinimum: return Select(nest_, Compare(Direction::kLe, false, type, a, b), a, b);
    default: break;
  }
  const IrElement x = Convert(a, type, ElementType::kC128);
  const IrElement y = Convert(b, type, ElementType::kC128);
  if (opcode == Opcode::kMultiply) {
    Value* products[] = {b_.CreateFMul(x.value, y.value), b_.CreateFMul(x.imaginary, y.imaginary),
                         b_.CreateFMul(x.value, y.imaginary), b_.CreateFMul(x.imaginary, y.value)};
    return Convert(
        {b_.CreateFSub(products[0], products[1]), b_.CreateFAdd(products[2], products[3])},
        ElementType::kC128, type);
  }
  const ElementType result_type = opcode == Opcode::kAbs ? part : type;
  if (options_.inline_complex)
    return Convert(EmitComplexFunction(b_, opcode, x, y), ElementType::kC128, result_type);
  Value* parts = nest_.NewVariable(llvm::ArrayType::get(b_.getDoubleTy(), 4));
  const auto at = [&](int i) { return b_.CreateConstGEP1_32(b_.getDoubleTy(), parts, i); };
  int next = 0;
  for (Value* value : {x.value, x.imaginary, y.value, y.imaginary})
    b_.CreateStore(value, at(next++));
  b_.CreateCall(b_.GetInsertBlock()->getModule()->getOrInsertFunction(
                    "hlov_complex_op", b_.getVoidTy(), b_.getPtrTy(), b_.getPtrTy()),
                {b_.CreateGlobalString(std::string(Info(opcode).name)), parts});
  const IrElement result{b_.CreateLoad(b_.getDoubleTy(), at(0)),
                         b_.CreateLoad(b_.getDoubleTy(), at(1))};
  return Convert(result, ElementType::kC128, result_type);
}

IrElement ElementOps::Arithmetic(Opcode opcode, ElementType type, IrElement a, IrElement b) {
  if (IsComplex(type)) return Complex(opcode, type, a, b);
  a.value = nest_.Widen(a.value, b.value);
  b.value = nest_.Widen(b.value, a.value);
  if (!IsFloat(type)) return {Integer(opcode, type, a.value, b.value)};
  const auto number = [&](Value* bits) {
    Value* decoded = Decode(bits, type);
    // In f32 a product could underflow to zero, which this type lacks and would take for NaN.
    return Info(type).specials == Specials::kPowersOfTwo
               ? b_.CreateFPExt(decoded, decoded->getType()->getWithNewType(b_.getDoubleTy()))
               : decoded;
  };
  Value* first = number(a.value);
  return {Encode(EmitFloatOp(b_, opcode, first, number(b.value), options_.strict_float,
                             options_.math_vector_bytes),
                 type)};
}

Value* ElementOps::Compare(Direction direction, bool total_order, ElementType type,
                           const IrElement& a, const IrElement& b) {
  const Predicates& predicates = kPredicates[static_cast<int>(direction)];
  if (IsComplex(type)) {
    Value* tied = b_.CreateFCmpOEQ(a.value, b.value);
    Value* by_imaginary = b_.CreateFCmp(predicates.for_floats, a.imaginary, b.imaginary);
    return b_.CreateSelect(tied, by_imaginary,
                           b_.CreateFCmp(predicates.for_floats, a.value, b.value));
  }
  const auto key = [&](Value* value, Value* other) {
    value = nest_.Widen(value, other);
    if (!total_order) return Decode(value, type);
    // Flipping the magnitude of negative floats puts their bits in the order of signed integers.
    Value* bits = ToBits({value}, type);
    if (Info(type).specials == Specials::kPowersOfTwo) return b_.CreateXor(bits, 1 << 7);
    return b_.CreateXor(bits, b_.CreateLShr(b_.CreateAShr(bits, BitWidth(type) - 1), 1));
  };
  const Predicate predicate = total_order || IsSigned(type) ? predicates.for_signed
                              : IsFloat(type)               ? predicates.for_floats
                                                            : predicates.for_unsigned;
  Value* left = key(a.value, b.value);
  return b_.CreateCmp(predicate, left, key(b.value, a.value));
}

IrElement ElementOps::Elementwise(const Instruction& op, IrElements operands) {
  const ElementType type = op.operands.back()->shape.type();
  const IrElement& first = operands.front();
  const IrElement& last = operands.back();
  switch (op.opcode) {
    case Opcode::kClamp:
      return Arithmetic(Opcode::kMinimum, type,
                        Arithmetic(Opcode::kMaximum, type, first, operands[1]), last);
    case Opcode::kCompare:
      return {Compare(Comparison(op).direction, Comparison(op).total_order, type, first, last)};
    case Opcode::kComplex: return {first.value, last.value};
    case Opcode::kConvert: return Convert(first, type, op.shape.type());
    case Opcode::kIsFinite: {
      Value* size = b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, Decode(first.value, type));
      return {b_.CreateFCmpOLT(size, llvm::ConstantFP::getInfinity(size->getType()))};
    }
    case Opcode::kReducePrecision: return {ReducePrecision(op, type, first.value)};
    case Opcode::kSelect: return Select(nest_, first.value, operands[1], last);
    default: return Arithmetic(op.opcode, type, first, last);
  }
}

IrElements ElementOps::AddEach(absl::Span<const ElementType> types, const IrElements& a,
                               const IrElements& b) {
  IrElements sums;
  for (size_t i = 0; i < types.size(); ++i)
    sums.push_back(Arithmetic(Opcode::kAdd, types[i], a[i], b[i]));
  return sums;
}

IrElements ElementOps::ConvertEach(const IrElements& from, absl::Span<const ElementType> from_types,
                                   absl::Span<const ElementType> to_types) {
  IrElements converted;
  for (size_t i = 0; i < from.size(); ++i)
    converted.push_back(Convert(from[i], from_types[i], to_types[i]));
  return converted;
}

}  // namespace hlov::codegen
