// The function through which the runtime learns a sort's order.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/kernel/emit_options.h"
#include "hlov/core/runtime/routines.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hlov::cpu {

// Most comparators are `key(left) < key(right)`, for integers or in the total order of floats. For
// those it gives a SortKey, and turns `spec` from a SortSpec into a KeySortSpec. For any other it
// gives a SortComparator.
llvm::Function* EmitSortFunction(const Instruction& sort, const codegen::EmitOptions& options,
                                 llvm::Module& code, RoutineSpec& spec);

}  // namespace hlov::cpu
