#include "hlov/proofs/values/equivalence.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/substitute.h>

#include "hlov/oracles/compare/observation.h"
#include "hlov/proofs/values/annotations.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

absl::StatusOr<Judgement> Compare(absl::string_view before, absl::string_view after) {
  return CheckEquivalence(Parse(before), Parse(after), DoubleChecking());
}

// Compares two modules that differ in what stands for `$0`.
absl::StatusOr<Judgement> Variants(absl::string_view text, absl::string_view before,
                                   absl::string_view after) {
  return Compare(absl::Substitute(text, before), absl::Substitute(text, after));
}

constexpr const char* kIntegers =
    "main { x = s32[8] parameter(0) y = s32[8] parameter(1) ROOT r = $0 }";
constexpr const char* kFloats =
    "main { x = f32[8] parameter(0) y = f32[8] parameter(1) z = f32[8] parameter(2) ROOT r = $0 }";

TEST(EquivalenceTest, SeesThroughCopiesTuplesCallsAndFusions) {
  EXPECT_THAT(
      Variants(kFloats, "exponential(x)",
               "fusion(copy(x)), kind=kLoop, calls={ ROOT e = exponential(f32[8] parameter(0)) }"),
      IsProved());
  EXPECT_THAT(Variants(kFloats, "negate(y)", "get-tuple-element(tuple(x, negate(y))), index=1"),
              IsProved());
}

TEST(EquivalenceTest, AnAlgorithmCountsUnlessItOnlyRepeatsNarrowTypes) {
  const auto without_algorithm = [](const char* type) {
    const std::string text = absl::StrReplaceAll(
        "main { x = TYPE[9,9] parameter(0) ROOT r = f32[9,9] dot(x, x), lhs_contracting_dims={1}, "
        "rhs_contracting_dims={0} $0 }",
        {{"TYPE", type}});
    return Variants(text, absl::StrCat(", algorithm=dot_", type, "_", type, "_f32"), "");
  };
  EXPECT_THAT(without_algorithm("bf16"), IsProved());
  EXPECT_THAT(without_algorithm("f32"), IsTested());
}

TEST(EquivalenceTest, IntegersAreBitVectors) {
  EXPECT_THAT(Variants(kIntegers, "subtract(add(x, y), y)", "not(not(x))"), IsProved());
  EXPECT_THAT(Variants(kIntegers, "subtract(x, y)", "subtract(y, x)"), IsRefuted());
}

TEST(EquivalenceTest, FloatsObeyOnlyExactLaws) {
  EXPECT_THAT(Variants(kFloats, "add(add(x, y), z)", "add(z, add(y, x))"), IsProved());
  EXPECT_THAT(Variants(kFloats, "add(add(x, y), z)", "add(x, add(y, z))"), IsRefuted());
  EXPECT_THAT(Variants(kFloats, "compare(x, y), direction=LT", "compare(y, x), direction=GT"),
              IsProved());
  EXPECT_THAT(Variants("main { x = f32[] parameter(0) y = f32[] parameter(1) ge = compare(x, y), "
                       "direction=GE ROOT r = $0 }",
                       "compare(x, y), direction=LT", "not(ge)"),
              IsRefuted());
}

TEST(EquivalenceTest, NansAreAlikeOnlyWhereNothingSeesTheirBits) {
  const char* text = R"(main {
    x = f32[] parameter(0)
    is_nan = compare(x, x), direction=NE
    canonical = select(is_nan, f32[] constant(nan), x)
    ROOT r = $0
  })";
  EXPECT_THAT(Variants(text, "copy(canonical)", "copy(x)"), IsProved());
  EXPECT_THAT(Variants(text, "u32[] bitcast-convert(canonical)", "u32[] bitcast-convert(x)"),
              IsTested("could not be shown"));
}

TEST(EquivalenceTest, TheSolverFindsTheOneInputThatDiffersAndTheWitnessReplays) {
  const std::string text = R"(main {
    x = s32[] parameter(0)
    hit = compare(multiply(x, s32[] constant(3)), s32[] constant(3703701)), direction=EQ
    ROOT r = $0
  })";
  HLOV_ASSERT_OK_AND_ASSIGN(const Judgement judgement,
                            Variants(text, "select(hit, not(x), x)", "copy(x)"));
  EXPECT_THAT(judgement, IsRefuted("arg0 = s32[] 1234567"));
  EXPECT_EQ(judgement.witness->Materialize(), Values({"s32[] 1234567"}));
}

