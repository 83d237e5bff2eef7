// The witness tier's inputs, and what the interpreter makes of them.
#pragma once

#include <map>
#include <mutex>

#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// Inputs for modules of one signature: the caller's, then moderate random ones mixed with extreme
// ones and with the modules' own integer constants, plus and minus one. Several threads may share
// it.
class Samples {
 public:
  Samples(const Module& module, const CheckOptions& options);

  // Fails for a module that the interpreter cannot run within its limit.
  absl::StatusOr<Leaves> Input(int number);
  // Input zero with the hinted elements put in.
  absl::StatusOr<Leaves> InputFrom(const InputHint& hint);
  // Runs each module on each input only once, so the module must outlive this object.
  const absl::StatusOr<Observation>& Observed(const Module& module, int number);

 private:
  absl::StatusOr<Leaves> Draw(int number) const;

  const Module& module_;
  const CheckOptions& options_;
  std::vector<int64_t> constants_;
  absl::Status runnable_;
  std::mutex mutex_;
  absl::flat_hash_map<int, Leaves> inputs_;
  std::map<std::pair<const Module*, int>, absl::StatusOr<Observation>> observed_;
};

// The judgement for a claim without a proof, after `agreed` runs that showed no fault.
// `obstacle` is why the other runs, if any, failed.
Judgement WithoutProof(int agreed, absl::string_view why_no_proof, const absl::Status& obstacle);

// Arguments as HLO literals, if they are short enough to read.
std::string InputsText(const Arguments& arguments);

}  // namespace hlov
