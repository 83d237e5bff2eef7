#include "hlov/core/analysis/dataflow.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {

Dataflow::Dataflow(const Module& module) {
  NumberPositions(module);
  // A visit finds that a slot is passed through only after it has given that slot a phi, and an
  // outer loop's slot may be passed through only once an inner one's is. The set only grows, so
  // this ends.
  size_t known_before = 0;
  do {
    known_before = passed_through_.size();
    VisitModule(module);
  } while (passed_through_.size() > known_before);
}

bool Dataflow::IsConstant(ValueId value) const {
  const auto [op, leaf] = definition(value);
  const bool has_one_callee = IsControlFlow(*op) && op->callees.size() == 1;
  if (has_one_callee) return IsConstant((*this)[{op->callee()->root(), leaf}]);
  return op->Is(Opcode::kConstant);
}

void Dataflow::NumberPositions(const Module& module) {
  int position_count = 0;
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    first_instruction_[computation] = static_cast<int>(first_position_.size());
    for (const Instruction* op : computation->instructions()) {
      first_position_.push_back(position_count);
      position_count += op->shape.leaf_count();
    }
  }
  held_.resize(position_count);
}

void Dataflow::Define(Position position) {
  if (position.shape().byte_size() == 0) {
    held_[NumberOf(position)] = kNoValue;
    return;
  }
  held_[NumberOf(position)] = value_count();
  definitions_.push_back(position);
}

void Dataflow::VisitModule(const Module& module) {
  definitions_.clear();
  for (Instruction* parameter : module.entry()->parameters()) {
    for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) Define({parameter, leaf});
  }
  VisitComputation(*module.entry());
}

// The caller has given the parameters their values.
void Dataflow::VisitComputation(const Computation& computation) {
  for (Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kWhile)) {
      VisitLoop(*op);
    } else if (IsControlFlow(*op)) {
      VisitConditionalOrCall(*op);
    } else if (!op->Is(Opcode::kParameter)) {
      VisitOp(*op);
    }
  }
}

void Dataflow::VisitOp(Instruction& op) {
  const std::vector<OperandLeaf> forwarded = Forwarded(op);
  const int first = FirstForwardedLeaf(op);
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    if (leaf >= first && leaf - first < std::ssize(forwarded)) {
      Forward({&op, leaf}, forwarded[leaf - first].In(op));
    } else {
      Define({&op, leaf});
    }
  }
}

void Dataflow::VisitLoop(Instruction& loop) {
  for (const Computation* callee : loop.callees) {
    VisitLoopState(loop, callee->parameter(0));
    VisitComputation(*callee);
  }
  const Computation& body = *loop.body();
  for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf) {
    const ValueId received = (*this)[{body.parameter(0), leaf}];
    const ValueId returned = (*this)[{body.root(), leaf}];
    if (returned == received) passed_through_.insert({&loop, leaf});
  }
  VisitLoopState(loop, &loop);
}

// `state` is the parameter of the condition or body, or the loop itself.
void Dataflow::VisitLoopState(Instruction& loop, Instruction* state) {
  for (int leaf = 0; leaf < loop.shape.leaf_count(); ++leaf) {
    if (passed_through_.contains({&loop, leaf})) {
      Forward({state, leaf}, {loop.operand(0), leaf});
    } else {
      Define({state, leaf});
    }
  }
}

void Dataflow::VisitConditionalOrCall(Instruction& op) {
  const ValueId first_inner_value = value_count();
  for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
    for (Instruction* parameter : op.callees[i]->parameters()) {
      Instruction* argument = ArgumentFor(op, i, parameter->parameter_number);
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf)
        Forward({parameter, leaf}, {argument, leaf});
    }
    VisitComputation(*op.callees[i]);
  }
  JoinResults(op, first_inner_value);
}

// A leaf needs no phi if all callees return the same value of the caller's. Leaves that join the
// same values share one.
void Dataflow::JoinResults(Instruction& op, ValueId first_inner_value) {
  absl::flat_hash_map<std::vector<ValueId>, Position> phis;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const Position result{&op, leaf};
    std::vector<ValueId> returned;
    returned.reserve(op.callees.size());
    for (const Computation* callee : op.callees)
      returned.push_back((*this)[{callee->root(), leaf}]);

    const bool all_agree = absl::c_count(returned, returned[0]) == std::ssize(returned);
    if (all_agree && returned[0] < first_inner_value) {
      held_[NumberOf(result)] = returned[0];
      continue;
    }
    const auto [phi, is_new] = phis.try_emplace(std::move(returned), result);
    if (is_new) {
      Define(result);
    } else {
      Forward(result, phi->second);
    }
  }
}

std::vector<bool> OverwrittenValues(const Module& module, const Dataflow& dataflow) {
  std::vector<bool> overwritten(dataflow.value_count());
  const auto mark = [&](Position position) {
    const ValueId value = dataflow[position];
    if (value != kNoValue) overwritten[value] = true;
  };
  for (const Donation& donation : module.donations()) mark(donation.parameter);
  for (const Computation* computation : ControlFlowPostOrder(module)) {
    for (Instruction* op : computation->instructions()) {
      for (const InPlaceUpdate& update : InPlaceUpdates(*op)) mark(update.target.In(*op));
      if (!op->Is(Opcode::kWhile)) continue;
      for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) {
        const bool slot_changes = dataflow.Defines({op, leaf});
        if (!slot_changes) continue;
        mark({op->operand(0), leaf});
        mark({op->body()->parameter(0), leaf});
      }
    }
  }
  return overwritten;
}

}  // namespace hlov