TEST(EquivalenceTest, ARefutationNamesTheFirstInstructionToDiffer) {
  EXPECT_THAT(Variants("main { x = s32[] parameter(0)\n step = $0\n ROOT r = add(step, x) }",
                       "negate(x)", "not(x)"),
              IsRefuted("the first value to differ is test.hlo:2:2: step (not)"));
}

TEST(EquivalenceTest, ABitcastMeansWhatItsLayoutsSay) {
  const char* text = "main { x = f32[2,3]{1,0} parameter(0) ROOT r = $0 }";
  EXPECT_THAT(Variants(text, "transpose(x), dimensions={1,0}", "f32[3,2]{0,1} bitcast(x)"),
              IsProved());
  EXPECT_THAT(Variants(text, "transpose(x), dimensions={1,0}", "f32[3,2]{1,0} bitcast(x)"),
              IsRefuted());
}

TEST(EquivalenceTest, SizeDoesNotMatter) {
  const char* text = "main { x = f32[2048,4096,512]{1,0,2} parameter(0) ROOT r = $0 }";
  EXPECT_THAT(Variants(text, "f32[8388608,512] reshape(x)", "f32[8388608,512]{0,1} bitcast(x)"),
              IsProved());
  EXPECT_THAT(Variants(text, "f32[8388608,512] reshape(x)", "f32[8388608,512]{1,0} bitcast(x)"),
              IsRefuted("output 0 at {"));
}

TEST(EquivalenceTest, KnowsTheClampsOfDynamicSlices) {
  const char* text = R"(main {
    x = f32[8] parameter(0) u = f32[2] parameter(1) i = s32[] parameter(2) j = s32[] parameter(3)
    ROOT r = $0
  })";
  EXPECT_THAT(
      Variants(text, "dynamic-slice(dynamic-update-slice(x, u, i), i), dynamic_slice_sizes={2}",
               "copy(u)"),
      IsProved());
  EXPECT_THAT(
      Variants(text, "dynamic-slice(dynamic-update-slice(x, u, i), j), dynamic_slice_sizes={2}",
               "copy(u)"),
      IsRefuted());
  EXPECT_THAT(Variants(text, "dynamic-slice(x, u8[] constant(200)), dynamic_slice_sizes={2}",
                       "slice(x), slice={[6:8]}"),
              IsProved());
}

TEST(EquivalenceTest, AReducerCountsByItsMeaning) {
  const std::string text = Combiner("sum", "s32", "add") + Combiner("other_name", "s32", "add") +
                           Combiner("either", "s32", "or") +
                           "ENTRY main { ROOT r = reduce(s32[8] parameter(0), s32[] constant(0)), "
                           "dimensions={0}, to_apply=$0 }";
  EXPECT_THAT(Variants(text, "sum", "other_name"), IsProved());
  EXPECT_THAT(Variants(text, "sum", "either"), IsRefuted());
}

