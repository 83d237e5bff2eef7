#include "hlov/passes/fusion/apply_fusions.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Adds the fusion, with the unfused instructions that it reads as its operands.
Instruction* AddFusion(Computation& computation, const FusionGroup& group) {
  const Instruction& last = *group.outputs.back();
  Builder fused(*computation.module().AddComputation(absl::StrCat("fused_", last.name)));
  InstructionList inputs;
  const auto new_parameter = [&](Instruction* input) {
    inputs.push_back(input);
    return fused.Parameter(input->shape, input->name);
  };
  absl::flat_hash_map<const Instruction*, Instruction*> inside;
  for (const Instruction* member : group.members) {
    InstructionList operands;
    for (Instruction* operand : member->operands) {
      const bool is_target = IsUpdate(*member) && std::ssize(operands) < member->shape.leaf_count();
      const bool for_library =
          group.kind == FusionKind::kOutput && !absl::c_linear_search(group.members, operand);
      if (is_target || for_library) {
        operands.push_back(new_parameter(operand));
        continue;
      }
      if (!inside.contains(operand)) inside[operand] = new_parameter(operand);
      operands.push_back(inside[operand]);
    }
    inside[member] = CloneInto(fused, *member, operands);
  }
  InstructionList results;
  for (const Instruction* output : group.outputs) results.push_back(inside[output]);
  fused.computation().set_root(results.size() == 1 ? results[0] : fused.Tuple(results));
  return computation.Add({.opcode = Opcode::kFusion,
                          .shape = fused.computation().root()->shape,
                          .operands = inputs,
                          .control_predecessors = last.control_predecessors,
                          .attributes = {{attr::kFusionKind, group.kind}},
                          .callees = {&fused.computation()},
                          .name = absl::StrCat(last.op_name(), "_fusion")});
}

}  // namespace

void ApplyFusions(Computation& computation, const std::vector<FusionGroup>& groups,
                  const Effects& effects) {
  Builder builder(computation);
  absl::flat_hash_map<const Instruction*, Instruction*> replacements;
  for (const FusionGroup& group : groups) {
    Instruction* fusion = AddFusion(computation, group);
    if (group.has_stages_in_order) SetStagesInOrder(*fusion);
    for (int64_t i = 0; i < std::ssize(group.outputs); ++i) {
      replacements[group.outputs[i]] =
          group.outputs.size() == 1 ? fusion : builder.Element(fusion, i);
    }
  }
  const auto replace = [&](Instruction*& op) {
    if (const auto found = replacements.find(op); found != replacements.end()) op = found->second;
  };
  for (Instruction* op : computation.instructions()) {
    absl::c_for_each(op->operands, replace);
    absl::c_for_each(op->control_predecessors, replace);
  }
  Instruction* root = computation.root();
  replace(root);
  computation.set_root(root);
  RemoveDeadInstructions(computation, effects);
}

}  // namespace hlov
