// Which buffers a scheduled instruction touches when it runs. Both back ends ask this of each one.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov::codegen {

// True if the op needs a kernel or a routine, and false if it only names buffers. Not for control
// flow.
bool NeedsCode(const Instruction& op);

// The leaves of the operands and then of the result, which is how routines take them.
std::vector<Position> OperandsAndResults(Instruction& op);

// The leaves to fill with zeros. As in the interpreter, those are the context word of a send or a
// receive, and the data that has yet to arrive.
std::vector<Position> ZeroedLeaves(Instruction& op);

}  // namespace hlov::codegen
