#include "hlov/proofs/buffers/precedence.h"

namespace hlov {

Precedence::Precedence(const Computation& computation, bool is_scheduled)
    : is_scheduled_(is_scheduled), is_reached_(is_scheduled ? 0 : computation.size()) {}

bool Precedence::AlwaysRunsBefore(const Instruction& earlier, const Instruction& later) {
  // The order of the list is itself a legal one.
  if (earlier.index >= later.index) return false;
  if (is_scheduled_) return true;

  if (&later != origin_) StartSearchFrom(later);
  while (!is_reached_[earlier.index]) {
    // Edges only lead back in the list, so nothing listed before `earlier` can lead to it.
    if (frontier_.empty() || frontier_.top() <= earlier.index) return false;
    const Instruction& next = *later.parent->instructions()[frontier_.top()];
    frontier_.pop();
    for (const Instruction* operand : next.operands) Reach(*operand);
    for (const Instruction* predecessor : next.control_predecessors) Reach(*predecessor);
  }
  return true;
}

void Precedence::StartSearchFrom(const Instruction& origin) {
  for (const int index : reached_) is_reached_[index] = false;
  reached_.clear();
  frontier_ = {};
  origin_ = &origin;
  Reach(origin);
}

void Precedence::Reach(const Instruction& op) {
  if (is_reached_[op.index]) return;
  is_reached_[op.index] = true;
  reached_.push_back(op.index);
  frontier_.push(op.index);
}

}  // namespace hlov
