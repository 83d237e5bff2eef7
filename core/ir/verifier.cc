// Well-formedness. The other checks of verifier.h are in verify_layouts.cc and verify_runnable.cc.
#include "hlov/core/ir/verifier.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/check_each.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"
#include "hlov/core/ir/source_line.h"

namespace hlov {
namespace {

bool HaveSameByteSize(const Shape& a, const Shape& b) { return a.byte_size() == b.byte_size(); }

absl::Status CheckAliases(const Aliases& aliases, const Shape& result,
                          absl::Span<Instruction* const> inputs) {
  absl::flat_hash_set<int> taken_outputs;
  // The number of an input, and one of its leaves.
  absl::flat_hash_set<std::pair<int64_t, int>> taken_inputs;
  for (const Alias& alias : aliases) {
    HLOV_REQUIRE(alias.operand >= 0 && alias.operand < std::ssize(inputs), "an alias names input ",
                 alias.operand, ", but there are ", inputs.size());
    const auto output = result.AtPath(alias.output_path);
    const auto input = inputs[alias.operand]->shape.AtPath(alias.operand_path);
    const std::string what = "the alias of output " + AttributeText(alias.output_path);
    HLOV_REQUIRE(output && input, what, " names a tuple element that does not exist");
    const auto& [output_shape, first_output_leaf] = *output;
    const auto& [input_shape, first_input_leaf] = *input;
    HLOV_REQUIRE(absl::c_equal(output_shape.leaves(), input_shape.leaves(), HaveSameByteSize), what,
                 " joins ", output_shape.ToString(), " and ", input_shape.ToString(),
                 ", which differ in size");
    for (int leaf = 0; leaf < output_shape.leaf_count(); ++leaf) {
      const bool output_is_new = taken_outputs.insert(first_output_leaf + leaf).second;
      const bool input_is_new = taken_inputs.emplace(alias.operand, first_input_leaf + leaf).second;
      HLOV_REQUIRE(output_is_new && input_is_new, what,
                   " reuses an output or input of another alias");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInstruction(const Instruction& op) {
  for (const InstructionList* inputs : {&op.operands, &op.control_predecessors}) {
    for (const Instruction* input : *inputs) {
      HLOV_REQUIRE(input->parent == op.parent && input->index < op.index, input->name,
                   " does not come before it in its computation");
    }
  }
  HLOV_REQUIRE(!op.shape.is_too_large(), "the result has more than 2^56 elements");
  // hlov has no typing rules for unbounded sizes and foreign types, and never runs them. Bounded
  // sizes are typed by their bounds.
  const auto has_rules = [](const Instruction* each) { return each->shape.is_plain_or_bounded(); };
  const bool is_typed = has_rules(&op) && absl::c_all_of(op.operands, has_rules);
  if (!is_typed && Info(op.opcode).operand_kinds != kAnything) return CheckArity(op);
  HLOV_ASSIGN_OR_RETURN(const Shape inferred, InferShape(op));
  HLOV_REQUIRE(inferred.Compatible(op.shape), "it is declared ", op.shape.ToStringWithoutLayouts(),
               ", but computes ", inferred.ToStringWithoutLayouts());
  // As in XLA. Any other op reads its operands in an order of its own choosing.
  const bool may_alias =
      Family(op.opcode) == OpFamily::kControl || Family(op.opcode) == OpFamily::kEffect;
  HLOV_REQUIRE(may_alias || op[attr::kOutputToOperandAliasing].empty(),
               "output_to_operand_aliasing is only for fusions and calls");
  return CheckAliases(op[attr::kOutputToOperandAliasing], op.shape, op.operands);
}

absl::Status CheckComputation(const Computation& computation) {
  HLOV_REQUIRE(computation.root() && computation.root()->parent == &computation, computation.name(),
               " has no root");
  HLOV_REQUIRE(!absl::c_linear_search(computation.parameters(), nullptr),
               "the parameter numbers of ", computation.name(), " have a gap");
  absl::flat_hash_set<absl::string_view> names;
  return CheckEachInstruction(computation, [&](const Instruction& op) {
    HLOV_REQUIRE(names.insert(op.name).second, "its name is taken");
    HLOV_REQUIRE(!op.Is(Opcode::kParameter) || computation.parameter(op.parameter_number) == &op,
                 "its number is taken");
    return CheckInstruction(op);
  });
}

absl::Status CheckHeader(const Module& module) {
  const Computation& entry = *module.entry();
  const EntryLayout layout = module.entry_layout();
  HLOV_RETURN_IF_ERROR(VerifyHeaderCounts(module));
  HLOV_RETURN_IF_ERROR(
      Prefixed(shape_rules::CheckSignature(entry, layout.parameters, layout.result),
               "entry_computation_layout: "));
  return Prefixed(
      CheckAliases(module.input_output_aliases, entry.root()->shape, entry.parameters()),
      "input_output_alias: ");
}

// How large a computation would be with all its calls inlined.
struct InlinedSize {
  int depth = 1;
  int64_t instructions = 0;
};
using InlinedSizes = absl::flat_hash_map<const Computation*, InlinedSize>;

// In post order, a callee is missing from `earlier` only if it is on a cycle.
absl::StatusOr<InlinedSize> CheckCalls(const Computation& computation,
                                       const InlinedSizes& earlier) {
  InlinedSize size{.instructions = computation.size()};
  for (const Instruction* instruction : computation.instructions()) {
    for (const Computation* callee : instruction->callees) {
      const auto found = earlier.find(callee);
      HLOV_REQUIRE(found != earlier.end(), callee->name(), " calls itself");
      const InlinedSize& callee_size = found->second;
      size.depth = std::max(size.depth, callee_size.depth + 1);
      size.instructions += callee_size.instructions;
    }
  }
  if (size.depth > kMaxCallDepth) return OverLimit("calls nest more than ", kMaxCallDepth, " deep");
  if (size.instructions > kMaxExpandedInstructions) {
    return OverLimit("with its calls inlined, ", computation.name(), " has more than ",
                     kMaxExpandedInstructions, " instructions");
  }
  return size;
}

}  // namespace

absl::Status Verify(const Module& module) {
  HLOV_REQUIRE(module.entry(), "the module has no entry computation");
  const std::string file = module.source_name.empty() ? "" : module.source_name + ": ";
  InlinedSizes sizes;
  for (const Computation* computation : module.PostOrderWithUnused()) {
    const absl::StatusOr<InlinedSize> size = CheckCalls(*computation, sizes);
    HLOV_RETURN_IF_ERROR(Prefixed(size.status(), file));
    sizes[computation] = *size;
    HLOV_RETURN_IF_ERROR(CheckComputation(*computation));
  }
  return Prefixed(CheckHeader(module), file);
}

absl::Status VerifyArguments(absl::Span<const Shape> parameters,
                             absl::Span<const Literal> arguments) {
  const Shape all = Shape::Tuple({parameters.begin(), parameters.end()});
  HLOV_REQUIRE(all.leaves().size() == arguments.size(), "the module takes ", all.leaf_count(),
               " arrays, but is given ", arguments.size());
  for (int i = 0; i < all.leaf_count(); ++i) {
    HLOV_REQUIRE(all.leaf(i).Admits(arguments[i].shape()), "argument ", i, " is ",
                 arguments[i].shape().ToStringWithoutLayouts(), ", but the module takes ",
                 all.leaf(i).ToStringWithoutLayouts());
  }
  return absl::OkStatus();
}

std::string Describe(const Instruction& instruction) {
  const std::string& file = instruction.parent->module().source_name;
  std::string text;
  if (instruction.line != 0 && !file.empty()) {
    absl::StrAppend(&text, file, ":", instruction.line, ":", instruction.column, ": ");
  }
  absl::StrAppend(&text, instruction.name, " (", instruction.op_name());
  const std::string source = SourceLine(instruction);
  if (!source.empty()) absl::StrAppend(&text, " from ", source);
  return text + ")";
}

}  // namespace hlov
