#include <absl/strings/substitute.h>
#include <benchmark/benchmark.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/printer.h"
#include "hlov/testing/modules.h"
#include "hlov/testing/peak_memory.h"

namespace hlov {
namespace {

void ParseVerifyAndPrint(benchmark::State& state, const std::string& text) {
  for ([[maybe_unused]] auto run : state)
    state.counters["peak_MiB"] =
        PeakMebibytes([&] { benchmark::DoNotOptimize(ModuleText(Parse(text))); });
  state.counters["text_MB"] = static_cast<double>(text.size()) / 1e6;
}

// Layers of a network, written as XLA's dumps write them.
void Text(benchmark::State& state) {
  std::string text = Combiner("sum", "f32", "add") + R"(ENTRY main {
  zero = f32[] constant(0)
  w = bf16[512,512]{1,0} parameter(0)
  x0 = f32[8,512]{1,0} parameter(1)
)";
  for (int64_t layer = 0; std::ssize(text) < state.range() * 1'000'000; ++layer) {
    absl::SubstituteAndAppend(
        &text,
        R"(  %narrow$0 = bf16[8,512]{1,0} convert(%x$0), metadata={op_name="jit(step)/layer$0/convert" source_file="model.py" source_line=31}
  %dot$0 = f32[8,512]{1,0} dot(%narrow$0, %w), lhs_contracting_dims={1}, rhs_contracting_dims={0}, sharding={devices=[8,1]<=[8]}
  %total$0 = f32[8]{0} reduce(%dot$0, %zero), dimensions={1}, to_apply=%sum
  %spread$0 = f32[8,512]{1,0} broadcast(%total$0), dimensions={0}
  %x$1 = f32[8,512]{1,0} divide(%dot$0, %spread$0), metadata={op_name="jit(step)/layer$0/div" source_file="model.py" source_line=32}
)",
        layer, layer + 1);
  }
  ParseVerifyAndPrint(state, text + "}");
}
BENCHMARK(Text)->Arg(3)->Arg(30)->Iterations(5)->Unit(benchmark::kMillisecond);

void TextOfFile(benchmark::State& state) {
  const char* file = std::getenv("HLOV_BENCHMARK_TEXT");
  ParseVerifyAndPrint(state,
                      OrDie(ReadFile(file ? file : HLOV_SOURCE_DIR "/examples/swap_loop.hlo")));
}
BENCHMARK(TextOfFile)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hlov
