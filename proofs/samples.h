// The inputs on which whole modules are run, and what the interpreter makes of them.
#pragma once

#include <map>
#include <mutex>

#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

// The seed of one run. Neighbouring seeds of the caller's share no run.
uint64_t SeedOfRun(const CheckOptions& options, int run);

// A numbered series of inputs for modules of one signature. The caller's comes first. Then four
// kinds take turns: moderate values or one special float throughout, whole numbers whose sums are
// exact, extreme values, and the module's own integer constants. Several threads may share it.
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
  void PlaceNearConstants(Leaves& input, int round, uint64_t seed) const;

  const Module& module_;
  const CheckOptions& options_;
  // The module's integer scalars, largest first: random inputs cover the small ones anyway.
  std::vector<int64_t> constants_;
  absl::Status fits_interpreter_;
  std::mutex mutex_;
  absl::flat_hash_map<int, Leaves> inputs_;
  std::map<std::pair<const Module*, int>, absl::StatusOr<Observation>> observed_;
};

}  // namespace hlov
