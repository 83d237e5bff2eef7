#include "hlov/passes/copies/place_updates.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/passes/decisions.h"

namespace hlov::copies {
namespace {

WouldOverwrite ReasonFor(const Read& write, const PlacedValue& old_value, Obstacle obstacle) {
  WouldOverwrite reason{
      .writer = write.reader, .old_value = old_value.definition, .obstacle = obstacle};
  if (write.update != nullptr) reason.written_leaf = write.update->definition.leaf;
  return reason;
}

Obstacle RivalUpdate(const Read& read) {
  return {.kind = Obstacle::Kind::kRivalUpdate, .other = read.update->definition};
}

Obstacle LateReader(const Read& read) {
  return {.kind = Obstacle::Kind::kLateReader, .other = {.step = read.reader}};
}

// True if the op, writing in place, could destroy elements of `value` that it has yet to read.
bool InterferesWithItself(const Instruction& op, const PlacedValue& value, const Read& write) {
  std::vector<OperandLeaf> holders;
  for (const Read& read : value.reads) {
    // The op's other updates of the value are rivals, and get copies.
    const bool is_rival = read.update != nullptr && read.operand != write.operand;
    if (read.reader == write.reader && !is_rival) holders.push_back(read.operand);
  }
  // A loop reads a slot that it passes through on every trip.
  if (op.Is(Opcode::kWhile)) return holders.size() > 1;
  return !CanWriteOver(op, write.update->definition.leaf, holders);
}

// A loop, a branch or a send may pass on what it reads. Its users would then hold the copy, while
// the value graph says that they hold the original.
bool CanRedirectToCopy(const ComputationPlan& plan, const Read& read) {
  if (plan.IsPlannedCopy(read.reader)) return true;
  const Instruction& reader = plan.instruction(read.reader);
  return !IsControlFlow(reader) && Family(reader.opcode) != OpFamily::kEffect;
}

// The last use of `value` that has a better claim to its buffer than `write` has.
std::optional<Obstacle> FindBetterClaim(const ComputationPlan& plan, const PlacedValue& value,
                                        const Read& write,
                                        absl::FunctionRef<bool(const Read&)> is_late) {
  const bool saves_copy_back = SavesCopyBack(value, *write.update);
  for (auto read = value.reads.rbegin(); read != value.reads.rend(); ++read) {
    if (read->update != nullptr) {
      // Only one update can have the buffer. Prefer one whose result must end there anyway.
      if (!saves_copy_back && SavesCopyBack(value, *read->update)) return RivalUpdate(*read);
    } else if (is_late(*read)) {
      // One of the two needs a copy. It is the writer, unless that would cost a second copy.
      if (!saves_copy_back || !CanRedirectToCopy(plan, *read)) return LateReader(*read);
    }
  }
  return std::nullopt;
}

void UpdateACopy(Coalescing& state, PlacedValue& value, const Read& write, Obstacle obstacle) {
  // Nothing is ever written over these two, so their lists of reads are not consulted. To search
  // the list of a constant that starts many loops would take quadratic time.
  const bool is_read_only = obstacle.kind == Obstacle::Kind::kConstant ||
                            obstacle.kind == Obstacle::Kind::kUndonatedParameter;
  if (!is_read_only) {
    const auto is_write = [&](const Read& read) { return read.update == write.update; };
    value.reads.erase(std::remove_if(value.reads.begin(), value.reads.end(), is_write),
                      value.reads.end());
  }
  const StepLeaf target = state.OperandOf(write.reader, write.operand);
  PlacedValue& copy = state.AddCopy(value, target, ReasonFor(write, value, obstacle));
  state.RedirectRead(write, copy);
  Coalescing::Append(*copy.buffer, *write.update);
}

}  // namespace

bool SavesCopyBack(const PlacedValue& old_value, const PlacedValue& new_value) {
  const Buffer& buffer = *old_value.buffer;
  const std::optional<int> final_result = new_value.facts.final_result;
  if (!final_result || !buffer.first->facts.is_live_in) return false;
  // The results of a branch are pinned after its updates are placed, to where those left them.
  return !buffer.pinned_result || buffer.pinned_result == final_result;
}

void AllowOverwrite(Coalescing& state, PlacedValue& value, const Read& write,
                    absl::FunctionRef<bool(const Read&)> is_late) {
  // A late reader's own operand may come after the write. The writer's operand never does.
  const StepLeaf before_write = state.OperandOf(write.reader, write.operand);
  PlacedValue* shared_copy = nullptr;

  const auto old_reads = std::exchange(value.reads, {});
  for (const Read& read : old_reads) {
    const bool is_write = read.reader == write.reader && read.operand == write.operand;
    const bool can_run_first = read.update == nullptr && !is_late(read);
    if (is_write || can_run_first) {
      value.reads.push_back(read);
    } else if (read.update != nullptr) {
      NoteDecision(decisions::kCopiesForRival);
      const StepLeaf source =
          is_late(read) ? before_write : state.OperandOf(read.reader, read.operand);
      PlacedValue& copy = state.AddCopy(value, source, ReasonFor(write, value, RivalUpdate(read)));
      state.RedirectRead(read, copy);
      Coalescing::Append(*copy.buffer, *read.update);
    } else {
      NoteDecision(decisions::kCopiesForLateReader);
      if (shared_copy == nullptr) {
        shared_copy =
            &state.AddCopy(value, before_write, ReasonFor(write, value, LateReader(read)));
      }
      state.RedirectRead(read, *shared_copy);
    }
  }
  // The new copies are among the readers by now.
  state.OrderReadersBefore(value, write.reader);
  value.is_overwritten = true;
}

void PlaceUpdate(Coalescing& state, const Instruction& op, const Update& update) {
  PlacedValue& old_value = state[*update.old_value];
  PlacedValue& new_value = state[*update.new_value];
  const bool has_lost_to_rival = new_value.buffer->first != &new_value;
  if (has_lost_to_rival) return;

  const Read write{.reader = op.index, .operand = update.target, .update = &new_value};
  if (const std::optional<Obstacle> obstacle = state.WhyNotWritable(old_value)) {
    NoteDecision(decisions::kCopiesUnwritable);
    UpdateACopy(state, old_value, write, *obstacle);
    return;
  }

  const absl::flat_hash_set<StepId> readers_after = state.ReadersAfter(old_value, op.index);
  const bool interferes_with_itself = InterferesWithItself(op, old_value, write);
  const auto is_late = [&](const Read& read) {
    if (read.reader == op.index) return interferes_with_itself;
    return readers_after.contains(read.reader);
  };
  if (const auto obstacle = FindBetterClaim(state.plan(), old_value, write, is_late)) {
    NoteDecision(decisions::kCopiesForBetterClaim);
    UpdateACopy(state, old_value, write, *obstacle);
    return;
  }

  NoteDecision(decisions::kUpdatesInPlace);
  AllowOverwrite(state, old_value, write, is_late);
  Coalescing::Append(*old_value.buffer, new_value);
}

}  // namespace hlov::copies
