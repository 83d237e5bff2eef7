// The walk over the call graph, and the rules for conditionals and calls.
//
// The operands and results of a conditional or call are never copied in the caller. The caller
// donates the operands that it can spare, and a branch that needs another copies it itself, so the
// copy costs nothing when a different branch runs.
#include "hlov/passes/copies/planner.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/copies/coalescing.h"
#include "hlov/passes/copies/place_results.h"
#include "hlov/passes/copies/place_updates.h"
#include "hlov/passes/decisions.h"

namespace hlov::copies {
namespace {

void PlaceInPlaceOps(Coalescing& state);

// An operand of a conditional or call that the callees may overwrite.
struct DonatedOperand {
  PlacedValue* value = nullptr;
  OperandLeaf operand;
  // The result of the op that is pinned to its buffer, if one is.
  PlacedValue* pinned_result = nullptr;
};

// In order of operands, with an index by value.
struct DonatedOperands {
  std::vector<DonatedOperand> list;
  absl::flat_hash_map<ValueId, int> index;
};

bool CanDonate(const Coalescing& state, const Instruction& op, const PlacedValue& value) {
  if (state.WhyNotWritable(value)) return false;
  const absl::flat_hash_set<StepId> readers_after = state.ReadersAfter(value, op.index);
  for (const Read& read : value.reads) {
    if (read.update != nullptr) {
      // An update out here is certain to run, and would pay for a copy out and a copy back.
      if (SavesCopyBack(value, *read.update)) return false;
    } else if (readers_after.contains(read.reader)) {
      return false;
    }
  }
  return true;
}

DonatedOperands ChooseDonations(Coalescing& state, Instruction& op) {
  const ValueGraph& graph = state.graph();
  // An operand that every callee returns lives on as a result of the op.
  absl::flat_hash_set<const Value*> results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) results.insert(graph.At({&op, leaf}));

  DonatedOperands donated;
  const int first_argument = op.Is(Opcode::kConditional) ? 1 : 0;
  for (int operand = first_argument; operand < op.operand_count(); ++operand) {
    for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf) {
      const Value* value = graph.At({op.operand(operand), leaf});
      if (value == nullptr || results.contains(value) || donated.index.contains(value->id))
        continue;
      if (!graph.AnyCalleeGainsFromDonation(op, value->id)) continue;
      if (!CanDonate(state, op, state[*value])) continue;
      NoteDecision(decisions::kDonatesOperand);
      donated.index[value->id] = static_cast<int>(donated.list.size());
      donated.list.push_back({.value = &state[*value], .operand = {operand, leaf}});
    }
  }
  return donated;
}

// How good it is to pin `result` to `operand`, given that some callee has left its result in that
// operand's buffer, `buffer_in_callee`. Zero means no better than a new buffer.
int PinScore(const PlacedValue& operand, const PlacedValue& result,
             const Buffer& buffer_in_callee) {
  // That callee need not copy its result out.
  constexpr int kSavesCopyInCallee = 1;
  // The saving is cancelled if the caller then has to move the result to another buffer.
  constexpr int kCostsCopyInCaller = -1;
  // The callee destroys the operand anyway. To pin one that is only passed through takes it from
  // the caller's other updates.
  constexpr int kAlreadyOverwritten = 1;
  // A copy back in the caller is paid whichever branch runs, so to save it outweighs the above.
  constexpr int kSavesCopyInCaller = 2;

  int score = kSavesCopyInCallee;
  if (SavesCopyBack(operand, result)) {
    score += kSavesCopyInCaller;
  } else if (operand.buffer->pinned_result && result.facts.final_result) {
    score += kCostsCopyInCaller;
  }
  if (buffer_in_callee.first != buffer_in_callee.last) score += kAlreadyOverwritten;
  return score;
}

