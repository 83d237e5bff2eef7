#include "hlov/passes/layout/layout_assignment.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/printer.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

Module LaidOut(const Module& module, const LayoutOptions& options = {}) {
  Module after =
      AfterProvedPass(module, {"layout-assignment",
                               [&](Module& each) { return AssignLayouts(each, options); },
                               {.needs = {Invariant::kFlat}}});
  EXPECT_THAT(VerifyLayouts(after), IsOk());
  return after;
}
Module LaidOut(absl::string_view text, const LayoutOptions& options = {}) {
  return LaidOut(Parse(text), options);
}

std::string ShapeOf(const Module& module, absl::string_view name) {
  return Named(module, name).shape.ToString();
}

constexpr const char* kColumnMajor = "s32[2,3]{0,1}";
constexpr const char* kRowMajor = "s32[2,3]{1,0}";

std::string Header(absl::string_view parameters, absl::string_view result) {
  return absl::StrCat("HloModule m, entry_computation_layout={(", parameters, ")->", result, "}\n");
}

TEST(LayoutAssignmentTest, SpreadsTheEntrysLayoutsWithoutCopies) {
  const Module module = LaidOut(Header(kColumnMajor, kColumnMajor) +
                                "main { y = negate(s32[2,3] parameter(0)) ROOT z = not(y) }");
  EXPECT_EQ(ShapeOf(module, "y"), kColumnMajor);
  EXPECT_EQ(CountOps(module, Opcode::kCopy), 0);
}

TEST(LayoutAssignmentTest, CopiesOnceWhereNeighboursCannotAgree) {
  EXPECT_EQ(CountOps(LaidOut(Header(kColumnMajor, kRowMajor) +
                             "main { ROOT z = not(negate(s32[2,3] parameter(0))) }"),
                     Opcode::kCopy),
            1);
}

TEST(LayoutAssignmentTest, ChoosesAndReportsEntryLayoutsThatAreUnset) {
  const std::string body = "main { ROOT z = negate(s32[2,3] parameter(0)) }";
  EXPECT_EQ(
      LaidOut(Header(kColumnMajor, "s32[2,3]") + body).declared_entry_layout->result.ToString(),
      kColumnMajor);
  EXPECT_EQ(LaidOut(Header("s32[2,3]", kColumnMajor) + body)
                .declared_entry_layout->parameters[0]
                .ToString(),
            kColumnMajor);
  EXPECT_EQ(LaidOut(Header("s32[2,3]", "s32[2,3]") + body).declared_entry_layout->result.ToString(),
            kRowMajor);
}

TEST(LayoutAssignmentTest, KeepsTheLayoutsOfFeeds) {
  const Module module = LaidOut(R"(main {
    fed = (s32[2,3]{0,1}, token[]) infeed(after-all())
    data = get-tuple-element(fed), index=0
    after = get-tuple-element(fed), index=1
    ROOT out = outfeed(negate(data), after), outfeed_shape=s32[2,3]{1,0}
  })");
  EXPECT_EQ(Named(module, "fed").shape.element(0).ToString(), kColumnMajor);
  EXPECT_EQ(Named(module, "out").operand_shape(0).ToString(), kRowMajor);
}

TEST(LayoutAssignmentTest, CustomCallsAreRowMajorUnlessTheySayOtherwise) {
  const Module module = LaidOut(Header(kColumnMajor, kColumnMajor) + R"(main {
    plain = s32[2,3]{0,1} custom-call(s32[2,3] parameter(0)), custom_call_target="f"
    ROOT picky = s32[2,3]{0,1} custom-call(plain), custom_call_target="g", operand_layout_constraints={s32[2,3]{0,1}}
  })");
  EXPECT_EQ(Named(module, "plain").operand_shape(0).ToString(), kRowMajor);
  EXPECT_EQ(ShapeOf(module, "plain"), kRowMajor);
  EXPECT_EQ(Named(module, "picky").operand_shape(0).ToString(), kColumnMajor);
  EXPECT_EQ(ShapeOf(module, "picky"), kColumnMajor);
}

