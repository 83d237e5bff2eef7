#include "hlov/passes/pipeline.h"

#include <absl/strings/str_join.h>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/cpu/backend.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/gpu/backend.h"
#include "hlov/core/gpu/library_calls.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/core/memory/scheduler.h"
#include "hlov/core/runtime/gpu/cuda.h"
#include "hlov/core/text/printer.h"
#include "hlov/passes/clean_up.h"
#include "hlov/passes/copy_insertion.h"
#include "hlov/passes/fusion.h"
#include "hlov/passes/licm.h"

namespace hlov {

std::vector<Pass> AllPasses(const CompileOptions& options) {
  const bool on_cpu = options.code.backend == Backend::kCpu;
  const LayoutOptions layout{[on_cpu, code = options.code](const Instruction& op) {
                               return on_cpu ? cpu::LayoutsRequiredBy(op, code)
                                             : gpu::LayoutsRequiredBy(op, code);
                             },
                             options.channels};
  const FusionOptions fusion{[on_cpu, code = options.code](const Instruction& op) {
    return on_cpu ? cpu::UsesLibrary(op, code) : gpu::UsesLibrary(op, code);
  }};
  return {
      {"sequence-effects", SequenceEffects},
      {"call-inliner", InlineCalls},
      {"flatten-call-graph", FlattenCallGraph},
      {"tuple-simplifier", SimplifyTuples},
      {"algsimp", SimplifyAlgebra},
      {"constant_folding", FoldConstants},
      {"simplify-conditional", SimplifyConditionals},
      {"simplify-while-loops", SimplifyLoops},
      {"op-expander",
       [fusion](Module& module) { return ExpandOps(module, fusion.is_library_call); }},
      {"cse", EliminateCommonSubexpressions},
      {"dce", EliminateDeadCode},
      {"while-loop-invariant-code-motion", HoistLoopInvariants},
      {"while-loop-trip-count-annotator", AnnotateTripCounts},
      {std::string(kLayoutAssignmentStep),
       [layout](Module& module) { return AssignLayouts(module, layout); }},
      {std::string(kFusionStep), [fusion](Module& module) { return Fuse(module, fusion); }},
      {std::string(kCopyInsertionStep), InsertCopies},
      {"scheduler", Schedule},
  };
}

absl::StatusOr<Pipeline> PipelineOf(absl::Span<const std::string> names,
                                    const CompileOptions& options,
                                    absl::Span<const Pass> own_passes) {
  std::vector<Pass> all = AllPasses(options);
  all.insert(all.begin(), own_passes.begin(), own_passes.end());
  Pipeline pipeline;
  for (const std::string& name : names) {
    const auto pass = absl::c_find_if(all, [&](const Pass& each) { return each.name == name; });
    if (pass == all.end()) {
      const auto show = [](std::string* out, const Pass& each) { *out += each.name; };
      return Invalid("there is no pass named ", name, "; the passes are ",
                     absl::StrJoin(all, ", ", show));
    }
    pipeline.passes.push_back(*pass);
  }
  return pipeline;
}

Pipeline PipelineFor(const CompileOptions& options) {
  std::vector<std::string> names = {
      "sequence-effects", "call-inliner", "tuple-simplifier", "dce", "flatten-call-graph",
      // The second round cleans up after the loops and branches that the first one opened.
      "algsimp", "constant_folding", "simplify-conditional", "simplify-while-loops",
      "tuple-simplifier", "constant_folding", "op-expander", "algsimp", "cse",
      "while-loop-invariant-code-motion", "tuple-simplifier", "cse", "simplify-while-loops", "dce"};
  // With a known count, the host need not wait for the GPU after each trip.
  if (options.code.backend != Backend::kCpu) names.emplace_back("while-loop-trip-count-annotator");
  names.insert(names.end(), {"layout-assignment", "fusion", "copy-insertion", "scheduler"});
  Pipeline pipeline = *PipelineOf(names, options);
  pipeline.assign_buffers = AssignBuffers;
  return pipeline;
}

absl::StatusOr<Trace> RunTraced(const Pipeline& pipeline, Module module) {
  Trace trace{.input = std::make_shared<Module>(module.Clone())};
  std::shared_ptr<const Module> latest = trace.input;
  std::string latest_text = pipeline.passes.empty() ? "" : ModuleText(module);
  for (const Pass& pass : pipeline.passes) {
    const absl::StatusOr<bool> claim = pass.run(module);
    HLOV_RETURN_IF_ERROR(Prefixed(claim.status(), pass.name, ": "));
    if (!Verify(module).ok()) {
      trace.steps.push_back({pass.name, std::make_shared<Module>(std::move(module))});
      return trace;
    }
    // A checker takes an unchanged step as proved, so that is not left to the pass's word.
    if (std::string text = ModuleText(module); text != latest_text) {
      if (!*claim)
        return absl::InternalError(pass.name + ": it changed the module, but said that it had not");
      latest = std::make_shared<Module>(module.Clone());
      latest_text = std::move(text);
    }
    trace.steps.push_back({pass.name, latest});
  }
  if (pipeline.assign_buffers) {
    HLOV_ASSIGN_OR_RETURN(trace.plan, pipeline.assign_buffers(*latest));
  }
  return trace;
}

absl::StatusOr<Lowered> Lower(Module module, const CompileOptions& options) {
  HLOV_RETURN_IF_ERROR(Verify(module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  const Pipeline pipeline = PipelineFor(options);
  for (const Pass& pass : pipeline.passes) HLOV_RETURN_IF_ERROR(pass.run(module).status());
  HLOV_ASSIGN_OR_RETURN(BufferPlan plan, pipeline.assign_buffers(module));
  return Lowered{std::move(module), std::move(plan)};
}

absl::StatusOr<CompiledModule> BuildCode(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options) {
  return options.backend == Backend::kCpu ? cpu::Build(module, plan, options)
                                          : gpu::Build(module, plan, options);
}

absl::StatusOr<Executable> Compile(Module module, const CompileOptions& options) {
  // Without a driver, that is the error to give, and not one about compiling.
  if (options.code.backend == Backend::kGpu) HLOV_RETURN_IF_ERROR(gpu::InstalledCuda().status());
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  HLOV_ASSIGN_OR_RETURN(CompiledModule compiled,
                        BuildCode(lowered.module, lowered.plan, options.code));
  return Executable::Create(std::move(compiled), options.code.backend);
}

}  // namespace hlov
