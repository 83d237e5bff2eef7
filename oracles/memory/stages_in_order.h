// Where a fusion whose stages run in order can write a result over an operand. The iterations of
// element_order.h do not describe it, so any other overlap is a conflict.
//
// Such a fusion says so in its backend_config. It acts as if each of its instructions ended before
// the next began, so an operand is free from its last reader on:
//
//   x = f32[8] parameter(0)
//   s = f32[] reduce(x, 0)                   is done with x before d starts
//   d = f32[8] fusion(x, s), x[i] / s        reads x[i], and then writes d[i]
//   ROOT tuple(s, d)                         so d may lie over x
//
// That the generated code keeps this promise, whatever its tiles, is not checked here.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// True if the op is such a fusion, and this leaf of its result may have exactly the bytes of that
// operand.
bool StagesWorkInPlace(const Instruction& op, int leaf, int operand);

}  // namespace hlov
