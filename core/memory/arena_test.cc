#include "hlov/core/memory/arena.h"

#include <gtest/gtest.h>

namespace hlov {
namespace {

TEST(ArenaTest, TakesTheSmallestGapThatFitsAndJoinsNeighbours) {
  Arena arena;
  for (const int64_t size : {30, 10, 20, 10}) arena.Allocate(size);
  arena.Free(0, 30);
  arena.Free(40, 20);
  EXPECT_EQ(arena.Allocate(15), 40);
  arena.Free(30, 10);
  EXPECT_EQ(arena.Allocate(40), 0);
  EXPECT_EQ(arena.Allocate(6), 70);
}

TEST(ArenaTest, JoinsAFreedRangeWithTheGapsOnBothSides) {
  Arena arena;
  for (const int64_t size : {10, 10, 10, 10}) arena.Allocate(size);
  arena.Free(0, 10);
  arena.Free(20, 10);
  arena.Free(10, 10);
  EXPECT_EQ(arena.Allocate(30), 0);
  EXPECT_EQ(arena.size(), 40);
}

TEST(ArenaTest, GrowsFromTheStartOfAGapAtItsEnd) {
  Arena arena;
  for (const int64_t size : {10, 10}) arena.Allocate(size);
  arena.Free(10, 10);
  EXPECT_EQ(arena.Allocate(25), 10);
  EXPECT_EQ(arena.size(), 35);
}

}  // namespace
}  // namespace hlov
