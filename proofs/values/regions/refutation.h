// From a region that differs to arguments of the whole module that show it.
//
// A runner runs the original and captures the values at the region's border, and the interpreter
// replays the region on them. If it differs there, the runner also runs the result. The step is
// refuted only if both the region and the module's outputs differ, so that neither a wrong guess
// about the region nor a fault of the runner can refute a step alone.
#pragma once

#include "hlov/proofs/replay.h"
#include "hlov/proofs/values/regions/region_checker.h"

namespace hlov {

// A region that differs on values which the module really gave it.
struct BorderDifference {
  // Its place in the list of regions.
  int region;
  Difference difference;
};

// The original of a step, with a probe at the border of each region.
class WatchedModule {
 public:
  // The regions must outlive it.
  static absl::StatusOr<WatchedModule> Create(const Module& module,
                                              std::vector<const LocatedRegion*> regions,
                                              const CheckOptions& options);

  struct Run {
    Leaves results;
    // The first region in the list that differed.
    std::optional<BorderDifference> difference;
  };
  absl::StatusOr<Run> RunAndReplay(const Leaves& arguments, Strictness strictness) const;

  const ProbedModule& module() const { return module_; }

 private:
  ProbedModule module_;
  std::vector<const LocatedRegion*> regions_;
  // For each probe, the number of its region.
  std::vector<int> probed_;
  int64_t max_steps_ = 0;
};

Runner RunnerOf(const CheckOptions& options);

// The arguments, with those that are inputs of the suspect replaced by its witness.
Arguments WithWitnessOf(const Suspect& suspect, Arguments arguments);

// For a step whose outputs differ, as `outputs` says, because of this region.
Refutation RefutationAt(const LocatedRegion& region, const Difference& in_region,
                        absl::string_view outputs, const Arguments& witness);

// A refutation, or why none was found.
absl::StatusOr<Refutation> RefuteByRunning(const Module& before, const Module& after,
                                           const std::vector<Suspect>& suspects,
                                           const CheckOptions& options);

}  // namespace hlov
