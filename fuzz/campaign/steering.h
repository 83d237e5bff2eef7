// Steers a campaign toward the decisions that its passes rarely make.
//
// For each decision, the campaign keeps the numbers of the first few trials that made it. How far
// apart those lie says how rare it is: examples at 3, 5, 8 and 9 make a common one, and a single
// one among 900 trials a rare one. A steered trial picks a decision, the rarer the likelier, and
// draws one of its examples again with a single choice changed. So it is valid by construction too.
//
// Trial n sees only the examples before n - kSteeringLag, which the campaign has finished by then.
// It is therefore the same for any number of jobs, and after an interruption.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "hlov/core/base/random.h"

namespace hlov {

inline constexpr int64_t kSteeringLag = 256;

// By decision, the numbers of trials.
using DecisionExamples = std::map<std::string, std::set<int64_t>>;

// The outcome does not depend on the order of the calls.
void AddExample(DecisionExamples& examples, const std::string& decision, int64_t trial);

// The number of an earlier trial for this one to vary, if it sees any.
std::optional<int64_t> ChooseExample(const DecisionExamples& examples, int64_t trial,
                                     Random& random);

}  // namespace hlov
