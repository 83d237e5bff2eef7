#include "hlov/core/codegen/arithmetic/narrow_floats.h"

#include <llvm/IR/IRBuilder.h>

#include <cmath>

#include "hlov/core/base/status.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

constexpr int kF32MantissaBits = Info(ElementType::kF32).mantissa_bits;
constexpr int kF32Bias = Info(ElementType::kF32).exponent_bias;
constexpr uint64_t kF32InfinityBits = LargestFiniteBits(Info(ElementType::kF32)) + 1;
// It is a half, and in a NaN it is the quiet bit.
constexpr uint64_t kF32TopMantissaBit = uint64_t{1} << (kF32MantissaBits - 1);
// A bf16 is the high half of an f32.
constexpr int kBf16Shift = 16;

Value* Abs(llvm::IRBuilderBase& b, Value* value) {
  return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
}
Value* F32Like(llvm::IRBuilderBase& b, Value* like, double number) {
  return llvm::ConstantFP::get(TypeLike(like, b.getFloatTy()), number);
}
Value* BitsOfF32(llvm::IRBuilderBase& b, Value* value) {
  return b.CreateBitCast(value, TypeLike(value, b.getInt32Ty()));
}
Value* F32OfBits(llvm::IRBuilderBase& b, Value* bits) {
  return b.CreateBitCast(bits, TypeLike(bits, b.getFloatTy()));
}
Value* Equals(llvm::IRBuilderBase& b, Value* bits, uint64_t number) {
  return b.CreateICmpEQ(bits, IntLike(bits, number));
}
Value* AtMost(llvm::IRBuilderBase& b, Value* bits, uint64_t limit) {
  return b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, bits, IntLike(bits, limit));
}

// In a format without a sign, it lies past all the bits.
uint64_t SignBit(const TypeInfo& format) {
  return uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
}

// Narrows a double to a float whose last bit is set if anything was lost. Rounding that float again
// gives what rounding the double would have.
Value* RoundToOdd(llvm::IRBuilderBase& b, Value* wide) {
  Value* nearest = b.CreateFPTrunc(wide, TypeLike(wide, b.getFloatTy()));
  Value* widened = b.CreateFPExt(nearest, wide->getType());
  Value* bits = BitsOfF32(b, nearest);
  Value* widened_magnitude = Abs(b, widened);
  Value* rounded_up = b.CreateFCmpOGT(widened_magnitude, Abs(b, wide));
  Value* truncated = b.CreateSub(bits, b.CreateZExt(rounded_up, bits->getType()));
  Value* is_inexact = b.CreateFCmpONE(widened, wide);
  return F32OfBits(b, b.CreateOr(truncated, b.CreateZExt(is_inexact, bits->getType())));
}

// ---- The floats of eight bits or fewer.

Value* DecodeByteFloat(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  const uint64_t largest_finite = LargestFiniteBits(format);
  Value* nan = F32Like(b, value, NAN);
  Value* bits = b.CreateZExt(value, TypeLike(value, b.getInt32Ty()));
  Value* unsigned_bits = b.CreateAnd(bits, SignBit(format) - 1);

  // Moved into place in an f32, the fields mean the same but for the bias, denormals included.
  Value* magnitude =
      F32OfBits(b, b.CreateShl(unsigned_bits, kF32MantissaBits - format.mantissa_bits));
  const double rebias = std::ldexp(1.0, kF32Bias - format.exponent_bias);
  magnitude = b.CreateFMul(magnitude, F32Like(b, value, rebias));
  if (format.specials == Specials::kPowersOfTwo) {
    const double smallest = std::ldexp(1.0, -format.exponent_bias);
    magnitude = b.CreateSelect(Equals(b, bits, 0), F32Like(b, value, smallest), magnitude);
  }
  Value* is_special = b.CreateICmpUGT(unsigned_bits, IntLike(bits, largest_finite));
  magnitude = b.CreateSelect(is_special, nan, magnitude);
  if (format.specials == Specials::kIeee) {
    Value* is_infinite = Equals(b, unsigned_bits, largest_finite + 1);
    magnitude = b.CreateSelect(is_infinite, F32Like(b, value, INFINITY), magnitude);
  }

  Value* is_negative = b.CreateICmpUGE(bits, IntLike(bits, SignBit(format)));
  Value* number = b.CreateSelect(is_negative, b.CreateFNeg(magnitude), magnitude);
  if (format.specials != Specials::kNanForNegativeZero) return number;
  return b.CreateSelect(Equals(b, bits, SignBit(format)), nan, number);
}

// The format is f32's exponent alone. Whatever is not positive becomes NaN.
Value* EncodePowerOfTwo(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  const uint64_t nan = LargestFiniteBits(format) + 1;
  // The f32 denormal halfway between 2^-127 and 2^-126. Halfway always goes up.
  constexpr uint64_t kFirstHalfway = kF32TopMantissaBit + kF32TopMantissaBit / 2;
  Value* bits = BitsOfF32(b, Abs(b, value));
  Value* is_smallest = b.CreateICmpULT(bits, IntLike(bits, kFirstHalfway));
  Value* exponent =
      b.CreateLShr(b.CreateAdd(bits, IntLike(bits, kF32TopMantissaBit)), kF32MantissaBits);
  exponent = b.CreateSelect(is_smallest, IntLike(bits, 0), exponent);
  Value* is_positive = b.CreateFCmpOGT(value, F32Like(b, value, 0));
  return b.CreateSelect(is_positive, AtMost(b, exponent, nan), IntLike(bits, nan));
}

