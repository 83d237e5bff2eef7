#include "hlov/core/analysis/live_ranges.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov {
namespace {

void KeepUntilNow(Instruction* holder, const Dataflow& dataflow, LiveRanges& ranges) {
  for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
    const ValueId value = dataflow[{holder, leaf}];
    if (value != kNoValue) ranges.values[value].last = std::ssize(ranges.instructions);
  }
}

void LayOut(const Computation& computation, const Dataflow& dataflow, LiveRanges& ranges) {
  for (Instruction* op : computation.instructions()) {
    const bool branches = IsControlFlow(*op) && !op->Is(Opcode::kWhile);
    if (op->Is(Opcode::kConditional)) KeepUntilNow(op->operand(0), dataflow, ranges);
    if (IsControlFlow(*op)) {
      for (const Computation* callee : op->callees) LayOut(*callee, dataflow, ranges);
    }
    const int64_t now = std::ssize(ranges.instructions);
    for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) {
      if (!dataflow.Defines({op, leaf})) continue;
      // Parameters and constants are there before anything runs, wherever they are listed.
      ranges.values[dataflow[{op, leaf}]] = {
          op->Is(Opcode::kConstant) ||
                  (op->Is(Opcode::kParameter) && op->parent == computation.module().entry())
              ? -1
              : now,
          now};
    }
    if (!OnlyForwards(*op) && !branches) {
      for (Instruction* operand : op->operands) KeepUntilNow(operand, dataflow, ranges);
    }
    ranges.instructions.push_back(op);
  }
  KeepUntilNow(computation.root(), dataflow, ranges);
}

}  // namespace

LiveRanges::LiveRanges(const Module& module, const Dataflow& dataflow)
    : values(dataflow.value_count()) {
  LayOut(*module.entry(), dataflow, *this);
}

}  // namespace hlov
