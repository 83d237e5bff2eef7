#include "hlov/fuzz/reduce/specimen.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// The numbers of those that are read, returned, ordered or donated.
IntList NeededParameters(const Module& module) {
  const Computation& entry = *module.entry();
  const Users users(entry);
  const std::vector<bool> has_control_edges = HasControlEdges(entry);
  IntList needed;
  for (const Instruction* parameter : entry.parameters()) {
    const bool is_donated = absl::c_any_of(module.input_output_aliases, [&](const Alias& alias) {
      return alias.operand == parameter->parameter_number;
    });
    if (!users[parameter].empty() || parameter == entry.root() ||
        has_control_edges[parameter->index] || is_donated)
      needed.push_back(parameter->parameter_number);
  }
  return needed;
}

Leaves InputsOfParameters(const Leaves& inputs, const Computation& entry, IntSpan numbers) {
  Leaves kept;
  auto first = inputs.begin();
  for (const Instruction* parameter : entry.parameters()) {
    const auto end = first + parameter->shape.leaf_count();
    if (absl::c_binary_search(numbers, parameter->parameter_number))
      kept.insert(kept.end(), first, end);
    first = end;
  }
  return kept;
}

void DropUnusedParameters(Specimen& specimen) {
  Module& module = specimen.module;
  const IntList needed = NeededParameters(module);
  if (specimen.inputs)
    specimen.inputs = InputsOfParameters(*specimen.inputs, *module.entry(), needed);
  module.entry()->RemoveIf([&](const Instruction& op) {
    return op.Is(Opcode::kParameter) && !absl::c_binary_search(needed, op.parameter_number);
  });
  for (Alias& alias : module.input_output_aliases)
    alias.operand = PositionOf(needed, alias.operand);
  if (module.declared_entry_layout) {
    std::vector<Shape>& layouts = module.declared_entry_layout->parameters;
    std::vector<Shape> kept;
    for (const int64_t number : needed) kept.push_back(layouts[number]);
    layouts = std::move(kept);
  }
}

}  // namespace

std::optional<Specimen> EditedCopy(const Specimen& specimen, SpecimenEdit edit) {
  Specimen copy{.module = specimen.module.Clone(), .inputs = specimen.inputs};
  if (!edit(copy)) return std::nullopt;
  const Effects effects(copy.module);
  for (Computation* computation : copy.module.PostOrder())
    RemoveDeadInstructions(*computation, effects);
  copy.module.RemoveUnusedComputations();
  DropUnusedParameters(copy);
  if (!Verify(copy.module).ok()) return std::nullopt;
  return copy;
}

}  // namespace hlov
