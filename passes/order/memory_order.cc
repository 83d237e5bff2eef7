#include "hlov/passes/order/memory_order.h"

#include "hlov/core/analysis/in_place.h"

namespace hlov {
namespace {

using Order = std::vector<Instruction*>;
// By instruction index.
using ByteCounts = std::vector<int64_t>;

// False for an op whose result lies in its operands' buffers, or in memory that is always there.
bool Allocates(const Instruction& op) {
  if (OnlyForwards(op) || op.Is(Opcode::kWhile)) return false;
  if (op.Is(Opcode::kParameter) || op.Is(Opcode::kConstant)) return false;
  return InPlaceUpdates(op).empty();
}

ByteCounts AllocatedBytes(const Computation& computation) {
  ByteCounts allocated(computation.size());
  for (const Instruction* op : computation.instructions()) {
    if (Allocates(*op)) allocated[op->index] = op->shape.byte_size();
  }
  return allocated;
}

// It takes an op that allocates nothing to keep all its operands live for as long as it is itself.
// The sums are in double, since a valid module's may not fit in 64 bits.
double EstimatePeakBytes(const Computation& computation, const Order& order,
                         const ByteCounts& allocated) {
  const int last_time = computation.size() - 1;
  std::vector<int> last_use(order.size());
  last_use[computation.root()->index] = last_time;
  std::vector<double> freed_after(order.size());
  for (int time = last_time; time >= 0; --time) {
    const Instruction& op = *order[time];
    const int live_until = std::max(last_use[op.index], time);
    freed_after[live_until] += static_cast<double>(allocated[op.index]);
    const int operands_live_until = allocated[op.index] == 0 ? live_until : time;
    for (const Instruction* operand : op.operands) {
      last_use[operand->index] = std::max(last_use[operand->index], operands_live_until);
    }
  }

  double live = 0;
  double peak = 0;
  for (int time = 0; time <= last_time; ++time) {
    live += static_cast<double>(allocated[order[time]->index]);
    peak = std::max(peak, live);
    live -= freed_after[time];
  }
  return peak;
}

// For each instruction, the most that one step on the way to it holds: a result, and the largest
// of its operands.
ByteCounts BytesToCompute(const Computation& computation, const ByteCounts& allocated) {
  ByteCounts needed(computation.size());
  for (const Instruction* op : computation.instructions()) {
    int64_t earlier_steps = 0;
    int64_t largest_operand = 0;
    for (const Instruction* operand : op->operands) {
      earlier_steps = std::max(earlier_steps, needed[operand->index]);
      largest_operand = std::max(largest_operand, allocated[operand->index]);
    }
    needed[op->index] = std::max(earlier_steps, largest_operand + allocated[op->index]);
  }
  return needed;
}

Order DepthFirstOrder(const Computation& computation, const ByteCounts& allocated) {
  const ByteCounts needed = BytesToCompute(computation, allocated);
  const auto runs_later = [&](const Instruction* a, const Instruction* b) {
    if (needed[a->index] != needed[b->index]) return needed[a->index] < needed[b->index];
    return a->index > b->index;
  };

  struct Visit {
    Instruction* op = nullptr;
    bool inputs_are_placed = false;
  };
  // The root is on top. Below it is everything, for the effects that the root does not reach.
  std::vector<Visit> stack;
  for (Instruction* op : computation.instructions()) stack.push_back({.op = op});
  stack.push_back({.op = computation.root()});

  Order order;
  std::vector<bool> seen(computation.size());
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.inputs_are_placed) {
      order.push_back(visit.op);
      continue;
    }
    if (seen[visit.op->index]) continue;
    seen[visit.op->index] = true;
    stack.push_back({.op = visit.op, .inputs_are_placed = true});
    InstructionList inputs = visit.op->operands;
    absl::c_copy(visit.op->control_predecessors, std::back_inserter(inputs));
    absl::c_sort(inputs, runs_later);
    for (Instruction* input : inputs) stack.push_back({.op = input});
  }
  return order;
}

}  // namespace

std::optional<std::vector<Instruction*>> FindLeanerOrder(const Computation& computation) {
  const ByteCounts allocated = AllocatedBytes(computation);
  Order candidate = DepthFirstOrder(computation, allocated);
  const double listed_peak = EstimatePeakBytes(computation, computation.instructions(), allocated);
  if (EstimatePeakBytes(computation, candidate, allocated) >= listed_peak) return std::nullopt;
  return candidate;
}

}  // namespace hlov
