// Turns a scheduled module into LLVM IR: one entry function that holds the control flow and the
// small kernels, and a function for each kernel that runs on threads.
#pragma once

#include "hlov/core/codegen/element_ops.h"
#include "hlov/core/codegen/options.h"
#include "hlov/core/codegen/slice_map.h"

namespace llvm {
class Module;
}

namespace hlov::cpu {

// Gives the routines that the code calls.
absl::StatusOr<std::vector<RoutineSpec>> EmitProgram(const Module& module,
                                                     const codegen::SliceMap& slice_map,
                                                     const CodeOptions& options,
                                                     const codegen::EmitOptions& emit_options,
                                                     llvm::Module& code);

}  // namespace hlov::cpu
