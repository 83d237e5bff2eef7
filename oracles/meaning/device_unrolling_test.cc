#include "hlov/oracles/meaning/device_unrolling.h"

#include "hlov/core/ir/devices.h"
#include "hlov/core/text/printer.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/meaning/plain_form.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

TEST(DeviceUnrollingTest, OneDeviceGivesWhatTheThreadsGive) {
  constexpr int64_t kDevices = 4;
  constexpr int64_t kMaxSteps = 10'000'000;
  constexpr uint64_t kModules = 200;
  uint64_t compared = 0;
  for (uint64_t seed = 0; seed < kModules; ++seed) {
    Module module = GenerateModule(seed, {.devices = kDevices});
    MakeSynchronous(module);
    const Leaves rows = OrDie(RandomArguments(module, seed));
    const Observation threads = OrDie(Observe(module, rows, kMaxSteps));
    const absl::StatusOr<Unrolled> unrolled =
        UnrollDevices(module, {.arguments = EntryForm::Arguments::kRows,
                               .argument_tilings = std::vector<std::optional<Tiling>>(rows.size()),
                               .results = EntryForm::Results::kEachDevice});
    if (!unrolled.ok() || threads.unspecified) continue;

    const Leaves outputs = OrDie(Observe(unrolled->module, rows, kDevices * kMaxSteps)).results;
    std::vector<Leaves> by_device(kDevices);
    for (size_t i = 0; i < outputs.size(); ++i) by_device[i % kDevices].push_back(outputs[i]);
    EXPECT_EQ(FindDifference(threads.results, StackRows(by_device)), std::nullopt)
        << ModuleText(module);
    ++compared;
  }
  EXPECT_GT(compared, kModules * 3 / 4);
}

TEST(DeviceUnrollingTest, RefusesACollectiveThatSomeDevicesMayMiss) {
  const Module module =
      Parse(absl::StrCat("HloModule m, replica_count=2\n", Combiner("sum", "s32", "add"), R"(
    waits { ROOT r = s32[] all-reduce(s32[] parameter(0)), to_apply=sum }
    leaves { ROOT r = negate(s32[] parameter(0)) }
    ENTRY main {
      x = s32[] parameter(0)
      ROOT r = conditional(x, x, x), branch_computations={waits, leaves}
    })"));
  EXPECT_THAT(UnrollDevices(module, {.arguments = EntryForm::Arguments::kRows,
                                     .argument_tilings = {std::nullopt},
                                     .results = EntryForm::Results::kEachDevice}),
              FailsWith("the same branches"));
}

}  // namespace
}  // namespace hlov
