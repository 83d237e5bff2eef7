// Turns a scheduled module and its buffer plan into LLVM IR: one entry function that holds the
// control flow and the small kernels, and a function for each kernel that runs on threads.
#pragma once

#include "hlov/core/cpu/options.h"
#include "hlov/core/runtime/executable.h"

namespace llvm {
class Module;
}

namespace hlov::cpu {

// An EntryFunction.
inline constexpr const char* kEntrySymbol = "hlov_entry";

absl::StatusOr<ExecutableLayout> EmitProgram(const Module& module, const BufferPlan& plan,
                                             const Options& options, int vector_lanes,
                                             llvm::Module& code);

}  // namespace hlov::cpu
