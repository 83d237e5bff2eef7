#include "hlov/passes/simplify/reduce_splitter.h"

#include "hlov/proofs/values/equivalence.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using testing::ElementsAre;

Module Sum(absl::string_view type, absl::string_view sizes, absl::string_view dimensions,
           int initial = 0) {
  return Parse(absl::StrCat(Combiner("sum", type, "add"), "ENTRY main { ROOT r = reduce(", type,
                            sizes, " parameter(0), ", type, "[] constant(", initial,
                            ")), dimensions=", dimensions, ", to_apply=sum }"));
}

std::vector<std::string> ShapesOfReduces(const Module& before, bool may_round = true) {
  Module after = before.Clone();
  SplitReduces(after, {.min_elements = 1, .may_round = may_round});
  CheckOptions options;
  options.may_round = may_round;
  EXPECT_THAT(CheckEquivalence(before, after, options), testing::AnyOf(IsProved(), IsProvedReal()));
  std::vector<std::string> shapes;
  for (const Instruction* reduce : OpsOf(after, Opcode::kReduce))
    shapes.push_back(reduce->shape.ToStringWithoutLayouts());
  return shapes;
}

TEST(ReduceSplitterTest, CutsLongColumnsAndLoneRowsIntoChunks) {
  EXPECT_THAT(ShapesOfReduces(Sum("f32", "[512,20]", "{0}")), ElementsAre("f32[8,20]", "f32[20]"));
  EXPECT_THAT(ShapesOfReduces(Sum("f32", "[4096]", "{0}")), testing::Contains("f32[16]"));
}

TEST(ReduceSplitterTest, LeavesAShortMinorRunForLater) {
  EXPECT_THAT(ShapesOfReduces(Sum("f32", "[100,8,4]", "{0,2}")), ElementsAre("f32[8,4]", "f32[8]"));
}

TEST(ReduceSplitterTest, ChangesNoBitUnlessItMayRound) {
  EXPECT_THAT(ShapesOfReduces(Sum("f32", "[512,20]", "{0}"), /*may_round=*/false),
              ElementsAre("f32[20]"));
  EXPECT_THAT(ShapesOfReduces(Sum("s32", "[512,20]", "{0}"), /*may_round=*/false),
              testing::SizeIs(2));
}

TEST(ReduceSplitterTest, DoesNotCountAnInitialValueTwice) {
  EXPECT_THAT(ShapesOfReduces(Sum("s32", "[512,20]", "{0}", /*initial=*/1)),
              ElementsAre("s32[20]"));
}

}  // namespace
}  // namespace hlov
