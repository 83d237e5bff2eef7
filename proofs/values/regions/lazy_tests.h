// Tests two modules against each other at their real shapes, on a series of arguments. A run is
// lazy: it computes only the elements that it compares, so its cost does not follow the sizes.
#pragma once

#include "hlov/oracles/compare/lazy_comparison.h"
#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

struct TestPlan {
  // Tried first, in this order.
  std::vector<Arguments> arguments;
  // The solver's models, each of which is put into drawn arguments.
  std::vector<InputHint> hints;
  // Elements worth a look in every run.
  std::vector<IntList> indices;
  // The limit for one module in one run.
  int64_t max_steps = 0;
  // About how much work a run is worth. Cheaper runs are made more often.
  int64_t steps_per_run = 0;
  // Draws at least this many sets of arguments, whatever they cost.
  int least_draws = 2;
  // Gives up after this many runs that reached the limit.
  int max_overruns = 3;
};

struct TestResults {
  // True if runs agreed on every output, and nothing was left unseen or unfinished.
  bool passed() const { return runs > 0 && !difference && blind_spot.ok(); }

  std::optional<Difference> difference;
  // The arguments that showed it.
  std::optional<Arguments> witness;
  // How many sets of arguments were drawn.
  int draws = 0;
  // Those that compared something, and how many elements.
  int runs = 0;
  int64_t elements = 0;
  // What the runs did not see.
  absl::Status blind_spot;
  // The blind spot is a loop of the result that went on where the original ended.
  bool may_not_end = false;
};

Strictness StrictnessOf(const CheckOptions& options);

TestResults TestLazily(const Module& before, const Module& after, const TestPlan& plan,
                       const CheckOptions& options);

}  // namespace hlov
