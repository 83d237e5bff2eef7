// Relates the elements that an instruction reads to the elements that it writes, to tell whether
// its result can be written over an operand.
//
// An instruction runs as iterations in any order, each of which reads and then writes one element
// of a result. The access pattern of an array says, for each of its elements, where the iteration
// that reads that element writes. It starts as the address function of the result, and is carried
// to the operands by inverting one index map after another. Whatever is not affine becomes
// kAnywhere, which is always sound.
//
// Example, for a fusion of three ops on f32[8]. Element i of each array is read by the iteration
// that writes at this byte:
//
//   ROOT r = reverse(n)     4*i
//        n = negate(b)      28 - 4*i
//        b = reverse(x)     28 - 4*i
//        x = parameter(0)   4*i
//
// That is the address of x[i] itself, so r can take the buffer of x. If n were `add(b, x)`, x would
// have both patterns, and so kAnywhere.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct AccessPattern {
  enum class Kind : uint8_t {
    kUnread,
    // There is only one iteration, so all reads come before the write.
    kSingleIteration,
    // The reader of element i writes `width` bytes at `offset + dot(strides, i)`.
    kAffine,
    kAnywhere,
  };

  // True if an array of this shape, read in this pattern, can be the very buffer that is written.
  bool ReadsOnlyWhatItWrites(const Shape& shape) const;
  bool operator==(const AccessPattern&) const = default;

  Kind kind = Kind::kAnywhere;
  // In bytes.
  IntList strides;
  int64_t offset = 0;
  int width = 0;
  // If set, the run-time start of this dynamic-update-slice is still to be added to the offset. A
  // dynamic-slice of the same window cancels it.
  const Instruction* pending_update = nullptr;
};

// For each operand of `op`, its pattern against one leaf of the result. An in-place update's own
// use of its target does not count as a read.
std::vector<AccessPattern> OperandAccessPatterns(const Instruction& op, int leaf);

}  // namespace hlov
