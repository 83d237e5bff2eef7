#include "hlov/passes/loops/loop_simplifier.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/trip_count.h"
#include "hlov/passes/rewrite.h"
#include "hlov/passes/simplify/flatten_call_graph.h"

namespace hlov {
namespace {

bool InlineShortLoops(Module& module, const Effects& effects) {
  return Rewrite(module, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kWhile) || effects.In(op)) return nullptr;
    const std::optional<int64_t> trips = TripCount(op);
    return trips == 0   ? op.operand(0)
           : trips == 1 ? Inline(builder, *op.body(), op.operands)
                        : nullptr;
  });
}

// The root keeps reading the slot, so that it is still seen to be invariant.
bool SinkConstants(const Instruction& loop, const std::vector<bool>& invariant) {
  bool changed = false;
  for (Computation* callee : loop.callees) {
    Builder builder(*callee);
    for (Instruction* op : std::vector(callee->instructions())) {
      for (int i = 0; i < op->operand_count(); ++i) {
        const std::optional<int64_t> slot = SlotRead(*op->operand(i));
        if (!slot || !invariant[*slot] || (op == loop.body()->root() && i == *slot)) continue;
        const Instruction& initial = *loop.operand(0)->operand(*slot);
        if (!initial.has_value() || !initial.shape.is_scalar() ||
            !op->operand(i)->control_predecessors.empty())
          continue;
        SetOperand(*op, i, CloneInto(builder, initial, {}));
        changed = true;
      }
    }
    HLOV_CHECK(callee->Sort());
  }
  return changed;
}

bool OnlyTakenApart(const Instruction& state, const Users& users) {
  return &state != state.parent->root() &&
         absl::c_all_of(users[&state],
                        [](const Instruction* user) { return user->Is(Opcode::kGetTupleElement); });
}

// The slots that the loop's users, its condition or its effects depend on.
std::vector<bool> NeededSlots(const Instruction& loop, const Users& users, const Effects& effects) {
  std::vector<bool> needed(loop.shape.tuple_size());
  std::vector<const Instruction*> stack = {loop.condition()->root()};
  const auto need = [&](int64_t slot) {
    needed[slot] = true;
    stack.push_back(loop.body()->root()->operand(slot));
  };
  for (const Instruction* user : users[&loop]) need((*user)[attr::kIndex]);
  for (const Computation* callee : loop.callees) {
    for (const Instruction* op : callee->instructions()) {
      if (effects.In(*op)) stack.push_back(op);
    }
  }
  absl::flat_hash_set<const Instruction*> seen;
  while (!stack.empty()) {
    const Instruction* op = stack.back();
    stack.pop_back();
    if (!seen.insert(op).second) continue;
    if (const std::optional<int64_t> slot = SlotRead(*op)) need(*slot);
    absl::c_copy(op->operands, std::back_inserter(stack));
  }
  return needed;
}

bool RemoveDeadSlots(Instruction& loop, const Users& users, const Effects& effects) {
  if (!OnlyTakenApart(loop, users) || !absl::c_all_of(loop.callees, [](const Computation* callee) {
        return OnlyTakenApart(*callee->parameter(0), Users(*callee));
      })) {
    return false;
  }
  const std::vector<bool> needed = NeededSlots(loop, users, effects);
  if (absl::c_count(needed, false) == 0) return false;
  IntList renumbered;
  std::vector<Shape> shapes;
  InstructionList initial;
  InstructionList next;
  for (int slot = 0; slot < std::ssize(needed); ++slot) {
    renumbered.push_back(std::ssize(shapes));
    if (!needed[slot]) continue;
    shapes.push_back(loop.shape.element(slot));
    initial.push_back(loop.operand(0)->operand(slot));
    next.push_back(loop.body()->root()->operand(slot));
  }
  const auto renumber = [&](Instruction* read) {
    read->attributes.Set({attr::kIndex, renumbered[(*read)[attr::kIndex]]});
  };
  loop.shape = Shape::Tuple(std::move(shapes));
  // The old tuple may carry the order of effects before the loop.
  if (effects.In(loop)) loop.control_predecessors.push_back(loop.operand(0));
  loop.operands[0] = Builder(*loop.parent).Tuple(std::move(initial));
  absl::c_for_each(users[&loop], renumber);
  loop.body()->set_root(Builder(*loop.body()).Tuple(std::move(next)));
  for (Computation* callee : loop.callees) {
    RemoveDeadInstructions(*callee, effects);
    callee->parameter(0)->shape = loop.shape;
    for (Instruction* op : callee->instructions()) {
      if (SlotRead(*op)) renumber(op);
    }
  }
  return true;
}

bool SimplifyLoopsIn(Computation& computation, const Effects& effects) {
  absl::flat_hash_map<const Instruction*, std::vector<bool>> invariant;
  bool changed = false;
  for (Instruction* op : computation.instructions()) {
    if (!op->Is(Opcode::kWhile) || !op->operand(0)->Is(Opcode::kTuple) ||
        !op->body()->root()->Is(Opcode::kTuple))
      continue;
    changed |= SinkConstants(*op, invariant[op] = InvariantSlots(*op));
  }
  if (invariant.empty()) return false;
  changed |= Rewrite(computation, [&](Instruction& op, Builder&) -> Instruction* {
    const auto loop =
        op.Is(Opcode::kGetTupleElement) ? invariant.find(op.operand(0)) : invariant.end();
    // A token or value that passes through a loop with effects orders its users after them.
    if (loop == invariant.end() || !loop->second[op[attr::kIndex]] || effects.In(*loop->first))
      return nullptr;
    return loop->first->operand(0)->operand(op[attr::kIndex]);
  });
  const Users users(computation);
  bool narrowed = false;
  for (Instruction* op : std::vector(computation.instructions())) {
    if (invariant.contains(op) && op->operand(0)->Is(Opcode::kTuple))
      narrowed |= RemoveDeadSlots(*op, users, effects);
  }
  if (narrowed) RemoveDeadInstructions(computation, effects);
  return changed || narrowed;
}

}  // namespace

bool SimplifyLoops(Module& module) {
  bool changed = InlineShortLoops(module, Effects(module));
  changed |= FlattenCallGraph(module);
  const Effects effects(module);
  for (Computation* computation : ControlFlowPostOrder(module))
    changed |= SimplifyLoopsIn(*computation, effects);
  return changed;
}

}  // namespace hlov
