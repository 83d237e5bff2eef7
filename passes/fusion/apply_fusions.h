#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct FusionGroup {
  FusionKind kind = FusionKind::kLoop;
  // In order. An instruction may be in several groups.
  std::vector<Instruction*> members;
  // The members whose values the group writes to memory, in order.
  std::vector<Instruction*> outputs;
  bool has_stages_in_order = false;
};

// Replaces the outputs of each group by a fusion, and removes what is then dead.
void ApplyFusions(Computation& computation, const std::vector<FusionGroup>& groups,
                  const Effects& effects);

}  // namespace hlov
