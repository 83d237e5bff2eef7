// Turns a scheduled module into LLVM IR. The entry is a sequence:
//
//   i32 sequence(ptr state, ptr allocations)     instructions in order; zero if the run failed
//
// It holds all control flow and the small kernels inline, and calls further sequences only once it
// has grown large. The runtime calls the other kernels for it (kernel_functions.h).
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/codegen/slice_map.h"
#include "hlov/core/cpu/tuning.h"

namespace llvm {
class Module;
}

namespace hlov::cpu {

// Gives the routines that the code calls, by their position in the list.
absl::StatusOr<std::vector<RoutineSpec>> EmitProgram(const Module& module,
                                                     const codegen::SliceMap& slices,
                                                     const CodeOptions& options,
                                                     const Tuning& tuning, llvm::Module& code);

}  // namespace hlov::cpu
