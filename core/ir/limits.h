// Bounds on input, far above real use. docs/commands.md lists them for users.
#pragma once

#include <cstdint>

namespace hlov {

inline constexpr int kMaxRank = 64;
// Tuples in tuples, and anything that nests in the text.
inline constexpr int kMaxNesting = 64;
inline constexpr int kMaxCallDepth = 128;
// Small enough that byte sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;
inline constexpr int64_t kMaxFileBytes = int64_t{2} << 30;
inline constexpr int64_t kMaxRunBytes = int64_t{16} << 30;
// Calls multiply when they are inlined or cloned.
inline constexpr int64_t kMaxExpandedInstructions = 20'000'000;

}  // namespace hlov
