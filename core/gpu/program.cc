// Turns a scheduled module into steps, and picks the kind of kernel for each instruction.

#include "hlov/core/analysis/stages.h"
#include "hlov/core/codegen/kernel_checks.h"
#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/codegen/op_buffers.h"
#include "hlov/core/gpu/backend.h"
#include "hlov/core/gpu/counts.h"
#include "hlov/core/gpu/kernels/kernels.h"
#include "hlov/core/gpu/libraries/library_calls.h"
#include "hlov/core/gpu/libraries/library_steps.h"
#include "hlov/core/gpu/merging/merge_launches.h"

namespace hlov::gpu {
namespace {

class StepEmitter {
 public:
  StepEmitter(const Module& module, ProgramWriter& writer) : effects_(module), writer_(writer) {}

  absl::StatusOr<Steps> Emit(const Computation& computation) {
    Steps steps;
    for (Instruction* op : computation.instructions()) {
      for (const Position leaf : codegen::ZeroedLeaves(*op)) {
        steps.push_back({.kind = Step::Kind::kZero, .regions = {writer_.RegionOf(leaf)}});
      }
      HLOV_ASSIGN_OR_RETURN(Steps own, EmitInstruction(*op));
      absl::c_move(own, std::back_inserter(steps));
      writer_.ReleaseScratch();
      const size_t kernels = writer_.program().kernels.size();
      if (kernels > work_.size()) work_.resize(kernels, codegen::EstimateWork(*op));
    }
    return steps;
  }

  // By kernel.
  const std::vector<double>& work() const { return work_; }

 private:
  absl::StatusOr<Steps> EmitInstruction(Instruction& op) {
    if (op.Is(Opcode::kCall)) return Emit(*op.callee());
    if (op.Is(Opcode::kConditional)) return EmitConditional(op);
    if (op.Is(Opcode::kWhile)) return EmitWhile(op);
    if (op.Is(Opcode::kRngState)) {
      return Steps{{.kind = Step::Kind::kRngState,
                    .numbers = {op[attr::kDelta]},
                    .regions = {writer_.RegionOf({&op, 0})}}};
    }
    if (!codegen::NeedsCode(op)) return Steps();

    const CodeOptions& options = writer_.options();
    if (const Instruction* dot = op.Is(Opcode::kFusion) ? DotOfEpilogue(op, options) : nullptr)
      return WithFallback(op, EmitMatmul(writer_, op, *dot));
    if (UsesLibrary(op, options)) return EmitLibraryCall(op);

    const auto required_by = [&](const Instruction& each) {
      return LayoutsRequiredBy(each, options);
    };
    HLOV_ASSIGN_OR_RETURN(const std::optional<RoutineSpec> routine,
                          codegen::RoutineFor(op, required_by));
    return routine ? EmitRoutine(op, *routine) : EmitKernels(op);
  }

  absl::StatusOr<Steps> EmitLibraryCall(Instruction& op) {
    HLOV_RETURN_IF_ERROR(
        codegen::CheckLayouts(op, LayoutsRequiredBy(op, writer_.options()).value()));
    if (op.Is(Opcode::kDot)) return WithFallback(op, EmitMatmul(writer_, op, op));
    if (op.Is(Opcode::kConvolution)) return WithFallback(op, EmitCudnn(writer_, op));
    if (op.Is(Opcode::kFft)) return EmitCufft(writer_, op);
    if (op.Is(Opcode::kCholesky)) return EmitCholesky(writer_, op);
    return EmitTriangularSolve(writer_, op);
  }

  // The library of the last step may have no algorithm for these sizes on the GPU at hand.
  absl::StatusOr<Steps> WithFallback(Instruction& op, Steps steps) {
    HLOV_ASSIGN_OR_RETURN(Steps without_library, EmitKernels(op));
    steps.back().sequences.push_back(std::move(without_library));
    return steps;
  }

  // Gives the step a sequence for each computation.
  absl::StatusOr<Steps> WithSequences(Step step, absl::Span<Computation* const> computations) {
    for (const Computation* computation : computations) {
      HLOV_ASSIGN_OR_RETURN(Steps sequence, Emit(*computation));
      step.sequences.push_back(std::move(sequence));
    }
    return Steps{std::move(step)};
  }

