// Cuts out the region of a guess: the ops of both sides, down to the terms that they share.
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
#include "hlov/proofs/verdict.h"

namespace hlov {

inline constexpr int kMaxGrowth = 3;

struct Region {
  std::shared_ptr<const RegionPair> modules;
  // Where the original has the inputs. None if it lacks one of them.
  std::optional<Probe> border;
  // For each input, the leaf of the entry's arguments that it is, or -1.
  std::vector<int> arguments;
  // The loops that its second side runs.
  std::vector<const Instruction*> loops;
};

// Canonical names leave out all that is particular to one place, so that equal regions are equal
// text. The modules' own names and source lines are for people.
enum class RegionNames : uint8_t { kCanonical, kOwn };

class RegionCutter {
 public:
  explicit RegionCutter(const Matcher& matcher);

  Region Cut(const Guess& guess, int growth, RegionNames names) const;

 private:
  class Border;
  class Writer;

  const Matcher::Sighting* FindInOriginal(const Term* term, const Frame& frame) const;

  const Matcher& matcher_;
  absl::flat_hash_map<const Term*, std::vector<const Matcher::Sighting*>> sightings_;
  // For each new term that is guessed to equal an old one, that one.
  absl::flat_hash_map<const Term*, const Term*> stand_ins_;
};

// One line, without layouts and metadata, and cut short if it is long.
std::string BriefText(const Instruction& op);
// Both sides, as a few lines each.
std::string RegionText(const RegionPair& region);

}  // namespace hlov
