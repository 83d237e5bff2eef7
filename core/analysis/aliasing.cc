#include "hlov/core/analysis/aliasing.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov {

Aliasing::Aliasing(const Module& module, const Dataflow& dataflow)
    : parents_(dataflow.value_count()) {
  absl::c_iota(parents_, 0);
  const auto merge = [&](Position a, Position b) {
    if (dataflow[a] != kNoValue) Merge(dataflow[a], dataflow[b]);
  };
  for (const Donation& donation : module.donations()) {
    merge({module.entry()->root(), donation.output_leaf}, donation.parameter);
  }
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (Instruction* op : computation->instructions()) {
      for (const InPlaceUpdate& update : InPlaceUpdates(*op))
        merge({op, update.leaf}, update.target.In(*op));
      if (!IsControlFlow(*op)) continue;
      InstructionList partners;
      if (op->Is(Opcode::kWhile)) {
        partners = {op->operand(0), op->condition()->parameter(0), op->body()->parameter(0),
                    op->body()->root()};
      } else {
        for (const Computation* callee : op->callees) partners.push_back(callee->root());
      }
      for (Instruction* partner : partners) {
        for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf)
          merge({op, leaf}, {partner, leaf});
      }
    }
  }
}

ValueId Aliasing::BufferOf(ValueId value) {
  while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
  return value;
}

void Aliasing::Merge(ValueId a, ValueId b) {
  a = BufferOf(a);
  b = BufferOf(b);
  parents_[std::max(a, b)] = std::min(a, b);
}

}  // namespace hlov