TEST(LayoutAssignmentTest, TopKGetsRowMajorData) {
  const Module module = LaidOut(
      Header("f32[2,3]{0,1}", "(f32[2,2]{0,1}, s32[2,2]{0,1})") +
      R"(main { ROOT top = (f32[2,2], s32[2,2]) custom-call(f32[2,3] parameter(0)), custom_call_target="TopK" })");
  EXPECT_EQ(Named(module, "top").operand_shape(0).ToString(), "f32[2,3]{1,0}");
}

TEST(LayoutAssignmentTest, KeepsBothSidesOfAGivenBitcast) {
  const Module module = LaidOut(Header(kColumnMajor, "s32[3,2]{0,1}") + R"(main {
    y = s32[2,3]{1,0} negate(s32[2,3] parameter(0))
    ROOT cast = s32[3,2]{1,0} bitcast(y)
  })");
  EXPECT_EQ(Named(module, "cast").operand_shape(0).ToString(), kRowMajor);
  EXPECT_EQ(ShapeOf(module, "cast"), "s32[3,2]{1,0}");
}

constexpr const char* kNeedsColumns =
    R"(s32[2,3]{0,1} custom-call(x), custom_call_target="f", operand_layout_constraints={s32[2,3]{0,1}})";

TEST(LayoutAssignmentTest, LetsACalleesLayoutsFlowOutToItsCaller) {
  const Module module = LaidOut(absl::StrCat(
      Header("s32[2,3]", "s32[2,3]"), "callee { x = s32[2,3] parameter(0) ROOT r = ", kNeedsColumns,
      "} ENTRY main { given = s32[2,3] parameter(0) ROOT called = call(given), to_apply=callee }"));
  EXPECT_EQ(ShapeOf(module, "given"), kColumnMajor);
  EXPECT_EQ(ShapeOf(module, "called"), kColumnMajor);
  EXPECT_EQ(CountOps(module, Opcode::kCopy), 0);
}

// The example at the top of layout_assignment.cc.
TEST(LayoutAssignmentTest, CopiesInTheCallerAndSpreadsFromTheCalleesResult) {
  const Module module =
      LaidOut(absl::StrCat(Header(kRowMajor, "s32[3,2]{1,0}"),
                           "f { x = s32[2,3] parameter(0) ROOT c = ", kNeedsColumns, R"(}
    ENTRY main {
      n = negate(s32[2,3] parameter(0))
      y = call(n), to_apply=f
      ROOT t = transpose(y), dimensions={1,0}
    })"));
  EXPECT_EQ(ShapeOf(module, "n"), kRowMajor);
  EXPECT_EQ(Named(module, "y").operand(0)->opcode, Opcode::kCopy);
  EXPECT_EQ(Named(module, "t").opcode, Opcode::kBitcast);
  EXPECT_EQ(CountOps(module, Opcode::kCopy), 1);
}

TEST(LayoutAssignmentTest, GivesANestedLoopStateTheLayoutThatItsBodyNeeds) {
  const Module module =
      LaidOut(Header(kRowMajor, "(s32[], (s32[2,3]{1,0}, s32[2,3]{1,0}))") +
              Loop({"(s32[2,3], s32[2,3])"},
                   absl::StrCat(R"(
    kept = get-tuple-element(a), index=0
    x = get-tuple-element(a), index=1
    new = )",
                                kNeedsColumns, " ROOT r = tuple(next, tuple(negate(kept), new))")) +
              R"(
    ENTRY main { p = s32[2,3] parameter(0) ROOT loop = while(tuple(s32[] constant(0), tuple(p, p))), condition=test, body=body })");
  EXPECT_EQ(ShapeOf(module, "loop"), "(s32[], (s32[2,3]{1,0}, s32[2,3]{0,1}))");
  EXPECT_EQ(CountOps(module, Opcode::kCopy, "body"), 0);
}

