#include "hlov/core/analysis/ordering.h"

#include <queue>

namespace hlov {
namespace {

// Between the first labels. It lets most new instructions and edges in without moving anything
// else.
constexpr int64_t kLabelGap = int64_t{1} << 24;

// Up to this many, a search for each candidate is cheaper than marking all that an instruction
// reaches, because such a search can start from the narrow end.
constexpr size_t kFewCandidates = 8;

}  // namespace

// A depth-first search in one direction.
struct Ordering::Search {
  size_t WorkAfterNextStep() const { return work + edges[stack.back()].size(); }

  const Edges& edges;
  absl::InlinedVector<int, 16> stack;
  Mark mark = 0;
  // Instructions and edges visited so far.
  size_t work = 0;
};

Ordering::Ordering(const Computation& computation) : computation_(computation) {
  NoteNewInstructions();
  for (int i = 0; i < computation.size(); ++i) labels_[i] = i * kLabelGap;
}

void Ordering::NoteNewInstructions() {
  for (int index = static_cast<int>(labels_.size()); index < computation_.size(); ++index) {
    const Instruction& op = *computation_.instructions()[index];
    successors_.emplace_back();
    predecessors_.emplace_back();
    marks_.push_back(0);
    labels_.push_back(0);
    for (const InstructionList* inputs : {&op.operands, &op.control_predecessors}) {
      for (const Instruction* input : *inputs) {
        successors_[input->index].push_back(index);
        predecessors_[index].push_back(input->index);
        labels_[index] = std::max(labels_[index], labels_[input->index] + 1);
      }
    }
  }
}

Ordering::Search Ordering::StartSearch(const Instruction* from, const Edges& edges) {
  const Mark mark = NewMark();
  marks_[from->index] = mark;
  return {.edges = edges, .stack = {from->index}, .mark = mark};
}

// Searches from both ends, always on the side that has done less work, so it costs about what the
// cheaper direction does. There is a path if the two meet.
bool Ordering::Precedes(const Instruction* before, const Instruction* after) {
  const int64_t low = labels_[before->index];
  const int64_t high = labels_[after->index];
  if (low >= high) return false;
  Search forward = StartSearch(before, successors_);
  Search backward = StartSearch(after, predecessors_);
  while (!forward.stack.empty() && !backward.stack.empty()) {
    const bool go_forward = forward.WorkAfterNextStep() <= backward.WorkAfterNextStep();
    Search& search = go_forward ? forward : backward;
    const Mark other_mark = go_forward ? backward.mark : forward.mark;
    search.work = search.WorkAfterNextStep() + 1;
    const int index = search.stack.back();
    search.stack.pop_back();
    for (const int next : search.edges[index]) {
      if (labels_[next] < low || labels_[next] > high) continue;
      if (marks_[next] == other_mark) return true;
      if (marks_[next] == search.mark) continue;
      marks_[next] = search.mark;
      search.stack.push_back(next);
    }
  }
  return false;
}

Ordering::Mark Ordering::MarkReachable(int from, int64_t max_label) {
  const Mark reached = NewMark();
  std::vector<int> stack = {from};
  while (!stack.empty()) {
    const int index = stack.back();
    stack.pop_back();
    for (const int next : successors_[index]) {
      if (labels_[next] > max_label || marks_[next] == reached) continue;
      marks_[next] = reached;
      stack.push_back(next);
    }
  }
  return reached;
}

absl::flat_hash_set<const Instruction*> Ordering::Successors(
    const Instruction* before, absl::Span<Instruction* const> candidates) {
  absl::flat_hash_set<const Instruction*> found;
  if (candidates.size() <= kFewCandidates) {
    for (const Instruction* candidate : candidates) {
      if (Precedes(before, candidate)) found.insert(candidate);
    }
    return found;
  }
  int64_t max_label = 0;
  for (const Instruction* candidate : candidates)
    max_label = std::max(max_label, labels_[candidate->index]);
  if (max_label <= labels_[before->index]) return found;
  const Mark reached = MarkReachable(before->index, max_label);
  for (const Instruction* candidate : candidates) {
    if (marks_[candidate->index] == reached) found.insert(candidate);
  }
  return found;
}

void Ordering::NoteEdge(const Instruction* before, const Instruction* after) {
  successors_[before->index].push_back(after->index);
  predecessors_[after->index].push_back(before->index);

  // Raised instructions are taken in the order of their old labels. That is a topological order, so
  // each has its final label by the time that it raises its successors.
  using OldLabelAndIndex = std::pair<int64_t, int>;
  std::priority_queue<OldLabelAndIndex, std::vector<OldLabelAndIndex>, std::greater<>> raised;
  const Mark queued = NewMark();
  const auto raise_above = [&](int earlier, int later) {
    if (labels_[later] > labels_[earlier]) return;
    const bool closes_cycle = later == before->index;
    HLOV_CHECK(!closes_cycle);
    if (marks_[later] != queued) raised.emplace(labels_[later], later);
    marks_[later] = queued;
    labels_[later] = labels_[earlier] + 1;
  };
  raise_above(before->index, after->index);
  while (!raised.empty()) {
    const int index = raised.top().second;
    raised.pop();
    for (const int next : successors_[index]) raise_above(index, next);
  }
}

bool Ordering::Require(Instruction* before, Instruction* after) {
  if (before == after || Precedes(before, after)) return false;
  after->control_predecessors.push_back(before);
  NoteEdge(before, after);
  return true;
}

}  // namespace hlov
