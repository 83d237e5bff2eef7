#include "hlov/passes/copies/fusion_targets.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/passes/copies/edits.h"
#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov::copies {
namespace {

bool NeedsOwnTarget(const Instruction& fusion, const InPlaceUpdate& update,
                    absl::Span<const InPlaceUpdate> all_updates) {
  const auto has_same_target = [&](const InPlaceUpdate& other) {
    return other.target == update.target;
  };
  if (absl::c_count_if(all_updates, has_same_target) > 1) return true;
  return !CanWriteOver(fusion, update.leaf, {update.target});
}

// If `output_to_operand_aliasing` names this leaf of the result, points it at `operand`.
void RetargetDeclaredAlias(Instruction& fusion, int leaf, int64_t operand) {
  Aliases aliases;
  for (const LeafAlias& old : DeclaredAliases(fusion)) {
    Alias alias{.output_path = fusion.shape.PathToLeaf(old.output_leaf)};
    if (old.output_leaf == leaf) {
      alias.operand = operand;
    } else {
      alias.operand = old.operand;
      alias.operand_path = fusion.operand_shape(old.operand).PathToLeaf(old.operand_leaf);
    }
    aliases.push_back(std::move(alias));
  }
  if (!aliases.empty()) fusion.attributes.Set({attr::kOutputToOperandAliasing, aliases});
}

// Makes this leaf of the result, which `update` computes, an update of `target`. It is a clone that
// does so, since other results may read the old one.
void RetargetFusedUpdate(Instruction& fusion, int leaf, const Instruction& update,
                         Instruction* target) {
  Computation& fused = *fusion.callee();
  Position source{fused.root(), leaf};
  while (source.instruction != &update) {
    source = Forwarded(*source.instruction)[source.leaf].In(*source.instruction);
  }

  // Leaf i of an update is written over its operand i.
  Builder builder(fused);
  InstructionList operands = update.operands;
  operands[source.leaf] = ViewAs(builder, target, update.operand_shape(source.leaf));
  Instruction* updated = builder.Leaf(CloneInto(builder, update, operands), source.leaf);
  Instruction* result = ViewAs(builder, updated, fusion.shape.leaf(leaf));
  fused.set_root(ReplaceLeaves(builder, fused.root(), {{leaf, result}}));
}

void GiveOwnTarget(Instruction& fusion, const InPlaceUpdate& update) {
  const Instruction* fused_update = UpdateBehind(fusion, update.leaf);
  Instruction* array =
      Builder(*fusion.parent).Leaf(fusion.operand(update.target.operand), update.target.leaf);
  Instruction* target = AddFusionOperand(fusion, array);
  RetargetDeclaredAlias(fusion, update.leaf, target->parameter_number);
  if (fused_update != nullptr) RetargetFusedUpdate(fusion, update.leaf, *fused_update, target);
}

}  // namespace

bool SeparateUpdateTargets(Instruction& fusion, const Effects& effects) {
  bool changed = false;
  std::vector<InPlaceUpdate> updates = InPlaceUpdates(fusion);
  for (size_t i = 0; i < updates.size(); ++i) {
    if (!NeedsOwnTarget(fusion, updates[i], updates)) continue;
    NoteDecision(decisions::kSeparatesTarget);
    GiveOwnTarget(fusion, updates[i]);
    RemoveDeadInstructions(*fusion.callee(), effects);
    updates = InPlaceUpdates(fusion);
    changed = true;
  }
  return changed;
}

}  // namespace hlov::copies
