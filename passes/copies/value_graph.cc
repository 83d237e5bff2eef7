#include "hlov/passes/copies/value_graph.h"

#include "hlov/core/analysis/call_graph.h"

namespace hlov::copies {

std::unique_ptr<const ValueGraph> ValueGraph::OfEntry(const Module& module,
                                                      const Dataflow& dataflow) {
  std::vector<int> outputs(module.entry()->root()->shape.leaf_count());
  absl::c_iota(outputs, 0);
  absl::flat_hash_map<int, ValueId> donated_parameters;
  for (const Donation& donation : module.donations()) {
    donated_parameters[donation.output_leaf] = dataflow[donation.parameter];
  }
  std::unique_ptr<ValueGraph> graph(new ValueGraph(*module.entry(), dataflow));
  graph->Build(outputs, donated_parameters);
  return graph;
}

const Value* ValueGraph::Find(ValueId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Value* ValueGraph::MutableAt(Position position) {
  const auto found = by_id_.find(dataflow_[position]);
  return found == by_id_.end() ? nullptr : found->second;
}

bool ValueGraph::AnyCalleeGainsFromDonation(const Instruction& op, ValueId id) const {
  return absl::c_any_of(Callees(op), [&](const auto& callee) {
    const Value* inside = callee->Find(id);
    return inside != nullptr && inside->gains_from_donation;
  });
}

void ValueGraph::Build(absl::Span<const int> result_leaves,
                       const absl::flat_hash_map<int, ValueId>& pinned_to) {
  by_id_.reserve(computation_.size());
  for (Instruction* op : computation_.instructions()) {
    AddValues(*op);
    if (OnlyForwards(*op)) continue;
    if (IsControlFlow(*op)) AddCallees(*op);
    std::vector<Update> updates = UpdatesOf(*op);
    AddUses(*op, updates);
    if (IsControlFlow(*op) || !updates.empty()) {
      in_place_ops_.push_back({.instruction = op, .updates = std::move(updates)});
    }
  }

  for (const int leaf : result_leaves) {
    Value* value = MutableAt({computation_.root(), leaf});
    if (value == nullptr) continue;
    value->is_live_out = true;
    value->gains_from_donation = true;
    if (!value->final_result) value->final_result = leaf;
    Result result{.leaf = leaf, .value = value};
    if (pinned_to.contains(leaf)) result.pinned_to = Find(pinned_to.at(leaf));
    results_.push_back(result);
  }
  PropagateFinalResults();
}

void ValueGraph::AddValues(Instruction& op) {
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const ValueId id = dataflow_[{&op, leaf}];
    if (id == kNoValue || by_id_.contains(id)) continue;
    values_.push_back({.index = static_cast<int>(values_.size()),
                       .id = id,
                       .definition = {&op, leaf},
                       .is_constant = dataflow_.IsConstant(id),
                       .is_live_in = op.Is(Opcode::kParameter)});
    by_id_[id] = &values_.back();
  }
}

void ValueGraph::AddCallees(Instruction& op) {
  std::vector<int> result_leaves;
  std::vector<RepeatedResult> repeated_results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const ValueId id = dataflow_[{&op, leaf}];
    if (id == kNoValue) continue;
    const Position definition = dataflow_.definition(id);
    const bool is_forwarded = definition.instruction != &op || dataflow_.IsConstant(id);
    if (is_forwarded) continue;
    if (definition.leaf == leaf) {
      result_leaves.push_back(leaf);
    } else {
      repeated_results.push_back({.leaf = leaf, .same_as = definition.leaf});
    }
  }

  for (Computation* callee : op.callees) {
    std::unique_ptr<ValueGraph> graph(new ValueGraph(*callee, dataflow_));
    if (!op.Is(Opcode::kWhile)) {
      graph->Build(result_leaves, /*pinned_to=*/{});
      graph->repeated_results_ = repeated_results;
    } else if (callee == op.body()) {
      absl::flat_hash_map<int, ValueId> slots;
      for (const int leaf : result_leaves) slots[leaf] = dataflow_[{callee->parameter(0), leaf}];
      graph->Build(result_leaves, slots);
    } else {
      // The loop reads its predicate wherever the condition leaves it.
      graph->Build(/*result_leaves=*/{}, /*pinned_to=*/{});
      graph->MutableAt({callee->root(), 0})->is_live_out = true;
    }
    callees_[&op].push_back(std::move(graph));
  }
}

std::vector<Update> ValueGraph::UpdatesOf(Instruction& op) const {
  std::vector<Update> updates;
  const auto add = [&](int leaf, OperandLeaf target) {
    const Value* new_value = At({&op, leaf});
    if (new_value == nullptr) return;
    updates.push_back({.old_value = At(target.In(op)), .new_value = new_value, .target = target});
  };
  for (const InPlaceUpdate& update : InPlaceUpdates(op)) add(update.leaf, update.target);
  if (op.Is(Opcode::kWhile)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      if (dataflow_.Defines({&op, leaf})) add(leaf, {.operand = 0, .leaf = leaf});
    }
  }
  return updates;
}

void ValueGraph::AddUses(Instruction& op, absl::Span<const Update> updates) {
  // A loop may have thousands of updates, too many to search for each operand leaf.
  absl::flat_hash_map<std::pair<int, int>, const Value*> update_at;
  for (const Update& update : updates) {
    update_at[{update.target.operand, update.target.leaf}] = update.new_value;
  }
  const bool takes_donations = IsControlFlow(op) && !op.Is(Opcode::kWhile);

  for (int operand = 0; operand < op.operand_count(); ++operand) {
    for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf) {
      Value* value = MutableAt({op.operand(operand), leaf});
      if (value == nullptr) continue;
      const auto update = update_at.find({operand, leaf});
      if (update != update_at.end()) {
        value->uses.push_back({.user = &op, .operand = {operand, leaf}, .update = update->second});
        value->gains_from_donation = true;
      } else if (Reads(op, operand, value->id)) {
        value->uses.push_back({.user = &op, .operand = {operand, leaf}});
        if (takes_donations && AnyCalleeGainsFromDonation(op, value->id)) {
          value->gains_from_donation = true;
        }
      }
    }
  }
}

// A value that is passed to callees that ignore it is not read, so it need not be kept for them.
bool ValueGraph::Reads(const Instruction& op, int operand, ValueId id) const {
  if (!IsControlFlow(op)) return true;
  const bool is_branch_index = op.Is(Opcode::kConditional) && operand == 0;
  if (is_branch_index) return true;
  return absl::c_any_of(Callees(op), [&](const auto& callee) {
    const Value* inside = callee->Find(id);
    return inside != nullptr && (!inside->uses.empty() || inside->is_live_out);
  });
}

// Backwards, since an update comes after the value that it overwrites.
void ValueGraph::PropagateFinalResults() {
  for (auto value = values_.rbegin(); value != values_.rend(); ++value) {
    for (const Use& use : value->uses) {
      if (use.update != nullptr && !value->final_result) {
        value->final_result = use.update->final_result;
      }
    }
  }
}

}  // namespace hlov::copies
