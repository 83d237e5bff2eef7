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
    marks_.push_back(0);
    labels_.push_back(0);
    for (const InstructionList* inputs : {&op.operands, &op.control_predecessors}) {
      for (const Instruction* input : *inputs) {
        successors_[input->index].push_back(index);
        labels_[index] = std::max(labels_[index], labels_[input->index] + 1);
      }
    }
  }
}

void Ordering::Search(int from, int64_t limit, int goal) {
  ++search_;
  std::vector<int> stack = {from};
  while (!stack.empty()) {
    const int index = stack.back();
    stack.pop_back();
    for (const int next : successors_[index]) {
      if (labels_[next] > limit || marked(next)) continue;
      marks_[next] = search_;
      if (next == goal) return;
      stack.push_back(next);
    }
  }
}

bool Ordering::Precedes(const Instruction* before, const Instruction* after) {
  if (labels_[before->index] >= labels_[after->index]) return false;
  Search(before->index, labels_[after->index], after->index);
  return marked(after->index);
}

absl::flat_hash_set<const Instruction*> Ordering::Successors(
    const Instruction* before, absl::Span<Instruction* const> candidates) {
  int64_t limit = 0;
  for (const Instruction* candidate : candidates)
    limit = std::max(limit, labels_[candidate->index]);
  absl::flat_hash_set<const Instruction*> found;
  if (limit <= labels_[before->index]) return found;
  Search(before->index, limit, -1);
  for (const Instruction* candidate : candidates) {
    if (marked(candidate->index)) found.insert(candidate);
  }
  return found;
}

void Ordering::NoteEdge(const Instruction* before, const Instruction* after) {
  successors_[before->index].push_back(after->index);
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
