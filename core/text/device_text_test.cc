#include "hlov/core/text/device_text.h"

#include <absl/strings/substitute.h>

#include "hlov/testing/matchers.h"
#include "hlov/testing/modules.h"

namespace hlov {
namespace {

using Lists = std::vector<IntList>;

std::optional<Lists> Groups(absl::string_view text) {
  Scanner in(text, "");
  return ReadDeviceGroups(in).groups;
}

TEST(DeviceTextTest, ReadsEverySpellingOfGroups) {
  const Lists columns = {{0, 2}, {1, 3}};
  EXPECT_EQ(Groups("{{0,2},{1,3}}"), columns);
  EXPECT_EQ(Groups("[2,2]<=[2,2]T(1,0)"), columns);
  EXPECT_EQ(Groups("mesh['x'=2,'y'=2] {'x'}"), columns);
  EXPECT_EQ(Groups("mesh['x'=2,'y'=2] {'y'}"), (Lists{{0, 1}, {2, 3}}));
  EXPECT_EQ(Groups("mesh['x'=2,'y'=2] {'y','x'}"), (Lists{{0, 2, 1, 3}}));
  EXPECT_EQ(Groups("[1,4]<=[4]"), (Lists{{0, 1, 2, 3}}));
  EXPECT_EQ(Groups("{}"), Lists());
}

TEST(DeviceTextTest, GuessesNothingAboutOtherSpellings) {
  EXPECT_EQ(Groups("[2,2]<=[3]"), std::nullopt);
  EXPECT_EQ(Groups("mesh['x'=2] {'z'}"), std::nullopt);
}

absl::StatusOr<std::vector<Tiling>> Tilings(absl::string_view sharding) {
  const Module module =
      Parse(absl::Substitute("main { ROOT x = f32[4,6] parameter(0), sharding=$0 }", sharding));
  return TilingsOf(*module.entry()->root(), /*devices=*/4);
}

TEST(DeviceTextTest, AShardingSaysWhichTileEachDeviceHolds) {
  EXPECT_EQ(OrDie(Tilings("{devices=[2,2]<=[2,2]T(1,0)}"))[0].tiles,
            (Lists{{0, 0}, {1, 0}, {0, 1}, {1, 1}}));
  EXPECT_EQ(OrDie(Tilings("{devices=[4,1]3,2,1,0}"))[0].tiles,
            (Lists{{3, 0}, {2, 0}, {1, 0}, {0, 0}}));
  EXPECT_EQ(OrDie(Tilings("{replicated}"))[0].tile_counts, (IntList{1, 1}));

  const Tiling halves = OrDie(Tilings("{devices=[1,2,2]<=[4] last_tile_dim_replicate}"))[0];
  EXPECT_EQ(halves.tiles, (Lists{{0, 0}, {0, 0}, {0, 1}, {0, 1}}));
  EXPECT_EQ(FirstHolder(halves, 3), 2);
}

TEST(DeviceTextTest, RefusesAShardingForOtherDevices) {
  EXPECT_FALSE(Tilings("{devices=[2,1]<=[2]}").ok());
  EXPECT_FALSE(Tilings("{devices=[4,1]0,0,1,2}").ok());
}

}  // namespace
}  // namespace hlov
