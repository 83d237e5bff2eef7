// Shrinks a failing module to a local minimum: one on which no single edit of shrinks.h gives a
// smaller module that still fails.
//
// The search is greedy. It applies an edit to a copy, removes what that left dead, and keeps the
// copy if it is valid, smaller, and still fails. It goes through all edits at all instructions
// until a whole round keeps nothing. The edits need not keep the meaning, since the failure is
// looked for anew each time. Each kept one lowers a measure of size, so the search ends.
//
// Say that a pass gets `multiply` wrong:
//
//   x = s32[8] parameter(0)
//   a = negate(x)   b = multiply(a, a)   c = add(b, x)   ROOT r = tuple(c, a)
//
//   edit                            still fails   leaves
//   keep only output 0              yes           ... c = add(b, x)   ROOT r = tuple(c)
//   make c the root, then b         yes           a = negate(x)   ROOT b = multiply(a, a)
//   make a the root                 no
//   turn b into a parameter         no
//   turn a into a parameter         yes           p = s32[8] parameter(0)   ROOT b = multiply(p, p)
//   shrink the dimension 8 to 1     yes           p = s32[1] parameter(0)   ROOT b = multiply(p, p)
#pragma once

#include "hlov/fuzz/reduce/shrinks.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {

// Shown each smaller finding that still fails, so that a reduction which is stopped loses nothing.
using ReduceProgress = std::function<void(const Finding&)>;

Specimen Reduce(Specimen specimen, FailureTest still_fails);

// Also drops passes and flags, and simplifies the inputs. It keeps the signature of the failure,
// and it is an error if the finding no longer shows that failure. One that names no culprit keeps
// the failure of its first run.
absl::StatusOr<Finding> ReduceFinding(Finding finding, TrialOptions options = {},
                                      const ReduceProgress& progress = nullptr);

// `command` is for the shell, and exits 0 while the failure is there. It runs in a new folder that
// holds the candidate as `file_name`. That path is its $1, and its last argument if it names
// neither. It is killed after ten times as long as it first took. `progress` gets only the module.
absl::StatusOr<Module> ReduceAgainstCommand(Module module, const std::string& file_name,
                                            const std::string& command,
                                            const ReduceProgress& progress = nullptr);

}  // namespace hlov
