// Passes as data, the order in which each target runs them, and the compiler's entry points.
#pragma once

#include <functional>

#include "hlov/core/codegen/options.h"
#include "hlov/core/ir/trace.h"
#include "hlov/core/runtime/executable.h"
#include "hlov/passes/layout_assignment.h"

namespace hlov {

struct CompileOptions {
  CodeOptions code;
  // Modules that talk over channels agree on layouts if they are compiled with the same table.
  ChannelLayouts* channels = nullptr;
};

struct Pass {
  std::string name;
  // Says whether it changed the module.
  std::function<absl::StatusOr<bool>(Module&)> run;
};

struct Pipeline {
  std::vector<Pass> passes;
  // Makes the buffer plan, if the passes leave the module ready for one.
  std::function<absl::StatusOr<BufferPlan>(const Module&)> assign_buffers;
};

std::vector<Pass> AllPasses(const CompileOptions& options = {});
// A name may also be that of one of `own_passes`, which comes before any of hlov's.
absl::StatusOr<Pipeline> PipelineOf(absl::Span<const std::string> names,
                                    const CompileOptions& options = {},
                                    absl::Span<const Pass> own_passes = {});
// All that the options' back end needs.
Pipeline PipelineFor(const CompileOptions& options = {});

// Runs the passes and keeps the module after each. If a pass leaves a module that the verifier
// rejects, the trace ends with that one, for a checker to blame.
absl::StatusOr<Trace> RunTraced(const Pipeline& pipeline, Module module);

// A module that is ready for a back end.
struct Lowered {
  Module module;
  BufferPlan plan;
};
absl::StatusOr<Lowered> Lower(Module module, const CompileOptions& options = {});

// Runs the options' back end.
absl::StatusOr<CompiledModule> BuildCode(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options);

// HLO in, native code out.
absl::StatusOr<Executable> Compile(Module module, const CompileOptions& options = {});

}  // namespace hlov