// The donated operand whose buffer `result` is to share, or null for a new buffer. Among equals,
// the first callee's choice wins.
DonatedOperand* ChoosePin(const Coalescing& state, const Instruction& op, const PlacedValue& result,
                          DonatedOperands& donated) {
  DonatedOperand* best = nullptr;
  int best_score = 0;
  for (const auto& callee : state.Callees(op)) {
    const Buffer& buffer_in_callee = *callee->ResultAt(result.definition.leaf).value->buffer;
    const auto found = donated.index.find(buffer_in_callee.first->facts.id);
    if (found == donated.index.end()) continue;
    DonatedOperand& candidate = donated.list[found->second];
    if (candidate.pinned_result != nullptr) continue;
    const int score = PinScore(*candidate.value, result, buffer_in_callee);
    if (score > best_score) {
      best = &candidate;
      best_score = score;
    }
  }
  return best;
}

void PinResults(Coalescing& state, Instruction& op, DonatedOperands& donated) {
  // All callees have results at the same leaves.
  for (const Result& each : state.graph().Callees(op)[0]->results()) {
    PlacedValue& result = state[*state.graph().At({&op, each.leaf})];
    DonatedOperand* operand = ChoosePin(state, op, result, donated);
    if (operand == nullptr) continue;
    NoteDecision(decisions::kPinsResult);
    operand->pinned_result = &result;
    for (const auto& callee : state.Callees(op)) {
      // For a callee that does not see the operand, its buffer is as good as a new one.
      PlacedValue* inside = callee->Find(operand->value->facts.id);
      if (inside != nullptr) Coalescing::Pin(callee->ResultAt(each.leaf), *inside);
    }
  }
}

bool IsOverwrittenInCallee(const Coalescing& state, const Instruction& op, ValueId id) {
  return absl::c_any_of(state.Callees(op), [&](const auto& callee) {
    const PlacedValue* inside = callee->Find(id);
    return inside != nullptr && inside->is_overwritten;
  });
}

// To its caller, the op is now an update of each donated operand that a callee writes to.
void OverwriteDonations(Coalescing& state, const Instruction& op, const DonatedOperands& donated) {
  for (const DonatedOperand& each : donated.list) {
    PlacedValue& value = *each.value;
    const bool is_pinned = each.pinned_result != nullptr;
    if (!is_pinned && !IsOverwrittenInCallee(state, op, value.facts.id)) continue;
    const absl::flat_hash_set<StepId> readers_after = state.ReadersAfter(value, op.index);
    const auto is_late = [&](const Read& read) { return readers_after.contains(read.reader); };
    AllowOverwrite(state, value, {.reader = op.index, .operand = each.operand}, is_late);
    if (is_pinned) Coalescing::Append(*value.buffer, *each.pinned_result);
  }
}

void PlaceConditionalOrCall(Coalescing& state, Instruction& op) {
  DonatedOperands donated = ChooseDonations(state, op);
  for (const auto& callee : state.Callees(op)) {
    for (const DonatedOperand& each : donated.list) {
      PlacedValue* inside = callee->Find(each.value->facts.id);
      if (inside != nullptr) inside->is_writable = true;
    }
    PlaceInPlaceOps(*callee);
  }
  PinResults(state, op, donated);
  OverwriteDonations(state, op, donated);
  for (const auto& callee : state.Callees(op)) PlaceResults(*callee);
}

void PlaceInPlaceOps(Coalescing& state) {
  for (const InPlaceOp& in_place : state.graph().in_place_ops()) {
    Instruction& op = *in_place.instruction;
    for (const Update& update : in_place.updates) PlaceUpdate(state, op, update);
    if (op.Is(Opcode::kWhile)) {
      // The loop owns the slots that it changes by now, so its callees need nothing from here.
      for (const auto& callee : state.Callees(op)) {
        PlaceInPlaceOps(*callee);
        PlaceResults(*callee);
      }
    } else if (IsControlFlow(op)) {
      PlaceConditionalOrCall(state, op);
    }
  }
}

}  // namespace

CopyPlan PlanCopies(const Module& module) {
  const Dataflow dataflow(module);
  const std::unique_ptr<const ValueGraph> graph = ValueGraph::OfEntry(module, dataflow);
  Coalescing entry(*graph);
  PlaceInPlaceOps(entry);
  PlaceResults(entry);
  CopyPlan plan;
  entry.Finish(plan);
  return plan;
}

}  // namespace hlov::copies
