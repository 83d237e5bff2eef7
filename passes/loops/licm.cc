// Loop-invariant code motion for while loops.
//
// An instruction of the body is invariant if it reads a slot of the state that the body returns
// unchanged, or is computed from such instructions alone. The last invariant values that are worth
// a buffer are computed ahead of the loop from its initial state, and come in through new slots:
//
//   while (i, x, y) -> (i + 1, x + y * y, y)             from (0, x0, y0)
//   while (i, x, y, t) -> (i + 1, x + t, y, t)           from (0, x0, y0, y0 * y0)
//
// The loop's users keep seeing the old state. Slots that are no longer needed, such as y, are left
// for the loop simplifier.
#include "hlov/passes/loops/licm.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/trip_count.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// A result of one cache line may be hoisted even if it is larger than what it is made from.
constexpr int64_t kSmallBytes = 64;

// True for ops that cost nothing once they are fused or forwarded.
bool IsFree(const Instruction& op) {
  const Cost cost = Info(op.opcode).cost;
  // A dynamic-slice has its start to load and clamp.
  return cost == Cost::kNone || (cost == Cost::kView && !op.Is(Opcode::kDynamicSlice));
}

// A custom call without effects is still unknown code, which may fail on inputs it was never given.
// A loop may not end, and a barrier is there to stop code from moving.
bool IsSafeToSpeculate(const Instruction& op) {
  const bool is_pure = Family(op.opcode) != OpFamily::kEffect;
  if (!is_pure || op.Is(Opcode::kOptBarrier)) {
    NoteDecision(decisions::kKeepsEffect);
    return false;
  }
  if (op.Is(Opcode::kWhile)) {
    NoteDecision(decisions::kKeepsLoop);
    return false;
  }
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (IsSafeToSpeculate(*inner)) continue;
      NoteDecision(decisions::kKeepsUnsafeCaller);
      return false;
    }
  }
  return true;
}

// By index: true for the instructions of the body that could be computed ahead of the loop.
std::vector<bool> FindInvariants(const Computation& body,
                                 const std::vector<bool>& invariant_slots) {
  const std::vector<bool> has_control_edges = HasControlEdges(body);
  std::vector<bool> invariant(body.size());
  for (const Instruction* op : body.instructions()) {
    if (has_control_edges[op->index] || op->Is(Opcode::kParameter) || op == body.root()) continue;
    if (const std::optional<int64_t> slot = SlotRead(*op)) {
      invariant[op->index] = invariant_slots[*slot];
      continue;
    }
    const auto is_invariant = [&](const Instruction* operand) { return invariant[operand->index]; };
    invariant[op->index] = absl::c_all_of(op->operands, is_invariant) && IsSafeToSpeculate(*op);
  }
  return invariant;
}

// By index: true for the invariant instructions that do real work, and whose results take no more
// memory than their inputs. Hoisting `broadcast(x) * iota` would make each trip load a large array
// in place of one scalar.
std::vector<bool> FindProfitable(const Computation& body, const std::vector<bool>& invariant) {
  std::vector<bool> profitable(body.size());
  // What a user loads to read each value: its own buffer if it is hoisted, or else its inputs.
  std::vector<int64_t> bytes_loaded(body.size());
  for (const Instruction* op : body.instructions()) {
    if (!invariant[op->index]) continue;
    const int64_t result_bytes = op->shape.byte_size();
    const bool is_in_memory = SlotRead(*op).has_value() || op->Is(Opcode::kConstant);
    int64_t input_bytes = is_in_memory ? result_bytes : 0;
    for (const Instruction* operand : op->operands) {
      input_bytes = std::min(result_bytes, input_bytes + bytes_loaded[operand->index]);
    }
    // A product needs a buffer of its own wherever it is.
    const bool is_product = op->Is(Opcode::kDot) || op->Is(Opcode::kConvolution);
    const bool inflates = !is_product && result_bytes > std::max(input_bytes, kSmallBytes);
    if (inflates) NoteDecision(decisions::kKeepsInflating);
    profitable[op->index] = !IsFree(*op) && !inflates;
    bytes_loaded[op->index] = profitable[op->index] ? result_bytes : input_bytes;
  }
  return profitable;
}

// The instructions of the body whose values are to come in through new slots, in order: the
// profitable ones that something which stays in the body uses.
std::vector<Instruction*> PlanHoisting(const Instruction& loop) {
  const Computation& body = *loop.body();
  const std::vector<bool> invariant_slots = InvariantSlots(loop);
  if (invariant_slots.empty()) return {};
  const std::vector<bool> invariant = FindInvariants(body, invariant_slots);
  const std::vector<bool> profitable = FindProfitable(body, invariant);

  std::vector<Instruction*> hoisted;
  std::vector<bool> used_in_body(body.size());
  for (int index = body.size() - 1; index >= 0; --index) {
    Instruction* op = body.instructions()[index];
    if (invariant[index] && !used_in_body[index]) continue;
    if (profitable[index]) {
      NoteDecision(op->callees.empty() ? decisions::kHoists : decisions::kHoistsCaller);
      hoisted.push_back(op);
      continue;
    }
    for (const Instruction* operand : op->operands) used_in_body[operand->index] = true;
  }
  absl::c_reverse(hoisted);
  return hoisted;
}

