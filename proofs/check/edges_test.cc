// Whatever a module, a plan or a dump says is understood, part of a term's name, or a reason for
// `unknown`.
#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "hlov/core/base/files.h"
#include "hlov/core/text/dump.h"
#include "hlov/core/text/plan_parser.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/check/check.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

absl::StatusOr<Judgement> Variants(absl::string_view text, absl::string_view before,
                                   absl::string_view after) {
  return CheckEquivalence(Parse(absl::Substitute(text, before)),
                          Parse(absl::Substitute(text, after)));
}

TEST(EdgeTest, OnlyListedAttributesOfTheHeaderMayChange) {
  const char* text = "HloModule m$0\nmain { ROOT r = negate(s32[] parameter(0)) }";
  EXPECT_THAT(Variants(text, "", ", replica_count=2"),
              IsUnknown("replica_count was 1, and is now 2"));
  EXPECT_THAT(Variants(text, "", ", new_in_xla=true"), IsUnknown("new_in_xla"));
  EXPECT_THAT(
      Variants(text, ", replica_count=1", ", allow_spmd_sharding_propagation_to_output={true}"),
      IsProved());
}

TEST(EdgeTest, PlacementMattersToWhatLeavesTheDeviceAndToNothingElse) {
  const char* text = R"(HloModule m, num_partitions=2
    main { x = s32[2] parameter(0) ROOT r = s32[2] $0 })";
  const auto call = [](const char* rest) {
    return absl::StrCat(R"(custom-call(x), custom_call_target="f", )", rest);
  };
  EXPECT_THAT(Variants(text, call("frontend_attributes={axis=\"x\"}"),
                       call("frontend_attributes={axis=\"y\"}")),
              IsUnknown());
  EXPECT_THAT(Variants(text, call("sharding={replicated}"), call("sharding={manual}")),
              IsUnknown());
  EXPECT_THAT(Variants(text, "negate(x), sharding={replicated}", "negate(x)"), IsProved());
  EXPECT_THAT(
      Variants(text, R"(custom-call(x), custom_call_target="Sharding", sharding={replicated})",
               "copy(x)"),
      IsProved());
}

TEST(EdgeTest, TheShardingThatEntersAShardMapMatters) {
  const char* text = R"(HloModule m, num_partitions=2
    main {
      whole = s32[4] custom-call(s32[4] parameter(0)), custom_call_target="Sharding", sharding={devices=[2]$0}
      ROOT part = s32[2] custom-call(whole), custom_call_target="SPMDFullToShardShape", sharding={manual}
    })";
  EXPECT_THAT(Variants(text, "0,1", "0,1"), IsProved());
  EXPECT_THAT(Variants(text, "0,1", "1,0"), IsUnknown("shard_map"));
}

TEST(EdgeTest, ANarrowSumIsNotAFoldThatRoundsAtEachStep) {
  const char* text = R"(
    plus { ROOT r = add(bf16[] parameter(0), bf16[] parameter(1)) }
    sum { a = bf16[] parameter(0) b = bf16[] parameter(1) ROOT r = $0 }
    ENTRY main { ROOT r = reduce(bf16[4096] parameter(0), bf16[] constant(0)), dimensions={0}, to_apply=sum })";
  EXPECT_THAT(Variants(text, "add(a, b)", "copy(add(a, b))"), IsProved());
  EXPECT_THAT(Variants(text, "add(a, b)", "call(a, b), to_apply=plus"), IsProved());
  EXPECT_THAT(Variants(text, "add(a, b)", "select(pred[] constant(true), add(a, b), a)"),
              testing::Not(IsProved()));
}

Judgement Claimed(absl::string_view config) {
  return CheckAnnotations(
      Parse(absl::StrCat(Loop({"s32[]"}, "ROOT r = tuple(next, a)", 3), R"(ENTRY main {
    ROOT loop = while(tuple(s32[] constant(0), s32[] parameter(0))), condition=test, body=body, backend_config=)",
                         config, "}")));
}

