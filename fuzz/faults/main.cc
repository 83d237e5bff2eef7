// Measures the fuzzer: switches on one planted fault at a time, finds it, and reduces the finding.

#include <absl/strings/str_format.h>

#include <chrono>
#include <regex>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/campaign/campaign.h"
#include "hlov/fuzz/faults/planted.h"
#include "hlov/fuzz/reduce/reducer.h"
#include "hlov/fuzz/sanitizer_options.h"
#include "hlov/testing/modules.h"

HLOV_DEFINE_ASAN_OPTIONS()

namespace hlov {
namespace {

struct Fault {
  const char* name;
  // A regular expression for those that may rightly be blamed.
  const char* culprits;
};

constexpr Fault kFaults[] = {
#include "planted_faults.inc"
};

// About a minute on one core. A count, unlike a time, gives every machine the same answer.
constexpr int64_t kMaxModules = 3000;
constexpr std::chrono::seconds kTimeForAHang(10);

double Median(std::vector<double> values) {
  absl::c_sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

struct Totals {
  std::vector<double> find_seconds;
  std::vector<double> reduce_seconds;
  std::vector<double> instructions;
  int misses = 0;
};

void Hunt(const Fault& fault, uint64_t seed, const std::filesystem::path& regressions,
          Totals& totals) {
  planted_fault = fault.name;
  const bool is_in_prover = absl::string_view(fault.culprits) == culprits::kProver;
  const FuzzTarget target = is_in_prover ? FuzzTarget::kProver : FuzzTarget::kSelf;
  const ScratchFolder folder;
  const CampaignReport report = OrDie(RunCampaign({.seed = seed,
                                                   .target = target,
                                                   .modules = kMaxModules,
                                                   .findings = 1,
                                                   .out = folder.path(),
                                                   .limits = {.time = kTimeForAHang}}));
  absl::PrintF("%-36s %7.2f %7d  ", fault.name, report.seconds, report.modules);
  std::fflush(stdout);
  if (report.causes.empty()) {
    ++totals.misses;
    absl::PrintF("NOT FOUND\n");
    return;
  }
  const CampaignReport::Cause& cause = report.causes.begin()->second;
  const Finding finding = OrDie(ParseFinding(OrDie(ReadFile(folder.path() / cause.files[0]))));
  const auto start = std::chrono::steady_clock::now();
  // A fault that corrupts memory need not show twice.
  const Finding reduced = ReduceFinding(finding).value_or(finding);
  const std::chrono::duration<double> reduce_time = std::chrono::steady_clock::now() - start;
  const int64_t instructions = Parse(reduced.trial.module).instruction_count();
  const bool is_rightly_blamed =
      std::regex_match(finding.failure.culprit, std::regex(fault.culprits));

  if (!regressions.empty())
    HLOV_CHECK(SaveFinding(regressions / absl::StrCat(fault.name, ".hlo"), reduced).ok());
  totals.find_seconds.push_back(report.seconds);
  totals.reduce_seconds.push_back(reduce_time.count());
  totals.instructions.push_back(static_cast<double>(instructions));
  if (!is_rightly_blamed) ++totals.misses;
  absl::PrintF("%-12s %7d %8.2f  %s%s\n", finding.failure.property, instructions,
               reduce_time.count(), finding.failure.culprit,
               is_rightly_blamed ? "" : " IS THE WRONG CULPRIT");
}

int Main(const std::string& filter, uint64_t seed, const std::filesystem::path& regressions) {
  absl::PrintF("%-36s %7s %7s  %-12s %7s %8s  %s\n", "fault", "find s", "modules", "oracle",
               "reduced", "reduce s", "culprit");
  Totals totals;
  int hunted = 0;
  for (const Fault& fault : kFaults) {
    if (!std::regex_search(fault.name, std::regex(filter))) continue;
    Hunt(fault, seed, regressions, totals);
    ++hunted;
  }
  absl::PrintF(
      "\n%d of %d found and rightly blamed. Medians: %.2f s to find, %.0f instructions after %.2f "
      "s of reducing.\n",
      hunted - totals.misses, hunted, Median(totals.find_seconds), Median(totals.instructions),
      Median(totals.reduce_seconds));
  return hunted > 0 && totals.misses == 0 ? 0 : 1;
}

}  // namespace

}  // namespace hlov

int main(int argc, char** argv) {
  uint64_t seed = 1;
  const bool has_seed = (argc == 3 || argc == 4) && absl::SimpleAtoi(argv[2], &seed);
  try {
    if (argc <= 2 || has_seed)
      return hlov::Main(argc > 1 ? argv[1] : "", seed, argc == 4 ? argv[3] : "");
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "%s\n", error.what());
  }
  absl::FPrintF(stderr, "usage: hlov_faults [REGULAR_EXPRESSION [SEED [FOLDER_FOR_FINDINGS]]]\n");
  return 2;
}
