#pragma once

#include "hlov/oracles/compare/runner.h"

namespace hlov {

// hlov's compiler for the CPU, as the checker's runner. It leaves out the algebraic and loop
// passes, so that a fault in one of those cannot hide itself.
Runner CompilerRunner();

}  // namespace hlov
