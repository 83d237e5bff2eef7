// Tests a step with a thread for each device, where its modules cannot be unrolled: devices may
// take different paths to their collectives, and so into a deadlock.
#pragma once

#include "hlov/proofs/verdict.h"

namespace hlov {

// The modules must be plain views (views.h).
Judgement TestOnDeviceThreads(const Module& before, const Module& after,
                              const CheckOptions& options, absl::string_view why_no_proof);

}  // namespace hlov
