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
  if (&computation != computation.module().entry()) return allocated;
  // The module's results have their memory from the start.
  for (int leaf = 0; leaf < computation.root()->shape.leaf_count(); ++leaf) {
    const Position result = SourceOfBytes({computation.root(), leaf});
    int64_t& bytes = allocated[result.instruction->index];
    bytes = std::max<int64_t>(bytes - result.shape().byte_size(), 0);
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
    const int operands_live_until = Allocates(op) ? time : live_until;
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

// The listed order, but an op that frees as much as it allocates runs as soon as it can.
class EagerOrder {
 public:
  EagerOrder(const Computation& computation, const ByteCounts& allocated)
      : computation_(computation), allocated_(allocated), states_(computation.size()) {
    for (Instruction* op : computation.instructions()) {
      State& state = states_[op->index];
      const bool is_view = op->Is(Opcode::kGetTupleElement) || op->Is(Opcode::kBitcast);
      state.owner = is_view ? states_[op->operand(0)->index].owner : op->index;
      for (const InstructionList* inputs : {&op->operands, &op->control_predecessors}) {
        for (const Instruction* input : *inputs) states_[input->index].successors.push_back(op);
        state.missing_inputs += static_cast<int>(inputs->size());
      }
      if (is_view) continue;
      for (const Instruction* operand : op->operands)
        state.reads.push_back(states_[operand->index].owner);
      absl::c_sort(state.reads);
      state.reads.erase(std::unique(state.reads.begin(), state.reads.end()), state.reads.end());
      for (const int64_t owner : state.reads) {
        states_[owner].readers.push_back(op);
        ++states_[owner].readers_left;
      }
    }
  }

  Order Run() && {
    for (Instruction* op : computation_.instructions()) {
      if (!states_[op->index].is_placed) Place(*op);
      while (!candidates_.empty()) {
        Instruction& candidate = *candidates_.back();
        candidates_.pop_back();
        if (IsReady(candidate) && CostsNothing(candidate)) Place(candidate);
      }
    }
    return std::move(order_);
  }

 private:
  struct State {
    // The index of the op whose buffer holds this one's value.
    int owner = 0;
    // The owners of its operands.
    IntList reads;
    InstructionList successors;
    // For an owner: the ops that read its buffer, and how many of them have yet to run.
    InstructionList readers;
    int readers_left = 0;
    int missing_inputs = 0;
    bool is_placed = false;
  };

  bool IsReady(const Instruction& op) const {
    return !states_[op.index].is_placed && states_[op.index].missing_inputs == 0;
  }

  bool CostsNothing(const Instruction& op) const {
    int64_t unpaid = allocated_[op.index];
    for (const int64_t owner : states_[op.index].reads) {
      if (unpaid > 0 && states_[owner].readers_left == 1) unpaid -= allocated_[owner];
    }
    return unpaid <= 0;
  }

  void Place(Instruction& op) {
    State& state = states_[op.index];
    state.is_placed = true;
    order_.push_back(&op);
    for (const int64_t index : state.reads) {
      State& owner = states_[index];
      --owner.readers_left;
      if (owner.readers_left == 1) absl::c_copy(owner.readers, std::back_inserter(candidates_));
    }
    for (Instruction* successor : state.successors) {
      --states_[successor->index].missing_inputs;
      if (IsReady(*successor)) candidates_.push_back(successor);
    }
  }

  const Computation& computation_;
  const ByteCounts& allocated_;
  std::vector<State> states_;
  std::vector<Instruction*> candidates_;
  Order order_;
};

}  // namespace

std::optional<std::vector<Instruction*>> FindLeanerOrder(const Computation& computation) {
  const ByteCounts allocated = AllocatedBytes(computation);
  double best_peak = EstimatePeakBytes(computation, computation.instructions(), allocated);
  std::optional<Order> best;
  for (const Order& candidate :
       {EagerOrder(computation, allocated).Run(), DepthFirstOrder(computation, allocated)}) {
    const double peak = EstimatePeakBytes(computation, candidate, allocated);
    if (peak >= best_peak) continue;
    best_peak = peak;
    best = candidate;
  }
  return best;
}

}  // namespace hlov
