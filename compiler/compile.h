// The order in which the passes run, and the compiler's entry points.
#pragma once

#include "hlov/compiler/target.h"
#include "hlov/core/runtime/executable.h"
#include "hlov/passes/layout/layout_assignment.h"
#include "hlov/passes/pipeline.h"

namespace hlov {

struct CompileOptions {
  CodeOptions code;
  // Modules that talk over channels agree on layouts if they are compiled with the same table.
  ChannelLayouts* channels = nullptr;
};

// Each of hlov's passes, set up for the options' target.
std::vector<Pass> AllPasses(const CompileOptions& options = {});
// A name may also be that of one of `own_passes`, which comes before any of hlov's.
absl::StatusOr<Pipeline> PipelineOf(absl::Span<const std::string> names,
                                    const CompileOptions& options = {},
                                    absl::Span<const Pass> own_passes = {});
// All that the options' target needs.
Pipeline PipelineFor(const CompileOptions& options = {});

// A module that is ready for a back end.
struct Lowered {
  Module module;
  BufferPlan plan;
};
absl::StatusOr<Lowered> Lower(Module module, const CompileOptions& options = {});

// Generates the code for a lowered module, and loads it.
absl::StatusOr<Executable> BuildExecutable(const Module& module, const BufferPlan& plan,
                                           const CodeOptions& options);

// HLO in, native code out.
absl::StatusOr<Executable> Compile(Module module, const CompileOptions& options = {});

}  // namespace hlov
