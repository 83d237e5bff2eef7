// Reads the real modules that a campaign mutates.
#include "hlov/core/base/files.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov {
namespace {

// Leaves room for a mutant to take longer.
constexpr int64_t kMaxSteps = kMaxTrialSteps / 2;

absl::StatusOr<Module> LoadIfItRuns(const std::filesystem::path& file) {
  HLOV_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, file.string()));
  HLOV_ASSIGN_OR_RETURN(const Leaves arguments, RandomArguments(module, /*seed=*/0));
  HLOV_RETURN_IF_ERROR(Observe(module, arguments, kMaxSteps).status());
  return module;
}

}  // namespace

absl::StatusOr<std::vector<Module>> LoadCorpus(const std::filesystem::path& folder,
                                               std::vector<std::string>& unfit) {
  HLOV_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, ListFiles(folder));
  std::vector<Module> corpus;
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".hlo" && file.extension() != ".txt") continue;
    absl::StatusOr<Module> module = LoadIfItRuns(file);
    if (module.ok()) {
      corpus.push_back(*std::move(module));
    } else {
      unfit.emplace_back(module.status().message());
    }
  }
  if (corpus.empty()) {
    return Invalid(folder.string(), " has no module that can be run",
                   unfit.empty() ? "" : "; the first gives " + unfit[0]);
  }
  return corpus;
}

}  // namespace hlov
