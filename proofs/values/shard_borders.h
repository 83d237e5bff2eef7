// Where a shard_map begins, the sharding of the operand says which part each device gets. Anywhere
// else a sharding is a hint, and proofs ignore it.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Describes a change to the shardings that enter the modules' shard_maps, if there is one.
std::optional<std::string> FindShardBorderChange(const Module& before, const Module& after);

}  // namespace hlov
