// The ops that exchange data between devices.
#pragma once

#include "hlov/core/base/rendezvous.h"
#include "hlov/core/ir/devices.h"
#include "hlov/oracles/interpreter/applied_ops.h"

namespace hlov {

// The result of a collective, or what the done of this start will give. `device` is null if there
// is only one.
absl::StatusOr<Leaves> EvaluateCollective(const Instruction& op, const Collective& collective,
                                          absl::Span<const Literal> operands,
                                          const DeviceThread* device, Applier& applier);

}  // namespace hlov
