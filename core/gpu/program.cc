// Turns a scheduled module into steps, and picks the kind of kernel for each instruction.

#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/gpu/backend.h"
#include "hlov/core/gpu/kernels.h"
#include "hlov/core/gpu/library_calls.h"

namespace hlov::gpu {
namespace {

class StepEmitter {
 public:
  StepEmitter(const Module& module, ProgramWriter& writer) : effects_(module), writer_(writer) {}

  absl::StatusOr<Steps> Emit(const Computation& computation) {
    Steps steps;
    for (Instruction* op : computation.instructions()) {
      for (const Position leaf : codegen::ZeroedLeaves(*op))
        steps.push_back({.kind = Step::Kind::kZero, .regions = {writer_.RegionOf(leaf)}});
      HLOV_ASSIGN_OR_RETURN(Steps own, EmitInstruction(*op));
      absl::c_move(own, std::back_inserter(steps));
      writer_.ReleaseScratch();
    }
    return steps;
  }

 private:
  absl::StatusOr<Steps> WithSequences(Step step, absl::Span<Computation* const> computations) {
    for (const Computation* computation : computations) {
      HLOV_ASSIGN_OR_RETURN(step.sequences.emplace_back(), Emit(*computation));
    }
    return Steps{std::move(step)};
  }

  absl::StatusOr<Steps> EmitInstruction(Instruction& op) {
    switch (op.opcode) {
      case Opcode::kCall: return Emit(*op.callee());
      case Opcode::kConditional:
        return WithSequences(
            {.kind = Step::Kind::kBranch, .regions = {writer_.RegionOf({op.operand(0), 0})}},
            op.callees);
      case Opcode::kWhile:
        if (const int64_t trips = AnnotatedTripCount(op).value_or(-1);
            trips >= 0 && !effects_.In(*op.condition()))
          return WithSequences({.kind = Step::Kind::kRepeat, .numbers = {trips}}, {op.body()});
        return WithSequences({.kind = Step::Kind::kWhile,
                              .regions = {writer_.RegionOf({op.condition()->root(), 0})}},
                             op.callees);
      case Opcode::kRngState:
        return Steps{{.kind = Step::Kind::kRngState,
                      .numbers = {op[attr::kDelta]},
                      .regions = {writer_.RegionOf({&op, 0})}}};
      default: return codegen::TakesWork(op) ? EmitWork(op) : Steps();
    }
  }

  absl::StatusOr<Steps> EmitWork(Instruction& op) {
    HLOV_ASSIGN_OR_RETURN(const std::optional<RoutineSpec> routine,
                          codegen::RoutineFor(op, [&](const Instruction& each) {
                            return LayoutsRequiredBy(each, writer_.options());
                          }));
    if (!routine) return EmitKernels(op);
    if (const auto* fft = std::get_if<FftSpec>(&*routine)) return EmitFft(writer_, op, *fft);
    if (const auto* sort = std::get_if<SortSpec>(&*routine)) {
      HLOV_RETURN_IF_ERROR(codegen::CheckApplied(*op.callee()));
      return EmitSort(writer_, op, *sort);
    }
    std::vector<RoutineSpec>& routines = writer_.program().routines;
    Step step{.kind = std::holds_alternative<HostSpec>(*routine) ? Step::Kind::kHost
                                                                 : Step::Kind::kLibrary,
              .index = static_cast<int>(routines.size())};
    routines.push_back(*routine);
    for (const Position position : codegen::OperandsAndResults(op))
      step.regions.push_back(writer_.RegionOf(position));
    if (step.kind == Step::Kind::kLibrary) {
      HLOV_ASSIGN_OR_RETURN(step.sequences.emplace_back(), EmitKernels(op));
    }
    return Steps{std::move(step)};
  }

  absl::StatusOr<Steps> EmitKernels(Instruction& op) {
    HLOV_RETURN_IF_ERROR(codegen::CheckKernel(op));
    if (codegen::Scatters(codegen::RootOf(op))) return EmitScatter(writer_, op);
    std::optional<Steps> steps = EmitReduction(writer_, op);
    if (!steps) steps = EmitTranspose(writer_, op);
    return steps ? *std::move(steps) : EmitLoop(writer_, op);
  }

  Effects effects_;
  ProgramWriter& writer_;
};

}  // namespace

absl::StatusOr<CompiledModule> EmitProgram(const Module& module, const BufferPlan& plan,
                                           const CodeOptions& options, llvm::Module& code) {
  HLOV_ASSIGN_OR_RETURN(const codegen::SliceMap slice_map, codegen::SliceMap::Of(module, plan));
  ProgramWriter writer(slice_map, plan, options, code);
  HLOV_ASSIGN_OR_RETURN(writer.program().steps, StepEmitter(module, writer).Emit(*module.entry()));
  return CompiledModule{slice_map.Layout(), std::move(writer.program())};
}

}  // namespace hlov::gpu
