#include "hlov/passes/copies/late_slices.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/passes/copies/edits.h"
#include "hlov/passes/copies/step_order.h"
#include "hlov/passes/rewrite.h"

namespace hlov::copies {
namespace {

// Slices are worth keeping apart if their source is at least this many times their total size.
// Beyond that they save little over a copy, and cost kernels of their own.
constexpr int64_t kMinSourceToSliceRatio = 2;

struct Overwriter {
  Instruction* op = nullptr;
  // Of the result. Not used for a while, conditional or call.
  int leaf = 0;
};

// By value, an instruction that writes over it: the last update, or else the first while,
// conditional or call that may.
absl::flat_hash_map<ValueId, Overwriter> FindOverwriters(const Computation& computation,
                                                         const Dataflow& dataflow,
                                                         const std::vector<bool>& overwritten) {
  absl::flat_hash_map<ValueId, Overwriter> overwriters;
  for (Instruction* op : computation.instructions()) {
    for (const InPlaceUpdate& update : InPlaceUpdates(*op)) {
      const ValueId target = dataflow[update.target.In(*op)];
      if (target != kNoValue) overwriters[target] = {.op = op, .leaf = update.leaf};
    }
    if (!IsControlFlow(*op)) continue;
    for (Instruction* operand : op->operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        const ValueId value = dataflow[{operand, leaf}];
        if (value != kNoValue && overwritten[value]) overwriters.insert({value, {.op = op}});
      }
    }
  }
  return overwriters;
}

bool IsReadTooLate(const Instruction& fusion, int operand, const Overwriter& overwriter,
                   const StepOrder& order) {
  if (overwriter.op == &fusion) {
    return !CanWriteOver(fusion, overwriter.leaf, {{.operand = operand}});
  }
  return order.Precedes(overwriter.op->index, fusion.index);
}

// The users of a parameter, if all are slices of it that together are small. Otherwise none. The
// fusion's own update of the parameter does not count as a user.
InstructionList SmallSlicesOf(const Instruction& fusion, int operand) {
  const Computation& fused = *fusion.callee();
  const Instruction* parameter = fused.parameter(operand);
  const Users users(fused);
  InstructionList slices;
  int64_t elements = 0;
  for (Instruction* user : users[parameter]) {
    const bool is_only_first_operand =
        user->operand(0) == parameter && absl::c_count(user->operands, parameter) == 1;
    if (!is_only_first_operand) return {};
    if (user == fused.root()) {
      if (user == UpdateBehind(fusion, /*leaf=*/0)) continue;
      return {};
    }
    if (!user->Is(Opcode::kSlice) && !user->Is(Opcode::kDynamicSlice)) return {};
    slices.push_back(user);
    elements += user->shape.element_count();
  }
  if (kMinSourceToSliceRatio * elements > parameter->shape.element_count()) return {};
  return slices;
}

void ExtractSlice(Instruction& fusion, Instruction* slice) {
  Computation& fused = *fusion.callee();
  // An earlier extraction appended its parameter after that one's users.
  const bool is_acyclic = fused.Sort();
  HLOV_CHECK(is_acyclic);

  Builder outside(*fusion.parent);
  const auto is_parameter = [](const Instruction& op) { return op.Is(Opcode::kParameter); };
  const auto argument = [&](const Instruction& op) { return fusion.operand(op.parameter_number); };
  Instruction* clone =
      CloneCone(outside, {slice}, {.is_input = is_parameter, .value_of = argument})[0];
  Instruction* parameter = AddFusionOperand(fusion, clone);
  for (Instruction* user : fused.instructions()) absl::c_replace(user->operands, slice, parameter);
}

// As long as the source of the slices is an operand, the fusion counts as its reader.
void DropUnusedOperands(Instruction& fusion) {
  // Declared aliases name operands by number.
  if (!fusion[attr::kOutputToOperandAliasing].empty()) return;
  Computation& fused = *fusion.callee();
  const Users users(fused);
  const auto is_unused = [&](const Instruction& op) {
    return op.Is(Opcode::kParameter) && users[&op].empty() && &op != fused.root();
  };

  InstructionList kept;
  for (const Instruction* parameter : fused.parameters()) {
    Instruction* operand = fusion.operand(parameter->parameter_number);
    if (is_unused(*parameter)) {
      // The operand may be what ordered the fusion after something.
      fusion.control_predecessors.push_back(operand);
    } else {
      kept.push_back(operand);
    }
  }
  fusion.operands = kept;
  // These could name a parameter that goes, and order nothing in a fusion without effects.
  for (Instruction* op : fused.instructions()) op->control_predecessors.clear();
  fused.RemoveIf(is_unused);
}

}  // namespace

std::vector<LateSlices> FindLateSlices(const Computation& computation, const Dataflow& dataflow,
                                       const std::vector<bool>& overwritten,
                                       const Effects& effects) {
  const auto overwriters = FindOverwriters(computation, dataflow, overwritten);
  if (overwriters.empty()) return {};

  const StepOrder order(computation);
  std::vector<LateSlices> found;
  for (Instruction* op : computation.instructions()) {
    if (!op->Is(Opcode::kFusion) || effects.In(*op)) continue;
    LateSlices late{.fusion = op};
    for (int operand = 0; operand < op->operand_count(); ++operand) {
      if (!op->operand_shape(operand).is_array()) continue;
      const auto overwriter = overwriters.find(dataflow[{op->operand(operand), 0}]);
      if (overwriter == overwriters.end()) continue;
      if (!IsReadTooLate(*op, operand, overwriter->second, order)) continue;
      absl::c_copy(SmallSlicesOf(*op, operand), std::back_inserter(late.slices));
    }
    if (!late.slices.empty()) found.push_back(std::move(late));
  }
  return found;
}

void ExtractSlices(const LateSlices& late, const Effects& effects) {
  for (Instruction* slice : late.slices) ExtractSlice(*late.fusion, slice);
  RemoveDeadInstructions(*late.fusion->callee(), effects);
  DropUnusedOperands(*late.fusion);
}

}  // namespace hlov::copies
