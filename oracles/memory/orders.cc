#include "hlov/oracles/memory/orders.h"

#include "hlov/core/base/random.h"

namespace hlov {
namespace {

// A topological sort that mostly takes the instruction that became ready last. That follows one
// chain, and leaves others waiting for a long time, as a hazard often needs.
std::vector<Instruction*> RandomOrder(const Computation& computation, Random& random) {
  std::vector<int> inputs_left(computation.size());
  std::vector<InstructionList> successors(computation.size());
  std::vector<Instruction*> ready;
  for (Instruction* op : computation.instructions()) {
    for (const InstructionList* inputs : {&op->operands, &op->control_predecessors}) {
      for (const Instruction* input : *inputs) successors[input->index].push_back(op);
      inputs_left[op->index] += static_cast<int>(inputs->size());
    }
    if (inputs_left[op->index] == 0) ready.push_back(op);
  }

  const int64_t steps_per_jump = random.Choose({1, 2, 8});
  std::vector<Instruction*> order;
  while (!ready.empty()) {
    if (random.OneIn(steps_per_jump)) {
      std::swap(ready[random.Below(std::ssize(ready))], ready.back());
    }
    Instruction* next = ready.back();
    ready.pop_back();
    order.push_back(next);
    for (Instruction* successor : successors[next->index]) {
      --inputs_left[successor->index];
      if (inputs_left[successor->index] == 0) ready.push_back(successor);
    }
  }
  return order;
}

}  // namespace

InstructionOrder RandomOrders(uint64_t seed) {
  return [random = Random(seed)](const Computation& computation) mutable {
    return RandomOrder(computation, random);
  };
}

Module InRandomOrder(const Module& module, uint64_t seed) {
  Module shuffled = module.Clone();
  Random random(seed);
  for (Computation* computation : shuffled.PostOrder()) {
    computation->Reorder(RandomOrder(*computation, random));
  }
  return shuffled;
}

}  // namespace hlov