std::string TwoSlots(absl::string_view body, absl::string_view initial = "x, y", int result = 1,
                     int64_t trips = 1'000'000'000) {
  return absl::StrCat(
      Loop({"s32[]", "s32[]"}, absl::StrCat("ROOT r = tuple(next, ", body, ")"), trips),
      R"(ENTRY main {
    x = s32[] parameter(0) y = s32[] parameter(1)
    loop = while(tuple(s32[] constant(0), )",
      initial, ")), condition=test, body=body ROOT r = get-tuple-element(loop), index=", result,
      "}");
}

TEST(InductionTest, ProvesAHoistForAnyNumberOfTrips) {
  EXPECT_THAT(
      Compare(TwoSlots("add(a, multiply(b, b)), b"), TwoSlots("add(a, b), b", "x, multiply(y, y)")),
      IsProved());
}

TEST(InductionTest, MatchesSlotsThatHaveMoved) {
  EXPECT_THAT(Compare(TwoSlots("add(a, b), not(b)"), TwoSlots("not(a), add(b, a)", "y, x", 2)),
              IsProved());
}

TEST(InductionTest, RefutesAHoistOfWhatVaries) {
  EXPECT_THAT(Compare(TwoSlots("add(a, negate(b)), not(b)", "x, y", 1, 4),
                      TwoSlots("add(a, b), b", "x, negate(y)", 1, 4)),
              IsRefuted());
}

TEST(InductionTest, ADifferenceOnATripThatNoRunReachesIsNeverProved) {
  const std::string late = absl::StrReplaceAll(
      TwoSlots("select(hit, b, not(a)), b"),
      {{"ROOT r = tuple",
        "hit = compare(i, s32[] constant(999999999)), direction=EQ ROOT r = tuple"}});
  EXPECT_THAT(Compare(TwoSlots("not(a), b"), late), IsUnknown("limit of 500000 steps"));
}

TEST(InductionTest, UnrollsALoopThatAPassRemoved) {
  const std::string straight =
      "main { x = s32[] parameter(0) y = s32[] parameter(1) ROOT r = add(add(x, y), y) }";
  EXPECT_THAT(Compare(TwoSlots("add(a, b), b", "x, y", 1, 2), straight), IsProved());
  EXPECT_THAT(Compare(TwoSlots("add(a, b), b", "x, y", 1, 3), straight), IsRefuted());
}

TEST(InductionTest, ALoopMayNotRunWhereItDidNotBefore) {
  const std::string text = R"(
    odd { ROOT r = compare(s32[] parameter(0), s32[] constant(0)), direction=NE }
    halve { ROOT r = shift-right-arithmetic(s32[] parameter(0), s32[] constant(1)) }
    looping { ROOT r = while(s32[] parameter(0)), condition=odd, body=halve }
    same { ROOT x = s32[] parameter(0) }
    ENTRY main { x = s32[] parameter(0) safe = compare(x, s32[] constant(0)), direction=GE $0 })";
  EXPECT_THAT(
      Variants(text,
               "ROOT r = conditional(safe, x, x), true_computation=looping, false_computation=same",
               "early = while(x), condition=odd, body=halve ROOT r = select(safe, early, x)"),
      IsRefuted("never ends"));
}

TEST(EffectsTest, ValuesCountAndSoDoesEveryOrderThatWasImposed) {
  const char* text =
      "main { x = s32[] parameter(0) y = s32[] parameter(1) t = after-all() $0 ROOT r = not(x) }";
  const char* chained = "a = outfeed(x, t) b = outfeed(y, a)";
  EXPECT_THAT(
      Variants(text, chained, "a = outfeed(x, t) b = outfeed(y, t), control-predecessors={a}"),
      IsProved());
  EXPECT_THAT(Variants(text, chained, "b = outfeed(y, t) a = outfeed(x, b)"),
              IsRefuted("in effect 0"));
  EXPECT_THAT(Variants(text, chained, "a = outfeed(x, t)"),
              IsRefuted("effect 1 is none, not outfeed"));
  EXPECT_THAT(Variants(text, chained, "a = outfeed(x, t) b = outfeed(y, t)"),
              IsRefuted("in the random order of seed"));
  EXPECT_THAT(
      Variants(text, "a = outfeed(x, t) b = outfeed(y, t)", "b = outfeed(y, t) a = outfeed(x, t)"),
      IsProved());
}

TEST(EffectsTest, TwoInfeedsAreTwoValues) {
  const char* text = R"(main {
    one = (s32[9], token[]) infeed(after-all())
    t = get-tuple-element(one), index=1
    two = (s32[9], token[]) infeed(t)
    ROOT r = get-tuple-element($0), index=0
  })";
  EXPECT_THAT(Variants(text, "one", "two"), IsRefuted());
}

TEST(EquivalenceTest, WhatItDoesNotKnowIsDistinctAndTheReasonNamesIt) {
  EXPECT_THAT(Variants(kFloats, "f32[8] frobnicate(x)", "f32[8] frobnicate(copy(x))"), IsProved());
  EXPECT_THAT(Variants(kFloats, "f32[8] frobnicate(x)", "f32[8] frobnicate(y)"),
              IsUnknown("cannot run the op frobnicate"));
  EXPECT_THAT(Variants(kFloats, "exponential(x)", "exponential(x), result_accuracy={mode=highest}"),
              IsTested("could not be shown"));
  EXPECT_THAT(Variants(kFloats, "f32[8] constant({...})", "f32[8] constant({...})"),
              IsTested("--xla_dump_large_constants"));
}