// Computes the hoisted values from the loop's initial state.
InstructionList ComputeAhead(const Instruction& loop, const std::vector<Instruction*>& hoisted) {
  Builder builder(*loop.parent);
  const auto reads_slot = [](const Instruction& op) { return SlotRead(op).has_value(); };
  const auto initial_value = [&](const Instruction& read) {
    return builder.Element(loop.operand(0), *SlotRead(read));
  };
  return CloneCone(builder, hoisted, {.is_input = reads_slot, .value_of = initial_value});
}

InstructionList FirstElements(Builder& builder, Instruction* tuple, int64_t count) {
  InstructionList elements;
  for (int64_t i = 0; i < count; ++i) elements.push_back(builder.Element(tuple, i));
  return elements;
}

// Adds slots to the shape of a loop or of its callee's parameter. Those who use the state as a
// whole get a tuple of the old slots.
void AppendSlots(Instruction& state, const std::vector<Shape>& new_slots,
                 const InstructionList& users) {
  Computation& computation = *state.parent;
  Module& module = computation.module();
  // Pins the entry's layout while the root still has the old shape.
  if (&state == module.entry()->root()) module.declared_entry_layout = module.entry_layout();

  const int64_t old_size = state.shape.tuple_size();
  std::vector<Shape> slots = state.shape.elements();
  absl::c_copy(new_slots, std::back_inserter(slots));
  state.shape = Shape::Tuple(std::move(slots));

  InstructionList users_of_whole;
  for (Instruction* user : users) {
    if (!user->Is(Opcode::kGetTupleElement)) users_of_whole.push_back(user);
  }
  const bool is_root = computation.root() == &state;
  if (users_of_whole.empty() && !is_root) return;
  NoteDecision(decisions::kRebuildsState);
  Builder builder(computation);
  Instruction* old_state = builder.Tuple(FirstElements(builder, &state, old_size));
  for (Instruction* user : users_of_whole) absl::c_replace(user->operands, &state, old_state);
  if (is_root) computation.set_root(old_state);
}

void ApplyHoisting(Instruction& loop, const std::vector<Instruction*>& hoisted,
                   const InstructionList& loop_users, const Effects& effects) {
  Builder outside(*loop.parent);
  const int64_t old_size = loop.shape.tuple_size();
  InstructionList initial = FirstElements(outside, loop.operand(0), old_size);
  absl::c_copy(ComputeAhead(loop, hoisted), std::back_inserter(initial));
  loop.operands[0] = outside.Tuple(std::move(initial));

  std::vector<Shape> new_slots;
  for (const Instruction* op : hoisted) new_slots.push_back(op->shape);
  Computation& condition = *loop.condition();
  Computation& body = *loop.body();
  const Users condition_users(condition);
  const Users body_users(body);
  AppendSlots(loop, new_slots, loop_users);
  AppendSlots(*condition.parameter(0), new_slots, condition_users[condition.parameter(0)]);
  AppendSlots(*body.parameter(0), new_slots, body_users[body.parameter(0)]);

  Builder inside(body);
  InstructionList reads;
  for (int64_t i = 0; i < std::ssize(hoisted); ++i) {
    Instruction* read = inside.Element(body.parameter(0), old_size + i);
    for (Instruction* user : body_users[hoisted[i]]) {
      absl::c_replace(user->operands, hoisted[i], read);
    }
    reads.push_back(read);
  }
  InstructionList next_state = body.root()->operands;
  absl::c_copy(reads, std::back_inserter(next_state));
  body.set_root(inside.Tuple(std::move(next_state)));
  for (Computation* callee : loop.callees) RemoveDeadInstructions(*callee, effects);
}

bool HoistFromLoopsIn(Computation& computation, const Effects& effects) {
  const auto is_loop = [](const Instruction* op) { return op->Is(Opcode::kWhile); };
  if (absl::c_none_of(computation.instructions(), is_loop)) return false;
  const Users users(computation);
  bool changed = false;
  // Later loops first: a loop's users must still be those in the table when it gets its slots.
  for (int index = computation.size() - 1; index >= 0; --index) {
    Instruction* op = computation.instructions()[index];
    if (!is_loop(op)) continue;
    const std::vector<Instruction*> hoisted = PlanHoisting(*op);
    if (hoisted.empty()) continue;
    ApplyHoisting(*op, hoisted, users[op], effects);
    changed = true;
  }
  if (changed) RemoveDeadInstructions(computation, effects);
  return changed;
}

}  // namespace

bool HoistLoopInvariants(Module& module) {
  const Effects effects(module);
  bool changed = false;
  // Callees first, so that what leaves an inner loop can go on to leave the outer one.
  for (Computation* computation : ControlFlowPostOrder(module)) {
    changed |= HoistFromLoopsIn(*computation, effects);
  }
  return changed;
}

}  // namespace hlov
