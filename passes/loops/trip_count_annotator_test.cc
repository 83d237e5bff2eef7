#include "hlov/passes/loops/trip_count_annotator.h"

#include "hlov/core/analysis/trip_count.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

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

TEST(TripCountAnnotatorTest, RoundsUpAndGivesUpWhereTheCounterWrapsOrIsUnknown) {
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

Module LoopThatClaimsNineTrips(absl::string_view start) {
  return Parse(absl::StrCat(Loop({"s32[]"}, "ROOT r = tuple(next, a)", /*trips=*/3), R"(ENTRY main {
    x = s32[] parameter(0)
    ROOT loop = while(tuple()",
                            start, R"(, x)), condition=test, body=body,
      backend_config={"known_trip_count":{"n":"9"}}
  })"));
}

TEST(TripCountAnnotatorTest, CorrectsAWrongCount) {
  Module module = LoopThatClaimsNineTrips(/*start=*/"s32[] constant(0)");
  EXPECT_TRUE(AnnotateTripCounts(module));
  EXPECT_EQ(AnnotatedTripCount(Named(module, "loop")), 3);
  EXPECT_FALSE(AnnotateTripCounts(module));
}

TEST(TripCountAnnotatorTest, DropsACountThatItCannotWorkOut) {
  Module module = LoopThatClaimsNineTrips(/*start=*/"x");
  EXPECT_TRUE(AnnotateTripCounts(module));
  EXPECT_EQ(AnnotatedTripCount(Named(module, "loop")), std::nullopt);
}

}  // namespace
}  // namespace hlov
