#include "hlov/fuzz/byte_targets.h"

#include <absl/strings/match.h>

#include "hlov/core/text/npy.h"
#include "hlov/core/text/parser.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/fuzz/trial/trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/buffers/buffers.h"

namespace hlov {
namespace {

using Fault = std::optional<std::string>;

absl::Span<const uint8_t> Tape(absl::string_view input) {
  return {reinterpret_cast<const uint8_t*>(input.data()), input.size()};
}

// ---- The compiler. An input is HLO text that the mutator wrote, or else the generator's choices.

std::optional<Module> ModuleFrom(absl::string_view input, Random& choices) {
  if (!absl::StartsWith(input, "HloModule")) return GenerateModule(choices);
  absl::StatusOr<Module> module = ParseModule(input);
  return module.ok() ? std::optional(*std::move(module)) : std::nullopt;
}

Fault RunCompiler(absl::string_view input, std::vector<std::string> passes,
                  const TrialOptions& options = {.run_native_code = false},
                  Backend backend = Backend::kCpu) {
  Random choices(Tape(input));
  const std::optional<Module> module = ModuleFrom(input, choices);
  Random random(choices.Bits() + input.size());
  absl::StatusOr<Trial> trial =
      module ? DrawTrial(*module, random, backend) : absl::StatusOr<Trial>();
  if (!trial.ok()) return std::nullopt;
  if (!passes.empty()) trial->passes = OnlyPasses(std::move(passes));
  const absl::StatusOr<TrialResult> result = RunTrial(*trial, options);
  return result.ok() && result->failure ? Fault(FindingText({*trial, *result->failure}))
                                        : std::nullopt;
}

std::string MutateModule(absl::string_view input, uint64_t seed) {
  Random random(seed);
  Random choices(Tape(input));
  if (std::optional<Module> module = random.OneIn(3) || absl::StartsWith(input, "HloModule")
                                         ? ModuleFrom(input, choices)
                                         : std::nullopt) {
    Mutate(*module, MutationScope::kProgram, random);
    return ModuleText(*module);
  }
  // Changing one choice keeps what was generated before it. New ones at the end make more.
  std::string tape(input);
  for (int64_t count = tape.empty() || random.OneIn(4) ? random.Between(1, 600) : 0; count > 0;
       --count)
    tape += static_cast<char>(random.Bits());
  for (int64_t count = random.Between(1, 3); count > 0; --count)
    tape[random.Below(std::ssize(tape))] = static_cast<char>(random.Bits());
  return tape;
}

// ---- The parsers. What one accepts must print, and read back as the same.

template <auto Read, auto Write>
Fault RoundTrip(absl::string_view input) {
  const auto first = Read(input);
  if (!first.ok()) return std::nullopt;
  const std::string printed = Write(*first);
  const auto second = Read(printed);
  if (!second.ok())
    return absl::StrCat("what was printed cannot be read: ", second.status().message());
  return Write(*second) == printed
             ? std::nullopt
             : Fault(absl::StrCat("this reads back as something else:\n", printed));
}

absl::StatusOr<Module> ReadModule(absl::string_view text) { return ParseModule(text); }
absl::StatusOr<Finding> ReadFinding(absl::string_view text) { return ParseFinding(text); }

Literal AnyLiteral(uint64_t seed) {
  Random random(seed);
  const Module module = GenerateModule(random);
  return RandomLiteral(module.entry()->parameter(0)->shape.leaf(0), ValueRange::kWithExtremes,
                       random);
}

const Lowered& PlannedModule() {
  static const Lowered lowered = *Lower(GenerateModule(uint64_t{7}));
  return lowered;
}

Fault CheckPlanText(absl::string_view input) {
  const absl::StatusOr<BufferPlan> plan = ParsePlan(input, PlannedModule().module);
  static constexpr int64_t kMaxBytes = 1 << 20;
  if (!plan.ok() ||
      absl::c_any_of(plan->allocations, [](const auto& each) { return each.size > kMaxBytes; }))
    return std::nullopt;
  const Judgement judgement =
      CheckBuffers(PlannedModule().module, &*plan, {.runs = 1, .runs_when_proved = 1});
  return judgement.contradicts_proof ? Fault("a plan was proved, but " + judgement.reason)
                                     : std::nullopt;
}

constexpr ByteTarget kTargets[] = {
    {"licm",
     [](absl::string_view input) {
       return RunCompiler(input, {"while-loop-invariant-code-motion"});
     },
     MutateModule},
    {"layout", [](absl::string_view input) { return RunCompiler(input, {"layout-assignment"}); },
     MutateModule},
    {"copies",
     [](absl::string_view input) {
       return RunCompiler(input, {"layout-assignment", "copy-insertion"});
     },
     MutateModule},
    {"pipeline", [](absl::string_view input) { return RunCompiler(input, {}); }, MutateModule},
    {"cpu", [](absl::string_view input) { return RunCompiler(input, {}, {}); }, MutateModule},
    {"gpu-sim",
     [](absl::string_view input) { return RunCompiler(input, {}, {}, Backend::kGpuSim); },
     MutateModule},
    {"parse-hlo", RoundTrip<ReadModule, ModuleText>,
     [](absl::string_view input, uint64_t seed) {
       return absl::StartsWith(input, "HloModule") ? MutateModule(input, seed)
                                                   : ModuleText(GenerateModule(seed));
     }},

    {"parse-npy", RoundTrip<DecodeNpy, EncodeNpy>,
     [](absl::string_view, uint64_t seed) { return EncodeNpy(AnyLiteral(seed)); }},
    {"parse-finding", RoundTrip<ReadFinding, FindingText>,
     [](absl::string_view, uint64_t seed) { return FindingText({GenerateTrial(seed), {}}); }},
    {"parse-plan", CheckPlanText,
     [](absl::string_view, uint64_t seed) {
       Random random(seed);
       BufferPlan plan = PlannedModule().plan;
       MutatePlan(plan, random);
       return PlanText(PlannedModule().module, plan);
     }},
};

}  // namespace

absl::Span<const ByteTarget> ByteTargets() { return kTargets; }

int FuzzPass(const Pass& pass, const uint8_t* data, size_t size) {
  const Fault fault =
      RunCompiler({reinterpret_cast<const char*>(data), size}, {pass.name}, {.own_passes = {pass}});
  if (!fault) return 0;
  std::fputs(fault->c_str(), stderr);
  std::abort();
}

size_t MutateInPlace(ByteTarget::Mutator mutate, uint8_t* data, size_t size, size_t max_size,
                     unsigned seed) {
  const std::string mutant = mutate({reinterpret_cast<const char*>(data), size}, seed);
  if (mutant.size() > max_size) return size;
  absl::c_copy(mutant, data);
  return mutant.size();
}

size_t MutateModuleInPlace(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  return MutateInPlace(MutateModule, data, size, max_size, seed);
}

}  // namespace hlov
