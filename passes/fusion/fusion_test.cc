#include "hlov/passes/fusion/fusion.h"

#include "hlov/core/text/printer.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/proofs/buffers/fusions_in_place.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module Fused(absl::string_view text, Backend backend = Backend::kCpu) {
  const Module before = Parse(text);
  const Pipeline fusion = OrDie(PipelineOf({"fusion"}, {{.backend = backend}}));
  Module after = AfterProvedPass(before, fusion.passes[0]);
  EXPECT_THAT(CheckFusionsInPlace(before, after, DoubleChecking()), IsProved())
      << ModuleText(after);
  return after;
}

std::vector<std::string> Kinds(const Module& module) {
  std::vector<std::string> kinds;
  for (const Instruction* fusion : OpsOf(module, Opcode::kFusion))
    kinds.emplace_back(Name((*fusion)[attr::kFusionKind]));
  return kinds;
}

TEST(FusionTest, MakesOneLoopOfAChain) {
  const Module module =
      Fused("main { x = f32[64] parameter(0) ROOT r = add(exponential(x), negate(x)) }");
  EXPECT_THAT(Kinds(module), testing::ElementsAre("kLoop"));
  EXPECT_EQ(module.entry()->size(), 2);
}

TEST(FusionTest, FusesTheInputOfAReduction) {
  EXPECT_THAT(Kinds(Fused(Combiner("sum", "f32", "add") + R"(ENTRY main {
    ROOT r = reduce(exponential(f32[8,64] parameter(0)), f32[] constant(0)), dimensions={1}, to_apply=sum
  })")),
              testing::ElementsAre("kInput"));
}

TEST(FusionTest, GivesAFusionSeveralOutputsInsteadOfRecomputing) {
  const Module module =
      Fused("main { e = exponential(f32[64] parameter(0)) ROOT r = tuple(e, negate(e)) }");
  ASSERT_EQ(CountOps(module, Opcode::kFusion), 1);
  EXPECT_EQ(OpsOf(module, Opcode::kFusion)[0]->shape.leaf_count(), 2);
  EXPECT_EQ(CountOps(module, Opcode::kExp), 1);
}

TEST(FusionTest, RecomputesAFloatFunctionOnAGpuUnlessItIsInF64) {
  const auto exponentials = [](absl::string_view type, Backend backend) {
    const std::string text = absl::StrCat("main { x = ", type, R"([64,64] parameter(0)
      e = exponential(x)
      d = dot(negate(e), x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT r = multiply(e, d)
    })");
    return CountOps(Fused(text, backend), Opcode::kExp);
  };
  EXPECT_EQ(exponentials("f32", Backend::kGpu), 2);
  EXPECT_EQ(exponentials("f64", Backend::kGpu), 1);
  EXPECT_EQ(exponentials("f32", Backend::kCpu), 1);
}

TEST(FusionTest, LetsALibraryDotAddToItsOutput) {
  EXPECT_THAT(Kinds(Fused(R"(main {
    x = f32[64,64] parameter(0)
    d = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT r = add(d, f32[64,64] parameter(1))
  })",
                          Backend::kGpu)),
              testing::ElementsAre("kOutput"));
}

TEST(FusionTest, KeepsControlEdges) {
  const Module module = Fused(R"(main {
    x = f32[64] parameter(0)
    said = outfeed(x, after-all())
    e = exponential(negate(x)), control-predecessors={said}
    ROOT r = outfeed(abs(e), after-all())
  })");
  EXPECT_THAT(OpsOf(module, Opcode::kFusion)[0]->control_predecessors,
              testing::ElementsAre(&Named(module, "said")));
}

// Each of these reads the array that it then overwrites, at another place.
TEST(FusionTest, NeverLetsAnUpdateReadWhatAnotherIterationWrites) {
  for (
      const char* body :
      {"part = dynamic-slice(x, i, j), dynamic_slice_sizes={4,4} ROOT r = dynamic-update-slice(x, "
       "negate(part), i, i)",
       "part = slice(x), slice={[0:5], [0:6]} ROOT r = dynamic-update-slice(x, negate(part), one, "
       "one)",
       R"(part = dynamic-slice(x, i, j), dynamic_slice_sizes={5,5}
              back = reverse(part), dimensions={0}
              ROOT r = dynamic-update-slice(x, back, i, j))",
       R"(low = slice(x), slice={[0:5], [0:6]}
              high = slice(x), slice={[1:6], [0:6]}
              ROOT r = dynamic-update-slice(dynamic-update-slice(x, not(low), one, one), not(high), i, j))",
       R"(rows = gather(not(x), s32[4] constant({3,0,2,1})), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
                index_vector_dim=1, slice_sizes={1,6}
              ROOT r = dynamic-update-slice(x, rows, i, j))"}) {
    SCOPED_TRACE(body);
    const Module module =
        Parse(absl::StrCat(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
      main { x = s32[6,6] parameter(0) i = s32[] parameter(1) j = s32[] parameter(2) one = s32[] constant(1) )",
                           body, "}"));
    EXPECT_EQ(
        CheckTrace(OrDie(RunTraced(PipelineFor(), module.Clone())), DoubleChecking()).verdict(),
        Verdict::kProved);
    ExpectCodeMatchesInterpreter(module);
  }
}

}  // namespace
}  // namespace hlov
