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

// Describes a failure, if there is one.
using Fault = std::optional<std::string>;

absl::Span<const uint8_t> Tape(absl::string_view input) {
  return {reinterpret_cast<const uint8_t*>(input.data()), input.size()};
}

// ---- The compiler. An input is HLO text that the mutator wrote, or else the generator's choices.

bool IsModuleText(absl::string_view input) { return absl::StartsWith(input, "HloModule"); }

absl::StatusOr<Module> ModuleFrom(absl::string_view input, Random& choices) {
  if (IsModuleText(input)) return ParseModule(input);
  return GenerateModule(choices);
}

struct CompilerSetUp {
  // If empty, each input draws its own.
  std::vector<std::string> passes;
  Backend backend = Backend::kCpu;
  TrialOptions options = {.run_native_code = false};
};

// An input that makes no trial is no fault.
Fault RunCompiler(absl::string_view input, const CompilerSetUp& set_up) {
  Random choices(Tape(input));
  const absl::StatusOr<Module> module = ModuleFrom(input, choices);
  if (!module.ok()) return std::nullopt;
  Random random(choices.Bits() + input.size());
  absl::StatusOr<Trial> trial = DrawTrial(*module, random, set_up.backend);
  if (!trial.ok()) return std::nullopt;
  if (!set_up.passes.empty()) trial->passes = OnlyPasses(set_up.passes);
  const absl::StatusOr<TrialResult> result = RunTrial(*trial, set_up.options);
  if (!result.ok() || !result->failure) return std::nullopt;
  return FindingText({.trial = *trial, .failure = *result->failure});
}

Fault RunLicm(absl::string_view input) {
  return RunCompiler(input, {.passes = {"while-loop-invariant-code-motion"}});
}

Fault RunLayout(absl::string_view input) {
  return RunCompiler(input, {.passes = {"layout-assignment"}});
}

Fault RunCopies(absl::string_view input) {
  return RunCompiler(input, {.passes = {"layout-assignment", "copy-insertion"}});
}

Fault RunPipeline(absl::string_view input) { return RunCompiler(input, {}); }

template <Backend kBackend>
Fault RunBackend(absl::string_view input) {
  return RunCompiler(input, {.backend = kBackend, .options = {.run_native_code = true}});
}

// Changing one choice keeps what was generated before it. New ones at the end make more.
std::string MutateChoices(std::string tape, Random& random) {
  constexpr int64_t kMaxNewChoices = 600;
  if (tape.empty() || random.OneIn(4)) {
    const int64_t added = random.Between(1, kMaxNewChoices);
    for (int64_t i = 0; i < added; ++i) tape += static_cast<char>(random.Bits());
  }
  const int64_t changed = random.Between(1, 3);
  for (int64_t i = 0; i < changed; ++i) {
    const auto choice = static_cast<char>(random.Bits());
    tape[random.Below(std::ssize(tape))] = choice;
  }
  return tape;
}

std::string MutateModule(absl::string_view input, uint64_t seed) {
  Random random(seed);
  // Choices sometimes turn into text, which reaches modules that the generator never makes.
  if (random.OneIn(3) || IsModuleText(input)) {
    Random choices(Tape(input));
    absl::StatusOr<Module> module = ModuleFrom(input, choices);
    if (module.ok()) {
      Mutate(*module, MutationScope::kProgram, random);
      return ModuleText(*module);
    }
  }
  return MutateChoices(std::string(input), random);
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
  if (Write(*second) != printed)
    return absl::StrCat("this reads back as something else:\n", printed);
  return std::nullopt;
}

absl::StatusOr<Module> ReadModule(absl::string_view text) { return ParseModule(text); }
absl::StatusOr<Finding> ReadFinding(absl::string_view text) { return ParseFinding(text); }

std::string NewModuleText(absl::string_view input, uint64_t seed) {
  return IsModuleText(input) ? MutateModule(input, seed) : ModuleText(GenerateModule(seed));
}

std::string NewNpy(absl::string_view, uint64_t seed) {
  Random random(seed);
  const Module module = GenerateModule(random);
  const Shape shape = module.entry()->parameter(0)->shape.leaf(0);
  return EncodeNpy(RandomLiteral(shape, ValueRange::kWithExtremes, random));
}

std::string NewFindingText(absl::string_view, uint64_t seed) {
  return FindingText({.trial = GenerateTrial(seed)});
}

// ---- Plans, all for one module. One that is proved must also run without a fault.

const Lowered& PlannedModule() {
  constexpr uint64_t kSeed = 7;
  static const Lowered lowered = *Lower(GenerateModule(kSeed));
  return lowered;
}

Fault CheckPlanText(absl::string_view input) {
  // A run has to allocate what the plan asks for.
  constexpr int64_t kMaxBytes = 1 << 20;
  const Module& module = PlannedModule().module;
  const absl::StatusOr<BufferPlan> plan = ParsePlan(input, module);
  if (!plan.ok()) return std::nullopt;
  for (const BufferPlan::Allocation& allocation : plan->allocations) {
    if (allocation.size > kMaxBytes) return std::nullopt;
  }
  const Judgement judgement = CheckBuffers(module, &*plan, {.runs = 1, .runs_when_proved = 1});
  if (judgement.contradicts_proof) return "a plan was proved, but " + judgement.reason;
  return std::nullopt;
}

std::string NewPlanText(absl::string_view, uint64_t seed) {
  Random random(seed);
  BufferPlan plan = PlannedModule().plan;
  MutatePlan(plan, random);
  return PlanText(PlannedModule().module, plan);
}

constexpr ByteTarget kTargets[] = {
    {.name = "licm", .run = RunLicm, .mutate = MutateModule},
    {.name = "layout", .run = RunLayout, .mutate = MutateModule},
    {.name = "copies", .run = RunCopies, .mutate = MutateModule},
    {.name = "pipeline", .run = RunPipeline, .mutate = MutateModule},
    {.name = "cpu", .run = RunBackend<Backend::kCpu>, .mutate = MutateModule},
    {.name = "gpu-sim", .run = RunBackend<Backend::kGpuSim>, .mutate = MutateModule},
    {.name = "parse-hlo", .run = RoundTrip<ReadModule, ModuleText>, .mutate = NewModuleText},
    {.name = "parse-npy", .run = RoundTrip<DecodeNpy, EncodeNpy>, .mutate = NewNpy},
    {.name = "parse-finding", .run = RoundTrip<ReadFinding, FindingText>, .mutate = NewFindingText},
    {.name = "parse-plan", .run = CheckPlanText, .mutate = NewPlanText},
};

}  // namespace

absl::Span<const ByteTarget> ByteTargets() { return kTargets; }

int FuzzPass(const Pass& pass, const uint8_t* data, size_t size) {
  const Fault fault = RunCompiler({reinterpret_cast<const char*>(data), size},
                                  {.passes = {pass.name}, .options = {.own_passes = {pass}}});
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
