#include "hlov/fuzz/generate/rewrite_pairs.h"
#include "hlov/fuzz/trial/rewrite_mutants.h"
#include "hlov/proofs/values/equivalence.h"
#include "hlov/proofs/values/proof_attempt.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {

void PrintTo(const RewritePair& pair, std::ostream* out) { *out << pair.name; }

namespace {

using enum ElementType;

class RewritesTest : public testing::TestWithParam<RewritePair> {};

TEST_P(RewritesTest, IsProvedAtAnySizeAndOnlyAsStronglyAsItHolds) {
  const RewritePair& pair = GetParam();
  for (const ElementType type : {kS32, kF32}) {
    if (!IsStatedFor(pair, type)) continue;
    for (const IntList& sizes : {IntList{3, 4, 5}, IntList{1000, 1536, 4099}}) {
      const PairText text = Instantiate(pair, type, sizes);
      SCOPED_TRACE(text.before + text.after);
      const Module before = Parse(text.before);
      const Module after = Parse(text.after);
      const auto is_proved = [&](FloatModel floats) {
        return ProveOnDemand(before, after, {}, NanEquality::kAllAlike, floats).status.is_proved();
      };
      EXPECT_EQ(is_proved(FloatModel::kBits), !NeedsReals(pair, type));
      if (IsFloat(type)) EXPECT_TRUE(is_proved(FloatModel::kReals));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Catalog, RewritesTest,
                         testing::ValuesIn(RewritePairs().begin(), RewritePairs().end()),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(RewriteMutantsTest, NoneThatIsProvedIsWrong) {
  Random random(1);
  std::map<Verdict, int> counts;
  for (int i = 0; i < 400; ++i) {
    const RewriteMutant mutant = CheckRewriteMutant({.solver_budget = 100'000}, random);
    EXPECT_EQ(mutant.contradiction, std::nullopt) << mutant.mutation;
    ++counts[mutant.verdict];
  }
  EXPECT_GT(counts[Verdict::kProved], 10);
  EXPECT_GT(counts[Verdict::kProvedReal], 5);
  EXPECT_GT(counts[Verdict::kUnknown], 200);
}

Judgement Judge(absl::string_view before, absl::string_view after, bool may_round) {
  const auto module = [](absl::string_view root) {
    return Parse(absl::StrCat(Combiner("sum", "f32", "add"), R"(ENTRY main {
      x = f32[64] parameter(0) y = f32[64] parameter(1) at = s32[8,1] parameter(2)
      three = f32[64] broadcast(f32[] constant(3)), dimensions={} )",
                              root, "}"));
  };
  return OrDie(CheckEquivalence(module(before), module(after), {.may_round = may_round}));
}

TEST(ProvedRealTest, IsGivenOnlyToAStepThatMayRound) {
  const char* before = "ROOT r = add(add(x, y), three)";
  const char* after = "ROOT r = add(x, add(y, three))";
  EXPECT_EQ(Judge(before, after, /*may_round=*/true).verdict, Verdict::kProvedReal);
  EXPECT_THAT(Judge(before, after, /*may_round=*/false), IsRefuted());
  EXPECT_THAT(Judge("ROOT r = add(x, y)", "ROOT r = subtract(y, negate(x))", /*may_round=*/true),
              IsProved());
}

TEST(ProvedRealTest, AllowsAFoldedConstantOneRoundingAndNoMore) {
  const auto times = [](const char* number) {
    return absl::StrCat("c = f32[64] broadcast(f32[] constant(", number,
                        ")), dimensions={} ROOT r = multiply(x, c)");
  };
  EXPECT_EQ(Judge("ROOT r = divide(x, three)", times("0.333333343"), /*may_round=*/true).verdict,
            Verdict::kProvedReal);
  EXPECT_GT(Judge("ROOT r = divide(x, three)", times("0.3333334"), /*may_round=*/true).verdict,
            Verdict::kProvedReal);
  EXPECT_GT(Judge(times("0.333333313"), times("0.333333343"), /*may_round=*/true).verdict,
            Verdict::kProvedReal);
}

TEST(ProvedRealTest, DoesNotCoverALostTestForNan) {
  EXPECT_THAT(Judge("p = compare(x, x), direction=EQ ROOT r = select(p, x, three)",
                    "ROOT r = copy(x)", /*may_round=*/true),
              IsRefuted());
}

TEST(PromisesTest, MayBeDroppedButNotAdded) {
  const std::string plain = R"(u = slice(y), slice={[0:8]}
    ROOT r = scatter(x, at, u), update_window_dims={}, inserted_window_dims={0},
        scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)";
  const std::string unique = plain + ", unique_indices=true";
  EXPECT_THAT(Judge(unique, plain, /*may_round=*/false), IsProved());
  EXPECT_GT(Judge(plain, unique, /*may_round=*/true).verdict, Verdict::kProvedReal);
}

TEST(PromisesTest, AnInitialValueThatIsNoIdentityStaysInItsFold) {
  EXPECT_GT(Judge("s = reduce(x, f32[] constant(0)), dimensions={0}, to_apply=sum ROOT r = add(s, "
                  "f32[] constant(5))",
                  "ROOT r = reduce(x, f32[] constant(5)), dimensions={0}, to_apply=sum",
                  /*may_round=*/true)
                .verdict,
            Verdict::kProvedReal);
}

// With no test beside the proof, which could hide a false one.
bool IsProvedAlone(absl::string_view common, absl::string_view before, absl::string_view after,
                   FloatModel floats = FloatModel::kBits) {
  return ProveOnDemand(Parse(absl::StrCat(common, before, "}")),
                       Parse(absl::StrCat(common, after, "}")), {}, NanEquality::kAllAlike, floats)
      .status.is_proved();
}

TEST(PromisesTest, AboutPartsDoNotCoverTheWhole) {
  const std::string common = Combiner("sum", "s32", "add") + R"(
    last { a = s32[] parameter(0) ROOT b = s32[] parameter(1) }
    ENTRY main {
      x = s32[8] parameter(0) at = s32[4,1] parameter(1) u = s32[4] parameter(2)
      at0 = slice(at), slice={[0:2], [0:1]}
      at1 = slice(at), slice={[2:4], [0:1]}
      u0 = slice(u), slice={[0:2]}
      u1 = slice(u), slice={[2:4]}
  )";
  const auto merges = [&](absl::string_view how) {
    const std::string attributes = absl::StrCat(
        ", inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, ", how);
    return IsProvedAlone(common,
                         absl::StrCat("s = scatter(x, at0, u0)", attributes,
                                      " ROOT r = scatter(s, at1, u1)", attributes),
                         "ROOT r = scatter(x, at, u)" + attributes);
  };
  EXPECT_TRUE(merges("to_apply=sum"));
  EXPECT_FALSE(merges("to_apply=sum, unique_indices=true"));
  EXPECT_FALSE(merges("to_apply=last"));

  const auto reverses = [&](absl::string_view promise) {
    const std::string attributes = absl::StrCat(
        ", collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1}",
        promise);
    return IsProvedAlone(
        common,
        absl::StrCat("g = gather(x, at)", attributes, " ROOT r = reverse(g), dimensions={0}"),
        "back = reverse(at), dimensions={0} ROOT r = gather(x, back)" + attributes);
  };
  EXPECT_TRUE(reverses(""));
  EXPECT_FALSE(reverses(", indices_are_sorted=true"));
  EXPECT_FALSE(
      IsProvedAlone(common, "s = slice(x), slice={[7:8]} ROOT r = s32[] reshape(s)",
                    "ROOT r = reduce(x, s32[] constant(0)), dimensions={0}, to_apply=last"));
}

TEST(LoopSummariesTest, DoNotTakeWhatVariesByTripForOneValue) {
  const auto proves_rows_equal = [](absl::string_view body) {
    const std::string common = absl::StrCat(
        Combiner("sum", "s32", "add"), "f { x = s32[] parameter(0) ROOT r = multiply(x, x) }",
        Loop({"s32[100]"},
             absl::StrCat(body, " ROOT r = tuple(next, dynamic-update-slice(a, row, i))"),
             /*trips=*/100),
        "ENTRY main { zero = s32[] constant(0) zeros = s32[100] broadcast(zero), dimensions={}");
    return IsProvedAlone(common, "ROOT r = s32[1] broadcast(zero), dimensions={}", R"(
        w = while(tuple(zero, zeros)), condition=test, body=body
        v = get-tuple-element(w), index=1
        seventh = slice(v), slice={[7:8]}
        second = slice(v), slice={[2:3]}
        ROOT r = subtract(seventh, second))");
  };
  EXPECT_TRUE(proves_rows_equal("row = s32[1] constant({5})"));
  EXPECT_FALSE(
      proves_rows_equal(R"(c = call(i), to_apply=f, tomorrow="yes" row = s32[1] reshape(c))"));
  EXPECT_FALSE(proves_rows_equal(R"(
      zeros = s32[100] broadcast(s32[] constant(0)), dimensions={}
      at = s32[100,1] iota(), iota_dimension=0
      all = s32[100] broadcast(i), dimensions={}
      dead = scatter(zeros, at, all), inserted_window_dims={0}, scatter_dims_to_operand_dims={0},
          index_vector_dim=1, to_apply=sum
      old = dynamic-slice(a, i), dynamic_slice_sizes={1}
      row = add(old, s32[1] reshape(i)))"));
}

TEST(ProvedRealTest, VagueCoefficientsNeitherJoinExactOnesNorVanish) {
  EXPECT_FALSE(IsProvedAlone(R"(main {
      x = f32[] parameter(0) p = pred[] parameter(1)
      big = multiply(x, f32[] constant(16777216))
      vague = subtract(add(big, multiply(x, f32[] constant(201))), big))",
                             " ROOT r = select(p, vague, multiply(x, f32[] constant(200)))",
                             " ROOT r = select(p, vague, multiply(x, f32[] constant(202)))",
                             FloatModel::kReals));
  std::string squares =
      "main { x = bf16[] parameter(0) v0 = multiply(x, bf16[] constant(1.0078125))";
  for (int i = 0; i < 9; ++i)
    absl::StrAppend(&squares, " v", i + 1, " = multiply(v", i, ", v", i, ")");
  EXPECT_FALSE(IsProvedAlone(squares, " ROOT r = copy(v9)", " ROOT r = bf16[] constant(0)",
                             FloatModel::kReals));
}

TEST(ProvedRealTest, AnInfinityDoesNotCancel) {
  EXPECT_FALSE(
      IsProvedAlone("main { x = f32[] parameter(0) y = f32[] parameter(1) m = f32[] constant(-inf)",
                    " ROOT r = compare(add(x, m), add(y, m)), direction=LT",
                    " ROOT r = compare(x, y), direction=LT", FloatModel::kReals));
}

TEST(FormulasTest, TheTopKCallIsAStableSortCutShort) {
  const auto is_proved = [](absl::string_view direction) {
    return IsProvedAlone(absl::StrCat(R"(order {
        a = f32[] parameter(0) b = f32[] parameter(1) i = s32[] parameter(2) j = s32[] parameter(3)
        ROOT r = compare(a, b), type=TOTALORDER, direction=)",
                                      direction, R"( }
      ENTRY main { x = f32[4000] parameter(0))"),
                         R"(
        i = s32[4000] iota(), iota_dimension=0
        s = sort(x, i), dimensions={0}, is_stable=true, to_apply=order
        g = get-tuple-element(s), index=1
        ROOT r = slice(g), slice={[0:4]})",
                         R"(
        t = (f32[4], s32[4]) custom-call(x), custom_call_target="TopK", called_computations={order}
        ROOT r = get-tuple-element(t), index=1)");
  };
  EXPECT_TRUE(is_proved("GT"));
  EXPECT_FALSE(is_proved("LT"));
}

TEST(FormulasTest, AVeryDeepOneIsGivenUp) {
  std::string chain = Combiner("sum", "f32", "add") +
                      "ENTRY main { x = f32[64] parameter(0) s0 = f32[] parameter(1)";
  constexpr int kLinks = 280;
  for (int i = 0; i < kLinks; ++i)
    absl::StrAppend(&chain, " s", i + 1, " = reduce(x, s", i, "), dimensions={0}, to_apply=sum");
  EXPECT_FALSE(
      IsProvedAlone(chain, absl::StrCat(" ROOT r = copy(s", kLinks, ")"), " ROOT r = copy(s0)"));
}

}  // namespace
}  // namespace hlov