// The exponent and mantissa fields. Too large a number, and NaN, get the code after the finite
// ones, or saturate if there is none.
Value* EncodeMagnitude(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  const int dropped = kF32MantissaBits - format.mantissa_bits;
  const int least_exponent = 1 - format.exponent_bias;
  Value* magnitude = Abs(b, value);
  Value* bits = BitsOfF32(b, magnitude);

  Value* rounded = RoundLowBits(b, AtMost(b, bits, kF32InfinityBits), dropped);
  const uint64_t rebias = static_cast<uint64_t>(kF32Bias - format.exponent_bias)
                          << format.mantissa_bits;
  Value* normal = b.CreateSub(b.CreateLShr(rounded, dropped), IntLike(bits, rebias));

  // Adding this rounds to the spacing of the denormals, and leaves their count in the low bits.
  Value* shifter = F32Like(b, value, std::ldexp(1.0, least_exponent + dropped));
  Value* shifted = BitsOfF32(b, b.CreateFAdd(magnitude, shifter));
  Value* denormal = b.CreateSub(shifted, BitsOfF32(b, shifter));

  Value* is_denormal =
      b.CreateFCmpOLT(magnitude, F32Like(b, value, std::ldexp(1.0, least_exponent)));
  const uint64_t overflow =
      LargestFiniteBits(format) + (format.specials == Specials::kFinite ? 0 : 1);
  return AtMost(b, b.CreateSelect(is_denormal, denormal, normal), overflow);
}

Value* EncodeByteFloat(llvm::IRBuilderBase& b, Value* value, const TypeInfo& format) {
  if (format.specials == Specials::kPowersOfTwo) return EncodePowerOfTwo(b, value, format);
  Value* magnitude = EncodeMagnitude(b, value, format);
  Value* sign_bit = IntLike(magnitude, SignBit(format));
  Value* is_negative = b.CreateIsNeg(BitsOfF32(b, value));
  Value* encoded =
      b.CreateOr(magnitude, b.CreateSelect(is_negative, sign_bit, IntLike(magnitude, 0)));
  Value* is_nan = b.CreateFCmpUNO(value, value);
  switch (format.specials) {
    case Specials::kIeee: {
      const uint64_t quiet_bit = uint64_t{1} << (format.mantissa_bits - 1);
      return b.CreateSelect(is_nan, b.CreateOr(encoded, quiet_bit), encoded);
    }
    case Specials::kFinite: return b.CreateSelect(is_nan, sign_bit, encoded);
    case Specials::kNanOnly: return encoded;
    // A zero must lose its sign, or it would be NaN.
    case Specials::kNanForNegativeZero:
      return b.CreateSelect(b.CreateIsNull(magnitude), magnitude, encoded);
    case Specials::kPowersOfTwo: break;
  }
  HLOV_UNREACHABLE();
}

Value* EncodeBf16(llvm::IRBuilderBase& b, Value* value) {
  Value* bits = BitsOfF32(b, value);
  // Rounding could turn a NaN into infinity.
  Value* is_nan = b.CreateFCmpUNO(value, value);
  Value* quiet_nan = b.CreateOr(bits, kF32TopMantissaBit);
  Value* rounded = RoundLowBits(b, bits, kBf16Shift);
  return b.CreateLShr(b.CreateSelect(is_nan, quiet_nan, rounded), kBf16Shift);
}

}  // namespace

Value* RoundLowBits(llvm::IRBuilderBase& b, Value* bits, int dropped_bits) {
  const uint64_t half = (uint64_t{1} << dropped_bits) / 2;
  Value* is_odd = b.CreateAnd(b.CreateLShr(bits, dropped_bits), 1);
  Value* bias = b.CreateAdd(is_odd, IntLike(bits, half - 1));
  return b.CreateShl(b.CreateLShr(b.CreateAdd(bits, bias), dropped_bits), dropped_bits);
}

Value* DecodeFloat(llvm::IRBuilderBase& b, Value* value, ElementType type) {
  if (!IsNarrowFloat(type)) return value;
  if (type == ElementType::kF16) {
    Value* half = b.CreateBitCast(value, TypeLike(value, b.getHalfTy()));
    return b.CreateFPExt(half, TypeLike(value, b.getFloatTy()));
  }
  if (type == ElementType::kBF16) {
    Value* bits = b.CreateZExt(value, TypeLike(value, b.getInt32Ty()));
    return F32OfBits(b, b.CreateShl(bits, kBf16Shift));
  }
  return DecodeByteFloat(b, value, Info(type));
}

Value* EncodeFloat(llvm::IRBuilderBase& b, Value* value, ElementType type) {
  llvm::Type* result = TypeLike(value, RegisterType(b, type));
  if (!IsNarrowFloat(type)) return b.CreateFPCast(value, result);
  if (value->getType()->getScalarType()->isDoubleTy()) value = RoundToOdd(b, value);
  if (type == ElementType::kF16) {
    return b.CreateBitCast(b.CreateFPTrunc(value, TypeLike(value, b.getHalfTy())), result);
  }
  if (type == ElementType::kBF16) return b.CreateTrunc(EncodeBf16(b, value), result);
  return b.CreateTrunc(EncodeByteFloat(b, value, Info(type)), result);
}

}  // namespace hlov::codegen
