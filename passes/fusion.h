#pragma once

#include <functional>

#include "hlov/core/ir/module.h"

namespace hlov {

struct FusionOptions {
  // Ops that the back end hands to a library, which needs their operands in memory. A library dot
  // can still add to an array, as an output fusion.
  std::function<bool(const Instruction&)> is_library_call;
};

// Groups instructions into kernels: loop and input fusions around a root, several loop fusions into
// one with several outputs, and `add(dot, x)` into an output fusion. Expects layouts to be
// assigned.
//
// It stays out of the way of updates in place. An update's target has a parameter of its own, and
// neither a small read of a buffer that is overwritten, nor a read of an update's target at another
// place, is fused into what follows it.
bool Fuse(Module& module, const FusionOptions& options = {});

}  // namespace hlov
