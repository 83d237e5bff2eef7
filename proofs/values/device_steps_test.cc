#include "hlov/proofs/values/device_steps.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

std::string Replicated(absl::string_view body, absl::string_view callees = "") {
  return absl::StrCat("HloModule m, replica_count=4\n", Combiner("sum", "s32", "add"), callees,
                      "ENTRY main { x = s32[4] parameter(0) y = s32[4] parameter(1)\n", body, "}");
}

Judgement Check(absl::string_view before, absl::string_view after) {
  return OrDie(CheckEquivalence(Parse(before), Parse(after), DoubleChecking()));
}

std::string SumOver(absl::string_view groups) {
  return Replicated(
      absl::StrCat("ROOT r = s32[4] all-reduce(x), to_apply=sum, replica_groups=", groups));
}

TEST(DeviceStepsTest, GroupsCountByTheirMeaning) {
  EXPECT_THAT(Check(SumOver("{{0,2},{1,3}}"), SumOver("[2,2]<=[2,2]T(1,0)")), IsProved());
  EXPECT_THAT(Check(SumOver("{{0,2},{1,3}}"), SumOver("{{3,1},{0,2}}")), IsProved());
  EXPECT_THAT(Check(SumOver("{}"), SumOver("{{0,1,2,3}}")), IsProved());
  EXPECT_THAT(Check(SumOver("{{0,2},{1,3}}"), SumOver("{{0,1},{2,3}}")), IsRefuted("4 devices"));

  const auto permute = [](absl::string_view pairs) {
    return Replicated(
        absl::StrCat("ROOT r = s32[4] collective-permute(x), source_target_pairs=", pairs));
  };
  EXPECT_THAT(Check(permute("{{0,1},{1,2}}"), permute("{{1,2},{0,1}}")), IsProved());
  EXPECT_THAT(Check(permute("{{0,1},{1,2}}"), permute("{{1,0},{2,1}}")), IsRefuted());
}

TEST(DeviceStepsTest, CollectivesMayBeRewritten) {
  const std::string two_sums = Replicated(R"(
      a = s32[4] all-reduce(x), to_apply=sum
      b = s32[4] all-reduce(y), to_apply=sum
      ROOT r = add(a, b))");
  EXPECT_THAT(Check(two_sums, Replicated("ROOT r = s32[4] all-reduce(add(x, y)), to_apply=sum")),
              IsProved());
  EXPECT_THAT(
      Check(two_sums, Replicated("a = s32[4] all-reduce(x), to_apply=sum ROOT r = add(a, y)")),
      IsRefuted());
  EXPECT_THAT(Check(SumOver("{}"), Replicated(R"(
      part = s32[1] reduce-scatter(x), dimensions={0}, to_apply=sum
      ROOT r = s32[4] all-gather(part), dimensions={0})")),
              IsProved());
}

TEST(DeviceStepsTest, APairMeansItsOpAndMayNotBeReadEarly) {
  const std::string gather = Replicated("ROOT r = s32[16] all-gather(x), dimensions={0}");
  const std::string pair = Replicated(R"(
      start = (s32[4], s32[16]) all-gather-start(x), dimensions={0}
      early = get-tuple-element(start), index=1
      done = s32[16] all-gather-done(start)
      ROOT r = copy($0))");
  EXPECT_THAT(
      Check(gather, absl::StrReplaceAll(
                        pair, {{"$0", "done"}, {"early = get-tuple-element(start), index=1", ""}})),
      IsProved());
  EXPECT_THAT(Check(gather, absl::Substitute(pair, "early")), IsRefuted("start"));
}

TEST(DeviceStepsTest, AnEarlyReadIsFollowedThroughCalls) {
  constexpr absl::string_view kCallees = R"(
      begin { ROOT start = (s32[4], s32[16]) all-gather-start(s32[4] parameter(0)), dimensions={0} }
      end { ROOT done = s32[16] all-gather-done((s32[4], s32[16]) parameter(0)) }
      peek {
        early = get-tuple-element((s32[4], s32[16]) parameter(0)), index=1
        ROOT r = copy(early)
      })";
  const auto through = [&](absl::string_view callee) {
    return Replicated(
        absl::StrCat("pair = call(x), to_apply=begin ROOT r = call(pair), to_apply=", callee),
        kCallees);
  };
  const std::string gather = Replicated("ROOT r = s32[16] all-gather(x), dimensions={0}");
  EXPECT_THAT(Check(gather, through("end")), IsProved());
  EXPECT_THAT(Check(gather, through("peek")), IsRefuted("before it is done"));
}

