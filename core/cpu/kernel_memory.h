#pragma once

#include "hlov/core/codegen/kernel_body.h"

namespace hlov::cpu {

struct KernelMemory {
  codegen::ArrayLookup array_of;
  // The plan's scratch bytes, for this thread alone. Null if it has none.
  llvm::Value* scratch = nullptr;
};

}  // namespace hlov::cpu
