#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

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

// Row: enumerator, name, kind, bytes, exponent bits, mantissa bits.
#define HLOV_ELEMENT_TYPES(ROW)                               \
  ROW(kPred, "pred", kPredKind, 1, 0, 0)                      \
  ROW(kS8, "s8", kSignedKind, 1, 0, 0)                        \
  ROW(kS16, "s16", kSignedKind, 2, 0, 0)                      \
  ROW(kS32, "s32", kSignedKind, 4, 0, 0)                      \
  ROW(kS64, "s64", kSignedKind, 8, 0, 0)                      \
  ROW(kU8, "u8", kUnsignedKind, 1, 0, 0)                      \
  ROW(kU16, "u16", kUnsignedKind, 2, 0, 0)                    \
  ROW(kU32, "u32", kUnsignedKind, 4, 0, 0)                    \
  ROW(kU64, "u64", kUnsignedKind, 8, 0, 0)                    \
  ROW(kF16, "f16", kFloatKind, 2, 5, 10)                      \
  ROW(kBF16, "bf16", kFloatKind, 2, 8, 7)                     \
  ROW(kF32, "f32", kFloatKind, 4, 8, 23)                      \
  ROW(kF64, "f64", kFloatKind, 8, 11, 52)                     \
  ROW(kC64, "c64", kComplexKind, 8, 8, 23)                    \
  ROW(kC128, "c128", kComplexKind, 16, 11, 52)                \
  ROW(kToken, "token", kTokenKind, 0, 0, 0)                   \
  ROW(kOpaque, "opaque", kForeignKind, 0, 0, 0)               \
  ROW(kS1, "s1", kForeignKind, 1, 0, 0)                       \
  ROW(kS2, "s2", kForeignKind, 1, 0, 0)                       \
  ROW(kS4, "s4", kForeignKind, 1, 0, 0)                       \
  ROW(kU1, "u1", kForeignKind, 1, 0, 0)                       \
  ROW(kU2, "u2", kForeignKind, 1, 0, 0)                       \
  ROW(kU4, "u4", kForeignKind, 1, 0, 0)                       \
  ROW(kF4E2M1FN, "f4e2m1fn", kForeignKind, 1, 2, 1)           \
  ROW(kF8E3M4, "f8e3m4", kForeignKind, 1, 3, 4)               \
  ROW(kF8E4M3, "f8e4m3", kForeignKind, 1, 4, 3)               \
  ROW(kF8E4M3FN, "f8e4m3fn", kForeignKind, 1, 4, 3)           \
  ROW(kF8E4M3FNUZ, "f8e4m3fnuz", kForeignKind, 1, 4, 3)       \
  ROW(kF8E4M3B11FNUZ, "f8e4m3b11fnuz", kForeignKind, 1, 4, 3) \
  ROW(kF8E5M2, "f8e5m2", kForeignKind, 1, 5, 2)               \
  ROW(kF8E5M2FNUZ, "f8e5m2fnuz", kForeignKind, 1, 5, 2)       \
  ROW(kF8E8M0FNU, "f8e8m0fnu", kForeignKind, 1, 8, 0)

enum class ElementType : uint8_t {
#define HLOV_ROW(enumerator, ...) enumerator,
  HLOV_ELEMENT_TYPES(HLOV_ROW)
#undef HLOV_ROW
};

struct TypeInfo {
  ElementType type;
  absl::string_view name;
  TypeKind kind;
  int bytes;
  int exponent_bits;
  int mantissa_bits;
};

inline constexpr TypeInfo kTypes[] = {
#define HLOV_ROW(enumerator, ...) {ElementType::enumerator, __VA_ARGS__},
    HLOV_ELEMENT_TYPES(HLOV_ROW)
#undef HLOV_ROW
};

constexpr const TypeInfo& Info(ElementType type) { return kTypes[static_cast<int>(type)]; }
constexpr absl::string_view Name(ElementType type) { return Info(type).name; }
constexpr int ByteWidth(ElementType type) { return Info(type).bytes; }
constexpr int BitWidth(ElementType type) { return 8 * ByteWidth(type); }
constexpr bool IsPred(ElementType type) { return Info(type).kind == kPredKind; }
constexpr bool IsSigned(ElementType type) { return Info(type).kind == kSignedKind; }
constexpr bool IsUnsigned(ElementType type) { return Info(type).kind == kUnsignedKind; }
constexpr bool IsInteger(ElementType type) { return IsSigned(type) || IsUnsigned(type); }
constexpr bool IsFloat(ElementType type) { return Info(type).kind == kFloatKind; }
constexpr bool IsComplex(ElementType type) { return Info(type).kind == kComplexKind; }
constexpr bool IsInexact(ElementType type) { return IsFloat(type) || IsComplex(type); }
constexpr bool IsNarrowFloat(ElementType type) { return IsFloat(type) && ByteWidth(type) < 4; }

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
