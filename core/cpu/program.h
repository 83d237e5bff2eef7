// Turns a scheduled module into LLVM IR. There are three kinds of function:
//
//   i32 sequence(ptr state, ptr allocations)          instructions in order; zero if the run failed
//   void kernel(ptr allocations, i64 begin, i64 end)  pieces of a loop, for the thread pool
//   i8 comparator(ptr arrays, i64 left, i64 right)    for a sort
//
// The entry is a sequence. It holds all control flow and the small kernels inline, and calls
// further sequences only once it has grown large.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/codegen/slice_map.h"
#include "hlov/core/kernel/emit_options.h"

namespace llvm {
class Module;
}

namespace hlov::cpu {

// Gives the routines that the code calls, by their position in the list.
absl::StatusOr<std::vector<RoutineSpec>> EmitProgram(const Module& module,
                                                     const codegen::SliceMap& slices,
                                                     const CodeOptions& options,
                                                     const codegen::EmitOptions& emit_options,
                                                     llvm::Module& code);

}  // namespace hlov::cpu
