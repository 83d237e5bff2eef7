// Runs a module in real bytes, with its layouts, in buffers that are shared as the in-place
// contract or a plan says.
//
// Beside its bytes, each value has a stamp, which its write leaves on the memory. The run stops at
// the first read that finds another stamp, write to read-only memory, or conflict between the
// iterations of one instruction. So a hazard shows even if the bytes happen to be right.
#pragma once

#include <optional>
#include <string>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/buffer_plan.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/orders.h"

namespace hlov {

struct MemoryRunOptions {
  InterpreterOptions interpreter;
  const BufferPlan* plan = nullptr;
  // The listed order if this is empty.
  InstructionOrder order;
};

struct MemoryRun {
  // What went wrong, if anything. There are no results then.
  std::optional<std::string> fault;
  Leaves results;
};

absl::StatusOr<MemoryRun> RunInMemory(const Module& module, absl::Span<const Literal> arguments,
                                      const MemoryRunOptions& options = {});

}  // namespace hlov
