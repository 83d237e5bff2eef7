// The attributes whose value is one of a few words, and how HLO text spells those.
#pragma once

#include <absl/strings/string_view.h>

#include <array>
#include <cstdint>

namespace hlov {

enum class Direction : uint8_t { kEq, kNe, kLt, kLe, kGt, kGe };
enum class ComparisonType : uint8_t { kFloat, kTotalOrder, kSigned, kUnsigned };
enum class Distribution : uint8_t { kUniform, kNormal };
enum class FftType : uint8_t { kFft, kIfft, kRfft, kIrfft };
enum class FusionKind : uint8_t { kLoop, kInput, kOutput, kCustom };
enum class Transposition : uint8_t { kNone, kTranspose, kAdjoint };

template <size_t kCount>
using Spellings = std::array<absl::string_view, kCount>;

// In the order of the enumerators. The argument only picks the overload.
constexpr Spellings<6> SpellingsOf(Direction) { return {"EQ", "NE", "LT", "LE", "GT", "GE"}; }
constexpr Spellings<4> SpellingsOf(ComparisonType) {
  return {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"};
}
constexpr Spellings<2> SpellingsOf(Distribution) { return {"rng_uniform", "rng_normal"}; }
constexpr Spellings<4> SpellingsOf(FftType) { return {"FFT", "IFFT", "RFFT", "IRFFT"}; }
constexpr Spellings<4> SpellingsOf(FusionKind) { return {"kLoop", "kInput", "kOutput", "kCustom"}; }
constexpr Spellings<3> SpellingsOf(Transposition) {
  return {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
}

template <typename T>
concept Keyword = requires(T value) { SpellingsOf(value); };

template <Keyword T>
constexpr absl::string_view Name(T value) {
  return SpellingsOf(value)[static_cast<size_t>(value)];
}

inline constexpr Direction kDirections[] = {Direction::kEq, Direction::kNe, Direction::kLt,
                                            Direction::kLe, Direction::kGt, Direction::kGe};

constexpr bool IsInverse(FftType type) { return type == FftType::kIfft || type == FftType::kIrfft; }

}  // namespace hlov
