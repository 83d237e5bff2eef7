#include "hlov/passes/copies/coalescing.h"

#include "hlov/core/analysis/call_graph.h"

namespace hlov::copies {

Coalescing::Coalescing(const ValueGraph& graph)
    : graph_(graph), plan_{.computation = &graph.computation()}, order_(graph.computation()) {
  for (const Value& value : graph.values()) {
    AddValue(value, {value.definition.instruction->index, value.definition.leaf});
  }
  for (const Value& value : graph.values()) {
    for (const Use& use : value.uses) {
      Read read{.reader = use.user->index, .operand = use.operand};
      if (use.update != nullptr) read.update = &values_[use.update->index];
      values_[value.index].reads.push_back(read);
    }
  }
  for (const Result& result : graph.results()) {
    results_.push_back({.leaf = result.leaf, .value = &values_[result.value->index]});
    if (result.pinned_to != nullptr) Pin(results_.back(), values_[result.pinned_to->index]);
  }
  for (const InPlaceOp& op : graph.in_place_ops()) {
    if (!IsControlFlow(*op.instruction)) continue;
    for (const auto& callee : graph.Callees(*op.instruction)) {
      callees_[op.instruction].push_back(std::make_unique<Coalescing>(*callee));
    }
  }
}

PlacedValue& Coalescing::AddValue(const Value& facts, StepLeaf definition) {
  values_.push_back({.facts = facts, .definition = definition});
  PlacedValue& value = values_.back();
  buffers_.push_back({.first = &value, .last = &value});
  value.buffer = &buffers_.back();
  value.is_writable = !facts.is_live_in && !facts.is_constant;
  return value;
}

PlacedValue* Coalescing::Find(ValueId id) {
  const Value* value = graph_.Find(id);
  return value == nullptr ? nullptr : &values_[value->index];
}

PlacedResult& Coalescing::ResultAt(int leaf) {
  const auto found = absl::c_partition_point(
      results_, [&](const PlacedResult& result) { return result.leaf < leaf; });
  HLOV_CHECK(found != results_.end() && found->leaf == leaf);
  return *found;
}

StepLeaf Coalescing::OperandOf(StepId reader, OperandLeaf operand) const {
  if (plan_.IsPlannedCopy(reader)) return plan_.copy(reader).source;
  return {plan_.instruction(reader).operand(operand.operand)->index, operand.leaf};
}

absl::flat_hash_set<StepId> Coalescing::ReadersAfter(const PlacedValue& value, StepId step) const {
  std::vector<StepId> readers;
  readers.reserve(value.reads.size());
  for (const Read& read : value.reads) readers.push_back(read.reader);
  return order_.StepsAfter(step, readers);
}

std::optional<Obstacle> Coalescing::WhyNotWritable(const PlacedValue& value) const {
  using enum Obstacle::Kind;
  if (!value.is_writable) {
    if (!value.facts.is_live_in) return Obstacle{kConstant};
    const Computation& computation = graph_.computation();
    if (&computation == computation.module().entry()) return Obstacle{kUndonatedParameter};
    return Obstacle{kLiveInCaller};
  }
  if (value.facts.is_live_out) return Obstacle{kLiveOut};
  if (value.is_overwritten) return Obstacle{kAlreadyOverwritten};
  return std::nullopt;
}

void Coalescing::Pin(PlacedResult& result, PlacedValue& live_in) {
  result.pinned_to = &live_in;
  live_in.is_writable = true;
  live_in.buffer->pinned_result = result.leaf;
}

void Coalescing::Append(Buffer& buffer, PlacedValue& value) {
  buffer.last->is_overwritten = true;
  buffer.last = &value;
  value.buffer = &buffer;
}

// A copy that is taken from a tuple's operand, and not from the tuple, need not wait for the other
// operands. A tuple with control predecessors is there to be waited for.
StepLeaf Coalescing::SkipTuples(StepLeaf place) const {
  while (!plan_.IsPlannedCopy(place.step)) {
    const Instruction& op = plan_.instruction(place.step);
    if (!op.Is(Opcode::kTuple) || !op.control_predecessors.empty()) break;
    const int element = static_cast<int>(op.shape.PathToLeaf(place.leaf)[0]);
    place = {op.operand(element)->index, place.leaf - op.shape.first_leaf(element)};
  }
  return place;
}

PlacedValue& Coalescing::AddCopy(PlacedValue& value, StepLeaf source, CopyReason reason) {
  static const Value kFactsOfACopy;
  source = SkipTuples(source);
  plan_.copies.push_back({.source = source, .reason = reason});
  const StepId copy = order_.AddStepAfter(source.step);
  value.reads.push_back({.reader = copy});
  return AddValue(kFactsOfACopy, {.step = copy});
}

void Coalescing::RedirectRead(const Read& read, PlacedValue& copy) {
  const StepId copy_step = copy.definition.step;
  plan_.redirects.push_back({.reader = read.reader, .operand = read.operand, .copy = copy_step});
  order_.AddEdge(copy_step, read.reader);
  copy.reads.push_back(read);

  // Earlier decisions may rest on the reader's running after its old operand. Unless the copy is
  // taken from that very operand, a control edge has to say so now.
  const StepLeaf old_operand = SkipTuples(OperandOf(read.reader, read.operand));
  if (old_operand == plan_.copy(copy_step).source) return;
  const bool is_new = operand_edges_.emplace(old_operand.step, read.reader).second;
  if (is_new) plan_.control_edges.push_back({.before = old_operand.step, .after = read.reader});
}

void Coalescing::CopyResult(PlacedResult& result, CopyReason reason) {
  StepLeaf source{graph_.computation().root()->index, result.leaf};
  const auto earlier_copy = plan_.returned_copies.find(result.leaf);
  if (earlier_copy != plan_.returned_copies.end()) source = {.step = earlier_copy->second};
  result.value = &AddCopy(*result.value, source, reason);
  plan_.returned_copies[result.leaf] = result.value->definition.step;
}

void Coalescing::RequireOrder(StepId before, StepId after) {
  if (before == after || order_.Precedes(before, after)) return;
  order_.AddEdge(before, after);
  plan_.control_edges.push_back({.before = before, .after = after});
}

void Coalescing::OrderReadersBefore(const PlacedValue& value, StepId writer) {
  for (const Read& read : value.reads) RequireOrder(read.reader, writer);
}

void Coalescing::Finish(CopyPlan& plan) {
  for (const InPlaceOp& op : graph_.in_place_ops()) {
    if (!IsControlFlow(*op.instruction)) continue;
    for (const auto& callee : Callees(*op.instruction)) callee->Finish(plan);
  }
  for (const RepeatedResult& repeated : graph_.repeated_results()) {
    const auto copy = plan_.returned_copies.find(repeated.same_as);
    if (copy != plan_.returned_copies.end()) plan_.returned_copies[repeated.leaf] = copy->second;
  }
  if (!plan_.empty()) plan.computations.push_back(std::move(plan_));
}

}  // namespace hlov::copies
