#include "hlov/passes/copies/copy_insertion.h"

#include "hlov/compiler/measure.h"
#include "hlov/core/text/printer.h"
#include "hlov/proofs/buffers/buffers.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Shows that the result is safe, has no copy to spare, and stays as it is on a second run.
Module WithCopies(const Module& before) {
  Module after = AfterProvedPass(before, "copy-insertion");
  EXPECT_THAT(CheckBuffers(after, nullptr, DoubleChecking()), IsProved()) << ModuleText(after);
  for (const CopyExplanation& copy : ExplainCopies(after))
    EXPECT_THAT(copy.reason, testing::Not(HasSubstr("nothing would")));
  Module again = after.Clone();
  EXPECT_FALSE(InsertCopies(again)) << ModuleText(again);
  return after;
}

// First shows that the hazard is real.
Module Cured(absl::string_view text) {
  const Module before = Parse(text);
  EXPECT_THAT(CheckBuffers(before), IsRefuted());
  return WithCopies(before);
}

// The size in bytes of each copy, in ascending order.
std::vector<int64_t> Copies(const Module& module, absl::string_view in = "") {
  std::vector<int64_t> sizes;
  for (const Instruction* copy : OpsOf(module, Opcode::kCopy, in))
    sizes.push_back(copy->shape.byte_size());
  absl::c_sort(sizes);
  return sizes;
}

// The counter starts from a constant, which costs every loop one copy of 4 bytes.
constexpr const char* kRunsLoopOnFreshArrays = R"(
  ENTRY main {
    x = s32[4] parameter(0)
    ROOT loop = while(tuple(s32[] constant(0), negate(x), not(x))), condition=test, body=body
  })";

TEST(CopyInsertionTest, LeavesASafeModuleAlone) {
  Module module = Parse("main { ROOT r = negate(s32[4] parameter(0)) }");
  EXPECT_FALSE(InsertCopies(module));
}

TEST(CopyInsertionTest, CopiesOutputsThatAreConstantsParametersOrRepeats) {
  EXPECT_THAT(Copies(Cured("main { ROOT c = s32[2] constant({1, 2}) }")), ElementsAre(8));
  EXPECT_THAT(Copies(Cured("main { ROOT x = s32[2] parameter(0) }")), ElementsAre(8));
  EXPECT_THAT(Copies(Cured("main { y = negate(s32[2] parameter(0)) ROOT r = tuple(y, y) }")),
              ElementsAre(8));
}

TEST(CopyInsertionTest, CopiesOneLeafOfANestedTupleAndTakesItsOperandsDirectly) {
  const Module module = Cured(R"(main {
    x = s32[4] parameter(0)
    ROOT r = tuple(negate(x), tuple(x, not(x)))
  })");
  EXPECT_THAT(Copies(module), ElementsAre(16));
  EXPECT_EQ(CountOps(module, Opcode::kGetTupleElement), 0);
}

