#pragma once

#include <string>
#include <vector>

#include "hlov/core/base/random.h"
#include "hlov/core/codegen/options.h"

namespace hlov {

// The target's own list, or any other that the contracts allow and that ends ready for a buffer
// plan. In those, the passes meet code that others would have cleaned up.
std::vector<std::string> DrawPasses(Random& random, const CodeOptions& options);

// The list for trying just these passes on modules that may have effects.
std::vector<std::string> OnlyPasses(std::vector<std::string> names);

}  // namespace hlov
