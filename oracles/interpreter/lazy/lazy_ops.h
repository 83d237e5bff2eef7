// The lazy form of each op on arrays. Each gives the leaves of the op's result.
#pragma once

#include "hlov/oracles/interpreter/lazy/combiner.h"
#include "hlov/oracles/interpreter/lazy/lazy_array.h"

namespace hlov {

// In lazy_maps.cc: the ops of which each element takes a fixed number of reads. Null for others.
LazyArray* LazyMap(LazyHeap& heap, const Instruction& op, const LazyArrays& operands);
// The same elements, all open.
LazyArray* LazyOpened(LazyHeap& heap, LazyArray* array);

// In lazy_folds.cc.
LazyArray* LazyProduct(LazyHeap& heap, const Instruction& dot_or_convolution,
                       const LazyArrays& operands);
// For reduce, reduce-window and map.
LazyArrays LazyReduce(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                      Combiner& combiner);

// In lazy_scatters.cc.
LazyArrays LazyScatter(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                       Combiner& combiner);
LazyArray* LazySelectAndScatter(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                                Combiner& select, Combiner& scatter);

// In lazy_blocks.cc: the ops that are computed a row at a time, or all at once.
LazyArrays LazySort(LazyHeap& heap, const Instruction& op, const LazyArrays& operands,
                    Combiner& less);
LazyArrays LazyWhole(LazyHeap& heap, const Instruction& op, const LazyArrays& operands);

}  // namespace hlov
