// The ops that talk to the host. Each is an error if `host` is null.
#pragma once

#include "hlov/core/ir/host.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// Shows the host each array in the layout that the call asks for.
absl::StatusOr<Leaves> EvaluateCustomCall(const Instruction& call,
                                          absl::Span<const Literal> operands, Host* host);
// An outfeed or a send.
absl::StatusOr<Leaves> EvaluateTransferToHost(const Instruction& op,
                                              absl::Span<const Literal> operands, Host* host);
// An infeed or a recv-done.
absl::StatusOr<Leaves> EvaluateTransferFromHost(const Instruction& op, Host* host);

}  // namespace hlov
