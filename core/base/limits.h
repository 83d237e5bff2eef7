// Bounds on input. docs/commands.md lists them for users.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace hlov {

inline constexpr int kMaxRank = 64;
// Tuples in tuples, and anything that nests in the text.
inline constexpr int kMaxNesting = 64;
inline constexpr int kMaxCallDepth = 128;
// Small enough that byte sizes and strides cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;
inline constexpr int64_t kMaxFileBytes = int64_t{2} << 30;
// For the interpreters, which keep every array. Compiled code is limited by its device.
inline constexpr int64_t kMaxRunBytes = int64_t{16} << 30;
// No device has this much, and a sum of such sizes cannot overflow.
inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 42;
// Calls multiply when they are inlined or cloned.
inline constexpr int64_t kMaxExpandedInstructions = 20'000'000;

inline int64_t HostMemoryBytes() {
  return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
}

// In a header, a group or a sharding. This bounds the memory that a few characters can claim.
inline constexpr int64_t kMaxDevices = 1 << 16;
// Each takes a thread.
inline constexpr int64_t kMaxRunningDevices = 1024;

}  // namespace hlov
