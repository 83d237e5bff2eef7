// What a GPU runs: kernels, and the steps that launch them. Plain data.
#pragma once

#include <array>

#include "hlov/core/runtime/cuda/library_specs.h"
#include "hlov/core/runtime/native_code.h"

namespace hlov::gpu {

inline constexpr int kWarpSize = 32;
inline constexpr int64_t kAddressBytes = 8;

// Bytes of an argument or a result, which the caller gives, or of the arena that holds all else.
struct Region {
  static constexpr int kArena = -1;

  int64_t offset = 0;
  int64_t size = 0;
  // The allocation that the caller gives, or kArena.
  int base = kArena;

  bool is_in_arena() const { return base == kArena; }
  bool Overlaps(const Region& other) const {
    return base == other.base && offset < other.offset + other.size && other.offset < offset + size;
  }
  auto operator<=>(const Region&) const = default;
};

// Every kernel takes the arena and two numbers, and has a grid of one dimension.
struct Kernel {
  std::string name;
  int64_t blocks = 1;
  int threads = 1;
  int shared_bytes = 0;
  // What the simulator keeps for a thread that waits for others.
  int64_t frame_bytes = 0;
  // Its blocks wait for each other, so all must be on the GPU at once. It gets as many of `blocks`
  // as fit, and their count as its first number.
  bool is_cooperative = false;
};

// One action of the host. Its kind says what the other fields mean.
struct Step {
  // Saved executables hold these numbers.
  enum class Kind : uint8_t {
    // Kernel `index`, with `numbers`.
    kLaunch = 0,
    // From the first region to the second.
    kCopy = 1,
    // The region.
    kZero = 2,
    // Routine `index` on the regions, of which it only reads as many as the first number says. If
    // its library has no way to do that, the sequence.
    kLibrary = 3,
    // Routine `index` on host copies of the operands' and results' regions.
    kHost = 4,
    // Writes the state of the generator to the region, and moves that on by the first number.
    kRngState = 5,
    // The sequence, as often as the first number says.
    kRepeat = 6,
    // The first sequence, and while the pred in the region is true, the second and the first again.
    kWhile = 7,
    // The sequence that the pred or s32 in the region picks.
    kBranch = 8,
  };

  Kind kind = Kind::kLaunch;
  int index = 0;
  std::array<int64_t, 2> numbers = {};
  std::vector<Region> regions;
  std::vector<std::vector<Step>> sequences;
};
using Steps = std::vector<Step>;

struct Program {
  // By allocation of the plan.
  std::vector<Region> allocations;
  // In the arena. For each allocation that the caller gives, kernels find its address here.
  Region address_table;
  int64_t arena_bytes = 0;
  std::vector<Kernel> kernels;
  std::vector<CallSpec> routines;
  Steps steps;
  // The kernels for the GPU, and the same for the simulator. Either may be left empty.
  std::string ptx;
  NativeCode simulation;
  // See MostStepsOfThread in core/gpu/counts.h. It is not saved.
  double thread_steps = 0;
};

}  // namespace hlov::gpu
