#pragma once

#include "hlov/compiler/compile.h"

namespace hlov {

// Compiles with this pipeline, and fails if a step is refuted. The code is made from the very
// module and plan that were checked.
absl::StatusOr<Executable> CompileAndCheck(Module module, const Pipeline& pipeline,
                                           const CodeOptions& options);

}  // namespace hlov
