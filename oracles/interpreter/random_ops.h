// Random numbers. The generators are from Salmon et al.,
// "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// The new state and the bits, arranged as XLA's CPU back end has them. The default is Philox.
Leaves EvaluateRandomBits(const Instruction& op, const Literal& state);

// HLO leaves the values open. hlov takes u64 words from Threefry at `state`, and works in f64.
Literal EvaluateRng(const Instruction& op, const Literal& state, const Literal& a,
                    const Literal& b);

// Rounds the magnitude up with a chance that is its fraction.
Literal EvaluateStochasticConvert(const Instruction& op, const Literal& operand,
                                  const Literal& random);

}  // namespace hlov
