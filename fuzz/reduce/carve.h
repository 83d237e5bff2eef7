// Cuts the part that fails out of a whole model, in a number of tries that grows with the logarithm
// of its size. The reducer's small edits would need thousands.
//
// The entry's instructions are a list. Bisection finds the shortest prefix that still fails, with
// the values that leave it as outputs, and then the shortest suffix of that, with the values that
// enter it as arguments. Those arguments are the values of the real run, so the failure sees what
// it saw:
//
//   a = f(x)  b = g(a)  c = wrong(b)  d = h(c)     becomes     b = parameter(0)  ROOT c = wrong(b)
//
// A loop that remains is replaced by one trip, if that fails, and otherwise emptied slot by slot.
#pragma once

#include "hlov/fuzz/reduce/specimen.h"

namespace hlov {

// The specimen must have inputs.
Specimen Carve(Specimen specimen, FailureTest still_fails);

}  // namespace hlov
