#include "hlov/passes/copies/step_order.h"

#include <queue>

namespace hlov::copies {
namespace {

// The gaps let most new steps and edges in without moving any other label.
constexpr int64_t kLabelSpacing = int64_t{1} << 24;

// Up to this many candidates, a two-way search for each is cheaper than one that finds them all.
constexpr size_t kFewCandidates = 8;

// One direction of a two-way search.
struct Frontier {
  const std::vector<absl::InlinedVector<StepId, 2>>& edges;
  int64_t mark = 0;
  absl::InlinedVector<StepId, 16> stack;
  size_t work = 0;

  size_t WorkAfterNextStep() const { return work + edges[stack.back()].size(); }
};

}  // namespace

StepOrder::StepOrder(const Computation& computation)
    : successors_(computation.size()),
      predecessors_(computation.size()),
      labels_(computation.size()),
      marks_(computation.size()) {
  for (const Instruction* op : computation.instructions()) {
    labels_[op->index] = op->index * kLabelSpacing;
    for (const InstructionList* inputs : {&op->operands, &op->control_predecessors}) {
      for (const Instruction* input : *inputs) {
        successors_[input->index].push_back(op->index);
        predecessors_[op->index].push_back(input->index);
      }
    }
  }
}

// Searches from both ends in turn, so it costs about what the cheaper direction does.
bool StepOrder::Precedes(StepId before, StepId after) const {
  const int64_t min_label = labels_[before];
  const int64_t max_label = labels_[after];
  if (min_label >= max_label) return false;

  Frontier forward{.edges = successors_, .mark = NewMark(), .stack = {before}};
  Frontier backward{.edges = predecessors_, .mark = NewMark(), .stack = {after}};
  marks_[before] = forward.mark;
  marks_[after] = backward.mark;
  while (!forward.stack.empty() && !backward.stack.empty()) {
    const bool goes_forward = forward.WorkAfterNextStep() <= backward.WorkAfterNextStep();
    Frontier& side = goes_forward ? forward : backward;
    const Mark other_mark = goes_forward ? backward.mark : forward.mark;
    side.work = side.WorkAfterNextStep() + 1;
    const StepId step = side.stack.back();
    side.stack.pop_back();
    for (const StepId next : side.edges[step]) {
      if (marks_[next] == other_mark) return true;
      const bool lies_between = min_label <= labels_[next] && labels_[next] <= max_label;
      if (!lies_between || marks_[next] == side.mark) continue;
      marks_[next] = side.mark;
      side.stack.push_back(next);
    }
  }
  return false;
}

StepOrder::Mark StepOrder::MarkDescendants(StepId from, int64_t max_label) const {
  const Mark mark = NewMark();
  std::vector<StepId> stack = {from};
  while (!stack.empty()) {
    const StepId step = stack.back();
    stack.pop_back();
    for (const StepId next : successors_[step]) {
      if (labels_[next] > max_label || marks_[next] == mark) continue;
      marks_[next] = mark;
      stack.push_back(next);
    }
  }
  return mark;
}

absl::flat_hash_set<StepId> StepOrder::StepsAfter(StepId before,
                                                  absl::Span<const StepId> candidates) const {
  absl::flat_hash_set<StepId> found;
  if (candidates.size() <= kFewCandidates) {
    for (const StepId candidate : candidates) {
      if (Precedes(before, candidate)) found.insert(candidate);
    }
    return found;
  }

  int64_t max_label = 0;
  for (const StepId candidate : candidates) max_label = std::max(max_label, labels_[candidate]);
  if (max_label <= labels_[before]) return found;
  const Mark mark = MarkDescendants(before, max_label);
  for (const StepId candidate : candidates) {
    if (marks_[candidate] == mark) found.insert(candidate);
  }
  return found;
}

StepId StepOrder::AddStepAfter(StepId predecessor) {
  const StepId step = static_cast<StepId>(labels_.size());
  successors_.emplace_back();
  successors_[predecessor].push_back(step);
  predecessors_.push_back({predecessor});
  labels_.push_back(labels_[predecessor] + 1);
  marks_.emplace_back();
  return step;
}

void StepOrder::AddEdge(StepId before, StepId after) {
  successors_[before].push_back(after);
  predecessors_[after].push_back(before);

  // Steps leave the queue in order of their old labels, so each passes on only its final one.
  using OldLabelAndStep = std::pair<int64_t, StepId>;
  std::priority_queue<OldLabelAndStep, std::vector<OldLabelAndStep>, std::greater<>> raised;
  const Mark is_queued = NewMark();
  const auto raise_above = [&](StepId earlier, StepId later) {
    if (labels_[later] > labels_[earlier]) return;
    HLOV_CHECK(later != before);
    if (marks_[later] != is_queued) raised.emplace(labels_[later], later);
    marks_[later] = is_queued;
    labels_[later] = labels_[earlier] + 1;
  };
  raise_above(before, after);
  while (!raised.empty()) {
    const StepId step = raised.top().second;
    raised.pop();
    for (const StepId next : successors_[step]) raise_above(step, next);
  }
}

}  // namespace hlov::copies
