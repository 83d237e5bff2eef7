#include "hlov/cli/proof_options.h"

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/text/npz.h"
#include "hlov/fuzz/trial/compiler_runner.h"

namespace hlov::cli {

absl::StatusOr<CheckOptions> ProofOptions(const Flags& flags) {
  if (!flags.emit_smt.empty()) HLOV_RETURN_IF_ERROR(MakeDirectories(flags.emit_smt));
  return CheckOptions{.seed = flags.seed,
                      .may_round = flags.real,
                      .emit_smt = flags.emit_smt,
                      .runner = CompilerRunner(),
                      .jobs = flags.jobs == 0 ? AvailableCores() : flags.jobs};
}

absl::StatusOr<std::string> SaveWitness(const Judgement& judgement, const Flags& flags) {
  if (flags.witness.empty() || !judgement.witness) return "";
  if (judgement.witness->byte_size() > kMaxRunBytes)
    return absl::StrCat("the inputs take more than ", kMaxRunBytes >> 30,
                        " GiB, and were not written\n");
  HLOV_RETURN_IF_ERROR(WriteNpz(flags.witness, "arg", judgement.witness->Materialize()));
  return absl::StrCat("the inputs are in ", flags.witness, "\n");
}

}  // namespace hlov::cli
