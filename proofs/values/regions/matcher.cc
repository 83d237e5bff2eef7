#include "hlov/proofs/values/regions/matcher.h"

namespace hlov {
namespace {

bool IsPlainFloatArray(const Shape& shape) {
  return shape.is_array() && shape.is_plain() && IsFloat(shape.type());
}

// A rounding step may widen a float and leave the name.
bool HaveMatchingShapes(const Term* a, const Term* b) {
  if (a->shape == b->shape) return true;
  return IsPlainFloatArray(a->shape) && IsPlainFloatArray(b->shape) &&
         a->shape.dimensions() == b->shape.dimensions();
}

}  // namespace

MatchFrame* MatchFrame::Enter(const Instruction& site, int callee, StepSide side) {
  const auto known = callees_.find({site.name, callee});
  if (known != callees_.end()) return known->second.get();
  if (side == StepSide::kResult) return nullptr;
  std::unique_ptr<MatchFrame>& frame = callees_[{site.name, callee}];
  frame = std::make_unique<MatchFrame>();
  frame->path_ = path_;
  frame->path_.emplace_back(&site, callee);
  frame->site_name_ = absl::StrCat(name_, site.name, " ");
  frame->name_ = absl::StrCat(*frame->site_name_, callee, " ");
  return frame.get();
}

void MatchFrame::NoteOperands(const Instruction& op, Terms operands) {
  executed_[op.name] = {.op = &op, .operands = std::move(operands)};
}

bool MatchFrame::HasExecuted(const Instruction& op) const {
  const auto namesake = executed_.find(op.name);
  return namesake != executed_.end() && namesake->second.op == &op;
}

bool Matcher::IsRejected(const std::optional<std::string>& name) const {
  return name && rejected_.contains(*name);
}

const Term* Matcher::Assume(Guess guess) {
  if (guess.before == guess.after || IsRejected(guess.name)) return guess.after;
  in_result_.insert(guess.before);
  if (guess.before->shape != guess.after->shape)
    guess.before = terms_.Synthesize(Opcode::kConvert, guess.after->shape, {guess.before});
  if (guess.before != guess.after) guesses_.push_back(guess);
  return guess.before;
}

Terms Matcher::MatchOperands(const MatchFrame& frame, const Instruction& op, Terms operands) {
  // These only hand values on, and a pass may well rearrange them.
  if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement)) return operands;
  const auto namesake = frame.executed_.find(op.name);
  if (namesake == frame.executed_.end()) return operands;
  const auto& [original, expected] = namesake->second;
  // Operands that are the same, or have only traded places, need no guess.
  if (absl::c_is_permutation(expected, operands)) return operands;
  // XLA also gives an old name to a new instruction, and then none of the operands need match.
  const bool is_same_op = original->opcode == op.opcode &&
                          absl::c_equal(expected, operands, HaveMatchingShapes) &&
                          original->attributes.Signature() == op.attributes.Signature();
  if (!is_same_op) return operands;

  const std::string name = absl::StrCat(frame.name_, op.name);
  size_t next = 0;
  for (Instruction* operand : op.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
      operands[next] = Assume({.before = expected[next],
                               .after = operands[next],
                               .frame = &frame,
                               .position = {operand, leaf},
                               .name = name});
      ++next;
    }
  }
  return operands;
}

Terms Matcher::MatchResults(const MatchFrame& frame, const Computation& computation,
                            const Terms& expected, Terms actual) {
  for (int leaf = 0; leaf < std::ssize(actual); ++leaf) {
    actual[leaf] = Assume({.before = expected[leaf],
                           .after = actual[leaf],
                           .frame = &frame,
                           .position = {computation.root(), leaf},
                           .name = frame.site_name_});
  }
  return actual;
}

bool Matcher::MayLookInto(const MatchFrame& loop_part) const {
  return !IsRejected(loop_part.site_name_);
}

void Matcher::NoteResults(const MatchFrame* frame, StepSide side, Instruction& op,
                          const Terms& results) {
  if (side == StepSide::kResult) {
    in_result_.insert(results.begin(), results.end());
    return;
  }
  if (!frame) return;
  for (int leaf = 0; leaf < std::ssize(results); ++leaf)
    occurrences_.push_back({.term = results[leaf], .frame = frame, .position = {&op, leaf}});
}

Matcher::Checkpoint Matcher::checkpoint() const {
  return {.guesses = guesses_.size(),
          .occurrences = occurrences_.size(),
          .unmatched_loops = unmatched_loops_.size()};
}

void Matcher::RollBack(const Checkpoint& checkpoint) {
  guesses_.resize(checkpoint.guesses);
  occurrences_.resize(checkpoint.occurrences);
  unmatched_loops_.resize(checkpoint.unmatched_loops);
}

}  // namespace hlov