TEST(EquivalenceTest, ABudgetThatRunsOutIsNamed) {
  const Module before = Parse(absl::Substitute(kIntegers, "multiply(x, add(y, y))"));
  const Module after =
      Parse(absl::Substitute(kIntegers, "add(multiply(x, y), multiply(and(x, or(x, y)), y))"));
  EXPECT_THAT(CheckEquivalence(before, after, {.solver_budget = 100}),
              IsTested("Z3 ran out of its budget"));
}

TEST(EquivalenceTest, WhatHloLeavesOpenIsNeverARefutation) {
  const std::string text = Combiner("sum", "s32", "add") + R"(ENTRY main {
    x = s32[4] parameter(0) one = s32[] constant(1)
    total = reduce(x, one), dimensions={0}, to_apply=sum
    ROOT r = $0
  })";
  EXPECT_THAT(Variants(text, "copy(total)", "add(total, one)"), IsUnknown("HLO leaves them open"));
}

TEST(EquivalenceTest, DifferentSignaturesAreAnError) {
  EXPECT_THAT(Variants(kFloats, "copy(x)", "tuple(x)"), FailsWith("different signatures"));
}

Judgement Annotated(int64_t bound, int64_t claim) {
  const Module module = Parse(absl::StrCat(
      absl::StrReplaceAll(Loop({"s32[]"}, "ROOT r = tuple(next, a)", bound),
                          {{"constant(1))", "constant(3))"}}),
      R"(ENTRY main { ROOT loop = while(tuple(s32[] constant(0), s32[] parameter(0))), condition=test, body=body,
         backend_config={"known_trip_count":{"n":")",
      claim, R"("}} })"));
  return CheckAnnotations(module, DoubleChecking());
}

TEST(AnnotationTest, ATripCountIsAClaimToProve) {
  EXPECT_THAT(Annotated(7, 3), IsProved());
  EXPECT_THAT(Annotated(900'000'001, 300'000'001), IsProved());
  EXPECT_THAT(Annotated(7, 2), IsRefuted("annotated with 2 trips, but takes 3"));
  EXPECT_THAT(Annotated(900'000'001, 300'000'000), IsUnknown("could not be shown to take"));
}

TEST(AnnotationTest, AClaimInsideAnAppliedComputationIsNotTakenOnTrust) {
  const Module module = Parse(absl::StrCat(Loop({"s32[]"}, "ROOT r = tuple(next, a)", 3), R"(
    each {
      loop = while(tuple(s32[] constant(0), s32[] parameter(0))), condition=test, body=body,
        backend_config={"known_trip_count":{"n":"2"}}
      ROOT r = get-tuple-element(loop), index=1
    }
    ENTRY main { ROOT r = map(s32[2] parameter(0)), dimensions={0}, to_apply=each })"));
  EXPECT_THAT(CheckAnnotations(module), IsRefuted("but takes 3"));
}

TEST(EquivalenceTest, ALoopWhoseStateRepeatsIsRefutedIfTheOriginalEnds) {
  const auto counting_by = [](int step) {
    return Parse(absl::StrCat(R"(
      test { ROOT r = compare(u8[] parameter(0), u8[] constant(0)), direction=NE }
      body { ROOT r = add(u8[] parameter(0), u8[] constant()",
                              step, R"()) }
      ENTRY main { ROOT r = while(u8[] parameter(0)), condition=test, body=body })"));
  };
  const Judgement judgement = OrDie(CheckEquivalence(counting_by(1), counting_by(2)));
  EXPECT_EQ(judgement.verdict, Verdict::kRefuted);
  EXPECT_THAT(judgement.reason, testing::HasSubstr("never ends"));
  EXPECT_NE(CheckEquivalence(counting_by(1), counting_by(3))->verdict, Verdict::kRefuted);
}

}  // namespace
}  // namespace hlov
