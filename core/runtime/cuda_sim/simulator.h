// Runs the grid of one kernel on the CPU. Blocks go in a random order, and so do the threads of a
// block, each until it ends or has to wait for others.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

// ---- What a kernel for the simulator is. core/gpu/simulation.cc makes them.

class Simulator;

// Gives zero at its end, or else the number of the place at which it waits, to be passed back as
// `resume`.
using SimulatedKernel = int32_t (*)(Simulator* simulator, std::byte* arena, int64_t first_number,
                                    int64_t second_number, std::byte* shared, std::byte* frame,
                                    int32_t block, int32_t thread, int32_t resume);
// Places are barriers or shuffles.
constexpr bool IsBarrier(int32_t place) { return place % 2 == 1; }

enum AccessFlags : uint8_t {
  kWrites = 1,
  kAtomic = 2,
  kShared = 4,
  // The kernel may write these bytes, so the access can race.
  kContended = 8,
};

// The simulator's functions that such a kernel calls:
//   ptr hlov_sim_access(simulator, ptr address, ptr buffer, i64 buffer_bytes, i32 bytes, i32
//   alignment, i32 flags)
//     comes before each access, and gives the address to use.
//   void hlov_sim_offer(simulator, i32 value) comes before the wait of a shuffle, and
//   i32 hlov_sim_take(simulator, i32 distance) after it.
std::map<std::string, void*> SimulatorSymbols();

// An error names the first race, access outside a buffer, or barrier that not all threads reach.
absl::Status Simulate(const Kernel& kernel, SimulatedKernel code, std::byte* arena,
                      std::array<int64_t, 2> numbers, Random& random);

}  // namespace hlov::gpu
