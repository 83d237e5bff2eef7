#include "hlov/core/codegen/arithmetic/conversions.h"

#include <llvm/IR/IRBuilder.h>

#include <cmath>

#include "hlov/core/codegen/arithmetic/narrow_floats.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

// Makes a 64-bit integer exact in a double without changing how it rounds to a narrower float: in a
// large one, the low bits are folded into one sticky bit.
Value* WithStickyBit(llvm::IRBuilderBase& b, Value* value, bool is_signed) {
  constexpr int kDoubleMantissaBits = Info(ElementType::kF64).mantissa_bits;
  constexpr uint64_t kLowBits = (uint64_t{1} << (64 - kDoubleMantissaBits)) - 1;
  Value* magnitude = value;
  if (is_signed) magnitude = b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, value, b.getFalse());
  Value* is_large = b.CreateICmpUGT(magnitude, IntLike(value, uint64_t{1} << kDoubleMantissaBits));
  // This carries into the next bit unless all the low bits are zero.
  Value* carry = b.CreateAdd(b.CreateAnd(value, kLowBits), IntLike(value, kLowBits));
  Value* folded = b.CreateAnd(b.CreateOr(value, carry), ~kLowBits);
  return b.CreateSelect(is_large, folded, value);
}

Value* IntegerToFloat(llvm::IRBuilderBase& b, Value* value, ElementType from_type,
                      ElementType to_type) {
  // By way of an f32, a wide integer would be rounded twice.
  const bool via_double = IsNarrowFloat(to_type) && BitWidth(from_type) > 16;
  if (via_double && BitWidth(from_type) == 64) value = WithStickyBit(b, value, IsSigned(from_type));
  const bool to_double = via_double || to_type == ElementType::kF64;
  llvm::Type* type = TypeLike(value, to_double ? b.getDoubleTy() : b.getFloatTy());
  Value* number = IsSigned(from_type) ? b.CreateSIToFP(value, type) : b.CreateUIToFP(value, type);
  return EncodeFloat(b, number, to_type);
}

// Spelled out because x86 has only scalar code for LLVM's saturating conversions.
Value* FloatToInteger(llvm::IRBuilderBase& b, Value* value, ElementType to_type) {
  const bool is_signed = IsSigned(to_type);
  const int width = BitWidth(to_type);
  const auto number = [&](double x) { return llvm::ConstantFP::get(value->getType(), x); };
  // The largest integer may be no float, but the one after it is.
  const double past_max = std::ldexp(1.0, is_signed ? width - 1 : width);
  Value* min = number(is_signed ? -past_max : 0);

  Value* too_high = b.CreateFCmpOGE(value, number(past_max));
  Value* in_range = b.CreateSelect(b.CreateFCmpOLT(value, min), min, value);
  Value* too_high_or_nan = b.CreateFCmpUGE(value, number(past_max));
  in_range = b.CreateSelect(too_high_or_nan, number(0), in_range);

  llvm::Type* type = TypeLike(value, b.getIntNTy(width));
  Value* converted = is_signed ? b.CreateFPToSI(in_range, type) : b.CreateFPToUI(in_range, type);
  const llvm::APInt max =
      is_signed ? llvm::APInt::getSignedMaxValue(width) : llvm::APInt::getMaxValue(width);
  return b.CreateSelect(too_high, llvm::ConstantInt::get(type, max), converted);
}

// Between types that are not complex.
Value* ConvertReal(llvm::IRBuilderBase& b, Value* value, ElementType from_type,
                   ElementType to_type) {
  if (from_type == to_type) return value;
  if (IsFloat(from_type)) {
    Value* number = DecodeFloat(b, value, from_type);
    if (IsFloat(to_type)) return EncodeFloat(b, number, to_type);
    if (IsInteger(to_type)) return FloatToInteger(b, number, to_type);
    return b.CreateFCmpUNE(number, llvm::ConstantFP::get(number->getType(), 0));
  }
  if (IsFloat(to_type)) return IntegerToFloat(b, value, from_type, to_type);
  if (IsPred(to_type)) return b.CreateIsNotNull(value);
  return b.CreateIntCast(value, TypeLike(value, RegisterType(b, to_type)), IsSigned(from_type));
}

}  // namespace

