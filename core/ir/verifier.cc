#include "hlov/core/ir/verifier.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/shape_inference.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"
#include "hlov/core/ir/source_line.h"

namespace hlov {
namespace {

using InstructionCheck = absl::FunctionRef<absl::Status(const Instruction&)>;

absl::Status CheckEach(const Computation& computation, InstructionCheck check) {
  for (const Instruction* instruction : computation.instructions()) {
    if (const absl::Status status = check(*instruction); !status.ok()) {
      return Prefixed(status, Describe(*instruction), ": ");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAliases(const Aliases& aliases, const Shape& result,
                          absl::Span<Instruction* const> inputs) {
  absl::flat_hash_set<std::pair<int64_t, int>> taken;
  constexpr int64_t kResult = -1;
  for (const Alias& alias : aliases) {
    HLOV_REQUIRE(alias.operand >= 0 && alias.operand < std::ssize(inputs), "an alias names input ",
                 alias.operand, ", but there are ", inputs.size());
    const auto output = result.AtPath(alias.output_path);
    const auto input = inputs[alias.operand]->shape.AtPath(alias.operand_path);
    const std::string what = "the alias of output " + AttributeText(alias.output_path);
    HLOV_REQUIRE(output && input, what, " names a tuple element that does not exist");
    HLOV_REQUIRE(absl::c_equal(
                     output->first.leaves(), input->first.leaves(),
                     [](const Shape& a, const Shape& b) { return a.byte_size() == b.byte_size(); }),
                 what, " joins ", output->first.ToString(), " and ", input->first.ToString(),
                 ", which differ in size");
    for (int leaf = 0; leaf < output->first.leaf_count(); ++leaf) {
      HLOV_REQUIRE(taken.emplace(kResult, output->second + leaf).second &&
                       taken.emplace(alias.operand, input->second + leaf).second,
                   what, " reuses an output or input of another alias");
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
  // hlov has no typing rules for dynamic sizes and foreign types, and never runs them.
  if (!HasPlainShapes(op) && Info(op.opcode).operand_kinds != kAnything) return CheckArity(op);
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
  return CheckEach(computation, [&](const Instruction& op) {
    HLOV_REQUIRE(names.insert(op.name).second, "its name is taken");
    HLOV_REQUIRE(!op.Is(Opcode::kParameter) || computation.parameter(op.parameter_number) == &op,
                 "its number is taken");
    return CheckInstruction(op);
  });
}

absl::Status CheckHeader(const Module& module) {
  const Computation& entry = *module.entry();
  const EntryLayout layout = module.entry_layout();
  HLOV_RETURN_IF_ERROR(
      Prefixed(shape_rules::CheckSignature(entry, layout.parameters, layout.result),
               "entry_computation_layout: "));
  return Prefixed(
      CheckAliases(module.input_output_aliases, entry.root()->shape, entry.parameters()),
      "input_output_alias: ");
}

absl::Status CheckSameLayout(const Shape& actual, const Shape& wanted, absl::string_view what) {
  HLOV_REQUIRE(
      actual == wanted || absl::c_equal(actual.leaves(), wanted.leaves(), SameElementOrder), what,
      " is ", actual.ToString(), ", but must be laid out as ", wanted.ToString());
  return absl::OkStatus();
}

absl::Status CheckCalleeLayouts(const Instruction& op) {
  for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
    const Computation& callee = *op.callees[i];
    for (const Instruction* parameter : callee.parameters()) {
      HLOV_RETURN_IF_ERROR(CheckSameLayout(parameter->shape,
                                           ArgumentFor(op, i, parameter->parameter_number)->shape,
                                           parameter->name));
    }
    if (op.Is(Opcode::kWhile) && i == 0) continue;
    HLOV_RETURN_IF_ERROR(CheckSameLayout(callee.root()->shape, op.shape, callee.root()->name));
  }
  return absl::OkStatus();
}

absl::Status CheckLayouts(const Instruction& op, bool fused) {
  if (Family(op.opcode) == OpFamily::kControl) HLOV_RETURN_IF_ERROR(CheckCalleeLayouts(op));
  switch (op.opcode) {
    case Opcode::kCopy:
      if (!op.shape.is_tuple()) return absl::OkStatus();
      [[fallthrough]];
    case Opcode::kAddDependency:
    case Opcode::kGetTupleElement:
    case Opcode::kOptBarrier:
    case Opcode::kRecvDone:
    case Opcode::kSend:
    case Opcode::kTuple:
    case Opcode::kWhile: return CheckSameLayout(op.shape, *InferShape(op), "the result");
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kScatter:
      for (int i = 0; i < op.shape.leaf_count() && !fused; ++i) {
        HLOV_RETURN_IF_ERROR(CheckSameLayout(op.operand_shape(i), op.shape.leaf(i), "the target"));
      }
      return absl::OkStatus();
    case Opcode::kOutfeed:
      return CheckSameLayout(op.operand_shape(0), OutfeedShape(op), "the data");
    case Opcode::kCustomCall:
      for (int i = 0; i < op.operand_count(); ++i) {
        HLOV_RETURN_IF_ERROR(CheckSameLayout(op.operand_shape(i), CustomCallOperandShape(op, i),
                                             op.operand(i)->name));
      }
      return CheckSameLayout(op.shape, CustomCallResultShape(op), "the result");
    default: return absl::OkStatus();
  }
}

// A product multiplies its operands as they are, and sums in the accumulator type of its result.
bool IsOurAlgorithm(const Instruction& op) {
  const std::string& algorithm = op[attr::kAlgorithm];
  if (op.Is(Opcode::kRngBitGenerator) || algorithm == "unset") return true;
  return (op.Is(Opcode::kDot) || op.Is(Opcode::kConvolution)) &&
         algorithm == absl::StrCat("dot_", Name(op.operand_shape(0).type()), "_",
                                   Name(op.operand_shape(1).type()), "_",
                                   Name(AccumulatorType(op.shape.type())));
}

// A mode leaves the accuracy to the compiler. A tolerance must allow hlov's.
bool IsOurAccuracy(absl::string_view accuracy) {
  constexpr int kUlpsOfFunctions = 4;
  if (!absl::StrContains(accuracy, "tolerance")) return true;
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(accuracy, "ulps=");
  int ulps = 0;
  return absl::SimpleAtoi(parts.second.substr(0, parts.second.find_first_of(",}")), &ulps) &&
         ulps >= kUlpsOfFunctions;
}

}  // namespace

absl::Status Verify(const Module& module) {
  HLOV_REQUIRE(module.entry(), "the module has no entry computation");
  const std::string file = module.source_name.empty() ? "" : module.source_name + ": ";
  struct Extent {
    int depth = 1;
    int64_t instructions = 0;
  };
  absl::flat_hash_map<const Computation*, Extent> extents;
  for (const Computation* computation : module.PostOrderWithUnused()) {
    Extent extent{.instructions = computation->size()};
    for (const Instruction* instruction : computation->instructions()) {
      for (const Computation* callee : instruction->callees) {
        const auto inner = extents.find(callee);
        HLOV_REQUIRE(inner != extents.end(), file, callee->name(), " calls itself");
        extent.depth = std::max(extent.depth, inner->second.depth + 1);
        extent.instructions += inner->second.instructions;
      }
    }
    if (extent.depth > kMaxCallDepth)
      return OverLimit(file, "calls nest more than ", kMaxCallDepth, " deep");
    if (extent.instructions > kMaxExpandedInstructions) {
      return OverLimit(file, "with its calls inlined, ", computation->name(), " has more than ",
                       kMaxExpandedInstructions, " instructions");
    }
    extents[computation] = extent;
    HLOV_RETURN_IF_ERROR(CheckComputation(*computation));
  }
  return Prefixed(CheckHeader(module), file);
}

absl::Status VerifyLayouts(const Module& module) {
  const std::vector<Computation*> order = module.PostOrder();
  // Reducers and the like have no buffers, so their layouts need not agree.
  absl::flat_hash_map<const Computation*, bool> is_fused = {{module.entry(), false}};
  for (auto computation = order.rbegin(); computation != order.rend(); ++computation) {
    if (!is_fused.contains(*computation)) continue;
    HLOV_RETURN_IF_ERROR(CheckEach(**computation, [&](const Instruction& op) {
      for (const Computation* callee : op.callees) {
        if (Family(op.opcode) == OpFamily::kControl) is_fused[callee] = op.Is(Opcode::kFusion);
      }
      return CheckLayouts(op, is_fused[*computation]);
    }));
  }
  const EntryLayout layout = module.entry_layout();
  for (const Instruction* parameter : module.entry()->parameters()) {
    HLOV_RETURN_IF_ERROR(CheckSameLayout(
        parameter->shape, layout.parameters[parameter->parameter_number], Describe(*parameter)));
  }
  return CheckSameLayout(module.entry()->root()->shape, layout.result, "the entry's result");
}

absl::Status VerifyFusionLayouts(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    HLOV_RETURN_IF_ERROR(CheckEach(*computation, [](const Instruction& op) {
      return op.Is(Opcode::kFusion) ? CheckLayouts(op, /*fused=*/false) : absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status VerifyRunnable(const Instruction& op) {
  if (op.Is(Opcode::kOpaque)) return Unsupported("hlov cannot run the op ", op.op_name());
  if (IsCollective(op.opcode) && !ResultOnSingleDevice(op))
    return Unsupported("hlov cannot run the op ", op.op_name(), " on more than one device");
  if (!op.shape.is_plain()) return Unsupported("hlov cannot run the shape ", op.shape.ToString());
  if (op.Is(Opcode::kConstant) && !op.has_value())
    return Unsupported("its value was elided; dump the module with --xla_dump_large_constants");
  const AttributeValue* hints = op.attributes.Find("frontend_attributes");
  if (hints && absl::StrContains(AttributeText(*hints), "_xla_send_recv_source_target_pairs"))
    return Unsupported("hlov cannot run ", op.op_name(), " between devices");
  if (Family(op.opcode) == OpFamily::kEffect) return absl::OkStatus();
  for (const Attributes::Entry& entry : op.attributes.entries()) {
    if (!IsHarmlessToRun(entry.name))
      return Unsupported("hlov cannot run ", op.op_name(), " with the attribute ", entry.name);
    const bool is_refused =
        (entry.name == "algorithm" && !IsOurAlgorithm(op)) ||
        (entry.name == "result_accuracy" && !IsOurAccuracy(AttributeText(entry.value)));
    if (is_refused)
      return Unsupported("hlov cannot honour ", entry.name, "=", AttributeText(entry.value));
  }
  return absl::OkStatus();
}

absl::Status VerifyRunnable(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    HLOV_RETURN_IF_ERROR(
        CheckEach(*computation, [](const Instruction& op) { return VerifyRunnable(op); }));
  }
  return absl::OkStatus();
}

absl::Status VerifyArguments(absl::Span<const Shape> parameters,
                             absl::Span<const Literal> arguments) {
  const Shape all = Shape::Tuple({parameters.begin(), parameters.end()});
  HLOV_REQUIRE(all.leaves().size() == arguments.size(), "the module takes ", all.leaf_count(),
               " arrays, but is given ", arguments.size());
  for (int i = 0; i < all.leaf_count(); ++i) {
    HLOV_REQUIRE(all.leaf(i).Compatible(arguments[i].shape()), "argument ", i, " is ",
                 arguments[i].shape().ToStringWithoutLayouts(), ", but the module takes ",
                 all.leaf(i).ToStringWithoutLayouts());
  }
  return absl::OkStatus();
}

std::string Describe(const Instruction& instruction) {
  const std::string& file = instruction.parent->module().source_name;
  const std::string place =
      instruction.line == 0 || file.empty()
          ? ""
          : absl::StrCat(file, ":", instruction.line, ":", instruction.column, ": ");
  const std::string source = SourceLine(instruction);
  return absl::StrCat(place, instruction.name, " (", instruction.op_name(),
                      source.empty() ? "" : " from ", source, ")");
}

}  // namespace hlov
