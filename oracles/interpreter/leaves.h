// Small helpers for values held as flat lists of leaves.
#pragma once

#include "hlov/core/ir/literal.h"

namespace hlov {

using LeafSpan = absl::Span<const Literal>;

inline Leaves ZeroLeaves(const Shape& shape) {
  return Leaves(shape.leaves().begin(), shape.leaves().end());
}

inline Leaves CopyLeaves(LeafSpan leaves) { return Leaves(leaves.begin(), leaves.end()); }

}  // namespace hlov
