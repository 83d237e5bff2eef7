#include "hlov/core/runtime/cpu/callbacks.h"

#include <absl/container/fixed_array.h>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/runtime/cpu/complex_math.h"

namespace hlov {
namespace {

using Kernel = void (*)(void* const* addresses, int64_t begin, int64_t end);

// Executables up to version 3 call this themselves, with the addresses of all allocations.
void ParallelFor(RunState* state, Kernel kernel, void* const* addresses, int64_t count) {
  // Finding the default pool takes a lock, so a run does it only once.
  if (!state->options.pool) state->options.pool = &ThreadPool::Default();
  state->options.pool->ParallelFor(
      count, [&](int64_t begin, int64_t end) { kernel(addresses, begin, end); });
}

template <bool kInParallel>
void RunKernel(RunState* state, Kernel kernel, void* const* allocations, const KernelSlice* slices,
               int64_t slice_count, int64_t pieces) {
  absl::FixedArray<void*> addresses(slice_count, nullptr);
  for (int64_t i = 0; i < slice_count; ++i) {
    if (slices[i].allocation == kNoAllocation) continue;
    addresses[i] = static_cast<std::byte*>(allocations[slices[i].allocation]) + slices[i].offset;
  }
  if (kInParallel) {
    ParallelFor(state, kernel, addresses.data(), pieces);
  } else {
    kernel(addresses.data(), /*begin=*/0, pieces);
  }
}

// The thread's own memory, until its next call.
void* Scratch(int64_t bytes) {
  struct alignas(kBufferAlignment) Line {
    std::byte bytes[kBufferAlignment];
  };
  thread_local std::vector<Line> lines;
  const int64_t needed = CeilDiv(bytes, kBufferAlignment);
  if (std::ssize(lines) < needed) lines = std::vector<Line>(needed);
  return lines.data();
}

// Compiled code returns at once if this gives zero.
int32_t CallRoutine(RunState* state, int64_t routine, void* const* addresses) {
  state->status = state->routines[routine](addresses, state->options);
  return state->status.ok() ? 1 : 0;
}

void AdvanceRng(RunState* state, uint64_t delta, uint64_t* old_state) {
  old_state[0] = state->options.rng_seed;
  old_state[1] = state->rng_counter;
  state->rng_counter += delta;
}

// The two operands come in `parts`, and the result replaces the first. The op goes by name, since
// saved code outlives any numbering.
void ComplexOp(const char* name, double* parts) {
  // A kernel asks for the same op again and again, and a look-up by name is slow.
  thread_local Opcode cached = Opcode::kAbs;
  if (Info(cached).name != name) cached = OpcodeNamed(name);
  const std::complex<double> result =
      ComplexFunction(cached, {parts[0], parts[1]}, {parts[2], parts[3]});
  parts[0] = result.real();
  parts[1] = result.imag();
}

}  // namespace

std::map<std::string, void*> CpuCallbacks() {
  return {{"hlov_parallel_for", reinterpret_cast<void*>(&ParallelFor)},
          {"hlov_run", reinterpret_cast<void*>(&RunKernel<false>)},
          {"hlov_run_in_parallel", reinterpret_cast<void*>(&RunKernel<true>)},
          {"hlov_scratch", reinterpret_cast<void*>(&Scratch)},
          {"hlov_call_routine", reinterpret_cast<void*>(&CallRoutine)},
          {"hlov_advance_rng", reinterpret_cast<void*>(&AdvanceRng)},
          {"hlov_complex_op", reinterpret_cast<void*>(&ComplexOp)}};
}

}  // namespace hlov
