#include "hlov/proofs/replay.h"

#include "hlov/core/text/literal_text.h"

namespace hlov {
namespace {

// A run that fails has mostly hit the step limit, so it is slow and tells nothing.
constexpr int kMaxFailedRuns = 3;
// A few lines of a terminal.
constexpr int64_t kMaxShownElements = 48;

bool IsShortEnoughToShow(const Arguments& arguments) {
  int64_t elements = 0;
  for (int leaf = 0; leaf < arguments.size(); ++leaf) {
    if (!arguments.shape(leaf).is_token()) elements += arguments.shape(leaf).element_count();
    if (elements > kMaxShownElements) return false;
  }
  return true;
}

}  // namespace

Judgement Refuted(Refutation refutation) {
  return {.verdict = Verdict::kRefuted,
          .reason = std::move(refutation.description),
          .witness = std::move(refutation.witness),
          .region = std::move(refutation.region)};
}

Judgement WithoutProof(int agreed, absl::string_view why_no_proof, const absl::Status& obstacle) {
  if (agreed > 0) {
    return {.verdict = Verdict::kTested,
            .reason =
                absl::StrCat(CountOf(agreed, "run"), " showed no fault; no proof: ", why_no_proof)};
  }
  const absl::string_view why_no_run = obstacle.ok() ? "none was asked for" : obstacle.message();
  return Unknown(absl::StrCat("no proof: ", why_no_proof, "; no run: ", why_no_run));
}

void RunSeries::Run(int64_t count, absl::FunctionRef<absl::StatusOr<RunOutcome>(int)> run) {
  for (int number = 0; number < count; ++number) {
    if (refutation_ || failed_ == kMaxFailedRuns) return;
    absl::StatusOr<RunOutcome> outcome = run(number);
    if (!outcome.ok()) {
      ++failed_;
      obstacle_.Update(outcome.status());
    } else if (outcome->refutation) {
      refutation_ = std::move(outcome->refutation);
    } else if (outcome->agreed) {
      ++agreed_;
    }
  }
}

Arguments AnyArguments(const Module& module, uint64_t seed) {
  return {module, InputDistribution(), seed, NotableValues()};
}

std::string InputsText(const Arguments& arguments, absl::string_view noun) {
  if (!IsShortEnoughToShow(arguments)) return "";
  std::string lines;
  int number = 0;
  for (const Literal& argument : arguments.Materialize()) {
    if (argument.shape().is_token()) continue;
    absl::StrAppend(&lines, "\n  arg", number, " = ", LiteralText(argument));
    ++number;
  }
  if (number == 0) return "";
  return absl::StrCat("\nwith the ", noun, lines);
}

std::string CountOf(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace hlov
