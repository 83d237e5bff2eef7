#include "hlov/fuzz/trial/dump_mutants.h"

#include <absl/strings/match.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"

namespace hlov {
namespace {

enum class Damage : uint8_t { kRemoved, kRenamed, kCutAtALine, kCutAnywhere };

absl::Status Inflict(Damage damage, const std::filesystem::path& file, Random& random) {
  std::error_code error;
  if (damage == Damage::kRemoved) {
    std::filesystem::remove(file, error);
    return absl::OkStatus();
  }
  if (damage == Damage::kRenamed) {
    std::filesystem::rename(file, file.string() + ".bak", error);
    return absl::OkStatus();
  }
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  auto length = static_cast<size_t>(random.Below(std::ssize(text)));
  if (damage == Damage::kCutAtALine) {
    const size_t line_end = text.rfind('\n', length);
    length = line_end == std::string::npos ? 0 : line_end + 1;
  }
  return WriteFile(file, text.substr(0, length));
}

absl::StatusOr<Trace> ReadFirstDump(const std::filesystem::path& folder) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<DumpedModule> dumps, ListDump(folder));
  return ReadDump(dumps.front());
}

}  // namespace

absl::StatusOr<DumpMutant> CheckDamagedDump(const Trace& trace, const CheckOptions& options,
                                            Random& random) {
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  HLOV_RETURN_IF_ERROR(WriteDump(trace, *folder));
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, ListFiles(*folder));
  const std::filesystem::path file = random.Choose(files);
  const Damage damage = random.Choose(
      {Damage::kRemoved, Damage::kRenamed, Damage::kCutAtALine, Damage::kCutAnywhere});
  HLOV_RETURN_IF_ERROR(Inflict(damage, file, random));

  const bool is_gone = damage == Damage::kRemoved || damage == Damage::kRenamed;
  const std::string name = file.filename().string();
  DumpMutant mutant{.mutation = absl::StrCat(name, is_gone ? " gone" : " cut short")};
  const absl::StatusOr<Trace> damaged = ReadFirstDump(*folder);
  // Refusing the folder is a fair answer.
  if (!damaged.ok()) return mutant;
  const CheckReport report = CheckTrace(*damaged, options);
  mutant.verdict = report.verdict();
  const CheckedStep* refuted = report.culprit();
  // The dump's before_optimizations and after_optimizations files.
  const bool lost_an_end = is_gone && absl::StrContains(name, "_optimizations");
  if (refuted != nullptr) {
    mutant.contradiction = absl::StrCat(refuted->pass, " is refuted: ", refuted->judgement.reason);
  } else if (lost_an_end && mutant.verdict != Verdict::kUnknown) {
    mutant.contradiction = "an end of the compilation went unchecked in silence";
  }
  return mutant;
}

}  // namespace hlov
