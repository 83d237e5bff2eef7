#include "hlov/proofs/samples.h"

#include <cmath>

#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/inputs.h"

namespace hlov {
namespace {

// Drawing and comparing larger inputs would use up any budget before the first run.
constexpr int64_t kMaxInputBytes = 256 << 20;

}  // namespace

Samples::Samples(const Module& module, const CheckOptions& options)
    : module_(module), options_(options) {
  NoteConstantsOf(module);
}

void Samples::NoteConstantsOf(const Module& module) {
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
  if (options_.first_input && number == 0) return *options_.first_input;
  if (const auto known = inputs_.find(number); known != inputs_.end()) return known->second;
  if (Shape::Tuple(module_.entry_layout().parameters).byte_size() > kMaxInputBytes)
    return OverLimit("the inputs are too large to run");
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
  return inputs_[number] = std::move(input);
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
  const auto [known, is_new] = observed_.try_emplace({&module, number});
  if (is_new) {
    const absl::StatusOr<Leaves> input = Input(number);
    known->second = input.ok() ? Observe(module, *input, options_.max_steps) : input.status();
  }
  return known->second;
}

Judgement WithoutProof(int agreed, absl::string_view why_no_proof, const absl::Status& obstacle) {
  if (agreed > 0)
    return {Verdict::kTested, absl::StrCat(agreed, agreed == 1 ? " run" : " runs",
                                           " showed no fault; no proof: ", why_no_proof)};
  return {Verdict::kUnknown,
          absl::StrCat("no proof: ", why_no_proof,
                       "; no run: ", obstacle.ok() ? "none was asked for" : obstacle.message())};
}

std::string InputsText(const Leaves& arguments) {
  constexpr int64_t kMaxShownElements = 48;
  std::string text;
  int64_t elements = 0;
  int key = 0;
  for (const Literal& argument : arguments) {
    if (argument.shape().is_token()) continue;
    if ((elements += argument.size()) > kMaxShownElements) return "";
    absl::StrAppend(&text, "\n  arg", key++, " = ", LiteralText(argument));
  }
  return text.empty() ? "" : "\nwith the inputs" + text;
}

}  // namespace hlov