std::string WithParameter(absl::string_view parameter, absl::string_view root) {
  return absl::Substitute("HloModule m, num_partitions=2 ENTRY main_spmd { x = $0 ROOT r = $1 }",
                          parameter, root);
}

TEST(DeviceStepsTest, DevicesShareAnArgumentOnlyAsTheFirstModulePromises) {
  constexpr const char* kSwap =
      "s32[2] collective-permute(x), channel_id=1, source_target_pairs={{0,1},{1,0}}";
  constexpr const char* kReplicated = "s32[2] parameter(0), sharding={replicated}";
  constexpr const char* kManual = "s32[2] parameter(0), sharding={manual}";
  EXPECT_THAT(Check(WithParameter(kReplicated, kSwap), WithParameter(kReplicated, "copy(x)")),
              IsProved());
  EXPECT_THAT(Check(WithParameter(kManual, kSwap), WithParameter(kManual, "copy(x)")), IsRefuted());
  EXPECT_THAT(Check(WithParameter(kManual, kSwap), WithParameter(kReplicated, kSwap)),
              IsUnknown("another sharding"));
}

TEST(DeviceStepsTest, ADynamicArgumentIsNotTakenAtItsBound) {
  constexpr const char* kDynamic = "s32[<=4] parameter(0)";
  EXPECT_THAT(Check(WithParameter(kDynamic, "s32[] get-dimension-size(x), dimensions={0}"),
                    WithParameter(kDynamic, "s32[] constant(4)")),
              IsUnknown("one device"));
}

TEST(DeviceStepsTest, ANewDeadlockIsRefuted) {
  const std::string branch = R"(
      first = compare(u32[] replica-id(), u32[] constant(0)), direction=EQ
      ROOT r = conditional(first, x, x), true_computation=$0, false_computation=other)";
  constexpr absl::string_view kCallees = R"(
      alone { ROOT r = copy(s32[4] parameter(0)) }
      waits { ROOT r = s32[4] all-reduce(s32[4] parameter(0)), to_apply=sum }
      unused { x = s32[4] parameter(0) s = s32[4] all-reduce(x), to_apply=sum ROOT r = copy(x) }
      other { ROOT r = negate(s32[4] parameter(0)) })";
  EXPECT_THAT(Check(Replicated(absl::Substitute(branch, "alone"), kCallees),
                    Replicated(absl::Substitute(branch, "unused"), kCallees)),
              IsTested());
  EXPECT_THAT(Check(Replicated(absl::Substitute(branch, "alone"), kCallees),
                    Replicated(absl::Substitute(branch, "waits"), kCallees)),
              IsRefuted("deadlock"));
}

constexpr const char* kGlobal = R"(HloModule m, num_partitions=4
  ENTRY main {
    x = s32[8] parameter(0), sharding={devices=[4]<=[4]}
    ROOT r = reverse(x), dimensions={0}, sharding={devices=[4]<=[4]}
  })";
constexpr const char* kPartitioned = R"(HloModule m, num_partitions=4
  ENTRY main_spmd {
    x = s32[2] parameter(0), sharding={devices=[4]<=[4]}
    other = s32[2] collective-permute(x), channel_id=1, source_target_pairs=$0
    ROOT r = $1
  })";

TEST(DeviceStepsTest, ThePartitionersShardsMustMakeUpTheGlobalResult) {
  constexpr const char* kOpposite = "{{0,3},{1,2},{2,1},{3,0}}";
  constexpr const char* kReversed = "reverse(other), dimensions={0}";
  EXPECT_THAT(Check(kGlobal, absl::Substitute(kPartitioned, kOpposite, kReversed)), IsProved());
  EXPECT_THAT(Check(kGlobal, absl::Substitute(kPartitioned, kOpposite, "copy(other)")),
              IsRefuted());
  EXPECT_THAT(
      Check(kGlobal, absl::Substitute(kPartitioned, "{{0,3},{1,1},{2,2},{3,0}}", kReversed)),
      IsRefuted());
}

}  // namespace
}  // namespace hlov
