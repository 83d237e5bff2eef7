#include "hlov/core/analysis/in_place.h"

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class InPlaceRulesTest : public testing::Test {
 protected:
  const Instruction& Op(absl::string_view name) const { return Named(module_, name); }

  std::vector<std::string> ForwardedBy(absl::string_view name) const {
    std::vector<std::string> sources;
    for (const OperandLeaf& source : Forwarded(Op(name)))
      sources.push_back(source.In(Op(name)).ToString());
    return sources;
  }
  std::vector<std::string> UpdatesOf(absl::string_view name) const {
    std::vector<std::string> updates;
    for (const InPlaceUpdate& update : InPlaceUpdates(Op(name)))
      updates.push_back(absl::StrCat(update.leaf, " over ", update.target.In(Op(name)).ToString()));
    return updates;
  }
  bool CanTakeBufferOf(absl::string_view name, const std::vector<int>& operands) const {
    std::vector<OperandLeaf> holders;
    for (const int operand : operands) holders.push_back({.operand = operand});
    return CanWriteOver(Op(name), /*leaf=*/0, holders);
  }

  const Module module_ = Parse(R"(
    less {
      a = s32[] parameter(0) b = s32[] parameter(1) c = s32[] parameter(2) d = s32[] parameter(3)
      ROOT r = compare(a, b), direction=LT
    }
    updates_parameter {
      patch = s32[2] parameter(0)
      flat = s32[4] bitcast(s32[2,2] parameter(1))
      inner = dynamic-update-slice(flat, patch, s32[] constant(1))
      ROOT r = tuple(negate(patch), inner)
    }
    updates_temporary {
      ROOT r = dynamic-update-slice(negate(s32[4] parameter(0)), s32[1] constant({1}), s32[] constant(1))
    }
    mixes {
      back = reverse(s32[4] parameter(1)), dimensions={0}
      ROOT r = add(s32[4] parameter(0), back)
    }
    ENTRY main {
      x = s32[4] parameter(0)
      y = s32[4] parameter(1)
      short = s32[2] parameter(2)
      square = s32[2,2] parameter(3)
      pair = tuple(x, y)
      nested = tuple(short, pair)
      taken = get-tuple-element(nested), index=1
      shallow = copy(pair)
      deep = copy(x)
      sent = send(x, after-all()), channel_id=1
      gone = send-done(sent), channel_id=1
      updated = dynamic-update-slice(x, short, s32[] constant(1))
      in_place = fusion(short, square), kind=kLoop, calls=updates_parameter
      out_of_place = fusion(x), kind=kLoop, calls=updates_temporary
      mixed = fusion(x, y), kind=kLoop, calls=mixes
      matrix = f32[2,2] convert(square)
      solved = triangular-solve(matrix, matrix), left_side=true, lower=true, transpose_a=NO_TRANSPOSE
      sorted = sort(x, y), dimensions={0}, to_apply=less
      ROOT custom = s32[4] custom-call(x, y), custom_call_target="f", output_to_operand_aliasing={{}: (1, {})}
    })");
};

TEST_F(InPlaceRulesTest, ForwardsBuffersLeafByLeaf) {
  EXPECT_THAT(ForwardedBy("nested"), ElementsAre("short", "pair{0}", "pair{1}"));
  EXPECT_THAT(ForwardedBy("taken"), ElementsAre("nested{1,0}", "nested{1,1}"));
  EXPECT_THAT(ForwardedBy("shallow"), ElementsAre("pair{0}", "pair{1}"));
  EXPECT_THAT(ForwardedBy("deep"), IsEmpty());
  EXPECT_THAT(ForwardedBy("sent"), ElementsAre("x"));
  EXPECT_FALSE(OnlyForwards(Op("sent")));
}

TEST_F(InPlaceRulesTest, FindsTheUpdatesThatMustBeInPlace) {
  EXPECT_THAT(UpdatesOf("updated"), ElementsAre("0 over x"));
  EXPECT_THAT(UpdatesOf("custom"), ElementsAre("0 over y"));
  EXPECT_THAT(UpdatesOf("in_place"), ElementsAre("1 over square"));
  EXPECT_THAT(UpdatesOf("out_of_place"), IsEmpty());
  EXPECT_EQ(UpdateBehind(Op("in_place"), 0), nullptr);
  EXPECT_EQ(UpdateBehind(Op("in_place"), 1), &Op("inner"));
}

TEST_F(InPlaceRulesTest, EveryHolderOfABufferMustAllowTheWrite) {
  EXPECT_TRUE(CanTakeBufferOf("mixed", {0}));
  EXPECT_FALSE(CanTakeBufferOf("mixed", {1}));
  EXPECT_FALSE(CanTakeBufferOf("mixed", {0, 1}));
}

TEST_F(InPlaceRulesTest, ASortTakesOnlyTheBufferOfItsOwnOperand) {
  EXPECT_TRUE(CanTakeBufferOf("sorted", {0}));
  EXPECT_FALSE(CanTakeBufferOf("sorted", {1}));
  EXPECT_FALSE(CanTakeBufferOf("sorted", {0, 1}));
}

TEST_F(InPlaceRulesTest, ASolveTakesOnlyTheBufferOfItsRightHandSide) {
  EXPECT_TRUE(CanTakeBufferOf("solved", {1}));
  EXPECT_FALSE(CanTakeBufferOf("solved", {0}));
  EXPECT_FALSE(CanTakeBufferOf("solved", {0, 1}));
}

TEST_F(InPlaceRulesTest, AStagedOpTakesOnlyTheBufferThatItDeclares) {
  EXPECT_TRUE(CanTakeBufferOf("custom", {1}));
  EXPECT_FALSE(CanTakeBufferOf("custom", {0}));
}

// May the root of these stages lie over `x`?
bool StagesTakeBufferOfX(absl::string_view stages, bool is_in_order = true) {
  const Module module = Parse(absl::StrCat(
      Combiner("sum", "s32", "add"), "fused { x = s32[4,4] parameter(0) zero = s32[] parameter(1) ",
      stages, "} ENTRY main { ROOT f = fusion(s32[4,4] parameter(0), s32[] constant(0)), ",
      "kind=kCustom, calls=fused",
      is_in_order ? R"(, backend_config={"stages_in_order":true})" : "", "}"));
  return CanWriteOver(Named(module, "f"), /*leaf=*/0, {{.operand = 0}});
}

TEST(StagesInPlaceTest, TheLastReaderMayReplaceAnOperandThatAllReadByTheSameTiles) {
  constexpr const char* kRowsThenMap =
      "s = reduce(x, zero), dimensions={1}, to_apply=sum all = s32[4,4] broadcast(s), "
      "dimensions={0} ROOT r = subtract(x, all)";
  EXPECT_TRUE(StagesTakeBufferOfX(kRowsThenMap));
  EXPECT_FALSE(StagesTakeBufferOfX(kRowsThenMap, /*is_in_order=*/false));
}

TEST(StagesInPlaceTest, NoResultReplacesWhatIsStillToBeRead) {
  for (const char* stages : {
           // By a later stage.
           "d = not(x) s = reduce(x, zero), dimensions={1}, to_apply=sum ROOT r = tuple(d, s)",
           // By another tile of an earlier stage.
           "back = reverse(x), dimensions={0} ROOT r = not(back)",
           // By another iteration of the writer.
           "ROOT r = reverse(x), dimensions={1}",
           // To be copied out.
           "ROOT r = tuple(not(x), x)",
       })
    EXPECT_FALSE(StagesTakeBufferOfX(stages)) << stages;
}

}  // namespace
}  // namespace hlov
