// Joins kernels that work on the same rows of large arrays into staged fusions, which
// core/analysis/stages.h describes. A softmax or a normalization then reads memory once, and
// attention never has its whole matrix of scores. No value changes.
#pragma once

#include <functional>

#include "hlov/core/kernel/product_form.h"

namespace hlov {

struct StageOptions {
  // Kernels are joined only if an array of this size passes between two. None are if it is unset.
  std::optional<int64_t> min_bytes;
  // One tile of any array must be able to get this small.
  int64_t max_tile_bytes = 0;
  // Of the kernels that are left, those with no larger array than this are joined as one tile.
  int64_t max_whole_bytes = 0;
  codegen::ProductTiling tiling;
  // These stay out.
  std::function<bool(const Instruction&)> is_library_call;
};

// Needs layouts and a flat call graph, and is meant to follow Fuse.
bool FuseStages(Module& module, const StageOptions& options);

}  // namespace hlov
