#pragma once

#include <vector>

#include "hlov/compiler/compile.h"

namespace hlov::cli {

// The whole hlov command. With passes of one's own, `opt` can run them, and `fuzz` tries just
// those.
int Main(int argc, char** argv, std::vector<Pass> own_passes = {});

}  // namespace hlov::cli
