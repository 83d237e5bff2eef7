#include "hlov/core/analysis/aliasing.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov {
namespace {

// The instructions that share their buffers with a while, conditional or call, leaf by leaf.
InstructionList SharingWithResult(const Instruction& op) {
  if (op.Is(Opcode::kWhile)) {
    return {op.operand(0), op.condition()->parameter(0), op.body()->parameter(0),
            op.body()->root()};
  }
  InstructionList roots;
  for (const Computation* callee : op.callees) roots.push_back(callee->root());
  return roots;
}

}  // namespace

Aliasing::Aliasing(const Module& module, const Dataflow& dataflow)
    : parents_(dataflow.value_count()) {
  absl::c_iota(parents_, 0);
  const auto merge = [&](Position a, Position b) {
    if (dataflow[a] != kNoValue) Merge(dataflow[a], dataflow[b]);
  };
  for (const Donation& donation : module.donations())
    merge({module.entry()->root(), donation.output_leaf}, donation.parameter);
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (Instruction* op : computation->instructions()) {
      for (const InPlaceUpdate& update : InPlaceUpdates(*op))
        merge({op, update.leaf}, update.target.In(*op));
      if (!IsControlFlow(*op)) continue;
      for (Instruction* sharer : SharingWithResult(*op)) {
        for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) merge({op, leaf}, {sharer, leaf});
      }
    }
  }
}

ValueId Aliasing::BufferOf(ValueId value) {
  while (parents_[value] != value) {
    // Halves the path on the way up.
    const ValueId grandparent = parents_[parents_[value]];
    parents_[value] = grandparent;
    value = grandparent;
  }
  return value;
}

void Aliasing::Merge(ValueId a, ValueId b) {
  const ValueId first = BufferOf(a);
  const ValueId second = BufferOf(b);
  parents_[std::max(first, second)] = std::min(first, second);
}

}  // namespace hlov
