// Orders that a radix sort can follow.
#pragma once

#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::codegen {

// True if the root of a sort's comparator is `key(left) < key(right)` or the same with `>`, for
// integers or in the total order of floats. Its first operand is then the key.
bool ComparesKeys(const Instruction& root);

// An unsigned integer of the same width, which is lower for a key that comes earlier in the order
// of kLt or kGt.
llvm::Value* ToAscendingBits(llvm::IRBuilderBase& builder, llvm::Value* key, ElementType type,
                             Direction direction);

}  // namespace hlov::codegen
