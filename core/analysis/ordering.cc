#include "hlov/core/analysis/ordering.h"

#include <queue>

namespace hlov {

Ordering::Ordering(const Computation& computation) : computation_(computation) {
  NoteNewInstructions();
  // The gaps let most new instructions and edges in without moving anything else.
  for (int i = 0; i < computation.size(); ++i) labels_[i] = int64_t{i} << 24;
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

void Ordering::Search(int from, int64_t limit) {
  ++search_;
  std::vector<int> stack = {from};
  while (!stack.empty()) {
    const int index = stack.back();
    stack.pop_back();
    for (const int next : successors_[index]) {
      if (labels_[next] > limit || marked(next)) continue;
      marks_[next] = search_;
      stack.push_back(next);
    }
  }
}

// Searches from both ends in turn, so it costs about what the cheaper direction does.
bool Ordering::Precedes(const Instruction* before, const Instruction* after) {
  const int64_t low = labels_[before->index];
  const int64_t high = labels_[after->index];
  if (low >= high) return false;
  struct Side {
    const std::vector<absl::InlinedVector<int, 2>>& edges;
    absl::InlinedVector<int, 16> stack;
    int64_t mark;
    size_t spent = 0;
    size_t cost() const { return spent + edges[stack.back()].size(); }
  };
  Side forward{successors_, {before->index}, marks_[before->index] = ++search_};
  Side backward{predecessors_, {after->index}, marks_[after->index] = ++search_};
  while (!forward.stack.empty() && !backward.stack.empty()) {
    Side& side = forward.cost() <= backward.cost() ? forward : backward;
    side.spent = side.cost() + 1;
    const int index = side.stack.back();
    side.stack.pop_back();
    for (const int next : side.edges[index]) {
      if (labels_[next] < low || labels_[next] > high || marks_[next] == side.mark) continue;
      if (marks_[next] == forward.mark || marks_[next] == backward.mark) return true;
      marks_[next] = side.mark;
      side.stack.push_back(next);
    }
  }
  return false;
}

absl::flat_hash_set<const Instruction*> Ordering::Successors(
    const Instruction* before, absl::Span<Instruction* const> candidates) {
  int64_t limit = 0;
  for (const Instruction* candidate : candidates)
    limit = std::max(limit, labels_[candidate->index]);
  absl::flat_hash_set<const Instruction*> found;
  if (limit <= labels_[before->index]) return found;
  constexpr size_t kFewCandidates = 8;
  const bool one_by_one = candidates.size() <= kFewCandidates;
  if (!one_by_one) Search(before->index, limit);
  for (const Instruction* candidate : candidates) {
    if (one_by_one ? Precedes(before, candidate) : marked(candidate->index))
      found.insert(candidate);
  }
  return found;
}

void Ordering::NoteEdge(const Instruction* before, const Instruction* after) {
  successors_[before->index].push_back(after->index);
  predecessors_[after->index].push_back(before->index);
  // In order of their old labels, so that each instruction passes on only its final one.
  std::priority_queue<std::pair<int64_t, int>, std::vector<std::pair<int64_t, int>>, std::greater<>>
      moved;
  ++search_;
  const auto push_past = [&](int earlier, int later) {
    if (labels_[later] > labels_[earlier]) return;
    HLOV_CHECK(later != before->index);
    if (!marked(later)) moved.emplace(labels_[later], later);
    marks_[later] = search_;
    labels_[later] = labels_[earlier] + 1;
  };
  push_past(before->index, after->index);
  while (!moved.empty()) {
    const int index = moved.top().second;
    moved.pop();
    for (const int next : successors_[index]) push_past(index, next);
  }
}

bool Ordering::Require(Instruction* before, Instruction* after) {
  if (before == after || Precedes(before, after)) return false;
  after->control_predecessors.push_back(before);
  NoteEdge(before, after);
  return true;
}

}  // namespace hlov
