// The memory interpreter for buffers of any size.
//
// Up to the first fault, values are those of the pure semantics, so no bytes need be kept: stamps
// say who wrote where, and lazy arrays give the few elements that decide branches, loops and start
// indices. Hazards between instructions are found as surely as with real bytes. Within one
// instruction, only a sample of the iterations is checked.
#pragma once

#include "hlov/oracles/compare/arguments.h"
#include "hlov/oracles/memory/memory_interpreter.h"

namespace hlov {

struct LazyMemoryOptions {
  const BufferPlan* plan = nullptr;
  // Must be given.
  InstructionOrder order;
  int64_t max_steps = 0;
  // An iteration to trace in each instruction that has it.
  IntList iteration;
};

// Describes the first fault of a run, if it has one.
absl::StatusOr<std::optional<std::string>> FindMemoryFaultLazily(const Module& module,
                                                                 const Arguments& arguments,
                                                                 const LazyMemoryOptions& options);

}  // namespace hlov
