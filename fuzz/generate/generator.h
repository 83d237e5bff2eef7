#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/module.h"

namespace hlov {

struct GeneratorOptions {
  // Only what reaches XLA unchanged through jaxlib, and has one right result there: no layouts,
  // bitcasts, fusions, effects or tuple parameters, and floats only as small whole numbers.
  bool portable = false;
};

// A valid module that ends on every input. The same choices give the same module.
Module GenerateModule(Random& random, const GeneratorOptions& options = {});
Module GenerateModule(uint64_t seed);

// The seed of module `number` in a campaign.
uint64_t ModuleSeed(uint64_t campaign_seed, uint64_t number);

}  // namespace hlov
