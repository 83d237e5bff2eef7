#include "hlov/proofs/values/regions/matcher.h"

namespace hlov {
namespace {

// A rounding step may widen a float and leave the name.
bool CanStandFor(const Term* a, const Term* b) {
  if (a->shape == b->shape) return true;
  return a->shape.is_array() && b->shape.is_array() && a->shape.is_plain() && b->shape.is_plain() &&
         a->shape.dimensions() == b->shape.dimensions() && IsFloat(a->shape.type()) &&
         IsFloat(b->shape.type());
}

}  // namespace

Frame* Frame::Enter(const Instruction& site, int callee, bool original) {
  const auto known = callees_.find({site.name, callee});
  if (known != callees_.end()) return known->second.get();
  if (!original) return nullptr;
  auto frame = std::make_unique<Frame>();
  frame->path_ = path_;
  frame->path_.emplace_back(&site, callee);
  frame->site_name_ = absl::StrCat(name_, site.name, " ");
  frame->name_ = absl::StrCat(frame->site_name_, callee, " ");
  return (callees_[{site.name, callee}] = std::move(frame)).get();
}

void Frame::NoteOperands(const Instruction& op, Terms operands) {
  operands_[op.name] = {&op, std::move(operands)};
}

const Term* Matcher::Assume(Guess guess) {
  if (guess.before == guess.after || rejected_.contains(guess.name)) return guess.after;
  in_result_.insert(guess.before);
  if (guess.before->shape != guess.after->shape)
    guess.before = terms_.Synthesize(Opcode::kConvert, guess.after->shape, {guess.before});
  if (guess.before != guess.after) guesses_.push_back(guess);
  return guess.before;
}

Terms Matcher::MatchOperands(const Frame& frame, const Instruction& op, Terms operands) {
  const auto namesake = frame.operands_.find(op.name);
  if (namesake == frame.operands_.end()) return operands;
  const auto& [original, expected] = namesake->second;
  // These only hand values on, and a pass may well rearrange them.
  if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement)) return operands;
  if (absl::c_is_permutation(expected, operands) || original->opcode != op.opcode ||
      !absl::c_equal(expected, operands, CanStandFor) ||
      original->attributes.Signature() != op.attributes.Signature()) {
    return operands;
  }
  // XLA also gives an old name to a new instruction, and then none of the operands need match.
  const std::string name = absl::StrCat(frame.name_, op.name);
  size_t i = 0;
  for (Instruction* operand : op.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf, ++i) {
      operands[i] = Assume({expected[i], operands[i], &frame, {operand, leaf}, name});
    }
  }
  return operands;
}

Terms Matcher::MatchResults(const Frame& frame, const Computation& computation,
                            const Terms& expected, Terms actual) {
  // Nothing comes after the entry's results, and those guesses have no name to be rejected by.
  for (int leaf = 0; leaf < std::ssize(actual); ++leaf)
    actual[leaf] = Assume(
        {expected[leaf], actual[leaf], &frame, {computation.root(), leaf}, frame.site_name_});
  return actual;
}

bool Matcher::MayLookInto(const Frame& trip) const { return !rejected_.contains(trip.site_name_); }

void Matcher::NoteResults(const Frame* frame, bool original, Instruction& op,
                          const Terms& results) {
  if (!original) in_result_.insert(results.begin(), results.end());
  if (!original || !frame) return;
  for (int leaf = 0; leaf < std::ssize(results); ++leaf)
    sightings_.push_back({results[leaf], frame, {&op, leaf}});
}

void Matcher::RollBack(const Mark& mark) {
  guesses_.resize(mark.guesses);
  sightings_.resize(mark.sightings);
  unmatched_loops_.resize(mark.unmatched_loops);
}

}  // namespace hlov
