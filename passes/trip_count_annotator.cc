#include "hlov/core/analysis/trip_count.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/clean_up.h"

namespace hlov {

bool AnnotateTripCounts(Module& module) {
  bool changed = false;
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      if (!op->Is(Opcode::kWhile)) continue;
      const std::optional<int64_t> trips = TripCount(*op);
      if (trips == AnnotatedTripCount(*op)) continue;
      op->attributes.Erase(attr::kBackendConfig.name);
      if (trips)
        op->attributes.Set({attr::kBackendConfig,
                            absl::StrCat(R"({"known_trip_count":{"n":")", *trips, R"("}})")});
      changed = true;
    }
  }
  return changed;
}

}  // namespace hlov
