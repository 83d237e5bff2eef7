#include "hlov/proofs/buffers/buffers.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "hlov/core/text/plan_parser.h"
#include "hlov/core/text/printer.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Judgement InPlace(absl::string_view text) {
  return CheckBuffers(Parse(text), nullptr, DoubleChecking());
}

constexpr const char* kReadAndUpdate = R"(HloModule m$0
  main {
    old = negate(s32[4] parameter(0))
    reader = not(old)
    updated = dynamic-update-slice(old, s32[1] constant({9}), s32[] constant(0))$1
    ROOT r = tuple(reader, updated)
  })";

TEST(InPlaceTest, WithoutAScheduleEveryLegalOrderCounts) {
  const Judgement judgement = InPlace(absl::Substitute(kReadAndUpdate, "", ""));
  EXPECT_THAT(judgement, IsRefuted("reader reads old from bytes [0, 16)"));
  EXPECT_THAT(judgement, IsRefuted("when main starts in the order"));
  EXPECT_TRUE(judgement.witness);
  EXPECT_THAT(InPlace(absl::Substitute(kReadAndUpdate, "", ", control-predecessors={reader}")),
              IsProved());
  EXPECT_THAT(InPlace(absl::Substitute(kReadAndUpdate, ", is_scheduled=true", "")), IsProved());
}

TEST(InPlaceTest, ASolveMayReplaceItsRightHandSideButNotItsMatrix) {
  constexpr const char* kSolve =
      R"(HloModule m, is_scheduled=true, input_output_alias={ {}: ($0, {}) }
    main {
      ROOT r = triangular-solve(f32[3,3] parameter(0), f32[3,3] parameter(1)), left_side=true,
        lower=true, transpose_a=NO_TRANSPOSE
    })";
  EXPECT_THAT(InPlace(absl::Substitute(kSolve, 1)), IsProved());
  EXPECT_THAT(InPlace(absl::Substitute(kSolve, 0)), IsRefuted());
}

TEST(InPlaceTest, ALoopMayNotOverwriteWhatItReadsOnTheNextTrip) {
  const std::string text =
      Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, add(a, b), b)") + R"(ENTRY main {
    y = negate(s32[4] parameter(0))
    loop = while(tuple(copy(s32[] constant(0)), y, $0)), condition=test, body=body
    ROOT r = get-tuple-element(loop), index=1
  })";
  EXPECT_THAT(InPlace(absl::Substitute(text, "y")), IsRefuted());
  EXPECT_THAT(InPlace(absl::Substitute(text, "copy(y)")), IsProved());
}

TEST(InPlaceTest, AHazardThatNoRunReachesIsNeitherProvedNorRefuted) {
  EXPECT_THAT(InPlace(R"(
    safe { ROOT r = not(s32[4] parameter(0)) }
    unsafe { x = s32[4] parameter(0) ROOT r = add(x, dynamic-update-slice(x, s32[1] constant({9}), s32[] constant(0))) }
    ENTRY main {
      y = negate(s32[4] parameter(0))
      ROOT r = conditional(pred[] constant(true), y, y), true_computation=safe, false_computation=unsafe
    })"),
              IsTested("may overwrite y"));
}

Judgement FusedUpdate(absl::string_view size, absl::string_view from,
                      absl::string_view through = "copy(part)") {
  return InPlace(absl::Substitute(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    fused {
      x = f32[$0] parameter(0) i = s32[] parameter(1) j = s32[] parameter(2)
      part = dynamic-slice(x, $1), dynamic_slice_sizes={6}
      changed = $2
      ROOT r = dynamic-update-slice(x, changed, i)
    }
    ENTRY main { ROOT f = fusion(f32[$0] parameter(0), s32[] parameter(1), s32[] parameter(2)), kind=kLoop, calls=fused })",
                                  size, from, through));
}

TEST(InPlaceTest, WithinAnInstructionEveryPairOfIterationsCounts) {
  EXPECT_THAT(FusedUpdate("10", "i"), IsProved());
  EXPECT_THAT(FusedUpdate("10", "i", "f32[6] reshape(f32[2,3] reshape(part))"), IsProved());
  EXPECT_THAT(FusedUpdate("1000000000000", "i"), IsProved());
  EXPECT_THAT(FusedUpdate("10", "j"), IsRefuted("from which iteration"));
  EXPECT_THAT(FusedUpdate("10", "i", "reverse(part), dimensions={0}"),
              IsRefuted("from which iteration"));
  EXPECT_THAT(FusedUpdate("1000000000000", "j"), IsRefuted("overwrites the element"));
}

