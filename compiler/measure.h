// What `hlov bench` reports.
#pragma once

#include "hlov/compiler/compile.h"
#include "hlov/core/runtime/timing.h"

namespace hlov {

// The sizes of the copy instructions in a module, each counted once however often it runs.
struct CopyBytes {
  int64_t total = 0;
  int64_t in_loops = 0;
};
CopyBytes CountCopyBytes(const Module& module);

struct Measurement {
  double compile_ms = 0;
  Timing run;
  int64_t temp_bytes = 0;
  CopyBytes copies;
};

// The time that `load` takes counts as compiling.
absl::StatusOr<Measurement> Measure(absl::FunctionRef<absl::StatusOr<Module>()> load,
                                    absl::Span<const Literal> arguments,
                                    const CompileOptions& options = {},
                                    const RunOptions& run_options = {});

}  // namespace hlov
