// Runs the grid of one kernel on the CPU, in one thread of the host.
//
// Each thread of the kernel is a coroutine, which runs until it ends or reaches a barrier or a
// shuffle. Blocks go one after another in a random order, and within a block the next thread is
// drawn from those that are ready. A shuffle wakes a warp once all its threads wait there, and a
// barrier the block. In a cooperative grid, each block goes as far as the grid's next barrier, and
// then all go on in a new order.
//
// For example, in a block of two threads with one barrier, thread 1 may be drawn first and wait.
// Thread 0 then runs up to the barrier, both become ready, and they finish in either order. If
// thread 0 had ended without reaching the barrier, none would be ready while one waits, which is an
// error.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov::gpu {

// ---- What a kernel for the simulator is. core/gpu/simulation.cc makes them.

class Simulator;

// Gives zero at its end, or else the number of the point at which it waits, to be passed back as
// `resume`. `frame` keeps the thread's values meanwhile.
using SimulatedKernel = int32_t (*)(Simulator* simulator, std::byte* arena, int64_t first_number,
                                    int64_t second_number, std::byte* shared, std::byte* frame,
                                    int32_t block, int32_t thread, int32_t resume);
// A block's barriers have odd numbers, shuffles even ones, and a grid's barriers negative ones.
constexpr bool IsBarrier(int32_t wait_point) { return wait_point % 2 == 1; }
constexpr bool IsGridBarrier(int32_t wait_point) { return wait_point < 0; }

enum AccessFlags : uint8_t {
  kWrites = 1,
  kAtomic = 2,
  kShared = 4,
  // The kernel may write these bytes, so the access can race.
  kContended = 8,
};

// The simulator's functions that such a kernel calls.
//
// Before each access, to get the address to use:
//   ptr hlov_sim_access(simulator, ptr address, ptr buffer, i64 buffer_bytes, i32 bytes,
//                       i32 alignment, i32 flags)
// Before and after the wait of a shuffle:
//   void hlov_sim_offer(simulator, i32 value)
//   i32 hlov_sim_take(simulator, i32 distance)
std::map<std::string, void*> SimulatorSymbols();

// An error names the first race, access outside a buffer, or barrier that not all threads reach.
absl::Status Simulate(const Kernel& kernel, int64_t blocks, SimulatedKernel code, std::byte* arena,
                      std::array<int64_t, 2> numbers, Random& random);

}  // namespace hlov::gpu
