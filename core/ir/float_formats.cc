// A float's magnitude is its bits without the sign: the exponent field, and then the mantissa.
// Magnitudes ascend as the numbers do, and whatever is not finite comes after the largest number.
#include "hlov/core/ir/float_formats.h"

#include <algorithm>
#include <cmath>

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

uint64_t SignBit(const TypeInfo& format) {
  return uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
}

bool HasDenormals(const TypeInfo& format) { return format.specials != Specials::kPowersOfTwo; }

double DecodeMagnitude(const TypeInfo& format, uint64_t magnitude) {
  const uint64_t hidden_bit = uint64_t{1} << format.mantissa_bits;
  const uint64_t mantissa = magnitude % hidden_bit;
  if (magnitude > LargestFiniteBits(format)) {
    const bool is_infinity = format.specials == Specials::kIeee && mantissa == 0;
    return is_infinity ? INFINITY : NAN;
  }
  const auto exponent_field = static_cast<int>(magnitude / hidden_bit);
  // A denormal has the exponent of the least normal number, and no hidden bit.
  const bool is_denormal = exponent_field == 0 && HasDenormals(format);
  const uint64_t significand = is_denormal ? mantissa : hidden_bit + mantissa;
  const int exponent = (is_denormal ? 1 : exponent_field) - format.exponent_bias;
  return std::ldexp(static_cast<double>(significand), exponent - format.mantissa_bits);
}

// The magnitude that a positive number would have if the exponent had no upper limit.
//
// In f8e5m2, with a bias of 15, 7.6 has the exponent 2 and rounds to the significand 8. That gives
// (2 - -14) * 4 + 8 = 0b10010'00, which is 8.
uint64_t RoundedMagnitude(const TypeInfo& format, long double size) {
  const int least_exponent = (HasDenormals(format) ? 1 : 0) - format.exponent_bias;
  const int exponent = std::max(std::ilogb(size), least_exponent);
  const auto significand =
      static_cast<uint64_t>(std::rint(std::ldexp(size, format.mantissa_bits - exponent)));
  // The hidden bit, and a carry out of the mantissa, add to the exponent field.
  const uint64_t bits =
      (static_cast<uint64_t>(exponent - least_exponent) << format.mantissa_bits) + significand;
  if (HasDenormals(format)) return bits;
  // The field of the least number is zero here, so the hidden bit must not count.
  return std::max<uint64_t>(bits, 1) - 1;
}

// Infinity, NaN and any number that is too large get the first magnitude that is not finite.
uint64_t EncodeMagnitude(const TypeInfo& format, long double value) {
  const uint64_t past_finite = LargestFiniteBits(format) + 1;
  if (value == 0) return 0;
  if (!std::isfinite(value)) return past_finite;
  return std::min(RoundedMagnitude(format, std::fabs(value)), past_finite);
}

}  // namespace

double DecodeFloat(const TypeInfo& format, uint64_t bits) {
  const uint64_t sign_bit = SignBit(format);
  if (format.specials == Specials::kNanForNegativeZero && bits == sign_bit) return NAN;
  const double sign = bits >= sign_bit ? -1 : 1;
  return std::copysign(DecodeMagnitude(format, bits % sign_bit), sign);
}

uint64_t EncodeFloat(const TypeInfo& format, long double value) {
  const uint64_t sign_bit = SignBit(format);
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  const uint64_t magnitude = EncodeMagnitude(format, value);
  const uint64_t largest_finite = LargestFiniteBits(format);
  switch (format.specials) {
    case Specials::kIeee: {
      const uint64_t quiet_bit = uint64_t{1} << (format.mantissa_bits - 1);
      return sign | magnitude | (std::isnan(value) ? quiet_bit : 0);
    }
    case Specials::kNanOnly: return sign | magnitude;
    case Specials::kNanForNegativeZero:
      // What is not finite overflows into the sign bit, which alone is NaN.
      return magnitude == 0 ? 0 : sign | magnitude;
    case Specials::kFinite:
      if (std::isnan(value)) return sign_bit;
      return sign | std::min(magnitude, largest_finite);
    case Specials::kPowersOfTwo: {
      const uint64_t nan = largest_finite + 1;
      return value > 0 ? magnitude : nan;
    }
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
