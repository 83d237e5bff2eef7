#include "hlov/passes/copies/fusion_reads.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/dataflow.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/ordering.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

Instruction* AddInput(Instruction& fusion, Instruction* input) {
  fusion.operands.push_back(input);
  return Builder(*fusion.callee()).Parameter(input->shape, input->name);
}

Instruction* Viewed(Builder& builder, Instruction* array, const Shape& shape) {
  return array->shape == shape ? array : builder.Op(Opcode::kBitcast, shape, {array});
}

// Makes one result overwrite a new parameter that nothing else uses.
void GiveOwnTarget(Instruction& fusion, const InPlaceUpdate& update) {
  const Instruction* inner = UpdateBehind(fusion, update.leaf);
  Builder outside(*fusion.parent);
  Instruction* target =
      AddInput(fusion, outside.Leaf(fusion.operand(update.target.operand), update.target.leaf));
  Aliases aliases;
  for (const LeafAlias& alias : DeclaredAliases(fusion)) {
    const bool moves = alias.output_leaf == update.leaf;
    aliases.push_back(
        {fusion.shape.PathToLeaf(alias.output_leaf),
         moves ? target->parameter_number : alias.operand,
         moves ? IntList{} : fusion.operand_shape(alias.operand).PathToLeaf(alias.operand_leaf)});
  }
  if (!aliases.empty()) fusion.attributes.Set({attr::kOutputToOperandAliasing, aliases});
  if (!inner) return;

  // Other results may read the updated array, so they keep the old instruction.
  Builder inside(*fusion.callee());
  Position result{fusion.callee()->root(), update.leaf};
  while (result.instruction != inner)
    result = Forwarded(*result.instruction)[result.leaf].In(*result.instruction);
  InstructionList operands = inner->operands;
  operands[result.leaf] = Viewed(inside, target, inner->operand_shape(result.leaf));
  Instruction* updated = inside.Leaf(CloneInto(inside, *inner, operands), result.leaf);
  fusion.callee()->set_root(
      ReplaceLeaves(inside, fusion.callee()->root(),
                    {{update.leaf, Viewed(inside, updated, fusion.shape.leaf(update.leaf))}}));
}

bool SeparateTargets(Instruction& fusion, const Effects& effects) {
  bool changed = false;
  for (size_t i = 0; i < InPlaceUpdates(fusion).size(); ++i) {
    const std::vector<InPlaceUpdate> updates = InPlaceUpdates(fusion);
    const InPlaceUpdate& update = updates[i];
    const auto sharers = absl::c_count_if(
        updates, [&](const InPlaceUpdate& other) { return other.target == update.target; });
    if (sharers == 1 && CanWriteOver(fusion, update.leaf, {update.target})) continue;
    GiveOwnTarget(fusion, update);
    RemoveDeadInstructions(*fusion.callee(), effects);
    changed = true;
  }
  return changed;
}

// Computes a fused instruction outside the fusion instead.
void Extract(Instruction& fusion, Instruction& slice) {
  const Computation& fused = *fusion.callee();
  std::vector<bool> needed(fused.size());
  needed[slice.index] = true;
  for (int index = slice.index; index >= 0; --index) {
    for (const Instruction* operand : fused.instructions()[index]->operands)
      needed[operand->index] = needed[operand->index] || needed[index];
  }
  Builder outside(*fusion.parent);
  std::vector<Instruction*> clones(fused.size());
  for (const Instruction* op : fused.instructions()) {
    if (!needed[op->index]) continue;
    InstructionList operands;
    for (const Instruction* operand : op->operands) operands.push_back(clones[operand->index]);
    clones[op->index] = op->Is(Opcode::kParameter) ? fusion.operand(op->parameter_number)
                                                   : CloneInto(outside, *op, operands);
  }
  Instruction* input = AddInput(fusion, clones[slice.index]);
  for (Instruction* user : fused.instructions()) absl::c_replace(user->operands, &slice, input);
}

