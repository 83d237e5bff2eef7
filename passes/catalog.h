// Every pass of hlov's, with its name and its contract.
#pragma once

#include "hlov/passes/fusion/fusion.h"
#include "hlov/passes/fusion/stage_fusion.h"
#include "hlov/passes/layout/layout_assignment.h"
#include "hlov/passes/pass.h"
#include "hlov/passes/simplify/reduce_splitter.h"

namespace hlov {

// What the passes need to know of a back end.
struct PassOptions {
  LayoutOptions layout;
  FusionOptions fusion;
  StageOptions stages;
  SplitOptions split;
};

std::vector<Pass> PassCatalog(const PassOptions& options);

}  // namespace hlov
