#include "hlov/passes/pipeline.h"

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/passes/copies/copy_insertion.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using enum Invariant;

constexpr const char* kReturnsItsParameter = "main { ROOT x = s32[2,2]{1,0} parameter(0) }";
constexpr const char* kSharesACallee = R"(
  flip { ROOT r = not(s32[2] parameter(0)) }
  ENTRY main {
    once = call(s32[2] parameter(0)), to_apply=flip
    ROOT twice = call(once), to_apply=flip })";

Pass Builtin(const std::string& name) { return OrDie(PipelineOf({name})).passes[0]; }

CheckReport Checked(const std::vector<Pass>& passes, absl::string_view text) {
  return CheckTrace(OrDie(RunTraced({passes}, Parse(text))));
}

TEST(ContractTest, APassThatComesBeforeWhatItNeedsIsNamed) {
  const Pass sequence = Builtin("sequence-effects");
  const Pass layout = Builtin("layout-assignment");
  const Pass fusion = Builtin("fusion");
  EXPECT_THAT(FollowContracts({sequence, fusion, layout}),
              FailsWith("fusion needs layout-assignment before it"));
  EXPECT_THAT(FollowContracts({sequence, layout, Builtin("algsimp"), fusion}),
              FailsWith("fusion needs layout-assignment before it"));
  EXPECT_TRUE(OrDie(FollowContracts({sequence, layout, Builtin("cse"), fusion})).Has(kLaidOut));
}

TEST(ContractTest, EachTargetsPipelineEndsReadyForCode) {
  for (const Backend backend : {Backend::kCpu, Backend::kGpu}) {
    const Pipeline pipeline = PipelineFor({.code = {.backend = backend}});
    EXPECT_TRUE(OrDie(FollowContracts(pipeline.passes)).HasAll(kReadyForBuffers | kReadyForCode));
  }
}

TEST(ContractTest, TheDriverFlattensForAPassThatNeedsIt) {
  bool was_flat = false;
  const auto look = [&](Module& module) {
    was_flat = IsCallGraphFlat(module);
    return false;
  };
  Module module = Parse(kSharesACallee);
  ASSERT_THAT(RunPasses({{"look", look}}, module), IsOk());
  EXPECT_FALSE(was_flat);
  ASSERT_THAT(RunPasses({{"look", look, {.needs = {kFlat}}}}, module), IsOk());
  EXPECT_TRUE(was_flat);
}

TEST(ContractTest, TheDriverStopsWhereANeedHasBeenLost) {
  const auto turn_the_root = [](Module& module) {
    Instruction& root = *module.entry()->root();
    root.shape = root.shape.WithLayout({0, 1});
    return true;
  };
  const Pass careless = {"careless", turn_the_root, {.keeps = {kEffectsSequenced}}};
  Module module = Parse(R"(main {
    x = s32[2,2]{1,0} parameter(0) at = s32[] constant(0)
    ROOT r = s32[2,2]{1,0} dynamic-update-slice(x, x, at, at) })");
  EXPECT_THAT(RunPasses({careless, Builtin("copy-insertion")}, module),
              FailsWith("copy-insertion: it needs layout-assignment before it"));
  EXPECT_THAT(RunTraced({{Builtin("scheduler")}, AssignBuffers}, Parse(kReturnsItsParameter)),
              FailsWith("buffer-assignment needs layout-assignment"));
}

TEST(ContractTest, AFalsePromiseOfAFlatCallGraphIsAnError) {
  const Pass liar = {"liar", [](Module&) { return false; }, {.establishes = {kFlat}}};
  EXPECT_THAT(RunTraced({{liar}}, Parse(kSharesACallee)), FailsWith("against its contract"));
}

TEST(ContractTest, TheCheckerGoesByTheContractAndNotTheName) {
  const auto do_nothing = [](Module&) { return false; };
  const Contract makes_safe = {.needs = {kFlat}, .establishes = {kSafeInPlace}};
  EXPECT_EQ(Checked({{"my-copies", InsertCopies, makes_safe}}, kReturnsItsParameter).verdict(),
            Verdict::kProved);
  const CheckReport lazy = Checked({{"my-copies", do_nothing, makes_safe}}, kReturnsItsParameter);
  ASSERT_NE(lazy.culprit(), nullptr);
  EXPECT_EQ(lazy.culprit()->property, "in-place");
  EXPECT_EQ(Checked({{"copy-insertion", do_nothing}}, kReturnsItsParameter).culprit(), nullptr);
}

TEST(ContractTest, OnlyAPassThatSaysSoMayRound) {
  const auto reassociate = [](Module& module) {
    std::swap(Named(module, "inner").operands[0], Named(module, "outer").operands[1]);
    return module.entry()->Sort();
  };
  constexpr const char* kSum = R"(main {
    a = f32[64] parameter(0) b = f32[64] parameter(1) c = f32[64] parameter(2)
    inner = add(a, b) ROOT outer = add(inner, c) })";
  EXPECT_EQ(Checked({{"reassociate", reassociate}}, kSum).verdict(), Verdict::kRefuted);
  EXPECT_LE(Checked({{"reassociate", reassociate, {.may_round = true}}}, kSum).verdict(),
            Verdict::kTested);
}

}  // namespace
}  // namespace hlov
