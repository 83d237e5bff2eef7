#include <benchmark/benchmark.h>

#include "hlov/core/cpu/backend.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/trial/finding.h"
#include "hlov/fuzz/trial/trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/memory/memory_interpreter.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

constexpr int kModules = 500;

// Generating a module is part of the cost.
void Throughput(benchmark::State& state, void (*attempt)(uint64_t seed)) {
  uint64_t seed = 0;
  for ([[maybe_unused]] auto run : state) attempt(seed++);
  std::vector<int64_t> sizes;
  for (uint64_t each = 0; each < seed; ++each)
    sizes.push_back(GenerateModule(each).instruction_count());
  absl::c_sort(sizes);
  state.counters["median_instructions"] = static_cast<double>(sizes[sizes.size() / 2]);
  state.counters["modules"] = {static_cast<double>(seed), benchmark::Counter::kIsRate};
}

void PassesAndInterpreters(uint64_t seed) {
  Module module = GenerateModule(seed);
  const Leaves arguments = OrDie(RandomArguments(module, seed));
  const Observation expected = OrDie(Observe(module, arguments, InterpreterOptions().max_steps));
  const Lowered lowered = OrDie(Lower(std::move(module)));
  RecordingHost host;
  const MemoryRun run = OrDie(RunInMemory(lowered.module, arguments, {{&host}, &lowered.plan}));
  HLOV_CHECK(!run.fault &&
             (expected.unspecified || !FindDifference(expected.results, run.results)));
}

void RunClean(uint64_t seed, const TrialOptions& options) {
  const Trial trial = GenerateTrial(seed);
  const std::optional<Failure> failure = OrDie(RunTrial(trial, options)).failure;
  if (failure) FailCheck(__FILE_NAME__, __LINE__, ("\n" + FindingText({trial, *failure})).c_str());
}
void WithProofs(uint64_t seed) { RunClean(seed, {.run_native_code = false}); }
void WithNativeCode(uint64_t seed) { RunClean(seed, {}); }

BENCHMARK_CAPTURE(Throughput, passes_and_interpreters, PassesAndInterpreters)
    ->Iterations(kModules)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Throughput, with_proofs, WithProofs)
    ->Iterations(kModules)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Throughput, with_native_code, WithNativeCode)
    ->Iterations(kModules)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hlov
