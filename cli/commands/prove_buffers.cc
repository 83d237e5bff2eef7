#include "hlov/cli/command.h"
#include "hlov/cli/common_flags.h"
#include "hlov/cli/proof_flags.h"
#include "hlov/core/base/files.h"
#include "hlov/core/text/dump_file_name.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers/buffers.h"

namespace hlov::cli {
namespace {

struct ProveBuffersFlags {
  std::string module;
  std::string plan;
  ProofFlags proof;
};

void Declare(FlagSet& set, ProveBuffersFlags& flags) {
  AddModule(set, flags.module);
  set.Add("plan", flags.plan, "A plan in the form of XLA's *-buffer-assignment.txt");
  AddProofFlags(set, flags.proof);
}

absl::StatusOr<Judgement> Judge(const Module& module, const std::string& plan_file,
                                const CheckOptions& options) {
  if (plan_file.empty()) return CheckBuffers(module, /*plan=*/nullptr, options);
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(plan_file));
  HLOV_ASSIGN_OR_RETURN(const BufferPlan plan, ParsePlan(text, module, plan_file));
  return CheckBuffers(module, &plan, options);
}

Outcome Execute(const ProveBuffersFlags& flags, const Context& context) {
  HLOV_RETURN_IF_ERROR(
      CheckNoInputIsOverwritten({.reads = {flags.module, flags.plan, flags.proof.arguments.file},
                                 .writes = {flags.proof.witness}}));
  HLOV_ASSIGN_OR_RETURN(Module module, LoadModule(flags.module));
  const std::optional<DumpFileName> name = ParseDumpFileName(flags.module);
  module.is_for_xla_gpu = name && name->is_from_xla_gpu;
  HLOV_ASSIGN_OR_RETURN(const CheckOptions options, CheckOptionsFor(flags.proof, module));
  HLOV_ASSIGN_OR_RETURN(const Judgement judgement, Judge(module, flags.plan, options));
  return ReportJudgement(judgement, flags.proof, context.printer);
}

}  // namespace

Command ProveBuffersCommand() {
  return MakeCommand(
      {.name = "prove-buffers",
       .summary = "Check that a module is safe to run in place, or under a buffer plan",
       .details = absl::StrCat(kVerdictsHelp, kOnlyProofsPassHelp)},
      Declare, Execute);
}

}  // namespace hlov::cli