  absl::StatusOr<Steps> EmitConditional(const Instruction& op) {
    const Region selector = writer_.RegionOf({op.operand(0), 0});
    return WithSequences({.kind = Step::Kind::kBranch, .regions = {selector}}, op.callees);
  }

  absl::StatusOr<Steps> EmitWhile(const Instruction& loop) {
    // With a known count, the host need not wait for the condition after each trip.
    const std::optional<int64_t> trips = AnnotatedTripCount(loop);
    if (trips && *trips >= 0 && !effects_.In(*loop.condition())) {
      return WithSequences({.kind = Step::Kind::kRepeat, .numbers = {*trips}}, {loop.body()});
    }
    const Region condition = writer_.RegionOf({loop.condition()->root(), 0});
    return WithSequences({.kind = Step::Kind::kWhile, .regions = {condition}}, loop.callees);
  }

  // What the CPU's runtime does for an FFT, a sort or a topk is generated code here.
  absl::StatusOr<Steps> EmitRoutine(Instruction& op, const RoutineSpec& routine) {
    if (const auto* fft = std::get_if<FftSpec>(&routine)) return EmitFft(writer_, op, *fft);
    if (const auto* top_k = std::get_if<TopKSpec>(&routine)) return EmitTopK(writer_, op, *top_k);
    if (const auto* sort = std::get_if<SortSpec>(&routine)) {
      HLOV_RETURN_IF_ERROR(codegen::CheckCallable(*op.callee()));
      if (std::optional<Steps> steps = EmitRadixSort(writer_, op, *sort)) return *std::move(steps);
      return EmitSort(writer_, op, *sort);
    }
    std::vector<CallSpec>& routines = writer_.program().routines;
    Step step{.kind = Step::Kind::kHost, .index = static_cast<int>(routines.size())};
    routines.emplace_back(std::get<HostSpec>(routine));
    for (const Position position : codegen::OperandsAndResults(op)) {
      step.regions.push_back(writer_.RegionOf(position));
    }
    return Steps{std::move(step)};
  }

  absl::StatusOr<Steps> EmitKernels(Instruction& op) {
    if (IsStaged(op)) return EmitStages(writer_, op);
    HLOV_RETURN_IF_ERROR(codegen::CheckKernel(op));
    if (codegen::IsScatterLike(codegen::RootOf(op))) return EmitScatter(writer_, op);
    for (const auto emit : {EmitAttention, EmitReduction, EmitThinProduct, EmitScan,
                            EmitLargeWindows, EmitTranspose}) {
      if (std::optional<Steps> steps = emit(writer_, op)) return *std::move(steps);
    }
    return EmitLoop(writer_, op);
  }

  Effects effects_;
  ProgramWriter& writer_;
  std::vector<double> work_;
};

}  // namespace

absl::StatusOr<CompiledModule> EmitProgram(const Module& module, const BufferPlan& plan,
                                           const CodeOptions& options, llvm::Module& code) {
  HLOV_ASSIGN_OR_RETURN(const codegen::SliceMap slices, codegen::SliceMap::Create(module, plan));
  ProgramWriter writer(slices, options, code);
  StepEmitter emitter(module, writer);
  HLOV_ASSIGN_OR_RETURN(writer.program().steps, emitter.Emit(*module.entry()));
  for (const Kernel& kernel : writer.program().kernels) {
    if (kernel.blocks > std::numeric_limits<int32_t>::max())
      return Unsupported("the kernel ", kernel.name, " needs ", kernel.blocks,
                         " blocks, which is more than a grid has");
  }
  writer.program().thread_steps = MostStepsOfThread(writer.program().steps, writer.thread_steps());
  HLOV_RETURN_IF_ERROR(MergeLaunches(writer, emitter.work()));
  return CompiledModule{.layout = slices.MakeExecutableLayout(),
                        .program = std::move(writer.program())};
}

}  // namespace hlov::gpu
