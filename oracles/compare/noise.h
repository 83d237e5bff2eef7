// Compares the results of whole runs, for which no bound on the rounding is known.
//
// The original is run again on arguments that are moved by a few roundings. How far that moves a
// result is its noise, which takes in how the program amplifies errors. A float narrower than f32
// swallows such small moves, so a module that has one is also run with f32 in its place. Another
// run differs only where it is many times further off than any of these.
#pragma once

#include "hlov/oracles/compare/lazy_comparison.h"
#include "hlov/oracles/compare/probed_module.h"

namespace hlov {

class NoisyResults {
 public:
  // `results` are what `compiled`, which was made of `module`, gave for these arguments.
  static absl::StatusOr<NoisyResults> Measure(const Module& module, const ProbedModule& compiled,
                                              const Runner& runner, const Leaves& arguments,
                                              Leaves results);

  // The same noise around the results of a module that is nearly the same.
  NoisyResults WithResults(Leaves results) const;

  const Leaves& results() const { return results_; }
  // How far an element may be off. Infinite if even its being finite is in doubt.
  double ToleranceAt(int leaf, int64_t i) const;

  // The element that is furthest off. Under kDrift, one that is no longer NaN or infinite counts
  // too.
  std::optional<Difference> Compare(const Leaves& actual, Strictness strictness) const;

 private:
  absl::Status Add(const Leaves& other);

  Leaves results_;
  // For each result: the most that a finite element moved, and the elements that did otherwise.
  std::vector<double> noise_;
  std::vector<absl::flat_hash_set<int64_t>> unstable_;
};

}  // namespace hlov
