#include "hlov/fuzz/trial/dump_mutants.h"

#include <absl/strings/match.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"

namespace hlov {
namespace {

enum class Damage : uint8_t { kRemoved, kRenamed, kCutAtALine, kCutAnywhere };

absl::Status Inflict(Damage damage, const std::filesystem::path& file, Random& random) {
  std::error_code error;
  if (damage == Damage::kRemoved) std::filesystem::remove(file, error);
  if (damage == Damage::kRenamed) std::filesystem::rename(file, file.string() + ".bak", error);
  if (damage == Damage::kRemoved || damage == Damage::kRenamed) return absl::OkStatus();
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  auto length = static_cast<size_t>(random.Below(std::ssize(text)));
  if (damage == Damage::kCutAtALine) length = text.rfind('\n', length) + 1;
  return WriteFile(file, text.substr(0, length));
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
  DumpMutant mutant{absl::StrCat(file.filename().string(), is_gone ? " gone" : " cut short"),
                    Verdict::kUnknown};
  const absl::StatusOr<std::vector<DumpedModule>> dumps = ListDump(*folder);
  const absl::StatusOr<Trace> damaged = dumps.ok() ? ReadDump(dumps->front()) : dumps.status();
  if (!damaged.ok()) return mutant;
  const CheckReport report = CheckTrace(*damaged, options);
  mutant.verdict = report.verdict();
  if (report.culprit()) {
    mutant.fault =
        absl::StrCat(report.culprit()->pass, " is refuted: ", report.culprit()->judgement.reason);
  } else if (is_gone && absl::StrContains(mutant.mutation, "_optimizations") &&
             mutant.verdict != Verdict::kUnknown) {
    mutant.fault = "an end of the compilation went unchecked in silence";
  }
  return mutant;
}

}  // namespace hlov
