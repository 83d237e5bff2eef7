#include "hlov/core/analysis/trip_count.h"

#include <absl/strings/substitute.h>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

// `for (type i = start; i direction bound; i = next)`. In `next`, k is the constant `step`.
struct ForLoop {
  absl::string_view type = "s32";
  int64_t start = 0;
  absl::string_view direction = "LT";
  int64_t bound = 0;
  absl::string_view next = "add(i, k)";
  int64_t step = 1;
};

std::optional<int64_t> TripsOf(const ForLoop& loop) {
  const Module module = Parse(absl::Substitute(
      R"(test {
        i = get-tuple-element(($0[]) parameter(0)), index=0
        ROOT more = compare(i, $0[] constant($3)), direction=$2
      }
      body {
        i = get-tuple-element(($0[]) parameter(0)), index=0
        k = $0[] constant($5)
        ROOT out = tuple($4)
      }
      ENTRY main { ROOT loop = while(tuple($0[] constant($1))), condition=test, body=body })",
      loop.type, loop.start, loop.direction, loop.bound, loop.next, loop.step));
  return TripCount(*module.entry()->root());
}

TEST(TripCountTest, CountsInEachDirection) {
  EXPECT_EQ(TripsOf({.bound = 10, .step = 3}), 4);
  EXPECT_EQ(TripsOf({.direction = "LE", .bound = 9, .next = "add(k, i)", .step = 3}), 4);
  EXPECT_EQ(TripsOf({.start = 5, .direction = "GT", .next = "subtract(i, k)"}), 5);
  EXPECT_EQ(TripsOf({.start = 5, .direction = "GE", .step = -1}), 6);
  EXPECT_EQ(TripsOf({.direction = "EQ"}), 1);
  EXPECT_EQ(TripsOf({.direction = "NE", .bound = 9, .step = 3}), 3);
}

TEST(TripCountTest, NeedsNoStepForALoopThatNeverStarts) {
  EXPECT_EQ(TripsOf({.start = 7, .bound = 7, .next = "multiply(i, k)"}), 0);
  EXPECT_EQ(TripsOf({.start = 1, .bound = 7, .next = "multiply(i, k)", .step = 2}), std::nullopt);
  EXPECT_EQ(TripsOf({.bound = 7, .next = "subtract(k, i)"}), std::nullopt);
}

TEST(TripCountTest, GivesUpOnALoopThatWrapsAroundOrNeverEnds) {
  EXPECT_EQ(TripsOf({.type = "s8", .bound = 127}), 127);
  EXPECT_EQ(TripsOf({.type = "s8", .direction = "LE", .bound = 127}), std::nullopt);
  EXPECT_EQ(TripsOf({.type = "u8", .start = 3, .direction = "GE", .next = "subtract(i, k)"}),
            std::nullopt);
  EXPECT_EQ(TripsOf({.direction = "NE", .bound = 9, .step = 2}), std::nullopt);
  EXPECT_EQ(TripsOf({.bound = 9, .step = 0}), std::nullopt);
  EXPECT_EQ(TripsOf({.bound = 9, .step = -1}), std::nullopt);
}

TEST(TripCountTest, ASlotIsInvariantOnlyIfItComesBackInItsOwnPlace) {
  const Module module =
      Parse(Loop({"s32[]", "s32[]", "s32[]"}, "ROOT out = tuple(next, b, a, c)") + R"(
    ENTRY main { x = s32[] parameter(0) ROOT loop = while(tuple(x, x, x, x)), condition=test, body=body })");
  EXPECT_THAT(InvariantSlots(Named(module, "loop")),
              testing::ElementsAre(false, false, false, true));
  EXPECT_EQ(TripCount(Named(module, "loop")), std::nullopt);
}

}  // namespace
}  // namespace hlov
