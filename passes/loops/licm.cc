#include "hlov/passes/loops/licm.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/trip_count.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// A result this small may be larger than what it is made from.
constexpr int64_t kSmallBytes = 64;

// Ops that cost nothing once they are fused or forwarded.
bool IsFree(const Instruction& op) {
  const Cost cost = Info(op.opcode).cost;
  // A dynamic-slice has its start to load and clamp.
  return cost == Cost::kNone || (cost == Cost::kView && !op.Is(Opcode::kDynamicSlice));
}

// A custom call without effects is still unknown code, which may fail on inputs it was never given.
bool SafeToSpeculate(const Instruction& op) {
  return Family(op.opcode) != OpFamily::kEffect && !op.Is(Opcode::kWhile) &&
         !op.Is(Opcode::kOptBarrier) && absl::c_all_of(op.callees, [](const Computation* callee) {
           return absl::c_all_of(callee->instructions(),
                                 [](const Instruction* inner) { return SafeToSpeculate(*inner); });
         });
}

// The instructions of the body whose values are to come in through new slots.
std::vector<Instruction*> PlanHoisting(const Instruction& loop) {
  const Computation& body = *loop.body();
  const std::vector<bool> invariant_slots = InvariantSlots(loop);
  if (invariant_slots.empty()) return {};
  const std::vector<bool> pinned = HasControlEdges(body);
  std::vector<bool> invariant(body.size());
  std::vector<bool> worthwhile(body.size());
  // The memory behind a value if it is left to be fused: a broadcast's is its operand's.
  std::vector<int64_t> bytes_behind(body.size());
  for (const Instruction* op : body.instructions()) {
    const std::optional<int64_t> slot = SlotRead(*op);
    if (pinned[op->index] || op->Is(Opcode::kParameter) || op == body.root()) continue;
    invariant[op->index] =
        slot ? invariant_slots[*slot]
             : absl::c_all_of(op->operands,
                              [&](const Instruction* each) { return invariant[each->index]; }) &&
                   SafeToSpeculate(*op);
    if (!invariant[op->index]) continue;
    const int64_t bytes = op->shape.byte_size();
    int64_t behind = slot || op->Is(Opcode::kConstant) ? bytes : 0;
    for (const Instruction* operand : op->operands)
      behind = std::min(bytes, behind + bytes_behind[operand->index]);
    // A product needs a buffer of its own wherever it is.
    const bool inflates = bytes > std::max(behind, kSmallBytes) && !op->Is(Opcode::kDot) &&
                          !op->Is(Opcode::kConvolution);
    worthwhile[op->index] = !IsFree(*op) && !inflates;
    bytes_behind[op->index] = worthwhile[op->index] ? bytes : behind;
  }

  std::vector<Instruction*> hoisted;
  std::vector<bool> used_inside(body.size());
  for (int index = body.size() - 1; index >= 0; --index) {
    Instruction* op = body.instructions()[index];
    if (invariant[index] && !used_inside[index]) continue;
    if (worthwhile[index]) {
      hoisted.push_back(op);
      continue;
    }
    for (const Instruction* operand : op->operands) used_inside[operand->index] = true;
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

InstructionList Elements(Builder& builder, Instruction* tuple, int64_t count) {
  InstructionList elements;
  for (int64_t i = 0; i < count; ++i) elements.push_back(builder.Element(tuple, i));
  return elements;
}

// Gives a loop or a parameter the wider shape. Users of the whole state keep seeing the old one.
void Widen(Instruction& state, const Shape& wide, const InstructionList& users) {
  const int64_t old_size = state.shape.tuple_size();
  std::vector<Shape> elements = state.shape.elements();
  elements.insert(elements.end(), wide.elements().begin() + old_size, wide.elements().end());
  Computation& computation = *state.parent;
  // Pins the entry's layout while the root still has the old shape.
  if (&state == computation.module().entry()->root())
    computation.module().declared_entry_layout = computation.module().entry_layout();
  state.shape = Shape::Tuple(std::move(elements));
  Builder builder(computation);
  Instruction* narrow = nullptr;
  const auto old_state = [&] {
    return narrow ? narrow : narrow = builder.Tuple(Elements(builder, &state, old_size));
  };
  for (Instruction* user : users) {
    if (!user->Is(Opcode::kGetTupleElement)) absl::c_replace(user->operands, &state, old_state());
  }
  if (computation.root() == &state) computation.set_root(old_state());
}

void Hoist(Instruction& loop, const std::vector<Instruction*>& hoisted,
           const InstructionList& users, const Effects& effects) {
  Builder outside(*loop.parent);
  const int64_t old_size = loop.shape.tuple_size();
  InstructionList initial = Elements(outside, loop.operand(0), old_size);
  absl::c_copy(ComputeAhead(loop, hoisted), std::back_inserter(initial));
  loop.operands[0] = outside.Tuple(std::move(initial));

  std::vector<Shape> slots = loop.shape.elements();
  for (const Instruction* op : hoisted) slots.push_back(op->shape);
  const Shape wide = Shape::Tuple(std::move(slots));
  Computation& body = *loop.body();
  const Users body_users(body);
  Widen(loop, wide, users);
  Widen(*loop.condition()->parameter(0), wide,
        Users(*loop.condition())[loop.condition()->parameter(0)]);
  Widen(*body.parameter(0), wide, body_users[body.parameter(0)]);

  Builder inside(body);
  InstructionList passed;
  for (Instruction* op : hoisted) {
    passed.push_back(inside.Element(body.parameter(0), old_size + std::ssize(passed)));
    for (Instruction* user : body_users[op]) absl::c_replace(user->operands, op, passed.back());
  }
  InstructionList next = body.root()->operands;
  absl::c_copy(passed, std::back_inserter(next));
  body.set_root(inside.Tuple(std::move(next)));
  for (Computation* callee : loop.callees) RemoveDeadInstructions(*callee, effects);
}

bool HasWork(const Module& module) {
  return absl::c_any_of(ControlFlowPostOrder(module), [](const Computation* computation) {
    return absl::c_any_of(computation->instructions(), [](const Instruction* op) {
      return op->Is(Opcode::kWhile) && !PlanHoisting(*op).empty();
    });
  });
}

}  // namespace

bool HoistLoopInvariants(Module& module) {
  if (!HasWork(module)) return false;
  const Effects effects(module);
  // Callees first, so that what leaves an inner loop can go on to leave the outer one.
  for (Computation* computation : ControlFlowPostOrder(module)) {
    const Users users(*computation);
    bool changed = false;
    // Later loops first: a loop's users must still be those in the table when it is widened.
    for (int index = computation->size() - 1; index >= 0; --index) {
      Instruction& op = *computation->instructions()[index];
      const std::vector<Instruction*> hoisted =
          op.Is(Opcode::kWhile) ? PlanHoisting(op) : std::vector<Instruction*>{};
      if (hoisted.empty()) continue;
      Hoist(op, hoisted, users[&op], effects);
      changed = true;
    }
    if (changed) RemoveDeadInstructions(*computation, effects);
  }
  return true;
}

}  // namespace hlov
