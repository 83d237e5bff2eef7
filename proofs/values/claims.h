// What a backend_config claims to be true of the program. A back end acts on such claims unchecked.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Besides its trip count: on trip t, this leaf of a loop's state is start + t * step.
struct InductionVariableClaim {
  int leaf = 0;
  int64_t start = 0;
  int64_t step = 0;
};

// None if the loop makes no such claim. An error if it claims something that hlov cannot read.
absl::StatusOr<std::optional<InductionVariableClaim>> InductionVariableClaimOf(
    const Instruction& loop);

// A `dynamic_slice_config`: the window of a dynamic-slice or dynamic-update-slice starts this many
// bytes into its array, plus the stride for each earlier trip of the innermost loop around it.
// XLA's runtime clamps that sum, so that a window of contiguous bytes stays in the array.
struct SliceClaim {
  int64_t offset = 0;
  int64_t greatest_offset = 0;
  // None if it names no loop.
  std::optional<int64_t> stride;
};
using SliceClaims = absl::flat_hash_map<const Instruction*, SliceClaim>;

// An error if there is one that hlov cannot read, or whose loop it cannot tell.
absl::StatusOr<SliceClaims> SliceClaimsOf(const Module& module);

// Describes the first claim in the module that hlov has no means to check, if there is one.
std::optional<std::string> FindUncheckableClaim(const Module& module);

}  // namespace hlov
