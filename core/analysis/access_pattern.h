// Relates the elements that an instruction reads to the elements that it writes.
//
// An instruction runs as iterations in any order, each of which reads and then writes one element
// of a result. The pattern of an array says, for each of its elements, where the iteration that
// reads that element writes. Patterns are affine; anything else is kAnywhere, which is always
// sound.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct AccessPattern {
  enum class Kind : uint8_t {
    kUnread,
    // There is only one iteration.
    kAlone,
    // The reader of element i writes `width` bytes at `offset + dot(strides, i)`.
    kAffine,
    kAnywhere,
  };

  // True if the array can be the very buffer that is written.
  bool ReadsOnlyWhatItWrites(const Shape& shape) const;
  bool operator==(const AccessPattern&) const = default;

  Kind kind = Kind::kUnread;
  // Zero for dimensions of size one.
  IntList strides;
  int64_t offset = 0;
  int width = 0;
  // If set, the run-time start of this dynamic-update-slice is still to be added to the offset.
  const Instruction* window = nullptr;
};

// For each operand of `op`, its pattern against one leaf of the result. An in-place update's own
// use of its target does not count as a read.
std::vector<AccessPattern> OperandAccessPatterns(const Instruction& op, int leaf);

}  // namespace hlov
