#include "hlov/proofs/values/loops/counters.h"

#include <set>

#include "hlov/oracles/interpreter/elementwise.h"

namespace hlov::symbolic {
namespace {

// A count must be usable as the size of a dimension.
constexpr Int128 kMaxTripCount = Int128{1} << 40;
// A bound is near the top of a condition.
constexpr size_t kMaxSearchedTerms = 32;

bool IsIntegerScalar(const Shape& shape) {
  return shape.is_scalar() && shape.is_plain() && IsInteger(shape.type());
}

std::vector<Int128> IntegerConstantsIn(const Term* root) {
  std::vector<Int128> constants;
  Terms queue = {root};
  for (size_t next = 0; next < std::min(queue.size(), kMaxSearchedTerms); ++next) {
    const Term& term = *queue[next];
    if (term.kind == Term::Kind::kConstant && IsIntegerScalar(term.shape))
      constants.push_back(IntegerAt(term.value, 0));
    absl::c_copy(term.arguments, std::back_inserter(queue));
  }
  return constants;
}

// A step is a distance, so it has a sign even in an unsigned type.
Int128 SignedStep(const Literal& step) {
  const int unused_bits = 64 - BitWidth(step.type());
  return static_cast<int64_t>(step.Bits(0) << unused_bits) >> unused_bits;
}

}  // namespace

Counters::Counters(const Instruction& loop, Terms initial, LoopInvariant invariant,
                   SymbolicRun& run)
    : loop_(loop),
      initial_(std::move(initial)),
      invariant_(std::move(invariant)),
      run_(run),
      terms_(run.terms()),
      any_state_(MostGeneralState(invariant_, terms_)),
      steps_(initial_.size(), nullptr) {
  Scope scratch;
  const Terms next_state = run_.Execute(*loop_.body(), any_state_, Context::Detached(scratch));
  const Terms after_first_trip = run_.Execute(*loop_.body(), initial_, Context::Detached(scratch));
  for (size_t slot = 0; slot < initial_.size(); ++slot) {
    const Shape& shape = initial_[slot]->shape;
    if (!IsIntegerScalar(shape) || any_state_[slot] == initial_[slot]) continue;
    // The first trip suggests the step, and the general one must bear it out.
    const Term* step =
        terms_.Synthesize(Opcode::kSubtract, shape, {after_first_trip[slot], initial_[slot]});
    if (terms_.Equal(next_state[slot],
                     terms_.Synthesize(Opcode::kAdd, shape, {any_state_[slot], step})))
      steps_[slot] = step;
  }
}

Terms Counters::After(const Term* trips) const {
  Terms counters(steps_.size(), nullptr);
  for (size_t slot = 0; slot < steps_.size(); ++slot) {
    if (!steps_[slot]) continue;
    const Shape& shape = initial_[slot]->shape;
    const Term* narrowed = terms_.Synthesize(Opcode::kConvert, shape, {trips});
    const Term* distance = terms_.Synthesize(Opcode::kMultiply, shape, {steps_[slot], narrowed});
    counters[slot] = terms_.Synthesize(Opcode::kAdd, shape, {initial_[slot], distance});
  }
  return counters;
}

Terms Counters::After(int64_t trips) const { return After(Scalar(ElementType::kU64, trips)); }

bool Counters::HasTripCount(int64_t count) {
  const Term* yes = Scalar(ElementType::kPred, 1);
  const Term* no = Scalar(ElementType::kPred, 0);
  if (count < 0) return false;
  Scope scratch;
  if (count == 0)
    return terms_.Equal(run_.Execute(*loop_.condition(), initial_, Context::Detached(scratch))[0],
                        no);

  const Term* all_trips = Scalar(ElementType::kU64, count);
  if (!terms_.Equal(ConditionAfter(all_trips), no)) return false;
  const Term* any_trip = terms_.NewVariable(all_trips->shape);
  const Term* is_past_end = terms_.Synthesize(Opcode::kCompare, yes->shape, {any_trip, all_trips},
                                              {{attr::kDirection, Direction::kGe}});
  return terms_.Equal(
      terms_.Synthesize(Opcode::kOr, yes->shape, {is_past_end, ConditionAfter(any_trip)}), yes);
}

std::optional<int64_t> Counters::FindTripCount() {
  Scope scratch;
  const Term* condition =
      run_.Execute(*loop_.condition(), any_state_, Context::Detached(scratch))[0];
  std::set<int64_t> guesses;
  for (size_t slot = 0; slot < steps_.size(); ++slot) {
    const bool is_known = steps_[slot] && steps_[slot]->kind == Term::Kind::kConstant &&
                          initial_[slot]->kind == Term::Kind::kConstant;
    if (!is_known || SignedStep(steps_[slot]->value) == 0) continue;
    for (const Int128 bound : IntegerConstantsIn(condition)) {
      const Int128 steps =
          (bound - IntegerAt(initial_[slot]->value, 0)) / SignedStep(steps_[slot]->value);
      if (steps >= 0 && steps < kMaxTripCount)
        guesses.insert({static_cast<int64_t>(steps), static_cast<int64_t>(steps) + 1});
    }
  }
  for (const int64_t guess : guesses) {
    if (HasTripCount(guess)) return guess;
  }
  return std::nullopt;
}

const Term* Counters::ConditionAfter(const Term* trips) {
  Terms state = After(trips);
  FillUnknownSlots(state, any_state_);
  Scope scratch;
  return run_.Execute(*loop_.condition(), state, Context::Detached(scratch))[0];
}

const Term* Counters::Scalar(ElementType type, int64_t value) const {
  return terms_.Constant(Literal::OfInt(type, value));
}

}  // namespace hlov::symbolic
