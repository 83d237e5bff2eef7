// Regions in messages.
#pragma once

#include "hlov/proofs/values/regions/region_checker.h"

namespace hlov {

// Such as `add.3 (add from model.py:12)`.
std::string DescribeRegion(const LocatedRegion& located);
// That of the region's value, or else the last one that its ops have. Empty if none has one.
std::string SourceLineOf(const LocatedRegion& located);

// One line, without layouts and metadata, and cut short if it is long.
std::string BriefText(const Instruction& op);
// Both sides, as a few lines each.
std::string RegionText(const RegionPair& region);

}  // namespace hlov
