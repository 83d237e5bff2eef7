// Runs a module in real memory, to show a hazard that the analysis found, or to catch the analysis
// out where it found none.
#pragma once

#include "hlov/proofs/buffers/hazards.h"
#include "hlov/proofs/samples.h"

namespace hlov {

struct MemoryUnderTest {
  const Module& module;
  // Null for the buffers that the in-place contract shares.
  const BufferPlan* plan;
  Samples& samples;
  // What a message calls the module's arguments.
  absl::string_view inputs_noun;
};

// Refuted if a run shows a fault, and otherwise tested or unknown.
Judgement ReplayHazard(const Hazard& hazard, const MemoryUnderTest& subject,
                       const CheckOptions& options);

// For a module that has been proved safe. Proved, unless one of `runs_when_proved` runs says not.
Judgement DoubleCheckSafety(const MemoryUnderTest& subject, const CheckOptions& options);

}  // namespace hlov
