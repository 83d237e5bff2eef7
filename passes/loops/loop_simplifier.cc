// Sinking constants, forwarding results and removing slots feed each other. In
//
//   while (i, x, k) -> (i + 1, x * k, k)          from (0, x0, 5), and only x and k used after it
//
// k is invariant and starts as a constant, so the body gets `x * 5`. The use of k after the loop
// becomes 5 too. Then nothing needs that slot, and the state shrinks to (i, x).
#include "hlov/passes/loops/loop_simplifier.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/trip_count.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

// For each loop that has explicit slots, which of them are invariant.
using InvariantSlotsByLoop = absl::flat_hash_map<const Instruction*, std::vector<bool>>;

bool InlineShortLoops(Module& module) {
  const Effects effects(module);
  return Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kWhile) || effects.In(op)) return nullptr;
    const std::optional<int64_t> trips = TripCount(op);
    if (trips == 0) {
      NoteDecision(decisions::kRemovesLoop);
      return op.operand(0);
    }
    if (trips == 1) {
      NoteDecision(decisions::kInlinesLoop);
      return Inline(builder, *op.body(), op.operands);
    }
    return nullptr;
  });
}

// True for a loop in which each slot's initial and next value are instructions of their own.
bool HasExplicitSlots(const Instruction& op) {
  return op.Is(Opcode::kWhile) && op.operand(0)->Is(Opcode::kTuple) &&
         op.body()->root()->Is(Opcode::kTuple);
}

Instruction* InitialValue(const Instruction& loop, int64_t slot) {
  return loop.operand(0)->operand(slot);
}

Instruction* NextValue(const Instruction& loop, int64_t slot) {
  return loop.body()->root()->operand(slot);
}

// The scalar constant that an operand in the loop's body or condition equals on every trip, if it
// may be replaced by that.
const Instruction* ConstantToSink(const Instruction& loop, const std::vector<bool>& invariant_slots,
                                  const Instruction& user, int operand) {
  const Instruction& read = *user.operand(operand);
  const std::optional<int64_t> slot = SlotRead(read);
  if (!slot || !invariant_slots[*slot] || !read.control_predecessors.empty()) return nullptr;
  // The root keeps passing the slot on, so that it is still seen to be invariant.
  if (&user == loop.body()->root() && operand == *slot) return nullptr;
  const Instruction* initial = InitialValue(loop, *slot);
  return initial->has_value() && initial->shape.is_scalar() ? initial : nullptr;
}

bool SinkConstants(const Instruction& loop, const std::vector<bool>& invariant_slots) {
  bool changed = false;
  for (Computation* callee : loop.callees) {
    Builder builder(*callee);
    const std::vector<Instruction*> originals = callee->instructions();
    for (Instruction* user : originals) {
      for (int i = 0; i < user->operand_count(); ++i) {
        const Instruction* constant = ConstantToSink(loop, invariant_slots, *user, i);
        if (constant == nullptr) continue;
        NoteDecision(decisions::kSinksConstant);
        SetOperand(*user, i, CloneInto(builder, *constant, /*operands=*/{}));
        changed = true;
      }
    }
    HLOV_CHECK(callee->Sort());
  }
  return changed;
}

// Gives those who read an invariant slot of a loop's result the slot's initial value.
bool ForwardInvariantResults(Computation& computation, const InvariantSlotsByLoop& loops,
                             const Effects& effects) {
  return Rewrite(computation, [&](Instruction& op, Builder&) -> Instruction* {
    if (!op.Is(Opcode::kGetTupleElement)) return nullptr;
    const auto found = loops.find(op.operand(0));
    if (found == loops.end()) return nullptr;
    const auto& [loop, invariant_slots] = *found;
    const int64_t slot = op[attr::kIndex];
    // A token or value that passes through a loop with effects orders its users after them.
    if (!invariant_slots[slot] || effects.In(*loop)) return nullptr;
    NoteDecision(decisions::kForwardsSlot);
    return InitialValue(*loop, slot);
  });
}

bool IsOnlyReadBySlot(const Instruction& state, const Users& users) {
  const auto reads_slot = [](const Instruction* user) {
    return user->Is(Opcode::kGetTupleElement);
  };
  return &state != state.parent->root() && absl::c_all_of(users[&state], reads_slot);
}

