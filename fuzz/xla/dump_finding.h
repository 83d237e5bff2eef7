#pragma once

#include "hlov/core/text/dump.h"
#include "hlov/fuzz/trial/finding.h"

namespace hlov {

// A finding that runs the dump's first module on XLA, with the flags that the dump was made with.
// It does not yet say what fails. Without inputs, it gets drawn ones.
absl::StatusOr<Finding> FindingFromDump(const DumpedModule& dump, std::optional<Leaves> inputs);

}  // namespace hlov
