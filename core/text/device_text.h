// The spellings of devices: the groups of collectives, and shardings in XLA's and Shardy's syntax.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/text/scanner.h"

namespace hlov {

// These are all the groups {0,2} and {1,3}:
//
//   {{0,2},{1,3}}      [2,2]<=[2,2]T(1,0)      mesh['x'=2,'y'=2] {'x'}
//
// Any other spelling is only kept as text.
DeviceGroups ReadDeviceGroups(Scanner& in);

// How an array is cut into equal tiles, and which of them each device holds.
struct Tiling {
  static Tiling Whole(int64_t rank, int64_t devices);

  bool operator==(const Tiling&) const = default;

  // For each dimension.
  IntList tile_counts;
  // By device, the index of its tile.
  std::vector<IntList> tiles;
};

// The first device of its replica that has the same tile.
int64_t FirstHolder(const Tiling& tiling, int64_t device);

// One for each leaf of the op's result, from its `sharding`. Without one, each device holds all.
absl::StatusOr<std::vector<Tiling>> TilingsOf(const Instruction& op, int64_t devices);

// One for each leaf that crosses the border of a shard_map. Its tiles are the shards that the body
// sees, so axes of the mesh that the shard_map leaves to the partitioner cut nothing.
absl::StatusOr<std::vector<Tiling>> TilingsAtBorder(const Instruction& border, int64_t devices);

// The size of the mesh that a border names. A module need not have that in its header.
absl::StatusOr<int64_t> DevicesAtBorder(const Instruction& border);

}  // namespace hlov