TEST(LayoutAssignmentTest, ReconcilesBranchesThatDisagree) {
  const Module module =
      LaidOut(absl::StrCat("columns { x = s32[2,3] parameter(0) ROOT r = ", kNeedsColumns, R"(}
    rows { ROOT r = s32[2,3] custom-call(s32[2,3] parameter(0)), custom_call_target="g" }
    ENTRY main { x = s32[2,3] parameter(0) ROOT c = conditional(s32[] parameter(1), x, x), branch_computations={columns, rows} })"));
  const Instruction& choice = Named(module, "c");
  EXPECT_EQ(choice.callees[0]->root()->shape, choice.callees[1]->root()->shape);
  EXPECT_EQ(CountOps(module, Opcode::kCopy, "rows"), 1);
}

TEST(LayoutAssignmentTest, GivesTheBackEndWhatItNeeds) {
  const Module before =
      Parse(Header("f32[64,64]{0,1}", "(f32[64,64]{0,1}, f32[64,64]{0,1}, c64[64,33]{0,1})") + R"(
    less { ROOT r = compare(f32[] parameter(0), f32[] parameter(1)), direction=LT, type=TOTALORDER }
    ENTRY main {
      x = f32[64,64] parameter(0)
      product = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      sorted = sort(x), dimensions={1}, to_apply=less
      spectrum = fft(x), fft_type=RFFT, fft_length={64}
      ROOT r = tuple(product, sorted, spectrum)
    })");
  const Module after = AfterProvedPass(before, "layout-assignment");
  // A tiled product takes any layouts, so it needs no copy.
  EXPECT_EQ(Named(after, "product").operand(0), &Named(after, "x"));
  for (const char* name : {"sorted", "spectrum"}) {
    EXPECT_EQ(Named(after, name).operand_shape(0).ToString(), "f32[64,64]{1,0}") << name;
    EXPECT_EQ(Named(after, name).shape.minor_to_major(), Shape::RowMajor(2)) << name;
  }
}

TEST(LayoutAssignmentTest, FusionBodiesTakeTheirLayoutsFromTheFusion) {
  const Module module = LaidOut(Header("(s32[2,3]{0,1})", kColumnMajor) + R"(
    fused { inner = (s32[2,3]) parameter(0) taken = get-tuple-element(inner), index=0 ROOT negated = negate(taken) }
    ENTRY main { ROOT f = fusion((s32[2,3]) parameter(0)), kind=kLoop, calls=fused })");
  EXPECT_EQ(ShapeOf(module, "taken"), kColumnMajor);
  EXPECT_EQ(ShapeOf(module, "negated"), kColumnMajor);
}

TEST(LayoutAssignmentTest, KeepsTheMeaningOfABitcastConvertThatChangesRank) {
  ExpectCodeMatchesInterpreter(
      Parse(Header(kRowMajor, "s8[2,3,4]{0,1,2}") +
            "main { ROOT r = s8[2,3,4] bitcast-convert(s32[2,3] parameter(0)) }"));
  ExpectCodeMatchesInterpreter(
      Parse(Header("s8[2,3,4]{1,2,0}", kColumnMajor) +
            "main { ROOT r = s32[2,3] bitcast-convert(s8[2,3,4] parameter(0)) }"));
}

TEST(LayoutAssignmentTest, TurnsTransposesAndReshapesIntoBitcastsWhereItCan) {
  const std::string body =
      "main { t = transpose(s32[2,3] parameter(0)), dimensions={1,0} ROOT r = s32[6] reshape(t) }";
  EXPECT_EQ(CountOps(LaidOut(Header(kColumnMajor, "s32[6]{0}") + body), Opcode::kBitcast), 2);
  EXPECT_EQ(CountOps(LaidOut(Header(kRowMajor, "s32[6]{0}") + body), Opcode::kBitcast), 1);
}

TEST(LayoutAssignmentTest, UndoesTheCopiesOfAnEarlierRun) {
  Module module = LaidOut(Header(kColumnMajor, "(s32[2,3]{1,0})") +
                          "main { ROOT r = tuple(negate(s32[2,3] parameter(0))) }");
  ASSERT_EQ(CountOps(module, Opcode::kCopy), 1);
  EXPECT_EQ(CountOps(LaidOut(module), Opcode::kCopy), 1);
  module.declared_entry_layout->result =
      Shape::Tuple({module.declared_entry_layout->parameters[0]});
  const Module again = LaidOut(module);
  EXPECT_EQ(CountOps(again, Opcode::kCopy), 0);
  EXPECT_EQ(CountOps(again, Opcode::kTuple), 1);
}

std::string Receiver(absl::string_view layout, absl::string_view attributes = "") {
  return absl::StrCat(
      Header("", layout), "main { started = (", layout,
      ", u32[], token[]) recv(after-all()), channel_id=7", attributes,
      " done = recv-done(started), channel_id=7 ROOT r = get-tuple-element(done), index=0 }");
}

std::string Sender(absl::string_view data) {
  return absl::StrCat(Header(kRowMajor, "token[]"), "main { x = s32[2,3] parameter(0) sent = send(",
                      data,
                      ", after-all()), channel_id=7 ROOT done = send-done(sent), channel_id=7 }");
}

TEST(LayoutAssignmentTest, ASendThatDisagreesWithItsChannelGetsOneCopy) {
  ChannelLayouts channels;
  LaidOut(Receiver(kColumnMajor), {.channels = &channels});
  for (const char* data : {"x", "s32[2,3]{1,0} copy(x)"}) {
    const Module module = LaidOut(Sender(data), {.channels = &channels});
    EXPECT_EQ(Named(module, "sent").operand_shape(0).ToString(), kColumnMajor);
    EXPECT_EQ(CountOps(module, Opcode::kCopy), 1);
  }
}

TEST(LayoutAssignmentTest, ReceivesChooseTheLayoutOfAChannelFirst) {
  ChannelLayouts channels;
  LaidOut(Header(kRowMajor, kColumnMajor) + R"(main {
    sent = send(s32[2,3] parameter(0), after-all()), channel_id=7
    gone = send-done(sent), channel_id=7
    started = (s32[2,3], u32[], token[]) recv(gone), channel_id=7
    done = recv-done(started), channel_id=7
    ROOT r = get-tuple-element(done), index=0
  })",
          {.channels = &channels});
  EXPECT_EQ(channels.at(7).ToString(), kColumnMajor);
}

