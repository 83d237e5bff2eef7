#include "hlov/core/analysis/dataflow.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {

Dataflow::Dataflow(const Module& module) {
  int positions = 0;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    first_instruction_[computation] = static_cast<int>(first_leaf_.size());
    for (const Instruction* op : computation->instructions()) {
      first_leaf_.push_back(positions);
      positions += op->shape.leaf_count();
    }
  }
  held_.resize(positions);
  // A walk learns which slots are passed through only after it has given them values of their own.
  for (size_t known = ~size_t{0};
       std::exchange(known, passed_through_.size()) != passed_through_.size();) {
    definitions_.clear();
    for (Instruction* parameter : module.entry()->parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) Define({parameter, leaf});
    }
    Walk(*module.entry());
  }
}

bool Dataflow::IsConstant(ValueId value) const {
  const auto [op, leaf] = definition(value);
  if (IsControlFlow(*op) && op->callees.size() == 1)
    return IsConstant((*this)[{op->callee()->root(), leaf}]);
  return op->Is(Opcode::kConstant);
}

void Dataflow::Define(Position position) {
  const bool has_bytes = position.shape().byte_size() > 0;
  At(position) = has_bytes ? value_count() : kNoValue;
  if (has_bytes) definitions_.push_back(position);
}

void Dataflow::Walk(const Computation& computation) {
  for (Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kWhile)) {
      WalkLoop(*op);
    } else if (IsControlFlow(*op)) {
      WalkBranches(*op);
    } else if (!op->Is(Opcode::kParameter)) {
      int leaf = 0;
      for (const OperandLeaf& source : Forwarded(*op)) At({op, leaf++}) = At(source.In(*op));
      for (; leaf < op->shape.leaf_count(); ++leaf) Define({op, leaf});
    }
  }
}

void Dataflow::WalkLoop(Instruction& loop) {
  const auto enter = [&](Instruction* state, int leaf) {
    if (!passed_through_.contains({&loop, leaf})) return Define({state, leaf});
    At({state, leaf}) = At({loop.operand(0), leaf});
  };
  for (const Computation* callee : loop.callees) {
    for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf) enter(callee->parameter(0), leaf);
    Walk(*callee);
  }
  for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf) {
    if (At({loop.body()->root(), leaf}) == At({loop.body()->parameter(0), leaf}))
      passed_through_.insert({&loop, leaf});
    enter(&loop, leaf);
  }
}

void Dataflow::WalkBranches(Instruction& op) {
  const ValueId first_inner = value_count();
  for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
    for (Instruction* parameter : op.callees[i]->parameters()) {
      Instruction* argument = ArgumentFor(op, i, parameter->parameter_number);
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf)
        At({parameter, leaf}) = At({argument, leaf});
    }
    Walk(*op.callees[i]);
  }
  absl::flat_hash_map<std::vector<ValueId>, ValueId> joins;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    std::vector<ValueId> returned;
    returned.reserve(op.callees.size());
    for (const Computation* callee : op.callees) returned.push_back(At({callee->root(), leaf}));
    if (returned[0] < first_inner && absl::c_count(returned, returned[0]) == std::ssize(returned)) {
      At({&op, leaf}) = returned[0];
      continue;
    }
    const auto [join, is_new] = joins.try_emplace(returned, value_count());
    if (is_new) Define({&op, leaf});
    At({&op, leaf}) = join->second;
  }
}

std::vector<bool> OverwrittenValues(const Module& module, const Dataflow& dataflow) {
  std::vector<bool> overwritten(dataflow.value_count());
  const auto mark = [&](Position position) {
    if (dataflow[position] != kNoValue) overwritten[dataflow[position]] = true;
  };
  for (const Donation& donation : module.donations()) mark(donation.parameter);
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (Instruction* op : computation->instructions()) {
      for (const InPlaceUpdate& update : InPlaceUpdates(*op)) mark(update.target.In(*op));
      for (int leaf = 0; op->Is(Opcode::kWhile) && leaf < op->shape.leaf_count(); ++leaf) {
        if (!dataflow.Defines({op, leaf})) continue;
        mark({op->operand(0), leaf});
        mark({op->body()->parameter(0), leaf});
      }
    }
  }
  return overwritten;
}

}  // namespace hlov
