// Loads and stores of elements at a symbolic index.
//
// The offset of the index decides the instruction. If all lanes share it, the access is a scalar.
// If they lie a constant stride apart, it is one vector access, with a shuffle for a load of a
// small stride other than 1. Anything else is a gather or a scatter.
#pragma once

#include "hlov/core/codegen/guarded_index.h"
#include "hlov/core/codegen/ir_element.h"

namespace hlov::codegen {

struct IrArray {
  llvm::Value* address = nullptr;
  Shape shape;
  // Of the address, if more is known than that elements are aligned.
  int64_t alignment = 1;
};

// Neither touches memory for a lane that the scope's mask or the index's guard switches off.
IrElement Load(LoopNest& nest, const IrArray& array, const GuardedIndex& index);
void Store(LoopNest& nest, const IrArray& array, const GuardedIndex& index,
           const IrElement& element);

}  // namespace hlov::codegen
