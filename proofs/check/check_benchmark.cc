#include <benchmark/benchmark.h>

#include <cstdlib>

#include "hlov/core/base/files.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/check/check.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// All that `hlov check` does.
void Check(benchmark::State& state, const std::string& text) {
  for ([[maybe_unused]] auto run : state) {
    const Trace trace = OrDie(RunTraced(PipelineFor(), Parse(text)));
    state.SetLabel(std::string(Name(CheckTrace(trace).verdict())));
  }
}

// The proofs for LICM, layout assignment, copy insertion and the buffer plan.
void FourSteps(benchmark::State& state, const std::string& text) {
  const Trace trace = OrDie(RunTraced(PipelineFor(), Parse(text)));
  for ([[maybe_unused]] auto run : state) {
    Verdict weakest = CheckBuffers(trace.output(), trace.plan ? &*trace.plan : nullptr).verdict;
    const Module* before = trace.input.get();
    for (const Trace::Step& step : trace.steps) {
      const std::string& pass = step.pass;
      const std::shared_ptr<const Module>& after = step.module;
      if (pass == "while-loop-invariant-code-motion" || pass == "layout-assignment" ||
          pass == "copy-insertion") {
        weakest = std::max(weakest, OrDie(CheckEquivalence(*before, *after)).verdict);
      }
      if (pass == "copy-insertion") weakest = std::max(weakest, CheckBuffers(*after).verdict);
      before = after.get();
    }
    state.SetLabel(std::string(Name(weakest)));
  }
}

bool RegisterModules() {
  const char* folder = std::getenv("HLOV_BENCHMARK_MODULES");
  for (const std::filesystem::path& file :
       OrDie(ListFiles(folder ? folder : HLOV_SOURCE_DIR "/examples", /*recursive=*/false))) {
    if (file.extension() != ".hlo") continue;
    for (const auto& [name, function] : {std::pair("Check/", &Check), {"FourSteps/", &FourSteps}}) {
      benchmark::RegisterBenchmark((name + file.stem().string()).c_str(), function,
                                   OrDie(ReadFile(file)))
          ->Unit(benchmark::kMillisecond)
          ->MinTime(0.1);
    }
  }
  return true;
}

const bool kRegistered = RegisterModules();

}  // namespace
}  // namespace hlov
