#pragma once

#include <functional>
#include <string>

#include "hlov/core/ir/invariants.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// What a pass asks of a module, and what it promises. The default fits a rewrite that can run
// anywhere in a pipeline, so the checks that apply before it also apply after it.
struct Contract {
  Invariants needs = {Invariant::kEffectsSequenced};
  Invariants establishes;
  // If they held before.
  Invariants keeps = Invariants::AllBut({Invariant::kFlat, Invariant::kScheduled});
  // Otherwise it keeps floats bit for bit.
  bool may_round = false;
  // Each fusion that it makes must be safe in place on its own.
  bool forms_fusions = false;

  Invariants After(Invariants before) const { return (before & keeps) | establishes; }
};

struct Pass {
  std::string name;
  // Says whether it changed the module. Call it through the driver in pipeline.h, which sees to its
  // needs.
  std::function<absl::StatusOr<bool>(Module&)> run;
  Contract contract = {};
};

}  // namespace hlov
