// Cuts out the region of a guess: the ops of both sides, down to the terms that they share.
//
// Guarantee: if the region's two modules agree on all inputs, the guess is true, given the guesses
// about smaller terms. Where the cut lies only decides whether they do agree.
//
// Terms are visited from the newest down, so each is reached only after all of its users in the
// region. One that both sides reach is an input. For divide(x, two) against multiply(x, half), with
// x = exp(y), that gives
//
//   before: p0 = parameter(0)  divide(p0, two)       after: p0 = parameter(0)  multiply(p0, half)
//
// Inputs are free, so p0 may be negative though x never is. A region that fails is cut again with
// more growth, which takes in the cheap ops that produce its inputs.
#pragma once

#include "hlov/proofs/values/regions/matcher.h"
#include "hlov/proofs/values/regions/region_writer.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

inline constexpr int kMaxGrowth = 3;

// For each input of a region, the leaf of the entry's arguments that it is, if it is one.
using EntryArguments = std::vector<std::optional<int>>;

struct Region {
  std::shared_ptr<const RegionPair> modules;
  // Where the original has the inputs. None if it lacks one of them.
  std::optional<Probe> border;
  EntryArguments entry_arguments;
  // The loops that its second side runs.
  Terms loops;
};

class RegionCutter {
 public:
  // For a matcher whose symbolic run is over.
  explicit RegionCutter(const Matcher& matcher);

  // `growth` is from 0 to kMaxGrowth.
  Region Cut(const Guess& guess, int growth, RegionNames names) const;

 private:
  class Interior;

  bool IsInOriginal(const Term* term) const { return occurrences_.contains(term); }
  const Matcher::Occurrence* FindInOriginal(const Term* term, const MatchFrame& frame) const;

  const Matcher& matcher_;
  absl::flat_hash_map<const Term*, std::vector<const Matcher::Occurrence*>> occurrences_;
  // For each new term that is guessed to equal an old one, that one.
  absl::flat_hash_map<const Term*, const Term*> stand_ins_;
};

}  // namespace hlov
