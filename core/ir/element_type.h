#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>

namespace hlov {

// Bits, so that an op can name the set of kinds that it accepts.
enum TypeKind : uint8_t {
  kPredKind = 1,
  kSignedKind = 2,
  kUnsignedKind = 4,
  kFloatKind = 8,
  kComplexKind = 16,
  kTokenKind = 32,
  // Parsed and printed, but not run.
  kForeignKind = 64,
};

// What a float type has besides finite numbers.
enum class Specials : uint8_t {
  kIeee,
  // No infinity. The largest magnitude is NaN.
  kNanOnly,
  // No infinity, and the bits of -0 are NaN.
  kNanForNegativeZero,
  // Neither. Too large a number saturates, and NaN becomes -0.
  kFinite,
  // No sign, zero or infinity. All ones is NaN.
  kPowersOfTwo,
};

// Row: enumerator, and then the fields of TypeInfo.
#define HLOV_ELEMENT_TYPES(ROW)                                                                \
  ROW(kPred, "pred", kPredKind, 8)                                                             \
  ROW(kS4, "s4", kSignedKind, 4)                                                               \
  ROW(kS8, "s8", kSignedKind, 8)                                                               \
  ROW(kS16, "s16", kSignedKind, 16)                                                            \
  ROW(kS32, "s32", kSignedKind, 32)                                                            \
  ROW(kS64, "s64", kSignedKind, 64)                                                            \
  ROW(kU4, "u4", kUnsignedKind, 4)                                                             \
  ROW(kU8, "u8", kUnsignedKind, 8)                                                             \
  ROW(kU16, "u16", kUnsignedKind, 16)                                                          \
  ROW(kU32, "u32", kUnsignedKind, 32)                                                          \
  ROW(kU64, "u64", kUnsignedKind, 64)                                                          \
  ROW(kF4E2M1FN, "f4e2m1fn", kFloatKind, 4, 2, 1, 1, Specials::kFinite)                        \
  ROW(kF8E3M4, "f8e3m4", kFloatKind, 8, 3, 4, 3)                                               \
  ROW(kF8E4M3, "f8e4m3", kFloatKind, 8, 4, 3, 7)                                               \
  ROW(kF8E4M3FN, "f8e4m3fn", kFloatKind, 8, 4, 3, 7, Specials::kNanOnly)                       \
  ROW(kF8E4M3FNUZ, "f8e4m3fnuz", kFloatKind, 8, 4, 3, 8, Specials::kNanForNegativeZero)        \
  ROW(kF8E4M3B11FNUZ, "f8e4m3b11fnuz", kFloatKind, 8, 4, 3, 11, Specials::kNanForNegativeZero) \
  ROW(kF8E5M2, "f8e5m2", kFloatKind, 8, 5, 2, 15)                                              \
  ROW(kF8E5M2FNUZ, "f8e5m2fnuz", kFloatKind, 8, 5, 2, 16, Specials::kNanForNegativeZero)       \
  ROW(kF8E8M0FNU, "f8e8m0fnu", kFloatKind, 8, 8, 0, 127, Specials::kPowersOfTwo)               \
  ROW(kF16, "f16", kFloatKind, 16, 5, 10, 15)                                                  \
  ROW(kBF16, "bf16", kFloatKind, 16, 8, 7, 127)                                                \
  ROW(kF32, "f32", kFloatKind, 32, 8, 23, 127)                                                 \
  ROW(kF64, "f64", kFloatKind, 64, 11, 52, 1023)                                               \
  ROW(kC64, "c64", kComplexKind, 64, 8, 23, 127)                                               \
  ROW(kC128, "c128", kComplexKind, 128, 11, 52, 1023)                                          \
  ROW(kToken, "token", kTokenKind, 0)                                                          \
  ROW(kOpaque, "opaque", kForeignKind, 0)                                                      \
  ROW(kS1, "s1", kForeignKind, 1)                                                              \
  ROW(kS2, "s2", kForeignKind, 2)                                                              \
  ROW(kU1, "u1", kForeignKind, 1)                                                              \
  ROW(kU2, "u2", kForeignKind, 2)

enum class ElementType : uint8_t {
#define HLOV_ROW(enumerator, ...) enumerator,
  HLOV_ELEMENT_TYPES(HLOV_ROW)
#undef HLOV_ROW
};

struct TypeInfo {
  ElementType type;
  absl::string_view name;
  TypeKind kind;
  int bits;
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int exponent_bias = 0;
  Specials specials = Specials::kIeee;
};

inline constexpr TypeInfo kTypes[] = {
#define HLOV_ROW(enumerator, ...) {ElementType::enumerator, __VA_ARGS__},
    HLOV_ELEMENT_TYPES(HLOV_ROW)
#undef HLOV_ROW
};

constexpr const TypeInfo& Info(ElementType type) { return kTypes[static_cast<int>(type)]; }
constexpr absl::string_view Name(ElementType type) { return Info(type).name; }
constexpr int BitWidth(ElementType type) { return Info(type).bits; }
// An element of fewer than 8 bits takes the low bits of a byte, and the others are zero.
constexpr int ByteWidth(ElementType type) { return (BitWidth(type) + 7) / 8; }
constexpr bool IsPred(ElementType type) { return Info(type).kind == kPredKind; }
constexpr bool IsSigned(ElementType type) { return Info(type).kind == kSignedKind; }
constexpr bool IsUnsigned(ElementType type) { return Info(type).kind == kUnsignedKind; }
constexpr bool IsInteger(ElementType type) { return IsSigned(type) || IsUnsigned(type); }
constexpr bool IsFloat(ElementType type) { return Info(type).kind == kFloatKind; }
constexpr bool IsComplex(ElementType type) { return Info(type).kind == kComplexKind; }
constexpr bool IsInexact(ElementType type) { return IsFloat(type) || IsComplex(type); }
constexpr bool IsNarrowFloat(ElementType type) { return IsFloat(type) && ByteWidth(type) < 4; }

constexpr bool IsIeeeFloat(ElementType type) {
  return IsFloat(type) && Info(type).specials == Specials::kIeee;
}

// The bits of the largest finite number of a float type.
constexpr uint64_t LargestFiniteBits(const TypeInfo& format) {
  const uint64_t all_ones = (uint64_t{1} << (format.exponent_bits + format.mantissa_bits)) - 1;
  if (format.specials == Specials::kIeee) return all_ones - (uint64_t{1} << format.mantissa_bits);
  return format.specials == Specials::kNanOnly || format.specials == Specials::kPowersOfTwo
             ? all_ones - 1
             : all_ones;
}

// The type of a complex number's parts; any other type is its own.
constexpr ElementType ComponentType(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == ElementType::kC64 ? ElementType::kF32 : ElementType::kF64;
}

// The type in which a dot or convolution with this result sums its products.
constexpr ElementType AccumulatorType(ElementType result) {
  return IsNarrowFloat(result) ? ElementType::kF32 : result;
}

inline std::optional<ElementType> ElementTypeNamed(absl::string_view name) {
  for (const TypeInfo& info : kTypes) {
    if (info.name == name) return info.type;
  }
  return std::nullopt;
}

}  // namespace hlov