TEST(EdgeTest, EachClaimOfALoopIsProvedOrNamed) {
  const char* counter =
      R"({"known_init_step":{"init":"0","step":"$0"},"known_induction_variable":{"tuple_index":"0"}})";
  EXPECT_THAT(Claimed(absl::Substitute(counter, 1)), IsProved());
  EXPECT_THAT(Claimed(absl::Substitute(counter, 2)),
              IsRefuted("a counter that is 2 after 1 trips, but it is 1"));
  EXPECT_THAT(Claimed(R"({"knownTripCount":{"n":"4"}})"), IsRefuted("but takes 3"));
  EXPECT_THAT(Claimed(R"({"known_trip_count":{"n":"3"},"known_parity":"even"})"),
              IsUnknown("known_parity"));
  EXPECT_THAT(Claimed(R"("{\n\"known_trip_count\":\n{\"n\":\"4\"}}")"), IsRefuted("but takes 3"));
  EXPECT_THAT(Claimed(R"({"known_trip_count":{"n":"3"},"knownTripCount":{"n":"4"}})"),
              IsUnknown("twice"));
  EXPECT_THAT(Claimed(R"({"known_trip_count":{"n":"4","n":"3"}})"), IsUnknown("repeats a key"));
  EXPECT_THAT(Claimed(R"({"known_trip_count":{"n":3.0}})"), IsUnknown("no whole number"));
}

TEST(EdgeTest, TheReadsOfADeadLoopCount) {
  EXPECT_THAT(CheckBuffers(Parse(R"(HloModule m, is_scheduled=true
    test { ROOT r = compare(s32[] bitcast(s32[1] parameter(0)), s32[] constant(5)), direction=LT }
    body {
      state = s32[1] parameter(0)
      cleared = dynamic-update-slice(state, s32[1] constant({0}), s32[] constant(0))
      next = add(state, s32[1] constant({1}))
      ROOT r = dynamic-update-slice(cleared, next, s32[] constant(0))
    }
    ENTRY main {
      x = s32[1] parameter(0)
      dead = while(copy(x)), condition=test, body=body
      ROOT r = negate(x)
    })")),
              IsRefuted("finds cleared"));
}

TEST(EdgeTest, AnUpdateInANestedFusionIsInPlace) {
  EXPECT_THAT(CheckBuffers(Parse(R"(
    inner { ROOT r = dynamic-update-slice(s32[4] parameter(0), s32[1] constant({7}), s32[] constant(0)) }
    outer { ROOT r = fusion(s32[4] parameter(0)), kind=kLoop, calls=inner }
    ENTRY main {
      old = copy(s32[4] parameter(0))
      updated = fusion(old), kind=kLoop, calls=outer
      ROOT r = add(old, updated)
    })")),
              IsRefuted("finds updated"));
}

TEST(EdgeTest, TheLengthOfAModuleDoesNotCostItsProof) {
  std::string text =
      "main { v0 = copy(s32[2] parameter(0)) patch = s32[1] parameter(1) at = s32[] parameter(2)\n";
  constexpr int kLength = 70'000;
  for (int i = 0; i < kLength; ++i) absl::StrAppend(&text, "v", i + 1, " = negate(v", i, ")\n");
  absl::StrAppend(&text, "ROOT r = dynamic-update-slice(v", kLength, ", patch, at) }");
  EXPECT_THAT(CheckBuffers(Parse(text)), IsProved());
}

// `innermost` is what the deepest body makes of a and b.
Module Nested(int depth, const std::string& innermost, int64_t trips = 1) {
  std::string text;
  for (int level = 0; level < depth; ++level) {
    const std::string inner = absl::Substitute(R"(
      loop = while(tuple(s32[] constant(0), a, b)), condition=test$0, body=body$0
      v = get-tuple-element(loop), index=1)",
                                               level - 1);
    text += Loop({"s32[]", "s32[]"},
                 (level == 0 ? "v = " + innermost : inner) + "\nROOT r = tuple(next, add(v, b), b)",
                 trips, absl::StrCat(level));
  }
  return Parse(text + absl::Substitute(R"(ENTRY main {
    start = tuple(s32[] constant(0), s32[] parameter(0), s32[] parameter(1))
    ROOT loop = while(start), condition=test$0, body=body$0 })",
                                       depth - 1));
}

TEST(EdgeTest, TheDepthOfLoopsDoesNotCostTheirProof) {
  constexpr int kDepth = 20;
  EXPECT_THAT(CheckEquivalence(Nested(kDepth, "xor(a, b)"), Nested(kDepth, "copy(xor(b, a))")),
              IsProved());
  EXPECT_THAT(CheckEquivalence(Nested(kDepth, "xor(a, b)"), Nested(kDepth, "or(a, b)")),
              IsRefuted());
  EXPECT_EQ(CheckTrace(OrDie(RunTraced(PipelineFor(), Nested(kDepth, "xor(a, b)", /*trips=*/3))))
                .verdict(),
            Verdict::kProved);
}

absl::StatusOr<Judgement> WithPlan(absl::string_view from, absl::string_view to) {
  const Module module = Parse(R"(HloModule m, is_scheduled=true
    main { x = s32[4] parameter(0) t = negate(x) ROOT r = add(t, x) })");
  const std::string text = absl::StrReplaceAll(R"(BufferAssignment:
allocation 0: size 16, parameter 0, shape |s32[4]| at ShapeIndex {}:
 value: <0 x @0> (size=16,offset=0): s32[4]{0}
allocation 1: size 16, maybe-live-out:
 value: <1 r @0> (size=16,offset=0): s32[4]{0}
allocation 2: size 16, preallocated-temp:
 value: <2 t @0> (size=16,offset=0): s32[4]{0}
)",
                                               {{from, to}});
  HLOV_ASSIGN_OR_RETURN(const BufferPlan plan, ParsePlan(text, module));
  return CheckBuffers(module, &plan);
}

TEST(EdgeTest, TheHeadersOfAllocationsAreChecked) {
  EXPECT_THAT(WithPlan("size 16, prealloc", "size 64, prealloc"), IsProved());
  EXPECT_THAT(WithPlan("allocation 2", "allocation 1"),
              FailsWith("two allocations have this number"));
  EXPECT_THAT(WithPlan("preallocated-temp", "borrowed"), FailsWith("does not know"));
  EXPECT_THAT(WithPlan("preallocated-temp", "constant"), IsRefuted("read-only"));
  EXPECT_THAT(WithPlan("preallocated-temp", "parameter 0, shape |s32[4]| at ShapeIndex {}"),
              IsRefuted("two allocations"));
  EXPECT_THAT(WithPlan("size 16, parameter", "size 64, parameter"),
              IsRefuted("the caller gives 16"));
}

TEST(EdgeTest, APlanThatWasCutShortIsUnknown) {
  const ScratchFolder folder;
  const Trace trace =
      OrDie(RunTraced(PipelineFor(), Parse("main { ROOT r = negate(s32[4] parameter(0)) }")));
  ASSERT_EQ(WriteDump(trace, folder.path()), absl::OkStatus());
  const DumpedModule dump = OrDie(ListDump(folder.path()))[0];
  const std::string plan = OrDie(ReadFile(dump.plan));
  ASSERT_EQ(WriteFile(dump.plan, plan.substr(0, plan.find("allocation 1"))), absl::OkStatus());
  EXPECT_THAT(CheckTrace(OrDie(ReadDump(dump))).steps.back().judgement, IsUnknown("cut short"));
}

}  // namespace
}  // namespace hlov
