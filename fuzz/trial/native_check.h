// The last part of a trial: runs the generated code, and compares it with the interpreter.
#pragma once

#include "hlov/fuzz/trial/trial.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov {

// The trace must have a plan. `expected` is the run of its input on the trial's inputs. The result
// has a failure, a reason why the two may rightly differ, or neither.
TrialResult CheckNativeCode(const Trial& trial, const Trace& trace, const Observation& expected);

}  // namespace hlov
