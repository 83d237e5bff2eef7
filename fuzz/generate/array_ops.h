// What the two files that generate array ops share.
#pragma once

#include "hlov/fuzz/generate/block.h"

namespace hlov::generator {

// An array of the pool with at least this rank, and with a type that the op accepts.
Instruction* Input(Block& b, int64_t min_rank, Opcode opcode = Opcode::kAdd);
IntList SomeDimensions(Random& random, int64_t rank);
IntList Shuffled(Random& random, int64_t rank);
IntList PartOf(Random& random, const Shape& shape);

// In windowed_ops.cc.
void Reduce(Block& b);
void ReduceWindow(Block& b);
void Dot(Block& b);
void Convolution(Block& b);
void Gather(Block& b);
Instruction* Scatter(Block& b, Instruction* target);
void SortOrTopK(Block& b);
void Map(Block& b);

}  // namespace hlov::generator
