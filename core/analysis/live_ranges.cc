#include "hlov/core/analysis/live_ranges.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov {
namespace {

bool ExistsBeforeStart(const Instruction& op) {
  if (op.Is(Opcode::kConstant)) return true;
  return op.Is(Opcode::kParameter) && op.parent == op.parent->module().entry();
}

// The arguments of a conditional or call live only as long as the callees use them.
bool UsesOperandsUntilItEnds(const Instruction& op) {
  if (IsControlFlow(op)) return op.Is(Opcode::kWhile);
  return !OnlyForwards(op);
}

class Timeline {
 public:
  Timeline(const Dataflow& dataflow, LiveRanges& ranges) : dataflow_(dataflow), ranges_(ranges) {}

  void Append(const Computation& computation) {
    for (Instruction* op : computation.instructions()) Append(op);
    KeepUntilNow(computation.root());
  }

 private:
  int64_t now() const { return std::ssize(ranges_.instructions); }

  void Append(Instruction* op) {
    // The selector is read before any branch runs.
    if (op->Is(Opcode::kConditional)) KeepUntilNow(op->operand(0));
    if (IsControlFlow(*op)) {
      for (const Computation* callee : op->callees) Append(*callee);
    }
    const int64_t first = ExistsBeforeStart(*op) ? LiveRanges::kBeforeStart : now();
    for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) {
      const Position result{op, leaf};
      if (dataflow_.Defines(result))
        ranges_.values[dataflow_[result]] = {.first = first, .last = now()};
    }
    if (UsesOperandsUntilItEnds(*op)) {
      for (Instruction* operand : op->operands) KeepUntilNow(operand);
    }
    ranges_.instructions.push_back(op);
  }

  void KeepUntilNow(Instruction* holder) {
    for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
      const ValueId value = dataflow_[{holder, leaf}];
      if (value != kNoValue) ranges_.values[value].last = now();
    }
  }

  const Dataflow& dataflow_;
  LiveRanges& ranges_;
};

}  // namespace

LiveRanges::LiveRanges(const Module& module, const Dataflow& dataflow)
    : values(dataflow.value_count()) {
  Timeline(dataflow, *this).Append(*module.entry());
}

}  // namespace hlov
