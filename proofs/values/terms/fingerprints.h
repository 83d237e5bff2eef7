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
  std::optional<Literal> Sample(const Term& term, int round, IntSpan index);

  absl::flat_hash_map<std::tuple<int, int, int64_t>, Literal> samples_;
  absl::flat_hash_map<int, uint64_t> fingerprints_;
  // Terms that took too long to sample are unknowns from then on.
  absl::flat_hash_set<int> given_up_;
  int budget_ = 0;
};

}  // namespace hlov
