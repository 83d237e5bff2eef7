
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/trip_count.h"
#include "hlov/passes/expand/op_expander.h"
#include "hlov/passes/loops/loop_simplifier.h"
#include "hlov/passes/order/sequence_effects.h"
#include "hlov/passes/simplify/algebraic_simplifier.h"
#include "hlov/passes/simplify/call_inliner.h"
#include "hlov/passes/simplify/conditional_simplifier.h"
#include "hlov/passes/simplify/constant_folding.h"
#include "hlov/passes/simplify/cse.h"
#include "hlov/passes/simplify/dce.h"
#include "hlov/passes/simplify/flatten_call_graph.h"
#include "hlov/passes/simplify/tuple_simplifier.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module After(bool (*pass)(Module&), absl::string_view text) {
  return AfterProvedPass(Parse(text), {"the pass", pass});
}

bool Changes(bool (*pass)(Module&), absl::string_view text) {
  Module module = Parse(text);
  return pass(module);
}

TEST(CleanUpTest, SequencesEffectsInTheirListedOrder) {
  const Module module = After(SequenceEffects,
                              "main { x = s32[] parameter(0) a = outfeed(x, after-all()) b = "
                              "outfeed(not(x), after-all()) }");
  EXPECT_THAT(Named(module, "b").control_predecessors, testing::ElementsAre(&Named(module, "a")));
}

TEST(CleanUpTest, InlinesCallsWithoutEffects) {
  const Module module = After(InlineCalls, R"(
    pure { ROOT r = negate(s32[] parameter(0)) }
    speaks { ROOT r = outfeed(s32[] parameter(0), after-all()) }
    ENTRY main { y = call(s32[] parameter(0)), to_apply=pure ROOT said = call(y), to_apply=speaks })");
  EXPECT_THAT(OpsOf(module, Opcode::kCall), testing::ElementsAre(&Named(module, "said")));
}

TEST(CleanUpTest, FlattensTheCallGraph) {
  const Module module = After(FlattenCallGraph, R"(
    f { ROOT r = negate(s32[] parameter(0)) }
    ENTRY main { a = call(s32[] parameter(0)), to_apply=f ROOT b = call(a), to_apply=f })");
  EXPECT_NE(Named(module, "a").callee(), Named(module, "b").callee());
}

TEST(CleanUpTest, RemovesDeadCodeButKeepsEffectsAndTheOrderThroughIt) {
  const Module module = After(EliminateDeadCode, R"(main {
    x = s32[] parameter(0)
    first = outfeed(x, after-all())
    dead = negate(x), control-predecessors={first}
    second = outfeed(x, after-all()), control-predecessors={dead}
    ROOT r = not(x)
  })");
  EXPECT_EQ(CountOps(module, Opcode::kNegate), 0);
  EXPECT_THAT(Named(module, "second").control_predecessors,
              testing::Contains(&Named(module, "first")));
}

TEST(CleanUpTest, SimplifiesTuplesButNotOnesThatAreReordered) {
  const std::string parts =
      "main { p = (s32[], s32[]) parameter(0) a = get-tuple-element(p), index=0 b = "
      "get-tuple-element(p), index=1 ";
  EXPECT_EQ(After(SimplifyTuples, parts + "ROOT r = tuple(a, b) }").entry()->size(), 1);
  EXPECT_FALSE(Changes(SimplifyTuples, parts + "ROOT r = tuple(b, a) }"));
  EXPECT_EQ(
      CountOps(After(SimplifyTuples, parts + "ROOT r = get-tuple-element(tuple(b, a)), index=1 }"),
               Opcode::kTuple),
      0);
}

TEST(CleanUpTest, MergesOnlyWhatIsReallyTheSame) {
  EXPECT_EQ(CountOps(After(EliminateCommonSubexpressions,
                           "main { x = s32[] parameter(0) ROOT r = add(not(x), not(x)) }"),
                     Opcode::kNot),
            1);
  EXPECT_FALSE(Changes(EliminateCommonSubexpressions,
                       "main { ROOT r = tuple(f32[] constant(0), f32[] constant(-0)) }"));
  EXPECT_FALSE(Changes(EliminateCommonSubexpressions,
                       "main { ROOT r = tuple(f32[9] constant({...}), f32[9] constant({...})) }"));
  EXPECT_FALSE(Changes(EliminateCommonSubexpressions,
                       "main { x = s32[] parameter(0) t = after-all() ROOT r = tuple(outfeed(x, "
                       "t), outfeed(x, t)) }"));
}

