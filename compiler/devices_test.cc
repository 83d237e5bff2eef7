#include "hlov/core/ir/devices.h"

#include <absl/strings/substitute.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/generate/generator.h"
#include "hlov/fuzz/trial/trial.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/meaning/device_unrolling.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

// Device d has {10 d, 10 d + 1} for `x`.
std::string OnFourDevices(absl::string_view counts, absl::string_view body) {
  return absl::StrCat("HloModule m, ", counts, "\n", Combiner("sum", "s32", "add"),
                      "ENTRY main { x = s32[2] parameter(0)\n", body, "}");
}
Leaves Rows() { return Values({"s32[4,2] {{0, 1}, {10, 11}, {20, 21}, {30, 31}}"}); }

void ExpectEverywhere(absl::string_view counts, absl::string_view body,
                      const std::string& expected) {
  SCOPED_TRACE(body);
  const Module module = Parse(OnFourDevices(counts, body));
  EXPECT_THAT(Texts(OrDie(Interpret(module, Rows())).results), ElementsAre(expected));
  EXPECT_THAT(Texts(OrDie(OrDie(Compile(module.Clone())).Run(Rows()))), ElementsAre(expected));
}

TEST(DevicesTest, CollectivesFollowTheOrderOfTheirGroups) {
  constexpr absl::string_view kReplicas = "replica_count=4";
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[2] all-reduce(x), replica_groups={{2,0},{1,3}}, to_apply=sum",
                   "s32[4,2] {{20, 22}, {40, 42}, {20, 22}, {40, 42}}");
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[4] all-gather(x), replica_groups={{2,0},{1,3}}, dimensions={0}",
                   "s32[4,4] {{20, 21, 0, 1}, {10, 11, 30, 31}, {20, 21, 0, 1}, {10, 11, 30, 31}}");
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[1] reduce-scatter(x), replica_groups={{2,0},{1,3}}, "
                   "dimensions={0}, to_apply=sum",
                   "s32[4,1] {{22}, {40}, {20}, {42}}");
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[2] all-to-all(x), replica_groups={{2,0},{1,3}}, dimensions={0}",
                   "s32[4,2] {{21, 1}, {10, 30}, {20, 0}, {11, 31}}");
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[2] collective-broadcast(x), replica_groups={{2,0},{1,3}}",
                   "s32[4,2] {{20, 21}, {10, 11}, {20, 21}, {10, 11}}");
  ExpectEverywhere(kReplicas,
                   "ROOT r = s32[2] collective-permute(x), source_target_pairs={{1,2},{3,1}}",
                   "s32[4,2] {{0, 0}, {30, 31}, {10, 11}, {0, 0}}");
}

TEST(DevicesTest, AChannelDecidesWhatTheNumbersStandFor) {
  constexpr absl::string_view kBoth = "replica_count=2, num_partitions=2";
  ExpectEverywhere(kBoth, "ROOT r = s32[2] all-reduce(x), replica_groups={{0,1}}, to_apply=sum",
                   "s32[4,2] {{20, 22}, {40, 42}, {20, 22}, {40, 42}}");
  ExpectEverywhere(
      kBoth, "ROOT r = s32[2] all-reduce(x), replica_groups={{0},{1}}, channel_id=1, to_apply=sum",
      "s32[4,2] {{10, 12}, {10, 12}, {50, 52}, {50, 52}}");
  ExpectEverywhere(kBoth,
                   R"(ROOT r = s32[2] all-reduce(x), replica_groups={{0,3},{1,2}}, channel_id=1,
                                 use_global_device_ids=true, to_apply=sum)",
                   "s32[4,2] {{30, 32}, {30, 32}, {30, 32}, {30, 32}}");
  ExpectEverywhere(
      kBoth,
      "ROOT r = s32[2] collective-permute(x), source_target_pairs={{0,1},{1,0}}, channel_id=1",
      "s32[4,2] {{10, 11}, {0, 1}, {30, 31}, {20, 21}}");
  ExpectEverywhere(kBoth, "ROOT r = u32[] replica-id()", "u32[4] {0, 0, 1, 1}");
  ExpectEverywhere(kBoth, "ROOT r = u32[] partition-id()", "u32[4] {0, 1, 0, 1}");
}

TEST(DevicesTest, APairSeesItsOperandAsItWasAtTheStart) {
  ExpectEverywhere("replica_count=4", R"(
      y = negate(x)
      start = (s32[2], s32[2]) collective-permute-start(y), source_target_pairs={{0,1},{1,2},{2,3},{3,0}}
      updated = dynamic-update-slice(y, s32[1] constant({100}), s32[] constant(0))
      done = s32[2] collective-permute-done(start)
      ROOT r = add(done, updated))",
                   "s32[4,2] {{70, -32}, {100, -12}, {90, -32}, {80, -52}}");
}

