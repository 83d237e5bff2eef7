#include "hlov/core/codegen/arithmetic/integer_math.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/base/status.h"

namespace hlov::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* MinusOneLike(Value* like) { return llvm::Constant::getAllOnesValue(like->getType()); }

Value* Abs(llvm::IRBuilderBase& b, ElementType type, Value* x) {
  if (!IsSigned(type)) return x;
  Value* least_is_poison = b.getFalse();
  return b.CreateBinaryIntrinsic(intrinsic::abs, x, least_is_poison);
}

Value* CountLeadingZeros(llvm::IRBuilderBase& b, Value* x) {
  Value* zero_is_poison = b.getFalse();
  return b.CreateBinaryIntrinsic(intrinsic::ctlz, x, zero_is_poison);
}

Value* Maximum(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* y) {
  if (IsPred(type)) return b.CreateOr(x, y);
  return b.CreateBinaryIntrinsic(IsSigned(type) ? intrinsic::smax : intrinsic::umax, x, y);
}

Value* Minimum(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* y) {
  if (IsPred(type)) return b.CreateAnd(x, y);
  return b.CreateBinaryIntrinsic(IsSigned(type) ? intrinsic::smin : intrinsic::umin, x, y);
}

Value* Sign(llvm::IRBuilderBase& b, ElementType type, Value* x) {
  if (IsSigned(type)) x = Maximum(b, type, x, MinusOneLike(x));
  return Minimum(b, type, x, IntLike(x, 1));
}

// A division traps on zero, and on -1 for the least number, so both are replaced by 1.
struct SafeDivisor {
  SafeDivisor(llvm::IRBuilderBase& b, ElementType type, Value* divisor) {
    is_zero = b.CreateIsNull(divisor);
    is_minus_one = IsSigned(type) ? b.CreateICmpEQ(divisor, MinusOneLike(divisor)) : is_zero;
    value = b.CreateSelect(b.CreateOr(is_zero, is_minus_one), IntLike(divisor, 1), divisor);
  }

  Value* is_zero;
  // Of use only for a signed type.
  Value* is_minus_one;
  Value* value;
};

// Division by zero gives all ones.
Value* Divide(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* y) {
  const SafeDivisor divisor(b, type, y);
  Value* quotient = nullptr;
  if (IsSigned(type)) {
    quotient = b.CreateSDiv(x, divisor.value);
    quotient = b.CreateSelect(divisor.is_minus_one, b.CreateNeg(x), quotient);
  } else {
    quotient = b.CreateUDiv(x, divisor.value);
  }
  return b.CreateSelect(divisor.is_zero, MinusOneLike(x), quotient);
}

// Division by zero leaves all of `x`.
Value* Remainder(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* y) {
  const SafeDivisor divisor(b, type, y);
  Value* remainder =
      IsSigned(type) ? b.CreateSRem(x, divisor.value) : b.CreateURem(x, divisor.value);
  return b.CreateSelect(divisor.is_zero, x, remainder);
}

Value* HighHalfOfProduct(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* y) {
  llvm::Type* wide = TypeLike(x, b.getIntNTy(2 * BitWidth(type)));
  Value* wide_x = b.CreateIntCast(x, wide, IsSigned(type));
  Value* wide_y = b.CreateIntCast(y, wide, IsSigned(type));
  return b.CreateTrunc(b.CreateLShr(b.CreateMul(wide_x, wide_y), BitWidth(type)), x->getType());
}

// In LLVM a shift by the width or more is poison.
Value* ZeroIfShiftedOut(llvm::IRBuilderBase& b, ElementType type, Value* shifted, Value* amount) {
  Value* in_range = b.CreateICmpULT(amount, IntLike(amount, BitWidth(type)));
  return b.CreateSelect(in_range, shifted, IntLike(shifted, 0));
}

Value* ShiftRightArithmetic(llvm::IRBuilderBase& b, ElementType type, Value* x, Value* amount) {
  Value* most = IntLike(amount, BitWidth(type) - 1);
  return b.CreateAShr(x, b.CreateBinaryIntrinsic(intrinsic::umin, amount, most));
}