TEST(CleanUpTest, FoldsConstants) {
  const Module module = After(
      FoldConstants, "main { ROOT r = divide(s32[2] constant({7, 7}), s32[2] constant({2, 0})) }");
  EXPECT_THAT(Texts(module.entry()->root()->literals), testing::ElementsAre("s32[2] {3, -1}"));
}

TEST(CleanUpTest, AppliesOnlyExactIdentities) {
  EXPECT_EQ(After(SimplifyAlgebra,
                  "main { ROOT r = multiply(add(f32[] parameter(0), f32[] constant(-0)), f32[] "
                  "constant(1)) }")
                .entry()
                ->size(),
            1);
  EXPECT_FALSE(
      Changes(SimplifyAlgebra, "main { ROOT r = add(f32[] parameter(0), f32[] constant(0)) }"));
  EXPECT_EQ(After(SimplifyAlgebra,
                  "main { t = transpose(f32[2,3] parameter(0)), dimensions={1,0} ROOT r = "
                  "transpose(t), dimensions={1,0} }")
                .entry()
                ->size(),
            1);
}

TEST(CleanUpTest, InlinesTheBranchThatAConstantSelects) {
  for (const auto& [selector, kept] : {std::pair("0", Opcode::kNegate),
                                       {"1", Opcode::kNot},
                                       {"-3", Opcode::kNot},
                                       {"9", Opcode::kNot}}) {
    const Module module = After(SimplifyConditionals,
                                absl::StrCat(R"(
      a { ROOT r = negate(s32[] parameter(0)) }
      b { ROOT r = not(s32[] parameter(0)) }
      ENTRY main { x = s32[] parameter(0) ROOT r = conditional(s32[] constant()",
                                             selector, "), x, x), branch_computations={a, b} }"));
    EXPECT_EQ(module.entry()->root()->opcode, kept) << selector;
  }
}

constexpr const char* kReturnsFirstSlot = R"(ENTRY main {
  x = s32[] parameter(0)
  loop = while(tuple(s32[] constant(0), x, x)), condition=test, body=body
  ROOT r = get-tuple-element(loop), index=1
})";

TEST(LoopSimplifierTest, RemovesLoopsOfZeroTripsAndInlinesThoseOfOne) {
  for (const int trips : {0, 1, 2}) {
    const Module module =
        After(SimplifyLoops, Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, add(a, b), b)", trips) +
                                 kReturnsFirstSlot);
    EXPECT_EQ(CountOps(module, Opcode::kWhile), trips == 2 ? 1 : 0);
    EXPECT_EQ(CountOps(module, Opcode::kAdd) > 0, trips > 0);
  }
}

TEST(LoopSimplifierTest, DropsSlotsThatNothingNeeds) {
  const Module module =
      After(SimplifyLoops, Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, not(a), add(a, b))") +
                               kReturnsFirstSlot);
  EXPECT_EQ(Named(module, "loop").shape.tuple_size(), 2);
}

TEST(LoopSimplifierTest, KeepsSlotsWhereTheWholeStateIsUsed) {
  EXPECT_FALSE(Changes(
      SimplifyLoops, Loop({"s32[]", "s32[]"}, "ROOT r = opt-barrier(state)") + kReturnsFirstSlot));
  const Module module = After(
      SimplifyLoops,
      Loop({"s32[]", "s32[]"}, "said = outfeed(state, after-all()) ROOT r = tuple(next, a, b)") +
          kReturnsFirstSlot);
  EXPECT_EQ(Named(module, "loop").shape.tuple_size(), 3);
}

