// A fusion that reads a small slice of an array during or after an update of that array would cost
// a copy of the whole. Taken out of the fusion, the slice can run before the update instead.
//
//   new = dynamic-update-slice(old, ...)        new = dynamic-update-slice(old, ...)
//   fusion(old, new): add(slice(p0), ...)       was = slice(old)
//                                               fusion(new, was): add(p1, ...)
#pragma once

#include <vector>

#include "hlov/core/analysis/dataflow.h"

namespace hlov::copies {

struct LateSlices {
  Instruction* fusion = nullptr;
  // Instructions of the fused computation.
  InstructionList slices;
};

// `overwritten` is from OverwrittenValues.
std::vector<LateSlices> FindLateSlices(const Computation& computation, const Dataflow& dataflow,
                                       const std::vector<bool>& overwritten,
                                       const Effects& effects);

// Computes the slices outside the fusion, and passes them in. The caller restores the order.
void ExtractSlices(const LateSlices& late, const Effects& effects);

}  // namespace hlov::copies
