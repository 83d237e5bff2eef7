#pragma once

#include "hlov/core/gpu/kernel_writer.h"

namespace hlov::gpu {

// One load, store or atomic of global or shared memory in a kernel.
struct MemoryAccess {
  llvm::Instruction* instruction;
  unsigned address_operand;
  llvm::Type* type;
  int64_t alignment;
  bool writes;
  bool atomic;
  llvm::Instruction* buffer;
  // The kernel writes to this buffer, or to one that overlaps it.
  bool contended = false;
};

// Splits the masked loads and stores of vectors, which a GPU lacks, and lists all accesses of all
// kernels.
absl::StatusOr<std::vector<MemoryAccess>> ListAccesses(llvm::Module& code);

}  // namespace hlov::gpu
