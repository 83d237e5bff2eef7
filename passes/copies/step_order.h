// The partial order that data and control edges put on one computation, together with the copies
// and edges that are planned for it. The computation itself is not edited. Answers are exact.
//
// Each step has a label that grows along every edge, so a search between two steps need only visit
// those whose labels lie between theirs. A new edge that breaks this rule pushes up the labels of
// what follows it.
//
// Example: with the edges a->b and c->d, and the labels a=0, b=10, c=20, d=30, Precedes(d, a) is
// false with no search. The new edge d->a makes a=31 and b=32.
#pragma once

#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov::copies {

// A step is an instruction, by its index, or a planned copy, numbered after the instructions.
using StepId = int;

class StepOrder {
 public:
  explicit StepOrder(const Computation& computation);

  // True if `before` always runs before `after`.
  bool Precedes(StepId before, StepId after) const;
  // Those of `candidates` that always run after `before`.
  absl::flat_hash_set<StepId> StepsAfter(StepId before, absl::Span<const StepId> candidates) const;

  StepId AddStepAfter(StepId predecessor);
  // The edge must not close a cycle.
  void AddEdge(StepId before, StepId after);

 private:
  using Steps = absl::InlinedVector<StepId, 2>;
  using Mark = int64_t;

  Mark NewMark() const { return ++last_mark_; }
  // Gives a new mark to all that `from` reaches through labels up to `max_label`.
  Mark MarkDescendants(StepId from, int64_t max_label) const;

  std::vector<Steps> successors_;
  std::vector<Steps> predecessors_;
  std::vector<int64_t> labels_;
  // Each search uses marks of its own, so none has to clear those of the last.
  mutable std::vector<Mark> marks_;
  mutable Mark last_mark_ = 0;
};

}  // namespace hlov::copies
