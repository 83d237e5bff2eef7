// Measures the fuzzer on mutants that nobody chose. ci/mutants drives it.
//
//   hlov_mutants sample SEED COUNT     lists that many of those that a campaign reaches
//   hlov_mutants hunt SECONDS NAME     fuzzes with one switched on
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <sys/mman.h>

#include "hlov/core/base/files.h"
#include "hlov/fuzz/campaign/campaign.h"

// Each is `file:line:column:kind`, a tab, and the line with an @ at the condition.
extern "C" const char* const kFirstMutant[] asm("__start_hlov_mutants");
extern "C" const char* const kEndOfMutants[] asm("__stop_hlov_mutants");

namespace hlov {
namespace {

// What a campaign does in a minute.
constexpr int64_t kModulesToReach = 3000;
constexpr uint64_t kCampaignSeed = 1;
constexpr WorkerLimits kLimits = {.time = std::chrono::seconds(10),
                                  .memory_bytes = int64_t{1} << 30};

const char* const* active_mutant = nullptr;
// By mutant: it would have changed its condition's value. The workers share this memory.
bool* was_reached = nullptr;

absl::Span<const char* const> Mutants() {
  return absl::MakeConstSpan(&kFirstMutant[0], &kEndOfMutants[0]);
}

absl::StatusOr<CampaignReport> Fuzz(CampaignOptions options) {
  HLOV_ASSIGN_OR_RETURN(const auto folder, MakeTemporaryFolder());
  options.seed = kCampaignSeed;
  options.findings = 1;
  options.out = *folder;
  options.limits = kLimits;
  return RunCampaign(options);
}

absl::Status Sample(uint64_t seed, size_t count) {
  void* shared = mmap(nullptr, Mutants().size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      /*fd=*/-1, /*offset=*/0);
  if (shared == MAP_FAILED) return OverLimit("there is no memory to share with the workers");
  was_reached = static_cast<bool*>(shared);
  HLOV_ASSIGN_OR_RETURN(const CampaignReport report,
                        Fuzz({.modules = kModulesToReach, .jobs = AvailableCores()}));
  if (!report.causes.empty())
    return Invalid("there is a finding with no mutant: ", report.causes.begin()->second.first.seen);
  std::vector<std::string> reached;
  for (size_t i = 0; i < Mutants().size(); ++i) {
    if (was_reached[i]) reached.emplace_back(Mutants()[i]);
  }
  absl::FPrintF(stderr, "%d modules reach %d of %d mutants\n", report.modules, reached.size(),
                Mutants().size());
  absl::c_sort(reached);
  Random(seed).Shuffle(reached);
  for (const std::string& mutant : absl::MakeSpan(reached).subspan(0, count))
    absl::PrintF("%s\n", mutant);
  return absl::OkStatus();
}

absl::Status Hunt(double seconds, const std::string& name) {
  const absl::Span<const char* const> mutants = Mutants();
  const auto* mutant = absl::c_find_if(
      mutants, [&](const char* text) { return absl::StartsWith(text, name + "\t"); });
  if (mutant == mutants.end()) return Invalid("there is no mutant ", name);
  CampaignOptions options{.seconds = seconds};
  // This runs in the worker, so the process that draws the trials stays sound.
  options.trials.edit_pipeline = [mutant](Pipeline&) { active_mutant = mutant; };
  HLOV_ASSIGN_OR_RETURN(const CampaignReport report, Fuzz(std::move(options)));
  const bool is_found = !report.causes.empty() && report.seconds <= seconds;
  absl::PrintF("%s\t%.1f\t%s\n", is_found ? report.causes.begin()->first : "survives",
               report.seconds, *mutant);
  return absl::OkStatus();
}

absl::Status Main(const std::vector<std::string>& words) {
  uint64_t number = 0;
  size_t count = 0;
  if (words.size() == 3 && absl::SimpleAtoi(words[1], &number)) {
    if (words[0] == "hunt" && number > 0) return Hunt(static_cast<double>(number), words[2]);
    if (words[0] == "sample" && absl::SimpleAtoi(words[2], &count)) return Sample(number, count);
  }
  return Invalid("usage: hlov_mutants sample SEED COUNT | hunt SECONDS NAME");
}

}  // namespace

// The plugin's switches call this.
extern "C" int hlov_mutate(const char* const* mutant, int original, int mutated) {
  if (original == mutated) return original;
  if (was_reached != nullptr) was_reached[mutant - kFirstMutant] = true;
  return mutant == active_mutant ? mutated : original;
}

}  // namespace hlov

int main(int argc, char** argv) {
  const absl::Status status = hlov::Main({argv + 1, argv + argc});
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "%s\n", status.message());
  return 2;
}
