// A kernel that reads along one dimension and writes along another turns square blocks around in
// scratch memory, so that both its loads and its stores are whole vectors.
//
// Take `exp(transpose(x)) + y`, all row-major. Each block of the result is a piece. It first copies
// the block's columns, which are rows of x. It transposes that copy in registers, and then runs
// along the rows and emits the whole fusion, in which the transpose is now a plain load.
#pragma once

#include "hlov/core/cpu/kernel_memory.h"
#include "hlov/core/cpu/tuning.h"

namespace hlov::cpu {

struct TransposePlan {
  int64_t pieces() const { return Product(blocks); }
  int64_t scratch_bytes() const;
  std::string ToString() const;

  Shape space;
  codegen::TurnedArray turned;
  int64_t write_dimension = 0;
  int lanes = 1;
  // A multiple of the lanes.
  int64_t side = 1;
  // How many there are along each dimension. In all but two, a block has size one.
  IntList blocks;
};

// None if the op has nothing to turn, or too little.
std::optional<TransposePlan> PlanTranspose(Instruction& op, const Tuning& tuning);

void EmitTransposePiece(codegen::LoopNest& nest, Instruction& op, const TransposePlan& plan,
                        const codegen::EmitOptions& options, const KernelMemory& memory,
                        const codegen::Affine& piece);

}  // namespace hlov::cpu