// False if anything, inside the loop or after it, uses the state as a whole.
bool CanRenumberSlots(const Instruction& loop, const Users& users) {
  if (!IsOnlyReadBySlot(loop, users)) return false;
  return absl::c_all_of(loop.callees, [](const Computation* callee) {
    return IsOnlyReadBySlot(*callee->parameter(0), Users(*callee));
  });
}

// By slot: true if the loop's users, its condition or its effects depend on it, on any later trip.
std::vector<bool> FindLiveSlots(const Instruction& loop, const Users& users,
                                const Effects& effects) {
  std::vector<bool> live(loop.shape.tuple_size());
  std::vector<const Instruction*> worklist = {loop.condition()->root()};
  const auto mark_live = [&](int64_t slot) {
    live[slot] = true;
    worklist.push_back(NextValue(loop, slot));
  };
  for (const Instruction* user : users[&loop]) mark_live((*user)[attr::kIndex]);
  for (const Computation* callee : loop.callees) {
    for (const Instruction* op : callee->instructions()) {
      if (effects.In(*op)) worklist.push_back(op);
    }
  }
  absl::flat_hash_set<const Instruction*> seen;
  while (!worklist.empty()) {
    const Instruction* op = worklist.back();
    worklist.pop_back();
    if (!seen.insert(op).second) continue;
    if (const std::optional<int64_t> slot = SlotRead(*op)) mark_live(*slot);
    absl::c_copy(op->operands, std::back_inserter(worklist));
  }
  return live;
}

bool RemoveDeadSlots(Instruction& loop, const Users& users, const Effects& effects) {
  if (!CanRenumberSlots(loop, users)) return false;
  const std::vector<bool> live = FindLiveSlots(loop, users, effects);
  if (absl::c_all_of(live, std::identity())) return false;
  NoteDecision(decisions::kRemovesSlots);

  // By old slot. Only those of live slots are read.
  IntList new_numbers;
  std::vector<Shape> shapes;
  InstructionList initial_state;
  InstructionList next_state;
  for (int slot = 0; slot < std::ssize(live); ++slot) {
    new_numbers.push_back(std::ssize(shapes));
    if (!live[slot]) continue;
    shapes.push_back(loop.shape.element(slot));
    initial_state.push_back(InitialValue(loop, slot));
    next_state.push_back(NextValue(loop, slot));
  }
  const auto renumber = [&](Instruction& read) {
    read.attributes.Set({attr::kIndex, new_numbers[read[attr::kIndex]]});
  };

  loop.shape = Shape::Tuple(std::move(shapes));
  // The old tuple may carry the order of effects before the loop.
  if (effects.In(loop)) loop.control_predecessors.push_back(loop.operand(0));
  loop.operands[0] = Builder(*loop.parent).Tuple(std::move(initial_state));
  for (Instruction* user : users[&loop]) renumber(*user);
  loop.body()->set_root(Builder(*loop.body()).Tuple(std::move(next_state)));
  for (Computation* callee : loop.callees) {
    RemoveDeadInstructions(*callee, effects);
    callee->parameter(0)->shape = loop.shape;
    for (Instruction* op : callee->instructions()) {
      if (SlotRead(*op)) renumber(*op);
    }
  }
  return true;
}

bool SimplifyLoopsIn(Computation& computation, const Effects& effects) {
  InvariantSlotsByLoop loops;
  bool changed = false;
  for (Instruction* op : computation.instructions()) {
    if (!HasExplicitSlots(*op)) continue;
    loops[op] = InvariantSlots(*op);
    changed |= SinkConstants(*op, loops[op]);
  }
  if (loops.empty()) return false;
  changed |= ForwardInvariantResults(computation, loops, effects);

  const Users users(computation);
  const std::vector<Instruction*> originals = computation.instructions();
  bool removed_slots = false;
  for (Instruction* op : originals) {
    if (!loops.contains(op) || !HasExplicitSlots(*op)) continue;
    removed_slots |= RemoveDeadSlots(*op, users, effects);
  }
  if (removed_slots) RemoveDeadInstructions(computation, effects);
  return changed || removed_slots;
}

}  // namespace

bool SimplifyLoops(Module& module) {
  bool changed = InlineShortLoops(module);
  // What follows edits a body to suit one loop, and inlining may have made loops share one.
  changed |= FlattenCallGraph(module);
  const Effects effects(module);
  for (Computation* computation : ControlFlowPostOrder(module)) {
    changed |= SimplifyLoopsIn(*computation, effects);
  }
  return changed;
}

}  // namespace hlov
