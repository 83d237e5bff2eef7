#include "hlov/compiler/compile.h"

#include <absl/strings/str_join.h>

#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/buffer_assignment.h"
#include "hlov/oracles/meaning/plain_form.h"
#include "hlov/passes/catalog.h"

namespace hlov {

std::vector<Pass> AllPasses(const CompileOptions& options) {
  PassOptions pass_options = MakeTarget(options.code)->pass_options();
  pass_options.layout.channels = options.channels;
  return PassCatalog(pass_options);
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
      "sequence-effects", "dynamic-padder", "call-inliner", "tuple-simplifier", "dce",
      "flatten-call-graph",
      // The second round cleans up after the loops and branches that the first one opened.
      "algsimp", "constant_folding", "simplify-conditional", "simplify-while-loops",
      "tuple-simplifier", "constant_folding", "op-expander", "algsimp", "cse",
      "while-loop-invariant-code-motion", "tuple-simplifier", "cse", "simplify-while-loops", "dce"};
  absl::c_copy(MakeTarget(options.code)->OwnPasses(), std::back_inserter(names));
  names.insert(names.end(), {"copy-insertion", "scheduler"});
  Pipeline pipeline = *PipelineOf(names, options);
  pipeline.assign_buffers = AssignBuffers;
  return pipeline;
}

absl::StatusOr<Lowered> Lower(Module module, const CompileOptions& options) {
  HLOV_RETURN_IF_ERROR(Verify(module));
  HLOV_RETURN_IF_ERROR(PrepareToCompile(module));
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  const Pipeline pipeline = PipelineFor(options);
  HLOV_RETURN_IF_ERROR(RunPasses(pipeline.passes, module));
  HLOV_ASSIGN_OR_RETURN(BufferPlan plan, pipeline.assign_buffers(module));
  return Lowered{std::move(module), std::move(plan)};
}

absl::StatusOr<Executable> BuildExecutable(const Module& module, const BufferPlan& plan,
                                           const CodeOptions& options) {
  HLOV_ASSIGN_OR_RETURN(CompiledModule compiled, MakeTarget(options)->Build(module, plan));
  return Executable::Create(std::move(compiled), options.backend);
}

absl::StatusOr<Executable> Compile(Module module, const CompileOptions& options) {
  // Without a driver, that is the error to give, and not one about compiling.
  HLOV_RETURN_IF_ERROR(MakeTarget(options.code)->CheckDevice());
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  return BuildExecutable(lowered.module, lowered.plan, options.code);
}

}  // namespace hlov
