#include "hlov/passes/measure.h"

#include <chrono>

#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/cpu/backend.h"

namespace hlov {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kWarmUpRuns = 2;
constexpr size_t kMinRuns = 11;
constexpr size_t kMaxRuns = 1001;
constexpr double kEnoughMs = 200;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void AddCopies(const Computation& computation, bool in_loop, CopyBytes& bytes) {
  for (const Instruction* op : computation.instructions()) {
    const Instruction& work = op->Is(Opcode::kFusion) ? *op->callee()->root() : *op;
    const int64_t size =
        work.Is(Opcode::kCopy) && work.shape.is_array() ? work.shape.byte_size() : 0;
    bytes.total += size;
    bytes.in_loops += in_loop ? size : 0;
    if (!Sequences(*op)) continue;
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
                                    const CompileOptions& options) {
  const Clock::time_point start = Clock::now();
  HLOV_ASSIGN_OR_RETURN(Module module, load());
  HLOV_ASSIGN_OR_RETURN(const Lowered lowered, Lower(std::move(module), options));
  HLOV_ASSIGN_OR_RETURN(const Executable executable,
                        cpu::BuildExecutable(lowered.module, lowered.plan, options.cpu));
  Measurement result{.compile_ms = MillisecondsSince(start),
                     .temp_bytes = lowered.plan.temporary_bytes(),
                     .copies = CountCopyBytes(lowered.module)};

  HLOV_ASSIGN_OR_RETURN(Workspace workspace, executable.NewWorkspace());
  std::vector<double> times;
  const Clock::time_point first_run = Clock::now();
  while (times.size() < kWarmUpRuns + kMinRuns ||
         (times.size() < kWarmUpRuns + kMaxRuns && MillisecondsSince(first_run) < kEnoughMs)) {
    HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
    const Clock::time_point run = Clock::now();
    HLOV_RETURN_IF_ERROR(executable.Execute(workspace));
    times.push_back(MillisecondsSince(run));
  }
  times.erase(times.begin(), times.begin() + kWarmUpRuns);
  absl::c_sort(times);
  result.run_ms = times[times.size() / 2];
  result.runs = static_cast<int>(times.size());
  return result;
}

}  // namespace hlov
