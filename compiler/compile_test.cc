#include "hlov/compiler/compile.h"

#include "hlov/compiler/measure.h"
#include "hlov/proofs/check/check.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"
#include "hlov/testing/sparse_loops.h"

namespace hlov {
namespace {

TEST(PipelineTest, ALoopThatTouchesAFewElementsNeverCopiesItsCarry) {
  for (const SparseLoop kind : {SparseLoop::kReadAfterUpdate, SparseLoop::kUpdateInBranch,
                                SparseLoop::kUpdateInInnerLoop}) {
    SCOPED_TRACE(static_cast<int>(kind));
    const Trace trace = OrDie(RunTraced(PipelineFor(), Parse(SparseLoopText(kind, 10'000, 5))));
    EXPECT_LT(CountCopyBytes(trace.output()).total, 100);
    EXPECT_LT(trace.plan->temporary_bytes(), 1000);
    EXPECT_EQ(CheckTrace(trace).verdict(), Verdict::kProved);
    ExpectCodeMatchesInterpreter(Parse(SparseLoopText(kind, 8, 7)));
  }
}

TEST(PipelineTest, AnUnknownPassIsAnErrorThatListsTheKnownOnes) {
  EXPECT_THAT(PipelineOf({"dce", "licm"}),
              FailsWith("no pass named licm; the passes are sequence-effects,"));
}

TEST(PipelineTest, CatchesAPassThatHidesItsChange) {
  const Pass sneaky{"sneaky", [](Module& module) {
                      module.entry()->root()->opcode = Opcode::kNot;
                      return false;
                    }};
  EXPECT_THAT(RunTraced({{sneaky}}, Parse("main { ROOT r = negate(s32[] parameter(0)) }")),
              FailsWith("said that it had not"));
}

TEST(PipelineTest, CompilingNamesWhatCannotRun) {
  EXPECT_THAT(Compile(Parse("main { ROOT r = s32[] frobnicate(s32[] parameter(0)) }")),
              FailsWith("cannot run the op frobnicate"));
  EXPECT_THAT(Compile(Parse("main { ROOT r = s32[99] constant({...}) }")),
              FailsWith("--xla_dump_large_constants"));
}

}  // namespace
}  // namespace hlov
