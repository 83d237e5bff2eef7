// A staged fusion holds several kernels, its stages, and runs them all on one tile of rows before
// it turns to the next. What they pass to each other then stays in the cache, and is never whole.
//
// With T tiles, tile t of an array is the t-th of T equal parts of its memory, and tile t of a
// stage is that part of its iterations. T is legal if each stage's tile reads only the same tile of
// earlier stages. The legal counts are the divisors of one number, which these functions give.
//
// Example, a softmax of f32[6,100]:
//
//   top = f32[6] reduce(x)                    6 iterations
//   e = f32[6,100] fusion(x, top)             row i reads top[i]: 6 tiles in common with `top`
//   sum = f32[6] reduce(e)                    element i reads row i: 6 in common with `e`
//
// So it may run as 1, 2, 3 or 6 tiles. A reduce over the first dimension would allow only one.
#pragma once

#include "hlov/core/kernel/product_form.h"

namespace hlov {

// True for a fusion of kind kCustom in which every instruction is a stage or only passes one on.
bool IsStaged(const Instruction& op);

// True for a kernel that can run on a tile. It must not update in place, scatter or scan.
bool CanBeStage(const Instruction& op);

// The bytes of its result, or of an operand if that is larger.
int64_t LargestArray(const Instruction& stage);

// The most tiles into which the stage's iterations can be cut.
int64_t IterationTiles(Instruction& stage, const codegen::ProductTiling& tiling);
// The most for which each tile of the stage writes that tile of its results.
int64_t ResultTiles(Instruction& stage, const codegen::ProductTiling& tiling);
// For each operand, the most for which each tile of the stage reads only that tile of it.
IntList OperandTiles(Instruction& stage, const codegen::ProductTiling& tiling);
// A product packs its B again for each tile, which does not pay for a few rows.
int64_t MostTilesThatPay(Instruction& stage, const codegen::ProductTiling& tiling);

// The parts of a fusion that IsStaged.
struct StagedFusion {
  StagedFusion(const Instruction& fusion, const codegen::ProductTiling& tiling);

  std::vector<Instruction*> stages;
  // The results of stages that are no outputs.
  std::vector<Position> inner_arrays;
  // Every legal count divides this. It is one if an output is a parameter, or repeats another.
  int64_t most_tiles = 1;
};

// True if a fusion that IsStaged can write this leaf of its result into the buffer of that operand,
// with any legal count of tiles. In the softmax above, `e` could lie over `x`: it reads each
// element just before it replaces it, `top` is done with that tile by then, and `sum` does not need
// it.
bool StagesCanWriteOver(const Instruction& fusion, int leaf, int operand);

}  // namespace hlov
