// Runs a claim on concrete inputs: to refute it, to test it where there is no proof, or to catch
// the prover out where there is one. Each check says what one run is, and this keeps the count.
#pragma once

#include <absl/functional/function_ref.h>

#include "hlov/proofs/verdict.h"

namespace hlov {

// A fault, and arguments that show it.
struct Refutation {
  std::string description;
  Arguments witness;
  // The region that the description shows, if it shows one.
  std::shared_ptr<const RegionPair> region;
};

Judgement Refuted(Refutation refutation);

// The judgement for a claim without a proof, after `agreed` runs that showed no fault.
// `obstacle` is why the other runs, if any, failed.
Judgement WithoutProof(int agreed, absl::string_view why_no_proof, const absl::Status& obstacle);

// What one run showed. The default is nothing: the run was left out, or may not be compared.
struct RunOutcome {
  static RunOutcome Inconclusive() { return {}; }
  static RunOutcome Agreed() { return {.agreed = true}; }
  static RunOutcome Showed(Refutation refutation) { return {.refutation = std::move(refutation)}; }

  bool agreed = false;
  std::optional<Refutation> refutation;
};

class RunSeries {
 public:
  // Calls run(0), run(1) and so on, up to `count` times. An error is a run that could not be made.
  // The series ends at a refutation or after a few errors, and later calls then do nothing.
  void Run(int64_t count, absl::FunctionRef<absl::StatusOr<RunOutcome>(int)> run);

  int agreed() const { return agreed_; }
  // The first error.
  const absl::Status& obstacle() const { return obstacle_; }
  const std::optional<Refutation>& refutation() const { return refutation_; }

 private:
  int agreed_ = 0;
  int failed_ = 0;
  absl::Status obstacle_;
  std::optional<Refutation> refutation_;
};

// Arguments for a fault that any would show, or to fill in around those that matter.
Arguments AnyArguments(const Module& module, uint64_t seed);

// The last lines of a description: the arguments as HLO literals, if they are short enough to read.
std::string InputsText(const Arguments& arguments, absl::string_view noun = "inputs");

// Such as `1 run` or `2 runs`.
std::string CountOf(int64_t count, absl::string_view noun);

}  // namespace hlov
