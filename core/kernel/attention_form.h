// Attention, or anything of its build: a dot makes a matrix of scores for each batch, elementwise
// ops and reductions along its rows turn that into weights, and a second dot sums over the keys.
//
//   scores  = f32[8,R,K] dot(queries, keys)
//   top     = f32[8,R]   reduce(scores)            over K
//   e       = f32[8,R,K] exponential(scores - top)
//   total   = f32[8,R]   reduce(e)                 over K
//   result  = f32[8,R,V] dot(e / total, values)    over K
//
// If nothing else reads these, a kernel can compute the scores anew for each reduction and for the
// result, and never store them. Transposes may lie anywhere, so each dimension of each array is
// labelled with the dimension of the weights that it follows.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov::codegen {

struct AttentionForm {
  // For a dimension of size one.
  static constexpr int64_t kNoLabel = -1;
  // The most elements that a row of the result may have.
  static constexpr int64_t kMaxValueColumns = 128;

  // From the second dot. `users` are those of its computation.
  static std::optional<AttentionForm> Of(Instruction& result, const Users& users);

  Instruction* weights() const { return result->operand(weights_operand); }

  Instruction* result = nullptr;
  int weights_operand = 0;
  Instruction* scores = nullptr;
  int queries_operand = 0;
  // Each is after those that it needs.
  std::vector<Instruction*> reductions;
  // All that comes from the scores, and the masks and the like that are as large, in order.
  std::vector<Instruction*> members;
  // For what comes from the scores.
  absl::flat_hash_map<const Instruction*, IntList> labels;
  // Dimensions of the weights.
  IntList batch;
  IntList rows;
  int64_t key = 0;
};

}  // namespace hlov::codegen
