#include "hlov/fuzz/campaign/steering.h"

#include "hlov/fuzz/generate/profile.h"

namespace hlov {
namespace {

// Enough that a campaign of hours does not keep varying the same few modules.
constexpr size_t kExamplesPerDecision = 32;

}  // namespace

void AddExample(DecisionExamples& examples, const std::string& decision, int64_t trial) {
  std::set<int64_t>& trials = examples[decision];
  trials.insert(trial);
  if (trials.size() > kExamplesPerDecision) trials.erase(std::prev(trials.end()));
}

std::optional<int64_t> ChooseExample(const DecisionExamples& examples, int64_t trial,
                                     Random& random) {
  const int64_t horizon = trial - kSteeringLag;
  std::vector<IntList> candidates;
  IntList weights;
  for (const auto& [decision, trials] : examples) {
    const IntList seen(trials.begin(), trials.lower_bound(horizon));
    if (seen.empty()) continue;
    const int64_t trials_searched = seen.size() == kExamplesPerDecision ? seen.back() + 1 : horizon;
    weights.push_back(trials_searched / std::ssize(seen));
    candidates.push_back(seen);
  }
  if (candidates.empty()) return std::nullopt;
  return random.Choose(candidates[generator::ChooseWeighted(random, weights)]);
}

}  // namespace hlov
