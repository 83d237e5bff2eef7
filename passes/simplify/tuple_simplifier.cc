#include "hlov/passes/simplify/tuple_simplifier.h"

#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// tuple(get-tuple-element(t, 0), ..., get-tuple-element(t, n)) -> t, if those are all that t has.
Instruction* FoldReassembledTuple(const Instruction& tuple) {
  Instruction* source = nullptr;
  for (int i = 0; i < tuple.operand_count(); ++i) {
    const Instruction& element = *tuple.operand(i);
    if (!element.Is(Opcode::kGetTupleElement) || element[attr::kIndex] != i) return nullptr;
    if (!element.control_predecessors.empty()) return nullptr;
    if (source != nullptr && element.operand(0) != source) return nullptr;
    source = element.operand(0);
  }
  if (source == nullptr || source->shape.tuple_size() != tuple.operand_count()) return nullptr;
  return source;
}

// get-tuple-element(tuple(x, y), 1) -> y
Instruction* FoldElementOfTuple(const Instruction& element) {
  const Instruction& tuple = *element.operand(0);
  if (!tuple.Is(Opcode::kTuple) || !tuple.control_predecessors.empty()) return nullptr;
  return tuple.operand(element[attr::kIndex]);
}

}  // namespace

bool SimplifyTuples(Module& module) {
  return Rewrite(module, [](Instruction& op, Builder&) -> Instruction* {
    if (op.Is(Opcode::kTuple)) return FoldReassembledTuple(op);
    if (op.Is(Opcode::kGetTupleElement)) return FoldElementOfTuple(op);
    return nullptr;
  });
}

}  // namespace hlov
