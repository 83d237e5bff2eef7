#include "hlov/passes/simplify/transpose_folding.h"

#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool SwapsSides(const Instruction& transpose, const DotDimensions& dot) {
  IntList swapped = Sequence(transpose.shape.rank());
  const auto first_free = swapped.begin() + std::ssize(dot.lhs.batch);
  std::rotate(first_free, first_free + std::ssize(dot.lhs.free), swapped.end());
  return transpose[attr::kDimensions] == swapped;
}

// These say something of each operand in turn.
bool HasOrderedAttributes(const Instruction& dot) {
  return dot.attributes.Find("operand_precision") || dot.attributes.Find(attr::kAlgorithm.name);
}

Instruction* Fold(const Instruction& op, Builder& builder) {
  const Instruction& dot = *op.operand(0);
  const DotDimensions sides(dot);
  if (!SwapsSides(op, sides) || HasOrderedAttributes(dot) || !HasPlainShapes(dot)) return nullptr;
  Attributes attributes = dot.attributes;
  attributes.Set({attr::kLhsBatchDims, sides.rhs.batch});
  attributes.Set({attr::kLhsContractingDims, sides.rhs.contracting});
  attributes.Set({attr::kRhsBatchDims, sides.lhs.batch});
  attributes.Set({attr::kRhsContractingDims, sides.lhs.contracting});
  NoteDecision(decisions::kSwapsDot);
  return builder.Op(Opcode::kDot, op.shape, {dot.operand(1), dot.operand(0)}, attributes);
}

}  // namespace

bool FoldTransposes(Module& module) {
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    const Users users(*computation);
    absl::flat_hash_set<const Instruction*> transposes;
    for (const Instruction* op : computation->instructions()) {
      const bool has_one_user = op != computation->root() && users[op].size() == 1;
      if (op->Is(Opcode::kDot) && has_one_user && users[op][0]->Is(Opcode::kTranspose))
        transposes.insert(users[op][0]);
    }
    if (transposes.empty()) continue;
    changed |= Rewrite(*computation, [&](Instruction& op, Builder& builder) {
      return transposes.contains(&op) ? Fold(op, builder) : nullptr;
    });
  }
  return changed;
}

}  // namespace hlov