IrElement Convert(llvm::IRBuilderBase& b, const IrElement& from, ElementType from_type,
                  ElementType to_type) {
  const ElementType from_part = ComponentType(from_type);
  const ElementType to_part = ComponentType(to_type);
  IrElement converted{.value = ConvertReal(b, from.value, from_part, to_part)};
  if (IsComplex(to_type)) {
    converted.imaginary = from.imaginary ? ConvertReal(b, from.imaginary, from_part, to_part)
                                         : llvm::ConstantFP::get(RegisterType(b, to_part), 0);
  } else if (IsPred(to_type) && from.imaginary) {
    Value* has_imaginary_part = ConvertReal(b, from.imaginary, from_part, to_part);
    converted.value = b.CreateOr(SplatLike(b, converted.value, has_imaginary_part),
                                 SplatLike(b, has_imaginary_part, converted.value));
  }
  return converted;
}

IrElements ConvertEach(llvm::IRBuilderBase& b, const IrElements& from,
                       absl::Span<const ElementType> from_types,
                       absl::Span<const ElementType> to_types) {
  IrElements converted;
  for (size_t i = 0; i < from.size(); ++i) {
    converted.push_back(Convert(b, from[i], from_types[i], to_types[i]));
  }
  return converted;
}

Value* ToBits(llvm::IRBuilderBase& b, const IrElement& element, ElementType type) {
  llvm::Type* integer = TypeLike(element.value, b.getIntNTy(BitWidth(type)));
  if (!element.imaginary) return b.CreateZExtOrBitCast(element.value, integer);
  const ElementType part = ComponentType(type);
  Value* real = SplatLike(b, element.value, element.imaginary);
  Value* imaginary = SplatLike(b, element.imaginary, real);
  integer = TypeLike(real, integer->getScalarType());
  Value* low = b.CreateZExt(ToBits(b, {.value = real}, part), integer);
  Value* high = b.CreateZExt(ToBits(b, {.value = imaginary}, part), integer);
  return b.CreateOr(low, b.CreateShl(high, BitWidth(part)));
}

IrElement FromBits(llvm::IRBuilderBase& b, Value* bits, ElementType type) {
  llvm::Type* register_type = TypeLike(bits, RegisterType(b, type));
  if (!IsComplex(type)) return {.value = b.CreateTruncOrBitCast(bits, register_type)};
  const int part_bits = BitWidth(ComponentType(type));
  const auto low_part = [&](Value* value) {
    return b.CreateBitCast(b.CreateTrunc(value, TypeLike(value, b.getIntNTy(part_bits))),
                           register_type);
  };
  return {.value = low_part(bits), .imaginary = low_part(b.CreateLShr(bits, part_bits))};
}

Value* ReducePrecision(llvm::IRBuilderBase& b, Value* value, ElementType type,
                       int64_t exponent_bits, int64_t mantissa_bits) {
  // What follows takes IEEE's layout for granted, which not all of the smallest types have.
  if (ByteWidth(type) == 1) {
    Value* single = DecodeFloat(b, value, type);
    single = ReducePrecision(b, single, ElementType::kF32, exponent_bits, mantissa_bits);
    return EncodeFloat(b, single, type);
  }
  const TypeInfo& format = Info(type);
  const uint64_t sign_bit = uint64_t{1} << (format.bits - 1);
  Value* bits = ToBits(b, {.value = value}, type);
  Value* infinity = IntLike(bits, LargestFiniteBits(format) + 1);
  Value* old_magnitude = b.CreateAnd(bits, sign_bit - 1);

  Value* magnitude = old_magnitude;
  if (mantissa_bits < format.mantissa_bits) {
    magnitude = RoundLowBits(b, magnitude, static_cast<int>(format.mantissa_bits - mantissa_bits));
  }
  if (exponent_bits < format.exponent_bits) {
    const auto power_of_two = [&](int exponent) {
      const int biased = format.exponent_bias + exponent;
      return IntLike(bits, static_cast<uint64_t>(biased) << format.mantissa_bits);
    };
    const int max_exponent = (1 << (exponent_bits - 1)) - 1;
    Value* overflows = b.CreateICmpUGE(magnitude, power_of_two(max_exponent + 1));
    magnitude = b.CreateSelect(overflows, infinity, magnitude);
    Value* underflows = b.CreateICmpULT(magnitude, power_of_two(1 - max_exponent));
    magnitude = b.CreateSelect(underflows, IntLike(bits, 0), magnitude);
  }
  Value* reduced = b.CreateOr(magnitude, b.CreateAnd(bits, sign_bit));
  Value* is_infinite_or_nan = b.CreateICmpUGE(old_magnitude, infinity);
  return FromBits(b, b.CreateSelect(is_infinite_or_nan, bits, reduced), type).value;
}

}  // namespace hlov::codegen
