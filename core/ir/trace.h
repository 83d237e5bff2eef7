// The record of one compilation, which is all that a checker gets to see. Plain data.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/invariants.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// The name under which a plan is judged, as if making it were a pass.
inline constexpr absl::string_view kBufferAssignmentStep = "buffer-assignment";

inline constexpr absl::string_view kCodeGeneration = "code-generation";
inline constexpr absl::string_view kFirstSteps = "first-steps";
inline constexpr absl::string_view kUnfinished = "unfinished";

// A part of a compilation that no step covers.
struct Unchecked {
  std::string what;
  std::string reason;
};

struct Trace {
  struct Step {
    std::string pass;
    // The module after the pass: the same object as before it, if the pass changed nothing.
    std::shared_ptr<const Module> module;
    // What is to be checked of it. A step says what must hold, and never why it does.
    Invariants must_hold;
    // Float results may move by their rounding errors.
    bool may_round = false;
    // It groups ops into fusions, and each new one must be safe in place on its own.
    bool forms_fusions = false;
  };

  const Module& output() const { return steps.empty() ? *input : *steps.back().module; }

  std::shared_ptr<const Module> input;
  std::vector<Step> steps;
  // The plan for output(), if the compilation got that far.
  std::optional<BufferPlan> plan;
  // XLA's passes promise less than hlov's: some extend the header, and layouts need not agree
  // between them.
  bool from_xla = false;
  // If not empty, why the steps end early or the plan is missing.
  std::string unreadable;
  // What a dump does not hold.
  std::vector<Unchecked> unchecked;
};

}  // namespace hlov
