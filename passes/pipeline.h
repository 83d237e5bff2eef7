// The driver, which runs passes by their contracts.
//
// A pass that needs a flat call graph gets one. For its other needs, the caller answers for the
// module that goes in, and it is an error if an earlier pass has lost one.
#pragma once

#include "hlov/core/ir/trace.h"
#include "hlov/passes/pass.h"

namespace hlov {

struct Pipeline {
  std::vector<Pass> passes;
  // Makes the buffer plan, if the passes leave the module ready for one.
  std::function<absl::StatusOr<BufferPlan>(const Module&)> assign_buffers;
};

// What buffer assignment needs, and what a back end needs besides.
inline constexpr Invariants kReadyForBuffers = {Invariant::kLaidOut, Invariant::kSafeInPlace,
                                                Invariant::kScheduled};
inline constexpr Invariants kReadyForCode = {Invariant::kInlined, Invariant::kExpanded};

// From the contracts alone: what holds after the passes, of a module of which `given` holds. It is
// an error if one of them comes before what it needs.
absl::StatusOr<Invariants> FollowContracts(absl::Span<const Pass> passes, Invariants given = {});

absl::Status RunPasses(absl::Span<const Pass> passes, Module& module);

// Also verifies and keeps the module after each pass. If a pass leaves a module that the verifier
// rejects, the trace ends with that one, for a checker to blame.
absl::StatusOr<Trace> RunTraced(const Pipeline& pipeline, Module module);

}  // namespace hlov
