// Which buffer each access to memory in a kernel goes to.
//
// Buffers are parts of one arena, or come from a table, so LLVM cannot tell them apart. Every
// address is therefore derived from an instruction that is marked with its buffer's region. From
// the marks, the PTX gets its read-only loads, and the simulator its bounds and race checks.
#pragma once

#include "hlov/core/runtime/cuda/program.h"

namespace llvm {
class Instruction;
class Module;
class Type;
}  // namespace llvm

namespace hlov::gpu {

inline constexpr unsigned kGlobalAddressSpace = 1;
inline constexpr unsigned kSharedAddressSpace = 3;

// void (ptr counter, i64 blocks). The PTX and the simulation each give it its meaning.
inline constexpr const char* kGridBarrier = "hlov_grid_barrier";

// For shared memory the offset is negative: it counts back from the end of the block's.
void MarkAsBuffer(llvm::Instruction& address, Region region);
Region RegionOfBuffer(const llvm::Instruction& buffer);

// One load, store or atomic of global or shared memory.
struct MemoryAccess {
  llvm::Instruction* instruction = nullptr;
  unsigned address_operand = 0;
  llvm::Type* type = nullptr;
  int64_t alignment = 1;
  bool writes = false;
  bool atomic = false;
  // The marked instruction that the address is derived from.
  llvm::Instruction* buffer = nullptr;
  // The kernel writes to this buffer, or to one that overlaps it.
  bool contended = false;
};

// Splits the masked loads and stores of vectors, which a GPU lacks, and lists all accesses of all
// kernels.
absl::StatusOr<std::vector<MemoryAccess>> ListAccesses(llvm::Module& code);

}  // namespace hlov::gpu
