// Checks a step by its regions: matcher.h guesses which values the two modules have in common, and
// region.h cuts out the ops behind each guess. Each region is proved if it can be, and otherwise
// tested alone.
//
// Guarantee: `proved` only if the symbolic run met all its obligations, every region was proved bit
// for bit, and no loop or elided constant was taken on trust. `proved-real` is the same with some
// regions proved for real numbers. It never says `refuted`.
//
// A region that differs may only lack facts about its inputs, so it first grows by their producers.
// It may also end too early, at a name that misled the matcher. Then its guess is rejected and
// there is another round, in which the region reaches on to its users. What still differs is a
// suspect: a fault, if some input of the whole module gets there (refutation.h).
#pragma once

#include <future>
#include <mutex>

#include "hlov/proofs/values/regions/lazy_tests.h"
#include "hlov/proofs/values/regions/region.h"
#include "hlov/proofs/workers.h"

namespace hlov {

// A region without a proof, and where it is.
struct LocatedRegion {
  Region region;
  // The value in the step's result.
  Position position;
};

struct Suspect : LocatedRegion {
  Difference difference;
  // Inputs on which the region differs at its widest, which of the entry's arguments they are, and
  // the element that differs.
  Arguments witness;
  EntryArguments witness_arguments;
  IntList witness_index;
};

struct RegionReport {
  // Proved, proved-real or tested, as the weakest region is. Otherwise unknown.
  Verdict verdict = Verdict::kUnknown;
  // What was run, or what stood in the way.
  std::string reason;
  // The smallest first.
  std::vector<Suspect> suspects;
  // One that could not be tested, or else one that was.
  std::optional<LocatedRegion> weakest;
  // A loop in a region went on where the original's ended.
  bool may_not_end = false;
  // True if the symbolic run paired all effects. If not, their results look like differences.
  bool is_matched = false;
  // Only if they were asked for: all that are not proved bit for bit.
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
  // What is known of one region.
  struct Evidence {
    bool holds() const { return is_proved || is_proved_real || tests.passed(); }
    bool differs() const { return tests.difference.has_value(); }

    bool is_proved = false;
    // And no test showed a difference.
    bool is_proved_real = false;
    TestResults tests;
  };
  class Round;

  static Evidence Examine(const RegionPair& region, const CheckOptions& options,
                          const TestPlan& plan);
  // The same, but each distinct region is examined once, by the first thread that asks. The result
  // lives as long as this object.
  const Evidence& ExamineOnce(const RegionPair& region, const CheckOptions& options,
                              const TestPlan& plan);

  Workers& workers_;
  std::mutex mutex_;
  // By the text of the region, and the options that bear on its tests.
  absl::flat_hash_map<std::string, std::shared_future<Evidence>> examined_;
};

}  // namespace hlov
