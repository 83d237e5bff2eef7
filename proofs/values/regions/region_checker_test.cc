// Steps in modules that are too large to run in the interpreter.
#include <absl/strings/substitute.h>

#include "hlov/fuzz/trial/compiler_runner.h"
#include "hlov/proofs/check/check.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"
#include "hlov/testing/properties.h"

namespace hlov {
namespace {

using testing::HasSubstr;

// Layers of products, with `change` in the third. It makes `changed` of `x` and `bias`.
Module Network(absl::string_view change, absl::string_view first = "copy(input)") {
  std::string text = absl::StrCat(R"(main {
    input = f32[128,128] parameter(0)
    w = f32[128,128] parameter(1)
    bias = f32[128,128] parameter(2)
    h0 = )",
                                  first, "\n");
  constexpr int kLayers = 6;
  for (int layer = 0; layer < kLayers; ++layer) {
    const std::string product = absl::Substitute(
        "dot(h$0, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n", layer);
    if (layer == 2) {
      absl::StrAppend(&text, "x = ", product, change, "\nh3 = tanh(changed)\n");
    } else {
      absl::StrAppend(&text,
                      absl::Substitute("p$0 = $1 h$2 = tanh(p$0)\n", layer, product, layer + 1));
    }
  }
  return Parse(absl::StrCat(text, "ROOT r = negate(h", kLayers, ") }"));
}

CheckOptions Rounding() { return {.may_round = true, .runner = CompilerRunner(), .jobs = 2}; }

constexpr const char* kThird =
    "three = f32[128,128] broadcast(f32[] constant(3)), dimensions={} changed = divide(x, three)";

TEST(RegionTest, ARoundingChangeIsProvedAlone) {
  const Module after = Network(
      "third = f32[128,128] broadcast(f32[] constant(0.33333334)), dimensions={} changed = "
      "multiply(x, third)");
  EXPECT_THAT(CheckEquivalence(Network(kThird), after, Rounding()), IsProvedReal());
}

TEST(RegionTest, AChangeWithoutAProofIsTestedAlone) {
  const Module before = Network("changed = tan(tanh(x))");
  const Module after = Network("t = tanh(x) changed = divide(sine(t), cosine(t))");
  EXPECT_THAT(CheckEquivalence(before, after, Rounding()), IsTested("1 of 1 region had no proof"));
}

TEST(RegionTest, AFaultIsRefutedWithItsRegionAndArgumentsOfTheModule) {
  const Module before = Network("changed = add(x, bias)");
  const Module after = Network("changed = subtract(x, bias)");
  HLOV_ASSERT_OK_AND_ASSIGN(const Judgement judgement, CheckEquivalence(before, after, Rounding()));
  ASSERT_THAT(judgement, IsRefuted("the fault starts at changed (subtract)"));
  EXPECT_EQ(judgement.region->after.instruction_count(), 3);
  const Leaves witness = judgement.witness->Materialize();
  EXPECT_NE(OrDie(OrDie(Compile(before.Clone())).Run(witness)),
            OrDie(OrDie(Compile(after.Clone())).Run(witness)));
}

TEST(RegionTest, ADroppedMaskOrClampIsRefuted) {
  const auto filled = [](const char* value) {
    return absl::StrCat("c = f32[128,128] broadcast(f32[] constant(", value, ")), dimensions={} ");
  };
  const Module plain = Network("changed = copy(x)");
  const Module masked = Network(
      filled("-inf") + "keep = compare(bias, w), direction=LT changed = select(keep, x, c)");
  EXPECT_THAT(CheckEquivalence(masked, plain, Rounding()), IsRefuted());
  const auto alone = [](const char* root) {
    return Parse(absl::StrCat("main { x = f32[] parameter(0) ROOT r = ", root, "}"));
  };
  EXPECT_THAT(
      CheckEquivalence(alone("minimum(x, f32[] constant(6))"), alone("copy(x)"), Rounding()),
      IsRefuted("not 6"));
}

TEST(RegionTest, ARegionThatDiffersIsUnknownUntilArgumentsShowIt) {
  const char* called = R"(f32[128,128] custom-call(input), custom_call_target="outside")";
  EXPECT_THAT(CheckEquivalence(Network("changed = add(x, bias)", called),
                               Network("changed = subtract(x, bias)", called), Rounding()),
              IsUnknown("%changed = f32[128,128] subtract(%x, %bias)"));
}

TEST(RegionTest, AnUnknownCallIsOnlyAnInput) {
  const char* called = R"(f32[128,128] custom-call(input), custom_call_target="outside")";
  EXPECT_THAT(CheckEquivalence(Network("changed = subtract(x, bias)", called),
                               Network("changed = add(x, negate(bias))", called), Rounding()),
              IsProved());
}

TEST(RegionTest, ARegionGrowsByTheProducersThatItsInputsNeed) {
  EXPECT_THAT(CheckEquivalence(Network("e = logistic(x) changed = abs(e)"),
                               Network("e = logistic(x) changed = copy(e)"), Rounding()),
              IsTested("region"));
}

TEST(RegionTest, ARegionGrowsPastANameThatMisleads) {
  EXPECT_THAT(
      CheckEquivalence(Network("m = multiply(x, bias) changed = negate(negate(m))"),
                       Network("m = multiply(negate(x), bias) changed = negate(m)"), Rounding()),
      IsProved());
}

TEST(RegionTest, AFaultInALoopIsReplayedOnTheValuesOfATrip) {
  const auto looped = [](const char* op) {
    const std::string body = absl::Substitute(R"(
      p = dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      changed = $0(p, a)
      t = tanh(changed)
      ROOT r = tuple(next, t, b))",
                                              op);
    return Parse(Loop({"f32[256,256]", "f32[256,256]"}, body, 5) + R"(ENTRY main {
      start = tuple(s32[] constant(0), f32[256,256] parameter(0), f32[256,256] parameter(1))
      loop = while(start), condition=test, body=body
      ROOT r = get-tuple-element(loop), index=1 })");
  };
  EXPECT_THAT(CheckEquivalence(looped("add"), looped("subtract"), Rounding()),
              IsRefuted("the fault starts at changed"));
}