TEST(CopyInsertionTest, ReturnsADonatedParameterAsItIs) {
  EXPECT_THAT(Copies(WithCopies(Parse(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main { ROOT x = s32[4] parameter(0) })"))),
              IsEmpty());
}

TEST(CopyInsertionTest, SeparatesAParameterThatIsDonatedToAnotherOutput) {
  const Module module = Cured(R"(HloModule m, input_output_alias={ {0}: (0, {1}, may-alias) }
    main { ROOT x = (s32[4], s32[4]) parameter(0) })");
  EXPECT_THAT(Copies(module), ElementsAre(16, 16));
}

TEST(CopyInsertionTest, OrdersTheReadersOfADonatedParameterBeforeItsOverwrite) {
  const Module module = Cured(R"(HloModule m, input_output_alias={ {0}: (0, {}, may-alias) }
    main {
      x = s32[4] parameter(0)
      ROOT r = tuple(negate(x), not(x))
    })");
  EXPECT_THAT(Copies(module), IsEmpty());
}

TEST(CopyInsertionTest, DoesNotReverseADonatedParameterInPlace) {
  EXPECT_THAT(Copies(Cured(R"(HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
    main { ROOT r = reverse(s32[4] parameter(0)), dimensions={0} })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, CopiesTheInitialLeavesThatALoopMayNotWrite) {
  const auto copies_for = [](absl::string_view first, absl::string_view second,
                             absl::string_view also = "s32[] constant(7)") {
    const Module module =
        Cured(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, negate(a), not(b))") +
              absl::StrCat(R"(
      ENTRY main {
        x = s32[4] parameter(0)
        c = s32[4] constant({1, 2, 3, 4})
        fresh = negate(x)
        loop = while(tuple(s32[] constant(0), )",
                           first, ", ", second, R"()), condition=test, body=body
        last = get-tuple-element(loop), index=1
        ROOT r = tuple(loop, negate()",
                           also, "))}"));
    return absl::c_count(Copies(module), 16);
  };
  EXPECT_EQ(copies_for("fresh", "not(x)"), 0);
  EXPECT_EQ(copies_for("fresh", "c"), 1);
  EXPECT_EQ(copies_for("fresh", "x"), 1);
  EXPECT_EQ(copies_for("fresh", "fresh"), 1);
  EXPECT_EQ(copies_for("fresh", "not(x)", "add(fresh, last)"), 1);
  // This reader can go first.
  EXPECT_EQ(copies_for("fresh", "not(x)", "fresh"), 0);
}

TEST(CopyInsertionTest, SwapsTwoSlotsWithThreeCopies) {
  EXPECT_THAT(Copies(Cured(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, b, a)") +
                           kRunsLoopOnFreshArrays),
                     "body"),
              ElementsAre(16, 16, 16));
}

TEST(CopyInsertionTest, ShiftsASlotWithOneCopy) {
  EXPECT_THAT(Copies(Cured(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, b, negate(b))") +
                           kRunsLoopOnFreshArrays),
                     "body"),
              ElementsAre(16));
}

TEST(CopyInsertionTest, CopiesARootLeafThatRepeatsAnother) {
  EXPECT_THAT(
      Copies(Cured(Loop({"s32[4]", "s32[4]"}, "sum = add(a, b) ROOT r = tuple(next, sum, sum)") +
                   kRunsLoopOnFreshArrays),
             "body"),
      ElementsAre(16));
}

TEST(CopyInsertionTest, CopiesARootLeafThatIsMadeWhileTheOldValueHasReaders) {
  const Module module = Cured(
      Loop({"s32[4]", "s32[4]"}, "new = negate(a) ROOT r = tuple(next, new, add(b, add(a, new)))") +
      kRunsLoopOnFreshArrays);
  EXPECT_THAT(Copies(module, "body"), ElementsAre(16));
}

TEST(CopyInsertionTest, PrefersAnEdgeToACopyAndLaterPassesKeepIt) {
  const Module module = Cured(
      Loop({"s32[4]", "s32[4]"}, "new = negate(a) sum = add(a, b) ROOT r = tuple(next, new, sum)") +
      kRunsLoopOnFreshArrays);
  EXPECT_THAT(Copies(module, "body"), IsEmpty());
  EXPECT_THAT(Named(module, "new").control_predecessors, ElementsAre(&Named(module, "sum")));
  for (const char* name :
       {"tuple-simplifier", "cse", "dce", "while-loop-invariant-code-motion", "scheduler"}) {
    const Module later = AfterProvedPass(module, name);
    EXPECT_THAT(CheckBuffers(later), IsProved()) << name;
  }
}

constexpr const char* kPicksOneOfTwo = R"(
  first { pair = (s32[4], s32[4]) parameter(0) ROOT r = get-tuple-element(pair), index=0 }
  second { pair = (s32[4], s32[4]) parameter(0) ROOT r = get-tuple-element(pair), index=1 })";

TEST(CopyInsertionTest, CopiesARootLeafThatMayBeOneOfSeveralBuffers) {
  const Module module = Cured(kPicksOneOfTwo + Loop({"s32[4]", "s32[4]"}, R"(
    picked = conditional(i, tuple(a, b), tuple(a, b)), branch_computations={first, second}
    ROOT r = tuple(next, picked, negate(b)))") +
                              kRunsLoopOnFreshArrays);
  EXPECT_THAT(Copies(module, "second"), ElementsAre(16));
  EXPECT_THAT(Copies(module, "first"), IsEmpty());
  EXPECT_THAT(Copies(module, "body"), IsEmpty());
}

TEST(CopyInsertionTest, LoopsShareTheReadOnlyStateThatTheyPassThrough) {
  const Module module = Cured(
      Loop({"s32[4]", "s32[4]", "s32[4]"}, "ROOT r = tuple(next, add(a, add(b, c)), b, c)") + R"(
    ENTRY main {
      x = s32[4] parameter(0)
      table = s32[4] constant({1, 2, 3, 4})
      one = while(tuple(s32[] constant(0), negate(x), x, table)), condition=test, body=body
      two = while(tuple(s32[] constant(1), not(x), table, table)), condition=test, body=body
      y = get-tuple-element(one), index=1
      z = get-tuple-element(two), index=1
      ROOT r = tuple(y, z)
    })");
  EXPECT_THAT(Copies(module), ElementsAre(4, 4));
  EXPECT_NE(Named(module, "one").body(), Named(module, "two").body());
}

TEST(CopyInsertionTest, GivesTwoWrittenSlotsThatStartFromOneConstantACopyEach) {
  const Module module =
      Cured(Loop({"s32[4]", "s32[4]"}, "ROOT r = tuple(next, negate(a), not(b))") + R"(
    ENTRY main {
      c = s32[4] constant({1, 2, 3, 4})
      one = while(tuple(s32[] constant(0), c, c)), condition=test, body=body
      two = while(tuple(s32[] constant(0), c, negate(c))), condition=test, body=body
      ROOT r = tuple(one, two)
    })");
  EXPECT_THAT(Copies(module), ElementsAre(4, 4, 16, 16, 16));
}

TEST(CopyInsertionTest, KeepsAValueThatPassesThroughAnOuterLoopFromAnInnerOne) {
  const Module module = Cured(
      Loop({"s32[4]", "token[]"}, "ROOT r = tuple(next, negate(a), outfeed(a, b))", 3, "_inner") +
      Loop({"s32[4]", "token[]"}, R"(
    inner = while(tuple(s32[] constant(0), a, b)), condition=test_inner, body=body_inner
    done = get-tuple-element(inner), index=2
    ROOT r = tuple(next, a, done))") +
      R"(
    ENTRY main { ROOT r = while(tuple(s32[] constant(0), negate(s32[4] parameter(0)), after-all())), condition=test, body=body })");
  EXPECT_THAT(Copies(module, "body"), ElementsAre(4, 16));
}

TEST(CopyInsertionTest, KeepsOneValueOutOfAChainOfLoopsThatShareItsBuffer) {
  const Module module = Cured(Loop({"s32[4]"}, "ROOT r = tuple(next, add(a, a))") + R"(
    ENTRY main {
      one = while(tuple(s32[] constant(0), negate(s32[4] parameter(0)))), condition=test, body=body
      y = get-tuple-element(one), index=1
      two = while(tuple(s32[] constant(0), y)), condition=test, body=body
      z = get-tuple-element(two), index=1
      updated = dynamic-update-slice(z, s32[1] constant({9}), s32[] parameter(1))
      ROOT r = add(updated, y)
    })");
  EXPECT_THAT(Copies(module), ElementsAre(4, 4, 16));
}

TEST(CopyInsertionTest, CopiesBranchResultsThatAreParametersConstantsOrRepeats) {
  const Module module = Cured(R"(
    given { x = s32[4] parameter(0) ROOT r = tuple(x, s32[4] constant({1, 2, 3, 4})) }
    twice { y = negate(s32[4] parameter(0)) ROOT r = tuple(y, y) }
    ENTRY main {
      x = s32[4] parameter(0)
      ROOT r = conditional(pred[] parameter(1), x, x), true_computation=given, false_computation=twice
    })");
  EXPECT_THAT(Copies(module, "given"), ElementsAre(16, 16));
  EXPECT_THAT(Copies(module, "twice"), ElementsAre(16));
}

TEST(CopyInsertionTest, DoesNotReverseInPlaceBecauseAnotherBranchPassesItsOperandThrough) {
  EXPECT_THAT(Copies(Cured(R"(
    same { ROOT x = s32[4] parameter(0) }
    reversed { ROOT r = reverse(s32[4] parameter(0)), dimensions={0} }
    ENTRY main {
      y = negate(s32[4] parameter(0))
      ROOT r = conditional(pred[] parameter(1), y, y), true_computation=same, false_computation=reversed
    })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, TellsApartTheResultsOfAMultiOutputFusionInABranch) {
  EXPECT_THAT(Copies(Cured(R"(
    both { x = s32[4] parameter(0) ROOT r = tuple(negate(x), not(x)) }
    fuses { ROOT r = fusion(s32[4] parameter(0)), kind=kLoop, calls=both }
    twice { y = abs(s32[4] parameter(0)) ROOT r = tuple(y, y) }
    ENTRY main {
      x = s32[4] parameter(0)
      ROOT r = conditional(pred[] parameter(1), x, x), true_computation=fuses, false_computation=twice
    })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, ClonesACalleeThatMayOverwriteOnlyOneCallersArgument) {
  EXPECT_THAT(Copies(Cured(R"(
    update { ROOT r = dynamic-update-slice(s32[4] parameter(0), s32[1] constant({9}), s32[] constant(1)) }
    ENTRY main {
      x = s32[4] parameter(0)
      kept = call(x), to_apply=update
      spent = call(negate(x)), to_apply=update
      ROOT r = tuple(kept, spent)
    })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, CopiesATargetThatIsAConstantOrOutlivesItsUpdate) {
  EXPECT_THAT(Copies(Cured("main { ROOT r = dynamic-update-slice(s32[4] constant({1,2,3,4}), "
                           "s32[1] parameter(0), s32[] parameter(1)) }")),
              ElementsAre(16));
  EXPECT_THAT(Copies(Cured(R"(main {
    old = negate(s32[4] parameter(0))
    ROOT sum = add(old, dynamic-update-slice(old, s32[1] parameter(1), s32[] parameter(2)))
  })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, SeparatesAScattersTargetFromItsUpdates) {
  EXPECT_THAT(Copies(Cured(Combiner("sum", "s32", "add") + R"(ENTRY main {
    x = negate(s32[4] parameter(0))
    ROOT r = scatter(x, s32[4] constant({3, 2, 1, 0}), x), update_window_dims={}, inserted_window_dims={0},
      scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
  })")),
              ElementsAre(16));
}

TEST(CopyInsertionTest, CopiesWhatACustomCallOverwrites) {
  for (const char* operand : {"x", "y"}) {
    const Module before = Parse(
        absl::StrCat(R"(main {
      x = s32[4] parameter(0)
      y = negate(x)
      called = s32[4] custom-call()",
                     operand, R"(), custom_call_target="f", output_to_operand_aliasing={{}: (0, {})}
      ROOT r = add(called, y)
    })"));
    EXPECT_NE(CheckBuffers(before).verdict, Verdict::kProved);
    EXPECT_THAT(Copies(WithCopies(before)), ElementsAre(16));
  }
}

TEST(CopyInsertionTest, KeepsTheBufferOfASendUntilItIsDone) {
  const Module module = Cured(R"(main {
    y = negate(s32[4] parameter(0))
    sent = send(y, after-all()), channel_id=1
    updated = dynamic-update-slice(y, s32[1] constant({9}), s32[] constant(0)), control-predecessors={sent}
    done = send-done(sent), channel_id=1, control-predecessors={updated}
    ROOT r = tuple(updated, done)
  })");
  EXPECT_THAT(Copies(module), ElementsAre(16));
}

TEST(CopyInsertionTest, SeparatesASendThatEndsInsideALoopFromItsOperand) {
  const Module module = Cured(Loop({"(s32[4], u32[], token[])", "s32[4]"}, R"(
    done = send-done(a), channel_id=1
    new = negate(b)
    sent = send(new, done), channel_id=1
    ROOT r = tuple(next, sent, new))") +
                              R"(
    ENTRY main {
      y = negate(s32[4] parameter(0))
      sent = send(y, after-all()), channel_id=1
      loop = while(tuple(s32[] constant(0), sent, y)), condition=test, body=body
      pending = get-tuple-element(loop), index=1
      done = send-done(pending), channel_id=1
      ROOT r = get-tuple-element(loop), index=2
    })");
  EXPECT_THAT(Copies(module, "main"), ElementsAre(4, 16));
}

TEST(CopyInsertionTest, UpdatesReceivedDataInPlaceOnlyAfterItsOtherReaders) {
  EXPECT_THAT(Copies(Cured(R"(main {
    started = (s32[4], u32[], token[]) recv(after-all()), channel_id=1
    received = recv-done(started), channel_id=1
    data = get-tuple-element(received), index=0
    ROOT r = tuple(dynamic-update-slice(data, s32[1] constant({9}), s32[] constant(0)), negate(data))
  })")),
              IsEmpty());
}

TEST(CopyInsertionTest, GivesAFusionThatReadsItsOwnTargetASecondParameter) {
  const Module module = Cured(R"(
    shift {
      x = s32[8] parameter(0)
      head = slice(x), slice={[0:7]}
      ROOT r = dynamic-update-slice(x, negate(head), s32[] constant(1))
    }
    ENTRY main { ROOT fused = fusion(negate(s32[8] parameter(0))), kind=kLoop, calls=shift })");
  EXPECT_EQ(Named(module, "fused").operand_count(), 2);
  EXPECT_THAT(Copies(module), ElementsAre(32));
}

TEST(CopyInsertionTest, KeepsASmallSliceInsteadOfCopyingItsLargeSource) {
  const Module module = Cured(R"(
    late {
      old = s32[1000] parameter(0)
      new = s32[1000] parameter(1)
      was = slice(old), slice={[3:5]}
      is = slice(new), slice={[3:5]}
      ROOT r = add(was, is)
    }
    ENTRY main {
      old = negate(s32[1000] parameter(0))
      new = dynamic-update-slice(old, s32[1] constant({9}), s32[] constant(3))
      fused = fusion(old, new), kind=kLoop, calls=late
      ROOT r = tuple(fused, new)
    })");
  EXPECT_THAT(Copies(module), IsEmpty());
  EXPECT_EQ(CountOps(module, Opcode::kSlice, "main"), 1);
}

TEST(CopyInsertionTest, RemovesGivenCopiesThatAreNeedless) {
  EXPECT_THAT(
      Copies(WithCopies(Parse("main { ROOT r = copy(negate(copy(s32[4] parameter(0)))) }"))),
      IsEmpty());
}

TEST(CopyInsertionTest, ExplainsWhichValuesWouldCollide) {
  const std::vector<CopyExplanation> copies = ExplainCopies(Cured(R"(main {
    old = negate(s32[4] parameter(0))
    updated = dynamic-update-slice(old, s32[1] parameter(1), s32[] parameter(2))
    ROOT sum = add(old, updated)
  })"));
  ASSERT_EQ(copies.size(), 1);
  EXPECT_EQ(copies[0].reason, "updated would overwrite old, which sum still reads");
}

}  // namespace
}  // namespace hlov
