// Splits a large reduce in two, where one would run slowly. Dimensions count as row-major.
//
//   f32[4096,1024] over {0}      would walk down columns. It becomes f32[64,64,1024] over {1}, and
//                                then f32[64,1024] over {0}.
//   f32[4194304] over {0}        has one result, and so one thread. It is cut in the same way.
//   f32[1024,8,4] over {0,2}     has too few neighbouring terms for a vector. It goes over {0},
//                                with lanes across all 32 results, and then over the last one.
//
// For floats, a sum is then rounded in another order.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

inline constexpr const char* kReduceSplitter = "reduce-splitter";

struct SplitOptions {
  // Of the operand. No reduce is split if it is unset.
  std::optional<int64_t> min_elements;
  bool may_round = false;
  // The first reduce of a column is to have at most this many terms.
  int64_t terms_in_column = 64;
  // If set, only a reduce to one element is split, into rows of about this many terms. A GPU's
  // teams do well with any other, and rows can be joined with the kernels around them.
  std::optional<int64_t> terms_in_row;
};

bool SplitReduces(Module& module, const SplitOptions& options);

}  // namespace hlov
