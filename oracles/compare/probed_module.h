// Runs a whole module with a runner, and shows values from inside it.
//
// A copy of the module gets a custom call wherever a value is wanted, and one in each loop's
// condition, through which a run that does not end is stopped.
#pragma once

#include "hlov/oracles/compare/runner.h"

namespace hlov {

// The way from the entry to one use of a computation: each call site, and which of its callees.
using CallPath = std::vector<std::pair<const Instruction*, int>>;

struct ProbedValue {
  CallPath path;
  Position position;
};

// Shows its values each time that the computation at `path` runs. Those from other computations are
// the latest.
struct Probe {
  CallPath path;
  std::vector<ProbedValue> values;
};

// The work of a run, counted as the interpreter's steps in the trips of its loops.
inline constexpr int64_t kMaxWorkInLoops = 50'000'000'000;

class ProbedModule {
 public:
  using Watch = std::function<void(int probe, const Leaves& values)>;

  static absl::StatusOr<ProbedModule> Create(const Module& module, std::vector<Probe> probes,
                                             const Runner& runner);

  // Gives the results, followed by what the module sent to the host.
  absl::StatusOr<Leaves> Run(const Leaves& arguments, const Watch& watch = nullptr) const;

 private:
  // What one of the added custom calls is for.
  struct Tap {
    // For the tap in a loop: the work of one trip.
    int64_t work = 0;
    int probe = -1;
    // For each operand, which of the probe's values it is.
    std::vector<int> values;
    bool shows_probe = false;
  };
  class Instrumenter;
  class TapHost;

  std::vector<Tap> taps_;
  std::vector<size_t> value_counts_;
  RunnableModule run_;
};

}  // namespace hlov
