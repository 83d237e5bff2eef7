// Loads and stores of elements at a symbolic index.
//
// The offset of the index decides the instruction. If all lanes share it, the access is a scalar.
// If they lie a constant stride apart, it is one vector access, with a shuffle for a load of a
// small stride other than 1, or of any other known pattern. The rest are gathers and scatters.
#pragma once

#include "hlov/core/codegen/guarded_index.h"
#include "hlov/core/codegen/ir_element.h"

namespace hlov::codegen {

struct IrArray {
  llvm::Value* address = nullptr;
  Shape shape;
  // Of the address, if more is known than that elements are aligned.
  int64_t alignment = 1;
  // If not zero, a masked load of adjacent lanes also asks for the memory this far ahead.
  int64_t prefetch_bytes = 0;
};

enum class CacheLevel : uint8_t { kFirst, kSecond };
// Any address will do, since this cannot fault.
void Prefetch(llvm::IRBuilderBase& builder, llvm::Value* address, int64_t bytes, CacheLevel level);

// Neither touches memory for a lane that the scope's mask or the index's guard switches off.
IrElement Load(LoopNest& nest, const IrArray& array, const GuardedIndex& index);
void Store(LoopNest& nest, const IrArray& array, const GuardedIndex& index,
           const IrElement& element);

}  // namespace hlov::codegen