TEST(RegionTest, ALoopThatGoesOnWhereTheOriginalEndsIsNeverTested) {
  const auto stepping = [](const char* direction) {
    return Parse(absl::Substitute(R"(
      test { ROOT r = compare(s32[] parameter(0), s32[] constant(101)), direction=$0 }
      body { ROOT r = add(s32[] parameter(0), s32[] constant(2)) }
      ENTRY main { start = and(s32[] parameter(0), s32[] constant(7))
        loop = while(start), condition=test, body=body
        ROOT r = copy(start) })",
                                  direction));
  };
  EXPECT_THAT(CheckEquivalence(stepping("LT"), stepping("NE"), {.max_steps = 100'000}),
              IsUnknown("direction=NE"));
}

TEST(RegionTest, OurOwnRewritesAreNeverRefutedAsRoundingSteps) {
  const auto refutation = [](const Module& module) -> Complaint {
    const std::vector<std::string> passes = {"sequence-effects", "call-inliner", "algsimp",
                                             "constant_folding", "op-expander"};
    const Trace trace = OrDie(RunTraced(OrDie(PipelineOf(passes)), module.Clone()));
    const Judgement judgement = OrDie(CheckEquivalence(
        *trace.steps[0].module, trace.output(),
        {.runs = 9, .max_steps = 400'000, .may_round = true, .solver_budget = 1000}));
    if (judgement.verdict != Verdict::kRefuted) return std::nullopt;
    return judgement.reason;
  };
  EXPECT_EQ(FindCounterexample(100, refutation), std::nullopt);
}

CheckReport WithInputs(const char* before, const char* after,
                       const std::vector<std::string>& inputs) {
  const auto module_of = [](const char* text) {
    return std::make_shared<Module>(
        Parse(absl::StrCat("main { x = f32[] parameter(0) y = f32[] parameter(1) ", text, "}")));
  };
  const Trace trace{.input = module_of(before),
                    .steps = {{.pass = "algsimp", .module = module_of(after), .may_round = true}},
                    .from_xla = true};
  return CheckTrace(trace, {.first_input = Values(inputs), .finds_drift = true});
}

TEST(DriftTest, NamesThePassThatChangedWhatIsFinite) {
  const char* before = R"(l = log(exponential(x)) ROOT r = add(l, y))";
  const char* after =
      R"(l = copy(x), metadata={source_file="model.py" source_line=7} ROOT r = add(l, y))";
  const CheckReport report = WithInputs(before, after, {"f32[] 200", "f32[] 1"});
  EXPECT_EQ(report.verdict(), Verdict::kProvedReal);
  ASSERT_EQ(report.drift.size(), 1);
  EXPECT_THAT(DriftText(report.drift[0]),
              HasSubstr("algsimp turned inf into 200 in l from model.py:7"));
  EXPECT_THAT(WithInputs(before, after, {"f32[] 2", "f32[] 1"}).drift, testing::IsEmpty());
}

}  // namespace
}  // namespace hlov
