// Where XLA's GPU kernels can write a result over an operand, although the iterations of
// element_order.h would conflict.
//
// Such a kernel runs one loop over positions in memory, for results of different shapes and for the
// input of its reductions alike. A thread loads an element before it stores at that position:
//
//   d = f32[8] subtract(x, y)       thread i loads x[i], adds its square to the sum,
//   s = f32[] reduce(d * d, 0)      and then stores d[i]
//   ROOT tuple(s, d)                so d may lie over x
//
// hlov's loops make no such promise, so this holds only for a module from XLA's GPU compiler.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// True if the op is a kLoop fusion of that compiler whose iteration i writes position i in memory
// of every result, whatever its shape. Only a fusion that gives nothing but updates runs over
// those.
bool IsXlaGpuLoopOverPositions(const Instruction& op);

// True if this leaf of the fusion's result may have exactly the bytes of that operand.
bool XlaGpuKernelWorksInPlace(const Instruction& fusion, int leaf, int operand);

}  // namespace hlov