TEST(InPlaceTest, AnOpsOwnReadModifyWriteIsNoConflict) {
  EXPECT_THAT(InPlace(Combiner("sum", "s32", "add") + R"(ENTRY main {
    ROOT r = scatter(negate(s32[4] parameter(0)), s32[3] parameter(1), s32[3] parameter(2)), update_window_dims={},
      inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
  })"),
              IsProved());
}

TEST(InPlaceTest, SaysWhichOpItDoesNotKnow) {
  EXPECT_THAT(InPlace("main { ROOT r = s32[] frobnicate(s32[] parameter(0)) }"),
              IsUnknown("how test.hlo:1:8: r (frobnicate) uses buffers"));
}

constexpr const char* kPlannedModule = R"(HloModule m, is_scheduled=true
  main {
    x = s32[4] parameter(0)
    a = negate(x)
    b = reverse(x), dimensions={0}
    one = s32[1] constant({1})
    zero = s32[] constant(0)
    updated = dynamic-update-slice(b, one, zero)
    ROOT sum = add(a, updated)
  })";

constexpr const char* kPlan = R"(BufferAssignment:
allocation 0: size 16, parameter 0, shape |s32[4]| at ShapeIndex {}:
 value: <0 x @0> (size=16,offset=0): s32[4]{0}
allocation 1: size 16, output shape is |s32[4]|, maybe-live-out:
 value: <1 sum @0> (size=16,offset=0): s32[4]{0}
allocation 2: size 4, constant:
 value: <2 one @0> (size=4,offset=0): s32[1]{0}
allocation 3: size 4, constant:
 value: <3 zero @0> (size=4,offset=0): s32[]
allocation 4: size 80, preallocated-temp:
 value: <4 a @0> (size=16,offset=64): s32[4]{0}
 value: <5 b @0> (size=16,offset=0): s32[4]{0}
 value: <6 updated @0> (size=16,offset=0): s32[4]{0}

Total bytes used: 120 (120B)
)";

Judgement PlanWith(std::initializer_list<std::pair<absl::string_view, absl::string_view>> edits) {
  const Module module = Parse(kPlannedModule);
  const BufferPlan plan = OrDie(ParsePlan(absl::StrReplaceAll(kPlan, edits), module));
  return CheckBuffers(module, &plan, DoubleChecking());
}

TEST(PlanTest, ProvesAPlanInXlasFormatAndCatchesEachKindOfFault) {
  constexpr const char* kA = " value: <4 a @0> (size=16,offset=64): s32[4]{0}\n";
  const std::string in_parameter =
      std::string("{}:\n value: <4 a @0> (size=16,offset=0): s32[4]{0}\n");
  EXPECT_THAT(PlanWith({}), IsProved());
  EXPECT_THAT(PlanWith({{"offset=64", "offset=12"}}), IsRefuted("needs a, but finds updated"));
  EXPECT_THAT(PlanWith({{"offset=64", "offset=68"}}), IsRefuted("which the plan does not have"));
  EXPECT_THAT(PlanWith({{"offset=64", "offset=62"}}), IsRefuted("not aligned"));
  EXPECT_THAT(PlanWith({{"updated @0> (size=16,offset=0", "updated @0> (size=16,offset=32"}}),
              IsRefuted("must share a buffer"));
  EXPECT_THAT(PlanWith({{kA, ""}}), IsRefuted("no place for a"));
  EXPECT_THAT(PlanWith({{kA, ""}, {"{}:\n", in_parameter}}), IsRefuted("read-only"));
  EXPECT_THAT(PlanWith({{", maybe-live-out", ""}}), IsRefuted("outlives the run"));
}

TEST(PlanTest, OurOwnPlansReadBack) {
  const Lowered lowered = OrDie(Lower(Parse(kPlannedModule)));
  const std::string text = PlanText(lowered.module, lowered.plan);
  const BufferPlan plan = OrDie(ParsePlan(text, lowered.module));
  EXPECT_EQ(plan.slices.size(), lowered.plan.slices.size());
  EXPECT_THAT(CheckBuffers(lowered.module, &plan), IsProved());
  EXPECT_THAT(ParsePlan(text, Parse("main { ROOT other = s32[4] parameter(0) }"), "plan.txt"),
              FailsWith("plan.txt:3:"));
}

}  // namespace
}  // namespace hlov
