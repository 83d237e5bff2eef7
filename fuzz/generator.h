#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/ir/random.h"

namespace hlov {

// A valid module that ends on every input. The same choices give the same module.
Module GenerateModule(Random& random);
Module GenerateModule(uint64_t seed);

// The seed of module `number` in a campaign.
uint64_t ModuleSeed(uint64_t campaign_seed, uint64_t number);

}  // namespace hlov
