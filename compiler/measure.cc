#include "hlov/compiler/measure.h"

#include "hlov/core/analysis/call_graph.h"

namespace hlov {
namespace {

void AddCopies(const Computation& computation, bool in_loop, CopyBytes& bytes) {
  for (const Instruction* op : computation.instructions()) {
    const Instruction& work = op->Is(Opcode::kFusion) ? *op->callee()->root() : *op;
    const int64_t size =
        work.Is(Opcode::kCopy) && work.shape.is_array() ? work.shape.byte_size() : 0;
    bytes.total += size;
    bytes.in_loops += in_loop ? size : 0;
    if (!IsControlFlow(*op)) continue;
    for (const Computation* callee : op->callees)
      AddCopies(*callee, in_loop || op->Is(Opcode::kWhile), bytes);
  }
}

}  // namespace

CopyBytes CountCopyBytes(const Module& module) {
  CopyBytes bytes;
  AddCopies(*module.entry(), /*in_loop=*/false, bytes);
  return bytes;
}

absl::StatusOr<Measurement> Measure(absl::FunctionRef<absl::StatusOr<Module>()> load,
                                    absl::Span<const Literal> arguments,
                                    const CompileOptions& options, const RunOptions& run_options) {
  const Stopwatch stopwatch;
  HLOV_ASSIGN_OR_RETURN(Module module, load());
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        BuildExecutable(lowered.module, lowered.plan, options.code));
  Measurement result{.compile_ms = stopwatch.milliseconds(),
                     .temp_bytes = lowered.plan.temporary_bytes(),
                     .copies = CountCopyBytes(lowered.module)};

  HLOV_ASSIGN_OR_RETURN(result.run, TimeRuns(executable, arguments, run_options));
  return result;
}

}  // namespace hlov
