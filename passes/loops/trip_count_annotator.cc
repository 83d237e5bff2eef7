#include "hlov/passes/loops/trip_count_annotator.h"

#include "hlov/core/analysis/trip_count.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {

bool AnnotateTripCounts(Module& module) {
  bool changed = false;
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kWhile)) continue;
      const std::optional<int64_t> trips = TripCount(*op);
      if (trips == AnnotatedTripCount(*op)) continue;
      SetAnnotatedTripCount(*op, trips);
      changed = true;
    }
  }
  return changed;
}

}  // namespace hlov
