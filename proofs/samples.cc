#include "hlov/proofs/samples.h"

#include <cmath>

#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {
namespace {

absl::Status CheckFitsInterpreter(const Module& module, int64_t max_steps) {
  int64_t left = max_steps;
  const Shape arguments = Shape::Tuple(module.entry_layout().parameters);
  for (const Shape& leaf : arguments.leaves())
    left -= std::min(leaf.element_count(), max_steps + 1);
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (left >= 0) left -= StepsOf(*op);
    }
  }
  if (left >= 0) return absl::OkStatus();
  return OverLimit("a whole run takes more than the interpreter's limit of ", max_steps, " steps");
}

}  // namespace

Samples::Samples(const Module& module, const CheckOptions& options)
    : module_(module),
      options_(options),
      runnable_(CheckFitsInterpreter(module, options.max_steps)) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->has_value() && op->shape.is_scalar() && IsInteger(op->shape.type()))
        constants_.push_back(op->literals[0].Int(0));
    }
  }
  // Large ones first: random inputs cover the small ones anyway.
  absl::c_sort(constants_, std::greater());
  constants_.erase(std::unique(constants_.begin(), constants_.end()), constants_.end());
}

absl::StatusOr<Leaves> Samples::Input(int number) {
  HLOV_RETURN_IF_ERROR(runnable_);
  if (options_.first_input && number == 0) return *options_.first_input;
  const std::lock_guard lock(mutex_);
  if (!inputs_.contains(number)) {
    HLOV_ASSIGN_OR_RETURN(inputs_[number], Draw(number));
  }
  return inputs_[number];
}

absl::StatusOr<Leaves> Samples::Draw(int number) const {
  const uint64_t seed = options_.seed * 1'000'003 + number;
  constexpr ValueRange kRanges[] = {ValueRange::kModerate, ValueRange::kExactSums,
                                    ValueRange::kWithExtremes, ValueRange::kModerate};
  HLOV_ASSIGN_OR_RETURN(Leaves input, RandomArguments(module_, seed, kRanges[number % 4]));
  constexpr double kCorners[] = {-0.0, NAN, INFINITY, 0, -INFINITY};
  if (const int corner = number / 4 - 1;
      number % 4 == 0 && corner >= 0 && corner < std::ssize(kCorners)) {
    // A corner only reaches the result if nothing else is mixed in.
    for (Literal& array : input) {
      for (int64_t i = 0; i < array.size() && IsFloat(array.type()); ++i)
        array.SetReal(i, kCorners[corner]);
    }
  }
  if (number % 4 == 3 && !constants_.empty()) {
    Random random(seed);
    const size_t round = number / 4;
    const uint64_t constant =
        constants_[round < 3 ? round % constants_.size() : random.Below(std::ssize(constants_))];
    for (Literal& array : input) {
      for (int64_t i = 0; i < array.size() && IsInteger(array.type()); ++i) {
        if (round < 3 ? array.size() == 1 : random.OneIn(2))
          array.SetBits(i, constant + (round < 3 ? 1 : random.Between(-1, 1)));
      }
    }
  }
  return input;
}

absl::StatusOr<Leaves> Samples::InputFrom(const InputHint& hint) {
  HLOV_ASSIGN_OR_RETURN(Leaves input, Input(0));
  for (const auto& [argument, index, value] : hint.elements) {
    const IntList& sizes = input[argument].shape().dimensions();
    if (absl::c_equal(index, sizes,
                      [](int64_t at, int64_t size) { return at >= 0 && at < size; })) {
      input[argument].CopyElement(RowMajorOffset(index, sizes), value, 0);
    }
  }
  return input;
}

const absl::StatusOr<Observation>& Samples::Observed(const Module& module, int number) {
  std::unique_lock lock(mutex_);
  const auto known = observed_.find({&module, number});
  if (known != observed_.end()) return known->second;
  lock.unlock();
  const absl::StatusOr<Leaves> input = Input(number);
  absl::StatusOr<Observation> observed =
      input.ok() ? Observe(module, *input, options_.max_steps) : input.status();
  lock.lock();
  return observed_.try_emplace({&module, number}, std::move(observed)).first->second;
}

Judgement WithoutProof(int agreed, absl::string_view why_no_proof, const absl::Status& obstacle) {
  if (agreed > 0)
    return {Verdict::kTested, absl::StrCat(agreed, agreed == 1 ? " run" : " runs",
                                           " showed no fault; no proof: ", why_no_proof)};
  return {Verdict::kUnknown,
          absl::StrCat("no proof: ", why_no_proof,
                       "; no run: ", obstacle.ok() ? "none was asked for" : obstacle.message())};
}

std::string InputsText(const Arguments& arguments) {
  constexpr int64_t kMaxShownElements = 48;
  int64_t elements = 0;
  for (int leaf = 0; leaf < arguments.size() && elements <= kMaxShownElements; ++leaf)
    elements += arguments.shape(leaf).is_token() ? 0 : arguments.shape(leaf).element_count();
  if (elements > kMaxShownElements) return "";
  std::string text;
  int key = 0;
  for (const Literal& argument : arguments.Materialize()) {
    if (!argument.shape().is_token())
      absl::StrAppend(&text, "\n  arg", key++, " = ", LiteralText(argument));
  }
  return text.empty() ? "" : "\nwith the inputs" + text;
}

}  // namespace hlov
