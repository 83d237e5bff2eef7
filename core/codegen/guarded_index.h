// Indices that may be out of bounds, as those that a pad, a concatenate or a window asks for.
//
// Such an op takes its operand's element where the index is in bounds, and something else where it
// is not. It does not branch: it emits both and selects. So the operand's element must be safe to
// compute at any index, and a coordinate is made safe in one of two ways:
//
// - One that is the same in all lanes is forced into range. Some other element is then read, and
//   the select drops it.
// - One that differs between lanes stays as it is, so that the lanes still touch neighbouring
//   memory. The index gets a guard, which becomes the mask of every load that depends on it.
#pragma once

#include <optional>

#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/kernel/emit_options.h"

namespace hlov::codegen {

struct Guard {
  // A pred or a vector of them. Null means true.
  llvm::Value* value = nullptr;
  // The scope in which the value is known.
  int depth = 0;
  // Where it is false, even an element that is in bounds may not be read. See UnneededReads.
  bool forbids_reads = false;
};

struct GuardedIndex {
  // The outermost scope in which all of it is known.
  int depth() const;
  // Other coordinates under the same guard. The guard is dropped if it no longer matters, so that
  // the element can be hoisted and shared.
  GuardedIndex WithCoordinates(Coordinates others) const;

  Coordinates coordinates;
  // The lanes in which the coordinates that are marked Affine::guarded are in bounds.
  Guard guard;
};

inline const GuardedIndex kScalarIndex = {};

class BoundsChecker {
 public:
  BoundsChecker(LoopNest& nest, UnneededReads unneeded_reads)
      : nest_(nest), unneeded_reads_(unneeded_reads) {}

  // Turns a coordinate that may be outside [0, size) into one that is safe to read at under
  // `guard`, which it may narrow. It narrows `inside`, the condition of the select, to where the
  // coordinate was in range. None if it never is.
  std::optional<Affine> Restrict(const Affine& coordinate, int64_t size, Guard& guard,
                                 llvm::Value*& inside) const;

 private:
  LoopNest& nest_;
  UnneededReads unneeded_reads_;
};

}  // namespace hlov::codegen
