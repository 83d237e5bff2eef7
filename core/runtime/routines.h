// Work that compiled code hands to the runtime. Each routine is made from a plain description, and
// is called with the addresses of the op's operand leaves and then of its result leaves.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <variant>

#include "hlov/core/base/rendezvous.h"
#include "hlov/core/ir/attributes.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/host.h"
#include "hlov/core/ir/opcode.h"
#include "hlov/core/runtime/thread_pool.h"

namespace hlov {

// Only stored executables have this and the next.
// `batches` products of an m by k and a k by n matrix, each dense, into row-major results.
struct GemmSpec {
  ElementType type;
  int64_t batches, m, n, k;
  bool lhs_column_major, rhs_column_major;
  // A third operand is added; it may be the result's own buffer.
  bool accumulate;
};

// An f32 convolution. In memory the input and result are batch, space, features, and the kernel is
// space, input features, output features. Sizes are listed by role, as in ConvolutionRoles.
struct ConvolutionSpec {
  IntList input, kernel, output;
  Window window;
};

// Row-major operand and result.
struct FftSpec {
  Shape operand, result;
  IntList lengths;
  bool inverse;
};

// Sorts contiguous rows of several arrays in step. One more address follows the results: a
// SortComparator over the operands.
struct SortSpec {
  int64_t rows, length;
  IntList element_bytes;
};
using SortComparator = uint8_t (*)(void* const* arrays, int64_t left, int64_t right);

// The same, where the function is a SortKey: the rows are to be in ascending order of that number.
struct KeySortSpec {
  SortSpec sort;
  // The key's higher bytes are zero.
  int key_bytes;
};
using SortKey = uint64_t (*)(void* const* arrays, int64_t offset);

// An infeed, outfeed, send, recv-done or custom call.
struct HostSpec {
  Opcode opcode;
  // For messages.
  std::string instruction;
  int64_t channel;
  std::string target;
  // The backend_config, for a call of LAPACK.
  std::string config;
  // Tuples of the operands' shapes, and the result's.
  Shape operands, result;
};

// The `k` largest or smallest f32 of each contiguous row, in their total order, and their places.
struct TopKSpec {
  int64_t rows, length, k;
  bool largest;
};

// A collective that reduces nothing, on row-major arrays.
struct ExchangeSpec {
  Collective collective;
  // For messages.
  std::string instruction;
  // Where its operands and its results start among the addresses.
  int first_operand, first_result;
};

// A replica-id or a partition-id.
struct DeviceIdSpec {
  IntList by_device;
};

// Saved executables hold the position in this list.
using RoutineSpec = std::variant<GemmSpec, ConvolutionSpec, FftSpec, SortSpec, HostSpec, TopKSpec,
                                 ExchangeSpec, DeviceIdSpec, KeySortSpec>;

struct RunOptions {
  // Needed only by modules with feeds, channels or custom calls.
  Host* host = nullptr;
  // ThreadPool::Default() if null.
  ThreadPool* pool = nullptr;
  // Decides what `rng` draws. Runs with the same seed draw the same.
  uint64_t rng_seed = 0;
  // Decides the order of blocks and threads on gpu-sim.
  uint64_t order_seed = 0;
  // The most that the buffers of the plan may take. If zero, what the device has.
  int64_t max_bytes = 0;
  // A loop ends with kCancelled once this is true. On the CPU, it must be compiled as
  // interruptible.
  const std::atomic<bool>* interrupt = nullptr;
  // If given, a GPU notes here why it took a slower way, such as a kernel in place of a library.
  std::set<std::string>* fallbacks = nullptr;
  // The runtime sets this, for each of several devices.
  const DeviceThread* device = nullptr;

  ThreadPool& threads() const { return pool ? *pool : ThreadPool::Default(); }
};

// Safe to call from several threads at once.
using Routine = std::function<absl::Status(void* const* addresses, const RunOptions& options)>;

absl::StatusOr<Routine> MakeRoutine(const GemmSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const ConvolutionSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const FftSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const SortSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const KeySortSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const HostSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const TopKSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const ExchangeSpec& spec);
absl::StatusOr<Routine> MakeRoutine(const DeviceIdSpec& spec);

}  // namespace hlov