TEST(DevicesTest, AGlobalModuleRunsOnWholeArrays) {
  const Module module =
      Parse(absl::StrCat("HloModule m, num_partitions=4\n", Combiner("sum", "s32", "add"), R"(
    ENTRY main {
      x = s32[4,2] parameter(0), sharding={devices=[4,1]<=[4]}
      cut = s32[4,2] custom-call(x), custom_call_target="Sharding", sharding={devices=[4,1]<=[4]}
      row = s32[1,2] custom-call(cut), custom_call_target="SPMDFullToShardShape", sharding={manual}
      sums = s32[1,2] all-reduce(row), replica_groups={{0,1},{2,3}}, channel_id=1,
          use_global_device_ids=true, to_apply=sum
      ROOT r = s32[4,2] custom-call(sums), custom_call_target="SPMDShardToFullShape",
          sharding={devices=[4,1]3,2,1,0}
    })"));
  const auto expected = ElementsAre("s32[4,2] {{50, 52}, {50, 52}, {10, 12}, {10, 12}}");
  EXPECT_THAT(Texts(OrDie(Interpret(module, Rows())).results), expected);
  EXPECT_THAT(Texts(OrDie(OrDie(Compile(module.Clone())).Run(Rows()))), expected);
}

TEST(DevicesTest, ADeadlockIsAnErrorThatNamesTheOp) {
  const Module module =
      Parse(absl::StrCat("HloModule m, replica_count=4\n", Combiner("sum", "s32", "add"), R"(
    waits { ROOT lonely = s32[2] all-reduce(s32[2] parameter(0)), to_apply=sum }
    leaves { ROOT r = negate(s32[2] parameter(0)) }
    ENTRY main {
      x = s32[2] parameter(0)
      is_first = compare(u32[] replica-id(), u32[] constant(0)), direction=EQ
      ROOT r = conditional(is_first, x, x), true_computation=waits, false_computation=leaves
    })"));
  for (const absl::Status& status :
       {Interpret(module, Rows()).status(), OrDie(Compile(module.Clone())).Run(Rows()).status()}) {
    EXPECT_THAT(status, FailsWith("deadlock"));
    EXPECT_THAT(status, FailsWith("lonely"));
  }
}

TEST(DevicesTest, RefusesWhatDoesNotFitTheDevices) {
  const auto run = [](absl::string_view body) -> absl::Status {
    HLOV_ASSIGN_OR_RETURN(const Module module, ParseModule(OnFourDevices("replica_count=4", body)));
    return Interpret(module, Rows()).status();
  };
  EXPECT_THAT(run("ROOT bad = s32[2] all-reduce(x), replica_groups={{0,1},{1,2}}, to_apply=sum"),
              FailsWith("bad"));
  EXPECT_THAT(run("ROOT bad = s32[2] collective-permute(x), source_target_pairs={{0,4}}"),
              FailsWith("bad"));
  EXPECT_THAT(run("ROOT bad = s32[4] all-gather(x), dimensions={0}"), FailsWith("bad"));

  const Module module = Parse(OnFourDevices("replica_count=4", "ROOT r = negate(x)"));
  EXPECT_THAT(Interpret(module, Values({"s32[2] {0, 1}"})), FailsWith("s32[4,2]"));
  EXPECT_THAT(Compile(module.Clone(), {.code = {.backend = Backend::kGpuSim}}),
              FailsWith("device"));
}

TEST(DevicesTest, ASavedExecutableKeepsItsDevices) {
  const Module module =
      Parse(OnFourDevices("replica_count=4", "ROOT r = s32[2] all-reduce(x), to_apply=sum"));
  const ScratchFolder folder;
  ASSERT_THAT(OrDie(Compile(module.Clone())).Save(folder.path() / "m.hlovx"), IsOk());
  EXPECT_THAT(Texts(OrDie(OrDie(Executable::Load(folder.path() / "m.hlovx")).Run(Rows()))),
              ElementsAre("s32[4,2] {{60, 64}, {60, 64}, {60, 64}, {60, 64}}"));
}

TEST(DevicesTest, GeneratedModulesAreProvedAndRunAsInterpreted) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const Module module = GenerateModule(random, {.devices = 4});
    const TrialResult result = OrDie(RunTrial(OrDie(DrawTrial(module, random, Backend::kCpu))));
    EXPECT_EQ(result.failure.value_or(Failure{}).seen, "") << "with seed " << seed;
  }
}

}  // namespace
}  // namespace hlov
