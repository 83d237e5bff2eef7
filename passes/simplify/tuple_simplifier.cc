#include "hlov/passes/simplify/tuple_simplifier.h"

#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The tuple whose elements `tuple` lists again, all of them and in order.
Instruction* Reassembled(const Instruction& tuple) {
  Instruction* source = nullptr;
  for (int i = 0; i < tuple.operand_count(); ++i) {
    const Instruction& element = *tuple.operand(i);
    if (!element.Is(Opcode::kGetTupleElement) || element[attr::kIndex] != i ||
        !element.control_predecessors.empty() || (source && element.operand(0) != source)) {
      return nullptr;
    }
    source = element.operand(0);
  }
  return source && source->shape.tuple_size() == tuple.operand_count() ? source : nullptr;
}

}  // namespace

bool SimplifyTuples(Module& module) {
  return Rewrite(module, [](Instruction& op, Builder&) -> Instruction* {
    if (op.Is(Opcode::kTuple)) return Reassembled(op);
    if (!op.Is(Opcode::kGetTupleElement) || !op.operand(0)->Is(Opcode::kTuple) ||
        !op.operand(0)->control_predecessors.empty()) {
      return nullptr;
    }
    return op.operand(0)->operand(op[attr::kIndex]);
  });
}

}  // namespace hlov
