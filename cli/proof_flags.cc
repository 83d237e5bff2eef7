#include "hlov/cli/proof_flags.h"

#include <nlohmann/json.hpp>

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/fuzz/trial/compiler_runner.h"

namespace hlov::cli {

void AddProofFlags(FlagSet& set, ProofFlags& flags) {
  set.Add("--witness", flags.witness, "Write the inputs that show a fault to this .npz file");
  set.Add("--inputs", flags.arguments.file, "Where there is no proof, try this .npz file first");
  set.Add("--seed", flags.arguments.seed, "Where there is no proof, draw inputs from this seed")
      .ShowsDefault();
  set.Add("--emit-smt", flags.emit_smt, "Write each Z3 query to this folder");
}

absl::StatusOr<CheckOptions> CheckOptionsFor(const ProofFlags& flags) {
  if (!flags.emit_smt.empty()) HLOV_RETURN_IF_ERROR(MakeDirectories(flags.emit_smt));
  return CheckOptions{.seed = flags.arguments.seed,
                      .emit_smt = flags.emit_smt,
                      .runner = CompilerRunner(),
                      .jobs = flags.jobs};
}

absl::StatusOr<CheckOptions> CheckOptionsFor(const ProofFlags& flags, const Module& module) {
  HLOV_ASSIGN_OR_RETURN(CheckOptions options, CheckOptionsFor(flags));
  if (!flags.arguments.file.empty()) {
    HLOV_ASSIGN_OR_RETURN(options.first_input, LoadArguments(module, flags.arguments));
  }
  return options;
}

absl::Status SaveWitness(const Judgement& judgement, const ProofFlags& flags, std::string& text) {
  if (flags.witness.empty() || !judgement.witness) return absl::OkStatus();
  if (judgement.witness->byte_size() > kMaxRunBytes) {
    absl::StrAppend(&text, "the inputs take more than ", kMaxRunBytes >> 30,
                    " GiB, and were not written\n");
    return absl::OkStatus();
  }
  HLOV_RETURN_IF_ERROR(WriteNpz(flags.witness, "arg", judgement.witness->Materialize()));
  absl::StrAppend(&text, "the inputs are in ", flags.witness, "\n");
  return absl::OkStatus();
}

Outcome ReportJudgement(const Judgement& judgement, const ProofFlags& flags,
                        const Printer& printer) {
  const std::string verdict(Name(judgement.verdict));
  std::string text = verdict;
  if (!judgement.reason.empty()) absl::StrAppend(&text, ": ", judgement.reason);
  text += "\n";
  HLOV_RETURN_IF_ERROR(SaveWitness(judgement, flags, text));
  printer.Print({{"verdict", verdict}, {"reason", judgement.reason}}, text);
  if (judgement.verdict <= Verdict::kProvedReal) return kFine;
  if (judgement.verdict == Verdict::kRefuted) return kFault;
  return kUndecided;
}

}  // namespace hlov::cli
