#include <absl/strings/substitute.h>
#include <benchmark/benchmark.h>

#include "hlov/compiler/measure.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/testing/modules.h"
#include "hlov/testing/peak_memory.h"
#include "hlov/testing/sparse_loops.h"

namespace hlov {
namespace {

// The same trips over a carry of n and of 10n elements must cost the same.
void SparseLoops(benchmark::State& state, SparseLoop kind) {
  constexpr int64_t kTrips = 50'000;
  const Module module = Parse(SparseLoopText(kind, state.range(), kTrips));
  const Executable executable = OrDie(Compile(module.Clone()));
  Workspace workspace = OrDie(executable.NewWorkspace());
  HLOV_CHECK(workspace.SetArguments(OrDie(RandomArguments(module, 0))).ok());
  for ([[maybe_unused]] auto run : state) HLOV_CHECK(workspace.Execute().ok());
  state.counters["loop_copy_bytes"] =
      static_cast<double>(CountCopyBytes(OrDie(Lower(module.Clone())).module).in_loops);
}

void AtTwoSizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(100'000)->Arg(1'000'000)->Unit(benchmark::kMicrosecond);
}
BENCHMARK_CAPTURE(SparseLoops, read_after_update, SparseLoop::kReadAfterUpdate)->Apply(AtTwoSizes);
BENCHMARK_CAPTURE(SparseLoops, update_in_branch, SparseLoop::kUpdateInBranch)->Apply(AtTwoSizes);
BENCHMARK_CAPTURE(SparseLoops, update_in_inner_loop, SparseLoop::kUpdateInInnerLoop)
    ->Apply(AtTwoSizes);

// Updates in place, each of whose targets is read again afterwards.
std::string LongChain(int64_t instructions) {
  std::string text = "main { i = s32[] parameter(0) v0 = s32[16] parameter(1)\n";
  for (int64_t n = 0; n < instructions / 4; ++n) {
    absl::SubstituteAndAppend(
        &text,
        "s$0 = slice(v$0), slice={[1:3]} u$0 = dynamic-update-slice(v$0, s$0, i) r$0 = "
        "reverse(v$0), dimensions={0} v$1 = subtract(u$0, r$0)\n",
        n, n + 1);
  }
  return text + "}";
}

// One loop whose slots are passed through, rotated or updated, with something to hoist for each.
std::string WideState(int64_t instructions) {
  const int64_t groups = instructions / 8;
  std::string shape = "s32[]";
  std::string body;
  std::string next = "next";
  std::string initial = "s32[] constant(0)";
  for (int64_t n = 0; n < groups; ++n) {
    shape += ", s32[4], s32[4], s32[4]";
    absl::SubstituteAndAppend(
        &body,
        R"(a$0 = get-tuple-element(state), index=$1 b$0 = get-tuple-element(state), index=$2 c$0 = get-tuple-element(state), index=$3
      m$0 = multiply(a$0, a$0) d$0 = add(b$0, m$0) e$0 = subtract(d$0, c$0) f$0 = reverse(e$0), dimensions={0} g$0 = not(f$0)
    )",
        n, 3 * n + 1, 3 * n + 2, 3 * n + 3);
    absl::SubstituteAndAppend(&next, ", a$0, c$1, g$0", n, (n + 1) % groups);
    initial += ", x, x, x";
  }
  return absl::StrCat(
      "test { state = (", shape,
      ") parameter(0) i = get-tuple-element(state), index=0 ROOT more = compare(i, s32[] "
      "constant(9)), direction=LT }",
      "body { state = (", shape,
      ") parameter(0) i = get-tuple-element(state), index=0 next = add(i, s32[] constant(1))\n",
      body, "ROOT r = tuple(", next,
      ") } ENTRY main { x = s32[4] parameter(0) ROOT loop = while(tuple(", initial,
      ")), condition=test, body=body }");
}

std::string ManyLoops(int64_t instructions) {
  std::string callees;
  std::string entry =
      "ENTRY main { zero = s32[] constant(0) x = s32[4] parameter(0) v0 = negate(x)\n";
  for (int64_t n = 0; n < instructions / 16; ++n) {
    callees += Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, add(a, multiply(b, b)), b)", 3,
                    absl::StrCat(n));
    absl::SubstituteAndAppend(&entry,
                              "w$0 = while(tuple(zero, v$0, x)), condition=test$0, body=body$0 v$1 "
                              "= get-tuple-element(w$0), index=1\n",
                              n, n + 1);
  }
  return callees + entry + "}";
}

// All passes and buffer assignment.
void Scaling(benchmark::State& state, std::string (*text)(int64_t)) {
  const Module module = Parse(text(state.range()));
  state.counters["instructions"] = static_cast<double>(module.instruction_count());
  // Each run starts from a trimmed heap, as it would in a new process.
  for ([[maybe_unused]] auto run : state)
    state.counters["peak_MiB"] = PeakMebibytes([&] { OrDie(Lower(module.Clone())); });
}

void AtTwoLengths(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(10'000)->Arg(100'000)->Iterations(5)->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(Scaling, long_chain, LongChain)->Apply(AtTwoLengths);
// Only the smallest size fits in the cache, so this step shows the growth of the work itself.
BENCHMARK_CAPTURE(Scaling, long_chain, LongChain)
    ->Arg(1'000'000)
    ->Iterations(1)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Scaling, wide_state, WideState)->Apply(AtTwoLengths);
BENCHMARK_CAPTURE(Scaling, many_loops, ManyLoops)->Apply(AtTwoLengths);

}  // namespace
}  // namespace hlov
