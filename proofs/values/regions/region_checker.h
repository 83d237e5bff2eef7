// Checks a step by its regions. Each is proved if it can be, and otherwise tested alone.
//
// A region that differs may only lack facts about its inputs, so it first grows by their producers.
// It may also end too early, at a name that misled the matcher, so it then grows by its users. What
// still differs is a suspect: a fault, if some input of the whole module gets there.
#pragma once

#include <future>
#include <mutex>

#include "hlov/proofs/check/workers.h"
#include "hlov/proofs/values/regions/lazy_tests.h"
#include "hlov/proofs/values/regions/region.h"

namespace hlov {

// A region without a proof, and where it is.
struct LocatedRegion {
  Region region;
  // The value in the step's result.
  Position position;
};

struct Suspect : LocatedRegion {
  Difference difference;
  // Inputs on which the region differs at its widest, and the arguments that they are, as in
  // Region.
  Arguments witness;
  std::vector<int> witness_arguments;
  IntList witness_index;
};

struct RegionReport {
  // Proved or tested, as the weakest region is. Otherwise unknown.
  Verdict verdict = Verdict::kUnknown;
  // What was run, or what stood in the way.
  std::string reason;
  // The smallest first.
  std::vector<Suspect> suspects;
  // One that could not be tested, or else one that was.
  std::optional<LocatedRegion> weakest;
  bool may_not_end = false;
  // False if effects could not be paired. Their results then look like differences.
  bool is_matched = true;
  // Only if they were asked for: all that have no proof.
  std::vector<LocatedRegion> unproved;
};

// Remembers each region's verdict, for all steps and modules. Several threads may share it.
class RegionChecker {
 public:
  explicit RegionChecker(Workers& workers) : workers_(workers) {}

  enum class Listing : uint8_t { kSuspects, kAllUnproved };
  // Calls may differ in `may_round`, but in no other option that bears on a verdict.
  RegionReport Check(const Module& before, const Module& after, const CheckOptions& options,
                     Listing listing = Listing::kSuspects);

 private:
  struct Finding {
    bool holds() const { return proved || tests.passed(); }

    bool proved = false;
    TestResults tests;
  };
  class Round;

  static Finding Examine(const RegionPair& region, const CheckOptions& options,
                         const TestPlan& plan);
  std::shared_future<Finding> Judge(const RegionPair& region, const CheckOptions& options,
                                    const TestPlan& plan);

  Workers& workers_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_future<Finding>> known_;
};

// Such as `add.3 (add from model.py:12)`, with the first source line that the region has.
std::string DescribeRegion(const LocatedRegion& located);
std::string SourceLineOf(const LocatedRegion& located);

}  // namespace hlov
