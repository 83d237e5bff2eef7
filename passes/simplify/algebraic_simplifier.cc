#include "hlov/passes/simplify/algebraic_simplifier.h"

#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"
#include "hlov/passes/simplify/algebraic_rules.h"

namespace hlov {
namespace {

// What a rule adds is offered to the rules only in the next sweep. Such chains are short, and the
// limit keeps compile time linear.
constexpr int kMaxSweeps = 4;

Instruction* ApplyFirstRule(Instruction& op, Builder& builder) {
  for (const AlgebraicRule& rule : AlgebraicRules()) {
    if (!rule.IsFor(op)) continue;
    Instruction* replacement = rule.apply(op, builder);
    if (replacement == nullptr) continue;
    NoteAlgebraicRule(rule.name);
    return replacement;
  }
  return nullptr;
}

}  // namespace

bool SimplifyAlgebra(Module& module) {
  bool changed = false;
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if (!Rewrite(module, ApplyFirstRule)) break;
    changed = true;
  }
  return changed;
}

}  // namespace hlov
