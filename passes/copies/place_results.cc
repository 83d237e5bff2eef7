#include "hlov/passes/copies/place_results.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/decisions.h"

namespace hlov::copies {
namespace {

// True if the buffer's first value is made in this computation, so that it can be put anywhere.
bool IsLocal(const Buffer& buffer) {
  const PlacedValue& first = *buffer.first;
  return !first.facts.is_live_in && first.is_writable;
}

std::vector<OperandLeaf> OperandsHolding(const PlacedValue& value, StepId reader) {
  std::vector<OperandLeaf> holders;
  for (const Read& read : value.reads) {
    if (read.reader == reader) holders.push_back(read.operand);
  }
  return holders;
}

// A conditional or call writes its result from inside, so to coalesce that result with an operand
// is to coalesce two buffers in each callee that sees the operand.
struct CalleeBuffers {
  Coalescing& callee;
  Buffer& result;
  Buffer& operand;
};

std::vector<CalleeBuffers> BuffersInCallees(const Coalescing& state, const Instruction& op,
                                            int result_leaf, const PlacedValue& operand) {
  std::vector<CalleeBuffers> buffers;
  for (const auto& callee : state.Callees(op)) {
    const PlacedValue* inside = callee->Find(operand.facts.id);
    if (inside == nullptr) continue;
    buffers.push_back({.callee = *callee,
                       .result = *callee->ResultAt(result_leaf).value->buffer,
                       .operand = *inside->buffer});
  }
  return buffers;
}

// The interference test: true if the values of `local` can follow those of `target` in the memory
// of `target`. The live range of the last value there must end where the first of `local` is
// written, given only control edges that close no cycle.
bool CanCoalesce(const Coalescing& state, const Buffer& local, const Buffer& target) {
  if (target.holds_result || !IsLocal(local)) return false;
  const StepId writer = local.first->definition.step;
  const int written_leaf = local.first->definition.leaf;
  const PlacedValue& old_value = *target.last;

  if (!state.ReadersAfter(old_value, writer).empty()) return false;
  // Even if nothing reads the old value, to write it later would destroy the new one.
  const StepId old_writer = old_value.definition.step;
  if (writer == old_writer || state.order().Precedes(writer, old_writer)) return false;

  // What is left is whether the writer can run in place, if it reads the old value itself.
  const std::vector<OperandLeaf> holders = OperandsHolding(old_value, writer);
  if (holders.empty() || state.plan().IsPlannedCopy(writer)) return true;
  const Instruction& op = state.plan().instruction(writer);
  if (!IsControlFlow(op)) return CanWriteOver(op, written_leaf, holders);
  for (const CalleeBuffers& inner : BuffersInCallees(state, op, written_leaf, old_value)) {
    if (!CanCoalesce(inner.callee, inner.result, inner.operand)) return false;
  }
  return true;
}

// Plans the control edges that CanCoalesce counted on.
void Coalesce(Coalescing& state, const Buffer& local, Buffer& target) {
  const StepId writer = local.first->definition.step;
  const int written_leaf = local.first->definition.leaf;
  const PlacedValue& old_value = *target.last;

  state.OrderReadersBefore(old_value, writer);
  if (!old_value.facts.is_live_in) state.RequireOrder(old_value.definition.step, writer);
  target.holds_result = true;

  if (OperandsHolding(old_value, writer).empty()) return;
  if (state.plan().IsPlannedCopy(writer)) {
    state.ElideCopy(writer);
    return;
  }
  const Instruction& op = state.plan().instruction(writer);
  if (IsPlainCopy(op)) {
    state.ElideCopy(writer);
  } else if (IsControlFlow(op)) {
    for (const CalleeBuffers& inner : BuffersInCallees(state, op, written_leaf, old_value)) {
      NoteDecision(decisions::kCoalescesInCallees);
      Coalesce(inner.callee, inner.result, inner.operand);
    }
  }
}

// Settles a result, whose buffer is local, without a copy. False if that cannot be done.
bool TryToSettle(Coalescing& state, const PlacedResult& result) {
  if (result.value->buffer->holds_result) return false;
  Buffer& buffer = *result.value->buffer;
  if (result.pinned_to != nullptr) {
    Buffer& target = *result.pinned_to->buffer;
    if (!CanCoalesce(state, buffer, target)) return false;
    NoteDecision(decisions::kCoalescesResult);
    Coalesce(state, buffer, target);
  }
  buffer.holds_result = true;
  return true;
}

// For a result whose buffer is not local.
CopyReason WhyWrongBuffer(const Coalescing& state, const PlacedResult& result) {
  const PlacedValue& owner = *result.value->buffer->first;
  Obstacle obstacle{Obstacle::Kind::kOwnedByCaller};
  if (!owner.is_writable) {
    obstacle = *state.WhyNotWritable(owner);
  } else if (result.pinned_to != nullptr) {
    obstacle = {.kind = Obstacle::Kind::kPinnedElsewhere, .other = result.pinned_to->definition};
  }
  return WouldReturnWrongBuffer{.result_leaf = result.leaf,
                                .value = result.value->definition,
                                .owner = owner.definition,
                                .obstacle = obstacle};
}

// For a result on which TryToSettle has failed.
CopyReason WhyNotSettled(const PlacedResult& result) {
  const Buffer& buffer = *result.value->buffer;
  if (buffer.holds_result) {
    return WouldReturnBufferTwice{.result_leaf = result.leaf, .value = result.value->definition};
  }
  return WouldOverwrite{.writer = buffer.first->definition.step,
                        .written_leaf = buffer.first->definition.leaf,
                        .old_value = result.pinned_to->buffer->last->definition,
                        .obstacle = {Obstacle::Kind::kLiveAtDefinition}};
}

}  // namespace

void PlaceResults(Coalescing& state) {
  std::vector<PlacedResult*> unsettled;
  for (PlacedResult& result : state.results()) {
    Buffer* buffer = result.value->buffer;
    if (result.pinned_to != nullptr && result.pinned_to->buffer == buffer) {
      buffer->holds_result = true;
    } else {
      unsettled.push_back(&result);
    }
  }

  // These copies read buffers that other results will overwrite. They are planned first, so that
  // they count as readers when those results are coalesced.
  for (PlacedResult* result : unsettled) {
    if (IsLocal(*result->value->buffer)) continue;
    NoteDecision(decisions::kCopiesForeignResult);
    state.CopyResult(*result, WhyWrongBuffer(state, *result));
  }

  std::vector<PlacedResult*> interfering;
  for (PlacedResult* result : unsettled) {
    if (!TryToSettle(state, *result)) interfering.push_back(result);
  }

  // These come last, so that their edges cannot cost another result a copy. Nothing depends on a
  // new copy, so it can always wait until its target is dead.
  for (PlacedResult* result : interfering) {
    NoteDecision(decisions::kCopiesInterferingResult);
    state.CopyResult(*result, WhyNotSettled(*result));
    const bool is_settled = TryToSettle(state, *result);
    HLOV_CHECK(is_settled);
  }
}

}  // namespace hlov::copies