TEST(LayoutAssignmentTest, AConflictAtAReceiveIsAnErrorThatChangesNothing) {
  ChannelLayouts channels;
  LaidOut(Sender("x"), {.channels = &channels});
  Module module = Parse(Receiver(kColumnMajor, ", is_host_transfer=true"));
  const std::string text = ModuleText(module);
  EXPECT_THAT(AssignLayouts(module, {.channels = &channels}),
              FailsWith("the buffer started{0} must have both the layouts {0,1} and {1,0}"));
  EXPECT_EQ(ModuleText(module), text);
  EXPECT_EQ(channels.at(7).ToString(), kRowMajor);
}

TEST(LayoutAssignmentTest, TheFinalCheckCatchesAConstraintThatDoesNotHold) {
  Module module =
      Parse(Header(kRowMajor, kRowMajor) + "main { ROOT r = negate(s32[2,3] parameter(0)) }");
  int asked = 0;
  // A back end that asks for nothing in the two rounds, and for something afterwards.
  const auto fickle = [&](const Instruction& op) -> std::optional<RequiredLayouts> {
    if (!op.Is(Opcode::kNegate) || ++asked <= 2) return std::nullopt;
    return RequiredLayouts{{}, op.shape.WithLayout({0, 1})};
  };
  EXPECT_THAT(AssignLayouts(module, {fickle}), FailsWith("lacks the layouts"));
}

}  // namespace
}  // namespace hlov
