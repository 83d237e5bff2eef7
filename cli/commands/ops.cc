// Prints the text of docs/ops.md.

#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include "hlov/cli/command.h"
#include "hlov/compiler/target.h"
#include "hlov/proofs/values/terms/op_treatment.h"

namespace hlov::cli {
namespace {

constexpr std::pair<TypeKind, const char*> kKinds[] = {{kPredKind, "pred"},
                                                       {kSignedKind, "signed"},
                                                       {kUnsignedKind, "unsigned"},
                                                       {kFloatKind, "float"},
                                                       {kComplexKind, "complex"}};

std::string OperandTypes(const OpInfo& op) {
  if (op.operand_kinds == kAnything) return "any value";
  if (op.operand_kinds == kArrays) return "any array";
  std::vector<const char*> names;
  for (const auto& [kind, name] : kKinds) {
    if ((op.operand_kinds & kind) != 0) names.push_back(name);
  }
  return absl::StrJoin(names, ", ");
}

std::string InProofs(Opcode opcode) { return std::string(Name(TreatmentOf(opcode))); }

struct OpsFlags {};

void Declare(FlagSet&, OpsFlags&) {}

Outcome Execute(const OpsFlags&, const Context& context) {
  std::string text =
      "# Ops and types\n\n"
      "`hlov ops` prints this page. To the prover, float arithmetic is uninterpreted.\n"
      "The interpreter runs all of it directly.\n"
      "[semantics.md](semantics.md) has the corner cases, and what hlov parses but does not "
      "run.\n\n";
  Json types = Json::object();
  for (const auto& [kind, name] : kKinds) {
    std::vector<std::string> members;
    for (const TypeInfo& type : kTypes) {
      if (type.kind == kind) members.emplace_back(type.name);
    }
    types[name] = members;
    absl::StrAppend(&text, "- ", name, ": `", absl::StrJoin(members, "`, `"), "`\n");
  }
  text += "\n| Op | Operands | CPU back end | GPU back end | Prover |\n|---|---|---|---|---|\n";
  const std::unique_ptr<const Target> cpu = MakeTarget({.backend = Backend::kCpu});
  const std::unique_ptr<const Target> gpu = MakeTarget({.backend = Backend::kGpu});
  Json ops = Json::array();
  for (const OpInfo& op : kOps) {
    if (op.opcode == Opcode::kOpaque) continue;
    ops.push_back({{"op", std::string(op.name)},
                   {"operands", OperandTypes(op)},
                   {"cpu", cpu->HowItRuns(op.opcode)},
                   {"gpu", gpu->HowItRuns(op.opcode)},
                   {"prover", InProofs(op.opcode)}});
    absl::StrAppend(&text, "| `", op.name, "` | ", OperandTypes(op), " | ",
                    cpu->HowItRuns(op.opcode), " | ", gpu->HowItRuns(op.opcode), " | ",
                    InProofs(op.opcode), " |\n");
  }
  context.printer.Print({{"types", types}, {"ops", ops}}, text);
  return kFine;
}

}  // namespace

Command OpsCommand() {
  return MakeCommand(
      {.name = "ops", .summary = "List the ops and types, and what runs and proves each"}, Declare,
      Execute);
}

}  // namespace hlov::cli
