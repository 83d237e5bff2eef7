#include "hlov/passes/order/scheduler.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"

namespace hlov {
namespace {

using Order = std::vector<Instruction*>;

int64_t NewBytes(const Instruction& op) {
  if (OnlyForwards(op) || op.Is(Opcode::kParameter) || op.Is(Opcode::kConstant) ||
      op.Is(Opcode::kWhile))
    return 0;
  return InPlaceUpdates(op).empty() ? op.shape.byte_size() : 0;
}

// An estimate: whatever an op that brings no bytes of its own refers to lives as long as it does.
double PeakBytes(const Computation& computation, const Order& order) {
  std::vector<int> last_use(order.size(), 0);
  last_use[computation.root()->index] = static_cast<int>(order.size()) - 1;
  std::vector<double> freed(order.size());
  for (int time = static_cast<int>(order.size()) - 1; time >= 0; --time) {
    const Instruction& op = *order[time];
    const int last = std::max(last_use[op.index], time);
    freed[last] += static_cast<double>(NewBytes(op));
    for (const Instruction* operand : op.operands) {
      last_use[operand->index] =
          std::max(last_use[operand->index], NewBytes(op) == 0 ? last : time);
    }
  }
  double live = 0;
  double peak = 0;
  for (size_t time = 0; time < order.size(); ++time) {
    peak = std::max(peak, live += static_cast<double>(NewBytes(*order[time])));
    live -= freed[time];
  }
  return peak;
}

// Computes each value just before it is needed, the operands that take the most memory to make
// first.
Order DepthFirst(const Computation& computation) {
  std::vector<int64_t> need(computation.size());
  for (const Instruction* op : computation.instructions()) {
    int64_t operand_bytes = 0;
    for (const Instruction* operand : op->operands) {
      need[op->index] = std::max(need[op->index], need[operand->index]);
      operand_bytes = std::max(operand_bytes, NewBytes(*operand));
    }
    need[op->index] = std::max(need[op->index], operand_bytes + NewBytes(*op));
  }
  Order order;
  std::vector<bool> seen(computation.size());
  std::vector<std::pair<Instruction*, bool>> stack;
  for (Instruction* op : computation.instructions()) stack.emplace_back(op, false);
  stack.emplace_back(computation.root(), false);
  while (!stack.empty()) {
    const auto [op, inputs_placed] = stack.back();
    stack.pop_back();
    if (inputs_placed) order.push_back(op);
    if (seen[op->index]) continue;
    seen[op->index] = true;
    stack.emplace_back(op, true);
    InstructionList inputs = op->operands;
    absl::c_copy(op->control_predecessors, std::back_inserter(inputs));
    absl::c_sort(inputs, [&](const Instruction* a, const Instruction* b) {
      return std::pair(need[a->index], -a->index) < std::pair(need[b->index], -b->index);
    });
    for (Instruction* input : inputs) stack.emplace_back(input, false);
  }
  return order;
}

}  // namespace

bool Schedule(Module& module) {
  bool changed = module.RemoveUnusedComputations();
  changed |= !std::exchange(module.is_scheduled, true);
  for (Computation* computation : ControlFlowPostOrder(module)) {
    Order order = DepthFirst(*computation);
    if (PeakBytes(*computation, order) < PeakBytes(*computation, computation->instructions())) {
      computation->Reorder(std::move(order));
      changed = true;
    }
  }
  absl::flat_hash_set<absl::string_view> names;
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      if (names.insert(op->name).second) continue;
      op->name = module.NewName(op->name);
      changed = true;
    }
  }
  return changed;
}

}  // namespace hlov