TEST(LoopSimplifierTest, KeepsTheOrderOfAnEffectInALoopOfOneTrip) {
  const Module module = After(SimplifyLoops, Loop({"s32[]"}, R"(
    fed = (s32[], token[]) infeed(after-all())
    data = get-tuple-element(fed), index=0
    ROOT r = tuple(next, subtract(a, data)))",
                                                  1) +
                                                 R"(ENTRY main {
    first = (s32[], token[]) infeed(after-all())
    x = get-tuple-element(first), index=0
    ROOT loop = while(tuple(s32[] constant(0), x)), condition=test, body=body
  })");
  EXPECT_EQ(CountOps(module, Opcode::kWhile), 1);
}

TEST(LoopSimplifierTest, SinksEachLoopsOwnConstantIntoABodyThatTwoShare) {
  const Module module =
      After(SimplifyLoops,
            Loop({"s32[]", "s32[]"}, "ROOT r = tuple(next, multiply(a, b), b)") + R"(ENTRY main {
    x = s32[] parameter(0)
    one = while(tuple(s32[] constant(0), x, s32[] constant(5))), condition=test, body=body
    two = while(tuple(s32[] constant(0), x, s32[] constant(7))), condition=test, body=body
    ROOT r = tuple(one, two)
  })");
  std::vector<int64_t> factors;
  for (const Instruction* product : OpsOf(module, Opcode::kMultiply))
    factors.push_back(product->operand(1)->literals.at(0).Int(0));
  EXPECT_THAT(factors, testing::UnorderedElementsAre(5, 7));
}

std::optional<int64_t> TripsOf(absl::string_view start, absl::string_view test,
                               absl::string_view next) {
  return TripCount(Named(
      Parse(absl::StrCat(
          "test { s = (s8[]) parameter(0) i = get-tuple-element(s), index=0 ROOT r = ", test, "}",
          "body { s = (s8[]) parameter(0) i = get-tuple-element(s), index=0 next = ", next,
          " ROOT r = tuple(next) }", "ENTRY main { ROOT loop = while(tuple(s8[] constant(", start,
          "))), condition=test, body=body }")),
      "loop"));
}

TEST(TripCountTest, RoundsUpAndGivesUpWhereTheCounterWrapsOrIsUnknown) {
  EXPECT_EQ(TripsOf("0", "compare(i, s8[] constant(7)), direction=LT", "add(i, s8[] constant(3))"),
            3);
  EXPECT_EQ(
      TripsOf("9", "compare(i, s8[] constant(0)), direction=GE", "subtract(i, s8[] constant(3))"),
      4);
  EXPECT_EQ(TripsOf("0", "compare(i, s8[] constant(6)), direction=NE", "add(s8[] constant(3), i)"),
            2);
  EXPECT_EQ(TripsOf("0", "compare(i, s8[] constant(7)), direction=NE", "add(i, s8[] constant(3))"),
            std::nullopt);
  EXPECT_EQ(
      TripsOf("0", "compare(i, s8[] constant(127)), direction=LE", "add(i, s8[] constant(1))"),
      std::nullopt);
  EXPECT_EQ(TripsOf("0", "compare(i, s8[] constant(7)), direction=LT",
                    R"(s8[] custom-call(add(i, s8[] constant(1))), custom_call_target="f")"),
            std::nullopt);
}

TEST(OpExpanderTest, RewritesTopKAndAScatterAtAConstantPlace) {
  const Module before = Parse(Combiner("sum", "s32", "add") + R"(ENTRY main {
    x = s32[8] parameter(0)
    top = topk(x), k=3, largest=true
    placed = scatter(x, s32[1] constant({2}), s32[3] parameter(1)), update_window_dims={0}, inserted_window_dims={},
      scatter_dims_to_operand_dims={0}, index_vector_dim=0, to_apply=sum
    ROOT r = tuple(top, placed)
  })");
  Module after = before.Clone();
  ASSERT_TRUE(ExpandOps(after));
  EXPECT_EQ(CountOps(after, Opcode::kTopK) + CountOps(after, Opcode::kScatter), 0);
  EXPECT_LE(OrDie(CheckEquivalence(before, after)).verdict, Verdict::kTested);
}

}  // namespace
}  // namespace hlov
