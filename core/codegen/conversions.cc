// The part of ElementOps that changes an element's type.
#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/element_ops.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

Value* IntLike(Value* like, uint64_t number) {
  return llvm::ConstantInt::get(like->getType(), number);
}
llvm::Type* TypeLike(Value* like, llvm::Type* scalar) {
  return like->getType()->getWithNewType(scalar);
}

// Narrows a double to a float whose last bit is set if anything was lost. Rounding that float again
// gives what rounding the double would have.
Value* RoundToOdd(llvm::IRBuilderBase& b, Value* wide) {
  Value* narrow = b.CreateFPTrunc(wide, TypeLike(wide, b.getFloatTy()));
  Value* back = b.CreateFPExt(narrow, wide->getType());
  Value* bits = b.CreateBitCast(narrow, TypeLike(wide, b.getInt32Ty()));
  Value* back_size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, back);
  Value* grew = b.CreateFCmpOGT(back_size, b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, wide));
  bits = b.CreateSub(bits, b.CreateZExt(grew, bits->getType()));
  return b.CreateBitCast(
      b.CreateOr(bits, b.CreateZExt(b.CreateFCmpONE(back, wide), bits->getType())),
      narrow->getType());
}

// Rounds to nearest even at bit `dropped`, leaving zeros below it.
Value* RoundBits(llvm::IRBuilderBase& b, Value* bits, int dropped) {
  const uint64_t step = uint64_t{1} << dropped;
  Value* bias =
      b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, dropped), 1), IntLike(bits, step / 2 - 1));
  return b.CreateShl(b.CreateLShr(b.CreateAdd(bits, bias), dropped), dropped);
}

Value* FloatLike(llvm::IRBuilderBase& b, Value* like, double number) {
  return llvm::ConstantFP::get(TypeLike(like, b.getFloatTy()), number);
}

// The floats of 8 bits or fewer, to and from f32.
Value* DecodeSmall(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  const uint64_t sign_bit = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  Value* bits = b.CreateZExt(value, TypeLike(value, b.getInt32Ty()));
  Value* magnitude = b.CreateAnd(bits, sign_bit - 1);
  const auto is = [&](Value* number, uint64_t wanted) {
    return b.CreateICmpEQ(number, IntLike(bits, wanted));
  };
  // In place in an f32, the fields mean the same but for the bias, denormals included.
  Value* size = b.CreateBitCast(b.CreateShl(magnitude, 23 - format.mantissa_bits),
                                TypeLike(value, b.getFloatTy()));
  size = b.CreateFMul(size, FloatLike(b, value, std::ldexp(1.0, 127 - format.exponent_bias)));
  if (format.specials == Specials::kPowersOfTwo)
    size = b.CreateSelect(is(bits, 0), FloatLike(b, value, 0x1p-127), size);
  size = b.CreateSelect(b.CreateICmpUGT(magnitude, IntLike(bits, LargestFiniteBits(format))),
                        FloatLike(b, value, NAN), size);
  if (format.specials == Specials::kIeee)
    size = b.CreateSelect(is(magnitude, LargestFiniteBits(format) + 1),
                          FloatLike(b, value, INFINITY), size);
  Value* number =
      b.CreateSelect(b.CreateICmpUGE(bits, IntLike(bits, sign_bit)), b.CreateFNeg(size), size);
  return format.specials == Specials::kNanForNegativeZero
             ? b.CreateSelect(is(bits, sign_bit), FloatLike(b, value, NAN), number)
             : number;
}

