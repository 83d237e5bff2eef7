#include "hlov/fuzz/trial/finding.h"

#include <set>

#include "hlov/core/base/files.h"
#include "hlov/core/text/npz.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/xla/xla_report.h"

namespace hlov {
namespace {

// Leaves out the ops that come and go with the way that a module is written.
std::set<Opcode> CharacteristicOps(const Finding& finding) {
  const absl::StatusOr<Module> module = ParseModule(finding.trial.module);
  if (!module.ok()) return {};
  std::set<Opcode> opcodes;
  for (const Computation* computation : module->PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (Family(op->opcode) != OpFamily::kStructure && !op->Is(Opcode::kBroadcast))
        opcodes.insert(op->opcode);
    }
  }
  return opcodes;
}

// Nothing can lie beside one.
bool IsDeviceOrPipe(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_other(path, error);
}

// What the names of the files beside a finding start with.
std::string StemOf(std::filesystem::path path) {
  if (path.extension() == ".hlo") path.replace_extension();
  return path;
}

}  // namespace

bool Resembles(const Finding& finding, const Finding& known) {
  if (finding.trial.target != known.trial.target) return false;
  if (finding.failure.signature() != known.failure.signature()) return false;
  for (const std::string& flag : known.trial.xla_flags) {
    if (!absl::c_linear_search(finding.trial.xla_flags, flag)) return false;
  }
  return absl::c_includes(CharacteristicOps(finding), CharacteristicOps(known));
}

bool ShowsItIsGone(const Finding& finding, const TrialResult& replay) {
  if (!replay.skipped) return true;
  // With verdicts, all that was skipped is the run of the native code.
  const bool passes_were_checked =
      finding.trial.target == FuzzTarget::kSelf && !replay.verdicts.empty();
  return passes_were_checked && !finding.blames_backend();
}

bool HasLargeInputs(const Trial& trial) {
  constexpr int64_t kMaxElementsInText = 1 << 14;
  int64_t elements = 0;
  for (const Literal& input : trial.inputs) elements += input.size();
  return elements > kMaxElementsInText;
}

absl::Status SaveFindingAlone(const std::filesystem::path& path, const Finding& finding) {
  if (!HasLargeInputs(finding.trial) || IsDeviceOrPipe(path))
    return WriteFile(path, FindingText(finding));
  const std::filesystem::path beside = StemOf(path) + ".inputs.npz";
  HLOV_RETURN_IF_ERROR(WriteNpz(beside, "arg", finding.trial.inputs));
  return WriteFile(path, FindingTextBeside(finding, beside.filename().string()));
}

absl::Status SaveFinding(const std::filesystem::path& path, const Finding& finding) {
  HLOV_RETURN_IF_ERROR(SaveFindingAlone(path, finding));
  if (!IsXla(finding.trial.target) || IsDeviceOrPipe(path)) return absl::OkStatus();
  return SaveXlaReport(StemOf(path), finding);
}

}  // namespace hlov
