// A kernel as data: which loops run an instruction or a fusion, with what tiles and lanes. `hlov
// compile --emit kernels` prints these plans, and kernel_emitter.h turns them into code.
#pragma once

#include <variant>

#include "hlov/core/cpu/loop_kernel.h"
#include "hlov/core/cpu/product_plan.h"
#include "hlov/core/cpu/transpose_kernel.h"

namespace hlov::cpu {

struct KernelPlan;

// For a staged fusion (core/analysis/stages.h). Each tile is a piece.
struct StagedPlan {
  int64_t tiles = 1;
  // The tiles divide the pieces of each.
  std::vector<KernelPlan> stages;
  // Where one tile of each array that stays inside lies in the scratch memory.
  absl::flat_hash_map<Position, int64_t> offsets;
  // Where the stages' own scratch memory starts.
  int64_t offset_of_stages = 0;
};

struct KernelPlan {
  std::string ToString() const;

  Instruction* op = nullptr;
  std::variant<LoopPlan, ProductPlan, TransposePlan, StagedPlan> form;
  // Any range of them may run on any thread.
  int64_t pieces = 1;
  // For each thread.
  int64_t scratch_bytes = 0;
  bool is_parallel = false;
};

// Fails if generated code cannot do the op.
absl::StatusOr<KernelPlan> PlanKernel(Instruction& op, const Tuning& tuning);

}  // namespace hlov::cpu