Value* EncodeSmall(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  const uint64_t sign_bit = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  const uint64_t past_finite = LargestFiniteBits(format) + 1;
  const auto bits_of = [&](Value* number) {
    return b.CreateBitCast(number, TypeLike(value, b.getInt32Ty()));
  };
  Value* size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
  Value* bits = bits_of(size);
  const auto number = [&](uint64_t constant) { return IntLike(bits, constant); };
  const auto at_most = [&](Value* a, uint64_t limit) {
    return b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, a, number(limit));
  };
  if (format.specials == Specials::kPowersOfTwo) {
    // Halfway goes up. Below 2^-126, halfway is three quarters of the way.
    Value* rounded = b.CreateSelect(b.CreateICmpULT(bits, number(3 << 21)), number(0),
                                    b.CreateLShr(b.CreateAdd(bits, number(1 << 22)), 23));
    return b.CreateSelect(b.CreateFCmpOGT(value, FloatLike(b, value, 0)),
                          at_most(rounded, past_finite), number(past_finite));
  }
  const int dropped = 23 - format.mantissa_bits;
  const int least_exponent = 1 - format.exponent_bias;
  Value* normal =
      b.CreateSub(b.CreateLShr(RoundBits(b, at_most(bits, 0xff << 23), dropped), dropped),
                  number(uint64_t{1} * (127 - format.exponent_bias) << format.mantissa_bits));
  // Adding this rounds to the spacing of the denormals, and leaves their count in the low bits.
  Value* shifter = FloatLike(b, value, std::ldexp(1.0, least_exponent + dropped));
  Value* denormal = b.CreateSub(bits_of(b.CreateFAdd(size, shifter)), bits_of(shifter));
  Value* magnitude =
      b.CreateSelect(b.CreateFCmpOLT(size, FloatLike(b, value, std::ldexp(1.0, least_exponent))),
                     denormal, normal);
  magnitude =
      at_most(magnitude, format.specials == Specials::kFinite ? past_finite - 1 : past_finite);
  Value* encoded = b.CreateOr(
      magnitude, b.CreateSelect(b.CreateIsNeg(bits_of(value)), number(sign_bit), number(0)));
  Value* is_nan = b.CreateFCmpUNO(value, value);
  if (format.specials == Specials::kIeee)
    return b.CreateSelect(is_nan, b.CreateOr(encoded, uint64_t{1} << (format.mantissa_bits - 1)),
                          encoded);
  if (format.specials == Specials::kFinite)
    return b.CreateSelect(is_nan, number(sign_bit), encoded);
  return format.specials == Specials::kNanOnly
             ? encoded
             : b.CreateSelect(b.CreateIsNull(magnitude), magnitude, encoded);
}

}  // namespace

Value* ElementOps::Decode(Value* value, ElementType type) {
  if (IsFloat(type) && ByteWidth(type) == 1) return DecodeSmall(b_, value, Info(type));
  llvm::Type* single = TypeLike(value, b_.getFloatTy());
  if (type == ElementType::kF16)
    return b_.CreateFPExt(b_.CreateBitCast(value, TypeLike(value, b_.getHalfTy())), single);
  if (type != ElementType::kBF16) return value;
  return b_.CreateBitCast(b_.CreateShl(b_.CreateZExt(value, TypeLike(value, b_.getInt32Ty())), 16),
                          single);
}

Value* ElementOps::Encode(Value* value, ElementType type) {
  if (!IsNarrowFloat(type)) return b_.CreateFPCast(value, TypeLike(value, RegisterType(b_, type)));
  if (value->getType()->getScalarType()->isDoubleTy()) value = RoundToOdd(b_, value);
  llvm::Type* result = TypeLike(value, RegisterType(b_, type));
  if (ByteWidth(type) == 1) return b_.CreateTrunc(EncodeSmall(b_, value, Info(type)), result);
  if (type == ElementType::kF16)
    return b_.CreateBitCast(b_.CreateFPTrunc(value, TypeLike(value, b_.getHalfTy())), result);
  Value* bits = b_.CreateBitCast(value, TypeLike(value, b_.getInt32Ty()));
  Value* is_nan = b_.CreateFCmpUNO(value, value);
  Value* quiet = b_.CreateOr(bits, 1 << 22);
  return b_.CreateTrunc(b_.CreateLShr(b_.CreateSelect(is_nan, quiet, RoundBits(b_, bits, 16)), 16),
                        result);
}

Value* ElementOps::IntegerToFloat(Value* value, ElementType from_type, ElementType to_type) {
  const bool via_double = IsNarrowFloat(to_type) && BitWidth(from_type) > 16;
  if (via_double && BitWidth(from_type) == 64) {
    // Folding the low bits of a large number into one makes it exact in a double, and rounds alike.
    constexpr uint64_t kLow = (1 << 12) - 1;
    Value* large = b_.CreateICmpUGT(
        IsSigned(from_type) ? b_.CreateBinaryIntrinsic(llvm::Intrinsic::abs, value, b_.getFalse())
                            : value,
        IntLike(value, uint64_t{1} << 52));
    Value* sticky = b_.CreateAnd(
        b_.CreateOr(value, b_.CreateAdd(b_.CreateAnd(value, kLow), IntLike(value, kLow))), ~kLow);
    value = b_.CreateSelect(large, sticky, value);
  }
  llvm::Type* type = TypeLike(
      value, via_double || to_type == ElementType::kF64 ? b_.getDoubleTy() : b_.getFloatTy());
  return Encode(IsSigned(from_type) ? b_.CreateSIToFP(value, type) : b_.CreateUIToFP(value, type),
                to_type);
}

