// The partial order that data and control edges put on one computation, kept current as edges are
// added. Answers are exact.
//
// Each instruction has a label that grows along every edge: a topological order with gaps. A path
// from a to b stays between their labels, so a search covers only the instructions in that range. A
// new edge that runs against the labels raises those of its head and of what follows it.
//
// Example: with the edges a->b and c->d, and the labels a=0, b=10, c=20, d=30, Precedes(d, a) is
// false with no search. The new edge d->a makes a=31 and b=32.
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

  // Takes in the instructions that were appended to the computation since the last call.
  void NoteNewInstructions();
  // Takes in an edge that the caller adds, or will add. It must not close a cycle.
  void NoteEdge(const Instruction* before, const Instruction* after);
  // Adds a control edge unless the order already holds, and says whether it did.
  bool Require(Instruction* before, Instruction* after);

 private:
  // By instruction, the indices of its neighbours in one direction.
  using Edges = std::vector<absl::InlinedVector<int, 2>>;
  // Each search stamps what it visits with a mark of its own, so none has to clear the table.
  using Mark = int64_t;
  struct Search;

  Mark NewMark() { return ++last_mark_; }
  Search StartSearch(const Instruction* from, const Edges& edges);
  // Marks what `from` reaches through labels up to `max_label`.
  Mark MarkReachable(int from, int64_t max_label);

  const Computation& computation_;
  Edges successors_;
  Edges predecessors_;
  std::vector<int64_t> labels_;
  std::vector<Mark> marks_;
  Mark last_mark_ = 0;
};

}  // namespace hlov
