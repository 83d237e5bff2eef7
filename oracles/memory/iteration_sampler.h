// The check of element_order.h, for an instruction that is too large to trace in full.
#pragma once

#include <optional>
#include <string>

#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/oracles/memory/memory_map.h"

namespace hlov {

// Computes a few elements of the result lazily, and watches which operand elements that reads.
// Describes one of those that another iteration writes. Finding none proves nothing.
//
// `operands` are the leaves of all operands. `suggested` is an iteration to try first, if the
// instruction has it.
std::optional<std::string> SampleForElementConflict(Instruction& op, const LazyArrays& operands,
                                                    const IntList& suggested,
                                                    const MemoryMap& memory, LazyHeap& heap,
                                                    LazyEvaluator& evaluator);

}  // namespace hlov
