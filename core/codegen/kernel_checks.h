// What the emitters take for granted, checked first so that a module they cannot run is an error.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov::codegen {

// Checks that ElementEmitter::EmitCall can inline a reducer, a comparator or the like.
absl::Status CheckCallable(const Computation& computation);

// Checks that a KernelBody can do the instruction or fusion.
absl::Status CheckKernel(Instruction& op);

}  // namespace hlov::codegen
