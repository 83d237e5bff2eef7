#include "hlov/proofs/samples.h"

#include <cmath>

#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

// Input `number` is of kind `number % 4`, and in round `number / 4`.
constexpr int kKinds = 4;
constexpr int kSpecialFloatKind = 0;
constexpr int kNearConstantsKind = 3;
constexpr ValueRange kRangeOfKind[kKinds] = {ValueRange::kModerate, ValueRange::kExactSums,
                                             ValueRange::kWithExtremes, ValueRange::kModerate};
// One for each round after the first.
constexpr double kSpecialFloats[] = {-0.0, NAN, INFINITY, 0, -INFINITY};
// So many rounds go through the largest constants in order. Later ones draw a constant.
constexpr int kOrderedRounds = 3;

absl::Status CheckFitsInterpreter(const Module& module, int64_t max_steps) {
  const auto too_large = [&] {
    return OverLimit("a whole run takes more than the interpreter's limit of ", max_steps,
                     " steps");
  };
  int64_t steps_left = max_steps;
  const Shape arguments = Shape::Tuple(module.entry_layout().parameters);
  for (const Shape& leaf : arguments.leaves()) {
    steps_left -= leaf.element_count();
    if (steps_left < 0) return too_large();
  }
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      steps_left -= StepsOf(*op);
      if (steps_left < 0) return too_large();
    }
  }
  return absl::OkStatus();
}

// A special value only reaches the result if nothing else is mixed in.
void FillFloats(Leaves& input, double value) {
  for (Literal& array : input) {
    if (!IsFloat(array.type())) continue;
    for (int64_t i = 0; i < array.size(); ++i) array.SetReal(i, value);
  }
}

}  // namespace

uint64_t SeedOfRun(const CheckOptions& options, int run) {
  // A prime above any number of runs.
  constexpr uint64_t kStride = 1'000'003;
  return options.seed * kStride + run;
}

Samples::Samples(const Module& module, const CheckOptions& options)
    : module_(module),
      options_(options),
      fits_interpreter_(CheckFitsInterpreter(module, options.max_steps)) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->has_value() && op->shape.is_scalar() && IsInteger(op->shape.type()))
        constants_.push_back(op->literals[0].Int(0));
    }
  }
  absl::c_sort(constants_, std::greater());
  constants_.erase(std::unique(constants_.begin(), constants_.end()), constants_.end());
}

absl::StatusOr<Leaves> Samples::Input(int number) {
  HLOV_RETURN_IF_ERROR(fits_interpreter_);
  if (options_.first_input && number == 0) return *options_.first_input;
  const std::lock_guard lock(mutex_);
  if (const auto known = inputs_.find(number); known != inputs_.end()) return known->second;
  HLOV_ASSIGN_OR_RETURN(Leaves input, Draw(number));
  inputs_[number] = input;
  return input;
}

absl::StatusOr<Leaves> Samples::Draw(int number) const {
  const uint64_t seed = SeedOfRun(options_, number);
  const int kind = number % kKinds;
  const int round = number / kKinds;
  HLOV_ASSIGN_OR_RETURN(Leaves input, RandomArguments(module_, seed, kRangeOfKind[kind]));
  if (kind == kSpecialFloatKind && round >= 1 && round <= std::ssize(kSpecialFloats))
    FillFloats(input, kSpecialFloats[round - 1]);
  if (kind == kNearConstantsKind && !constants_.empty()) PlaceNearConstants(input, round, seed);
  return input;
}

// A fault may wait for an argument to reach, or just pass, a bound that the module compares it to.
void Samples::PlaceNearConstants(Leaves& input, int round, uint64_t seed) const {
  if (round < kOrderedRounds) {
    const uint64_t constant = constants_[round % constants_.size()];
    for (Literal& array : input) {
      if (IsInteger(array.type()) && array.size() == 1) array.SetBits(0, constant + 1);
    }
    return;
  }
  Random random(seed);
  const uint64_t constant = constants_[random.Below(std::ssize(constants_))];
  for (Literal& array : input) {
    if (!IsInteger(array.type())) continue;
    for (int64_t i = 0; i < array.size(); ++i) {
      if (random.OneIn(2)) array.SetBits(i, constant + random.Between(-1, 1));
    }
  }
}

absl::StatusOr<Leaves> Samples::InputFrom(const InputHint& hint) {
  HLOV_ASSIGN_OR_RETURN(Leaves input, Input(0));
  const auto is_in_bounds = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
  for (const auto& [argument, index, value] : hint.elements) {
    const IntList& sizes = input[argument].shape().dimensions();
    if (absl::c_equal(index, sizes, is_in_bounds))
      input[argument].CopyElement(RowMajorOffset(index, sizes), value, 0);
  }
  return input;
}

const absl::StatusOr<Observation>& Samples::Observed(const Module& module, int number) {
  std::unique_lock lock(mutex_);
  const auto known = observed_.find({&module, number});
  if (known != observed_.end()) return known->second;
  // Two threads may both make this run. They get the same, and the first is kept.
  lock.unlock();
  const absl::StatusOr<Leaves> input = Input(number);
  absl::StatusOr<Observation> observed =
      input.ok() ? Observe(module, *input, options_.max_steps) : input.status();
  lock.lock();
  return observed_.try_emplace({&module, number}, std::move(observed)).first->second;
}

}  // namespace hlov
