// Where each value of a scheduled module lives in memory. Plain data.
#pragma once

#include <string>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// Allocations start at multiples of this, and so do the offsets in the plans that hlov makes.
inline constexpr int64_t kBufferAlignment = 64;

struct BufferPlan {
  // One block of memory.
  struct Allocation {
    enum class Kind : uint8_t { kParameter, kConstant, kOutput, kTemporary };

    bool is_argument_or_result() const { return kind == Kind::kParameter || live_out; }

    Kind kind = Kind::kTemporary;
    int64_t size = 0;
    // For kParameter: the leaf of the entry parameter whose memory this is.
    int64_t parameter = 0;
    int parameter_leaf = 0;
    // It holds a result at the end: an output, or a parameter that was donated to one.
    bool live_out = false;
    // XLA's `color`. hlov's own plans have one kind of memory, so executables do not store this.
    int64_t memory_space = 0;
  };

  // The bytes of one leaf of one instruction. Instruction names are unique in a scheduled module.
  // A position that only forwards another's buffer needs no slice.
  struct Slice {
    std::string instruction;
    int leaf = 0;
    int allocation = 0;
    int64_t offset = 0;
    int64_t size = 0;
  };

  int64_t temporary_bytes() const {
    int64_t total = 0;
    for (const Allocation& allocation : allocations) {
      if (allocation.kind == Allocation::Kind::kTemporary) total += allocation.size;
    }
    return total;
  }

  std::vector<Allocation> allocations;
  std::vector<Slice> slices;
  // It was read from a dump, and the file does not show that it was written to its end.
  bool may_be_cut_short = false;
};

}  // namespace hlov
