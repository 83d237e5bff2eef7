#include "hlov/core/text/printer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "hlov/core/text/literal_text.h"

namespace hlov {
namespace {

void AppendNames(std::string& text, const InstructionList& instructions) {
  for (size_t i = 0; i < instructions.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? ", %" : "%", instructions[i]->name);
  }
}

void AppendAttributes(std::string& text, const Attributes& attributes) {
  for (const auto& [name, value] : attributes.entries()) {
    // A pad of a scalar has no padding, and the text has no way to write an empty one.
    const std::string shown = AttributeText(value);
    if (!shown.empty()) absl::StrAppend(&text, ", ", name, "=", shown);
  }
}

// One attribute for each callee, or a single one that lists them all.
std::vector<absl::string_view> CalleeAttributes(const Instruction& op) {
  if (op.Is(Opcode::kWhile)) return {"condition", "body"};
  if (op.Is(Opcode::kSelectAndScatter)) return {"select", "scatter"};
  const bool wraps = IsAsync(op.opcode) && !op.Is(Opcode::kAllReduceStart);
  if (op.Is(Opcode::kFusion) || wraps) return {"calls"};
  if (op.Is(Opcode::kCustomCall) || op.Is(Opcode::kOpaque)) return {op.callee_attribute};
  if (!op.Is(Opcode::kConditional)) return {"to_apply"};
  const bool has_predicate = !op.operands.empty() && IsPred(op.operand_shape(0).type());
  if (has_predicate) return {"true_computation", "false_computation"};
  return {"branch_computations"};
}

void AppendCalleeList(std::string& text, absl::string_view attribute,
                      const std::vector<Computation*>& callees) {
  absl::StrAppend(&text, ", ", attribute, "={");
  for (size_t i = 0; i < callees.size(); ++i) {
    absl::StrAppend(&text, i > 0 ? ", %" : "%", callees[i]->name());
  }
  text += '}';
}

void AppendCallees(std::string& text, const Instruction& instruction) {
  const std::vector<Computation*>& callees = instruction.callees;
  if (callees.empty()) return;
  const std::vector<absl::string_view> attributes = CalleeAttributes(instruction);
  if (absl::EndsWith(attributes[0], "_computations")) {
    AppendCalleeList(text, attributes[0], callees);
  } else if (attributes.size() != callees.size()) {
    // Any op can be read back with this one, even if the verifier would reject it.
    AppendCalleeList(text, "called_computations", callees);
  } else {
    for (size_t i = 0; i < callees.size(); ++i) {
      absl::StrAppend(&text, ", ", attributes[i], "=%", callees[i]->name());
    }
  }
}

void AppendInstruction(std::string& text, const Instruction& instruction) {
  absl::StrAppend(&text, "%", instruction.name, " = ", instruction.shape.ToString(), " ",
                  instruction.op_name(), "(");
  if (instruction.Is(Opcode::kParameter)) {
    absl::StrAppend(&text, instruction.parameter_number);
  } else if (instruction.has_value()) {
    text += ValueText(instruction.shape, instruction.literals);
  } else if (instruction.Is(Opcode::kConstant)) {
    text += instruction.verbatim;
  }
  AppendNames(text, instruction.operands);
  text += ')';
  AppendCallees(text, instruction);
  AppendAttributes(text, instruction.attributes);
  if (!instruction.control_predecessors.empty()) {
    text += ", control-predecessors={";
    AppendNames(text, instruction.control_predecessors);
    text += '}';
  }
}

std::string Header(const Module& module) {
  std::string text = "HloModule " + module.name;
  if (module.is_scheduled) text += ", is_scheduled=true";
  if (!module.input_output_aliases.empty()) {
    const auto show = [](std::string* out, const Alias& alias) {
      absl::StrAppend(out, AttributeText(alias.output_path), ": (", alias.operand, ", ",
                      AttributeText(alias.operand_path),
                      alias.must_alias ? ", must-alias)" : ", may-alias)");
    };
    absl::StrAppend(&text, ", input_output_alias={ ",
                    absl::StrJoin(module.input_output_aliases, ", ", show), " }");
  }
  if (const auto& layout = module.declared_entry_layout) {
    absl::StrAppend(&text, ", entry_computation_layout={",
                    Shape::Tuple(layout->parameters).ToString(), "->", layout->result.ToString(),
                    "}");
  }
  AppendAttributes(text, module.attributes);
  return text;
}

std::string AllocationText(const Module& module, const BufferPlan::Allocation& allocation) {
  using Kind = BufferPlan::Allocation::Kind;
  std::string text = absl::StrCat("size ", allocation.size);
  if (allocation.kind == Kind::kParameter) {
    const Shape& shape = module.entry()->parameter(allocation.parameter)->shape;
    absl::StrAppend(&text, ", parameter ", allocation.parameter, ", shape |",
                    shape.leaf(allocation.parameter_leaf).ToStringWithoutLayouts(),
                    "| at ShapeIndex ", AttributeText(shape.PathToLeaf(allocation.parameter_leaf)));
  }
  if (allocation.kind == Kind::kConstant) text += ", constant";
  if (allocation.live_out) text += ", maybe-live-out";
  if (allocation.kind == Kind::kTemporary) text += ", preallocated-temp";
  return text;
}

}  // namespace

std::string InstructionText(const Instruction& instruction) {
  std::string text;
  AppendInstruction(text, instruction);
  return text;
}

std::string ModuleText(const Module& module) {
  std::string text = Header(module) + "\n";
  if (!module.source_tables.empty()) text += "\n" + module.source_tables;
  for (const Computation* computation : module.PostOrderWithUnused()) {
    absl::StrAppend(&text, computation == module.entry() ? "\nENTRY %" : "\n%", computation->name(),
                    " {\n");
    for (const Instruction* instruction : computation->instructions()) {
      text += instruction == computation->root() ? "  ROOT " : "  ";
      AppendInstruction(text, *instruction);
      text += '\n';
    }
    text += '}';
    AppendAttributes(text, computation->attributes);
    text += '\n';
  }
  return text;
}

std::string PlanText(const Module& module, const BufferPlan& plan) {
  absl::flat_hash_map<absl::string_view, const Instruction*> named;
  for (const auto& computation : module.computations()) {
    for (const Instruction* instruction : computation->instructions()) {
      named[instruction->name] = instruction;
    }
  }
  std::vector<std::string> values(plan.allocations.size());
  for (size_t id = 0; id < plan.slices.size(); ++id) {
    const BufferPlan::Slice& slice = plan.slices[id];
    const Shape& shape = named.at(slice.instruction)->shape;
    const std::string path = shape.is_tuple() ? AttributeText(shape.PathToLeaf(slice.leaf)) : "";
    absl::StrAppend(&values[slice.allocation], " value: <", id, " ", slice.instruction, path,
                    " @0> (size=", slice.size, ",offset=", slice.offset,
                    "): ", shape.leaf(slice.leaf).ToString(), "\n");
  }
  std::string text = "BufferAssignment:\n";
  for (size_t i = 0; i < plan.allocations.size(); ++i) {
    absl::StrAppend(&text, "allocation ", i, ": ", AllocationText(module, plan.allocations[i]),
                    ":\n", values[i]);
  }
  return text;
}

}  // namespace hlov