// The uses of a parameter, if all are slices that together are at most half of it. An update's use
// of its target does not count.
InstructionList SmallSlicesOf(const Instruction& fusion, int operand) {
  const Computation& fused = *fusion.callee();
  const Instruction* parameter = fused.parameter(operand);
  InstructionList slices;
  int64_t elements = 0;
  const Users users(fused);
  for (Instruction* user : users[parameter]) {
    if (user->operand(0) != parameter || absl::c_count(user->operands, parameter) > 1) return {};
    if (user == fused.root() && user == UpdateBehind(fusion, 0)) continue;
    if (user == fused.root() || (!user->Is(Opcode::kSlice) && !user->Is(Opcode::kDynamicSlice)))
      return {};
    slices.push_back(user);
    elements += user->shape.element_count();
  }
  return 2 * elements <= parameter->shape.element_count() ? slices : InstructionList{};
}

// Drops the parameters that extraction left unused, so that the fusion no longer counts as a
// reader.
void DropUnusedInputs(Instruction& fusion, const Effects& effects) {
  Computation& fused = *fusion.callee();
  RemoveDeadInstructions(fused, effects);
  if (!fusion[attr::kOutputToOperandAliasing].empty()) return;
  const Users users(fused);
  const auto unused = [&](const Instruction& op) {
    return op.Is(Opcode::kParameter) && users[&op].empty() && &op != fused.root();
  };
  InstructionList kept;
  for (const Instruction* parameter : fused.parameters()) {
    Instruction* input = fusion.operand(parameter->parameter_number);
    // The operand may be what ordered the fusion after something.
    (unused(*parameter) ? fusion.control_predecessors : kept).push_back(input);
  }
  fusion.operands = kept;
  for (Instruction* op : fused.instructions()) op->control_predecessors.clear();
  fused.RemoveIf(unused);
}

bool ExtractLateSlices(const Computation& computation, const Dataflow& dataflow,
                       const std::vector<bool>& overwritten, const Effects& effects) {
  absl::flat_hash_map<ValueId, std::pair<Instruction*, int>> overwriters;
  for (Instruction* op : computation.instructions()) {
    for (const InPlaceUpdate& update : InPlaceUpdates(*op))
      overwriters[dataflow[update.target.In(*op)]] = {op, update.leaf};
    for (int i = 0; i < op->operand_count() && IsControlFlow(*op); ++i) {
      for (int leaf = 0; leaf < op->operand_shape(i).leaf_count(); ++leaf) {
        const ValueId value = dataflow[{op->operand(i), leaf}];
        if (value != kNoValue && overwritten[value]) overwriters.try_emplace(value, op, leaf);
      }
    }
  }
  overwriters.erase(kNoValue);
  if (overwriters.empty()) return false;
  Ordering ordering(computation);
  std::vector<std::pair<Instruction*, InstructionList>> extractions;
  for (Instruction* op : computation.instructions()) {
    InstructionList slices;
    for (int i = 0; i < op->operand_count() && op->Is(Opcode::kFusion) && !effects.In(*op); ++i) {
      const auto found = op->operand_shape(i).is_array()
                             ? overwriters.find(dataflow[{op->operand(i), 0}])
                             : overwriters.end();
      if (found == overwriters.end()) continue;
      const auto [writer, leaf] = found->second;
      if (writer == op ? !CanWriteOver(*op, leaf, {{i, 0}}) : ordering.Precedes(writer, op)) {
        absl::c_copy(SmallSlicesOf(*op, i), std::back_inserter(slices));
      }
    }
    if (!slices.empty()) extractions.emplace_back(op, std::move(slices));
  }
  for (const auto& [fusion, slices] : extractions) {
    for (Instruction* slice : slices) {
      HLOV_CHECK(fusion->callee()->Sort());
      Extract(*fusion, *slice);
    }
    DropUnusedInputs(*fusion, effects);
  }
  return !extractions.empty();
}

}  // namespace

bool SeparateFusedReads(Module& module) {
  const Effects effects(module);
  const Dataflow dataflow(module);
  const std::vector<bool> overwritten = OverwrittenValues(module, dataflow);
  bool changed = false;
  for (Computation* computation : ControlFlowPostOrder(module)) {
    bool edited = ExtractLateSlices(*computation, dataflow, overwritten, effects);
    for (Instruction* op : std::vector(computation->instructions()))
      edited |= op->Is(Opcode::kFusion) && SeparateTargets(*op, effects);
    if (edited) RemoveDeadInstructions(*computation, effects);
    changed |= edited;
  }
  return changed;
}

}  // namespace hlov
