// Runs a module in real bytes, with its layouts, in buffers shared as the in-place contract or a
// plan says. It remembers which value last wrote each byte, and stops at the first read of anything
// else, or write to read-only memory.
#pragma once

#include <functional>
#include <string>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/buffer_plan.h"
#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {

// Gives the order for one run of a computation.
using InstructionOrder = std::function<std::vector<Instruction*>(const Computation&)>;

// Another order that data and control edges allow, each time that it is asked.
InstructionOrder RandomOrders(uint64_t seed);
// A copy of the module that lists each computation in such an order.
Module InRandomOrder(const Module& module, uint64_t seed);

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
