// Cheap evidence that two terms differ, which spares the solver nearly every hopeless question.
// A fingerprint hashes a few elements of a term, with seeded values for whatever is unknown.
// Nothing is ever concluded from equal fingerprints.
#pragma once

#include "hlov/proofs/values/terms/term.h"

namespace hlov {

class Fingerprints {
 public:
  uint64_t Of(const Term& term);

 private:
  // Both give none if an element takes too many evaluations.
  std::optional<uint64_t> HashSamples(const Term& term);
  // Each round has other values for the unknowns.
  std::optional<Literal> Sample(const Term& term, int round, IntSpan index);

  // By the term's id, the round and the element's offset.
  absl::flat_hash_map<std::tuple<int, int, int64_t>, Literal> samples_;
  // By id.
  absl::flat_hash_map<int, uint64_t> fingerprints_;
  // The ids of terms that took too long to sample. They count as unknowns from then on.
  absl::flat_hash_set<int> too_costly_;
  int evaluations_left_ = 0;
};

}  // namespace hlov
