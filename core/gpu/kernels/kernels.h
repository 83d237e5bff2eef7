// The kinds of kernel, one to a file. Each gives the steps that do its op or fusion.
#pragma once

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

// A thread for each element, or for a few neighbours. It can do any op that does not scatter.
Steps EmitLoop(ProgramWriter& program, Instruction& op);

// These give none if the op is not of their kind, or is better off as a loop.
std::optional<Steps> EmitAttention(ProgramWriter& program, Instruction& op);
std::optional<Steps> EmitTranspose(ProgramWriter& program, Instruction& op);
std::optional<Steps> EmitReduction(ProgramWriter& program, Instruction& op);
std::optional<Steps> EmitThinProduct(ProgramWriter& program, Instruction& op);
std::optional<Steps> EmitLargeWindows(ProgramWriter& program, Instruction& op);
std::optional<Steps> EmitScan(ProgramWriter& program, Instruction& op);

// For a fusion that IsStaged: a block for each tile.
absl::StatusOr<Steps> EmitStages(ProgramWriter& program, Instruction& fusion);
// Inside such a kernel, does the block's tile of a reduce in teams. False if it suits none.
bool EmitTileOfReduction(ProgramWriter& program, KernelWriter& kernel, Instruction& op,
                         int64_t tiles);

Steps EmitScatter(ProgramWriter& program, Instruction& op);

Steps EmitSort(ProgramWriter& program, Instruction& op, const SortSpec& spec);
// None unless the rows are long, and the comparator compares keys.
std::optional<Steps> EmitRadixSort(ProgramWriter& program, Instruction& op, const SortSpec& spec);
// The end of both. For each row and column of the results, `permutation` has the operands' column.
Steps EmitPermutedOperands(ProgramWriter& program, Instruction& sort, Region permutation,
                           const Shape& shape);

bool HasTopKKernels(const Instruction& op);
Steps EmitTopK(ProgramWriter& program, Instruction& op, const TopKSpec& spec);

Steps EmitFft(ProgramWriter& program, Instruction& op, const FftSpec& spec);
// How many terms those kernels sum for each element.
double StepsOfOwnFft(IntSpan lengths);

}  // namespace hlov::gpu
