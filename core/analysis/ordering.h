// The partial order that data and control edges put on one computation, kept current as edges are
// added. Answers are exact. Each instruction has a label that grows along every edge, so a search
// only covers the instructions that lie between its two ends.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

class Ordering {
 public:
  explicit Ordering(const Computation& computation);

  // True if `before` always runs before `after`.
  bool Precedes(const Instruction* before, const Instruction* after);
  // Those of `candidates` that always run after `before`.
  absl::flat_hash_set<const Instruction*> Successors(const Instruction* before,
                                                     absl::Span<Instruction* const> candidates);

  // Takes in the instructions that were appended to the computation since.
  void NoteNewInstructions();
  // Takes in an edge that the caller adds, or will add. It must not close a cycle.
  void NoteEdge(const Instruction* before, const Instruction* after);
  // Adds a control edge unless the order already holds, and says whether it did.
  bool Require(Instruction* before, Instruction* after);

 private:
  // Marks what `from` reaches through labels up to `limit`.
  void Search(int from, int64_t limit);
  bool marked(int index) const { return marks_[index] == search_; }

  const Computation& computation_;
  std::vector<absl::InlinedVector<int, 2>> successors_;
  std::vector<absl::InlinedVector<int, 2>> predecessors_;
  std::vector<int64_t> labels_;
  std::vector<int64_t> marks_;
  int64_t search_ = 0;
};

}  // namespace hlov