// Spelled out because x86 has only scalar code for LLVM's saturating conversions.
Value* ElementOps::FloatToInteger(Value* value, ElementType to_type) {
  const bool is_signed = IsSigned(to_type);
  const int width = BitWidth(to_type);
  const double past_top = std::ldexp(1.0, is_signed ? width - 1 : width);
  llvm::Type* type = TypeLike(value, b_.getIntNTy(width));
  const auto number = [&](double x) { return llvm::ConstantFP::get(value->getType(), x); };
  Value* too_high = b_.CreateFCmpOGE(value, number(past_top));
  Value* bottom = number(is_signed ? -past_top : 0);
  Value* safe = b_.CreateSelect(b_.CreateFCmpOLT(value, bottom), bottom, value);
  safe = b_.CreateSelect(b_.CreateFCmpUGE(value, number(past_top)), number(0), safe);
  Value* top = llvm::ConstantInt::get(
      type, is_signed ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getMaxValue(width));
  return b_.CreateSelect(too_high, top,
                         is_signed ? b_.CreateFPToSI(safe, type) : b_.CreateFPToUI(safe, type));
}

IrElement ElementOps::Convert(const IrElement& from, ElementType from_type, ElementType to_type) {
  if (from_type == to_type) return from;
  const ElementType source = ComponentType(from_type);
  if (IsComplex(to_type)) {
    const ElementType part = ComponentType(to_type);
    return {Convert({from.value}, source, part).value,
            from.imaginary ? Convert({from.imaginary}, source, part).value
                           : llvm::ConstantFP::get(RegisterType(b_, part), 0)};
  }
  if (from.imaginary) {
    Value* real = Convert({from.value}, source, to_type).value;
    return {IsPred(to_type) ? b_.CreateOr(real, Convert({from.imaginary}, source, to_type).value)
                            : real};
  }
  if (IsFloat(source)) {
    Value* value = Decode(from.value, source);
    if (IsPred(to_type))
      return {b_.CreateFCmpUNE(value, llvm::ConstantFP::get(value->getType(), 0))};
    return {IsFloat(to_type) ? Encode(value, to_type) : FloatToInteger(value, to_type)};
  }
  if (IsPred(to_type)) return {b_.CreateIsNotNull(from.value)};
  if (IsFloat(to_type)) return {IntegerToFloat(from.value, source, to_type)};
  return {b_.CreateIntCast(from.value, TypeLike(from.value, RegisterType(b_, to_type)),
                           IsSigned(source))};
}

Value* ElementOps::ToBits(const IrElement& element, ElementType type) {
  llvm::Type* bits = TypeLike(element.value, b_.getIntNTy(BitWidth(type)));
  if (!element.imaginary) return b_.CreateZExtOrBitCast(element.value, bits);
  const auto part = [&](Value* value) {
    return b_.CreateZExt(ToBits({value}, ComponentType(type)), bits);
  };
  Value* low = part(element.value);
  return b_.CreateOr(low, b_.CreateShl(part(element.imaginary), BitWidth(type) / 2));
}

IrElement ElementOps::FromBits(Value* bits, ElementType type) {
  if (!IsComplex(type))
    return {b_.CreateTruncOrBitCast(bits, TypeLike(bits, RegisterType(b_, type)))};
  const int half = BitWidth(type) / 2;
  const auto part = [&](Value* value) {
    return FromBits(b_.CreateTrunc(value, b_.getIntNTy(half)), ComponentType(type)).value;
  };
  return {part(bits), part(b_.CreateLShr(bits, half))};
}

Value* ElementOps::ReducePrecision(const Instruction& op, ElementType type, Value* value) {
  if (ByteWidth(type) == 1)
    return Encode(ReducePrecision(op, ElementType::kF32, Decode(value, type)), type);
  const TypeInfo& format = Info(type);
  const uint64_t sign_bit = uint64_t{1} << (BitWidth(format.type) - 1);
  const auto with_exponent = [&](int64_t biased) {
    return static_cast<uint64_t>(biased) << format.mantissa_bits;
  };
  Value* bits = ToBits({value}, format.type);
  Value* infinity = IntLike(bits, with_exponent((1 << format.exponent_bits) - 1));
  Value* original = b_.CreateAnd(bits, sign_bit - 1);
  Value* size = original;
  if (op[attr::kMantissaBits] < format.mantissa_bits) {
    size = RoundBits(b_, size, static_cast<int>(format.mantissa_bits - op[attr::kMantissaBits]));
  }
  if (op[attr::kExponentBits] < format.exponent_bits) {
    const int bias = (1 << (format.exponent_bits - 1)) - 1;
    const int reach = (1 << (op[attr::kExponentBits] - 1)) - 1;
    size = b_.CreateSelect(b_.CreateICmpUGE(size, IntLike(bits, with_exponent(bias + reach + 1))),
                           infinity, size);
    size = b_.CreateSelect(b_.CreateICmpULT(size, IntLike(bits, with_exponent(bias - reach + 1))),
                           IntLike(bits, 0), size);
  }
  Value* reduced = b_.CreateOr(size, b_.CreateAnd(bits, sign_bit));
  return FromBits(b_.CreateSelect(b_.CreateICmpUGE(original, infinity), bits, reduced), format.type)
      .value;
}

}  // namespace hlov::codegen