// Squares and multiplies, over the bits of the exponent from the top.
Value* Power(LoopNest& nest, ElementType type, Value* base, Value* exponent) {
  llvm::IRBuilderBase& b = nest.builder();
  const ElementVariable result(b, type, LaneCount(base));
  result.Set({.value = IntLike(base, 1)});
  nest.For(BitWidth(type), [&](const Affine& step) {
    Value* bit = nest.indices().ValueOf(BitWidth(type) - 1 - step);
    bit = SplatLike(b, b.CreateTrunc(bit, RegisterType(b, type)), base);
    Value* is_set = b.CreateIsNotNull(b.CreateAnd(b.CreateLShr(exponent, bit), 1));
    Value* so_far = result.Get().value;
    Value* squared = b.CreateMul(so_far, so_far);
    result.Set({.value = b.CreateSelect(is_set, b.CreateMul(squared, base), squared)});
  });
  Value* power = result.Get().value;
  if (!IsSigned(type)) return power;
  // A negative power is zero, except of 1 and -1, for which the loop is right.
  Value* is_not_unit = b.CreateICmpNE(Abs(b, type, base), IntLike(base, 1));
  Value* is_fraction = b.CreateAnd(is_not_unit, b.CreateIsNeg(exponent));
  return b.CreateSelect(is_fraction, IntLike(base, 0), power);
}

}  // namespace

Value* EmitIntegerOp(LoopNest& nest, Opcode opcode, ElementType type, Value* x, Value* y) {
  llvm::IRBuilderBase& b = nest.builder();
  // clang-format off
  switch (opcode) {
    case Opcode::kAbs: return Abs(b, type, x);
    case Opcode::kAdd: return IsPred(type) ? b.CreateOr(x, y) : b.CreateAdd(x, y);
    case Opcode::kAnd: return b.CreateAnd(x, y);
    case Opcode::kClz: return CountLeadingZeros(b, x);
    case Opcode::kDivide: return Divide(b, type, x, y);
    case Opcode::kMaximum: return Maximum(b, type, x, y);
    case Opcode::kMinimum: return Minimum(b, type, x, y);
    case Opcode::kMulhi: return HighHalfOfProduct(b, type, x, y);
    case Opcode::kMultiply: return IsPred(type) ? b.CreateAnd(x, y) : b.CreateMul(x, y);
    case Opcode::kNegate: return b.CreateNeg(x);
    case Opcode::kNot: return b.CreateNot(x);
    case Opcode::kOr: return b.CreateOr(x, y);
    case Opcode::kPopcnt: return b.CreateUnaryIntrinsic(intrinsic::ctpop, x);
    case Opcode::kPower: return Power(nest, type, x, y);
    case Opcode::kRemainder: return Remainder(b, type, x, y);
    case Opcode::kShiftLeft: return ZeroIfShiftedOut(b, type, b.CreateShl(x, y), y);
    case Opcode::kShiftRightArithmetic: return ShiftRightArithmetic(b, type, x, y);
    case Opcode::kShiftRightLogical: return ZeroIfShiftedOut(b, type, b.CreateLShr(x, y), y);
    case Opcode::kSign: return Sign(b, type, x);
    case Opcode::kSubtract: return b.CreateSub(x, y);
    case Opcode::kXor: return b.CreateXor(x, y);
    // These take no integers.
    case Opcode::kAcos:
    case Opcode::kAcosh:
    case Opcode::kAsin:
    case Opcode::kAsinh:
    case Opcode::kAtan2:
    case Opcode::kAtanh:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kCos:
    case Opcode::kCosh:
    case Opcode::kErf:
    case Opcode::kExp:
    case Opcode::kExpm1:
    case Opcode::kFloor:
    case Opcode::kImag:
    case Opcode::kLog:
    case Opcode::kLog1p:
    case Opcode::kLogistic:
    case Opcode::kReal:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kRsqrt:
    case Opcode::kSin:
    case Opcode::kSinh:
    case Opcode::kSqrt:
    case Opcode::kTan:
    case Opcode::kTanh:
    // ElementOps::Elementwise does these for all types.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kIsFinite:
    case Opcode::kReducePrecision:
    case Opcode::kSelect:
    HLOV_CASES_BUT_ELEMENTWISE break;
  }
  // clang-format on
  HLOV_UNREACHABLE();
}

}  // namespace hlov::codegen
