#include "hlov/compiler/targets.h"
#include "hlov/core/gpu/backend.h"
#include "hlov/core/gpu/counts.h"
#include "hlov/core/gpu/libraries/library_calls.h"
#include "hlov/core/runtime/cuda/device.h"

namespace hlov {
namespace {

// A block keeps a tile in its shared memory, or else in its first-level cache.
constexpr int64_t kMaxTileBytes = 32 << 10;
// Four f32 for each thread of one block.
constexpr int64_t kMaxWholeBytes = 4 << 10;
constexpr int64_t kTermsInRow = 1024;
// From here on, a reduce to one element has rows enough to share its pass with other stages.
constexpr int64_t kMinElementsToSplit = 4 * kTermsInRow;
// A GPU does about a hundred f32 instructions in the time that it takes to store and load an
// element, so an activation function is better computed again for its gradient.
constexpr FusionCosts kFusionCosts = {.max_cheap_chain = 12, .has_cheap_float_functions = true};

class GpuTarget final : public Target {
 public:
  explicit GpuTarget(CodeOptions options) : options_(std::move(options)) {}

  absl::string_view name() const override { return "gpu"; }
  // The simulator has the host's math library in place of libdevice.
  TargetTraits traits() const override {
    return {.is_massively_parallel = true,
            .has_own_real_functions = !is_simulated(),
            .has_own_complex_functions = true};
  }
  std::vector<std::string> OtherRunnableProcessors() const override { return {}; }

  std::string HowItRuns(Opcode opcode) const override {
    if (opcode == Opcode::kDot) return "kernel or cuBLAS";
    if (opcode == Opcode::kConvolution) return "kernel or cuDNN";
    if (opcode == Opcode::kFft) return "kernel or cuFFT";
    if (opcode == Opcode::kCholesky) return "expanded or cuSOLVER";
    if (opcode == Opcode::kTriangularSolve) return "expanded or cuBLAS";
    if (opcode == Opcode::kTopK) return "kernel or expanded";
    return DescribeLowering(opcode, /*generated=*/"kernel", /*control=*/"runtime");
  }

  // With a known count, the host need not wait for the GPU after each trip.
  std::vector<std::string> OwnPasses() const override {
    return {"while-loop-trip-count-annotator", kReduceSplitter, "layout-assignment", "fusion",
            "stage-fusion"};
  }
  PassOptions pass_options() const override {
    const auto layouts = [options = options_](const Instruction& op) {
      return gpu::LayoutsRequiredBy(op, options);
    };
    const auto is_library_call = [options = options_](const Instruction& op) {
      return gpu::StaysWhole(op, options);
    };
    return {.layout = {.required_by_backend = layouts},
            .fusion = {.is_library_call = is_library_call,
                       .takes_bias = gpu::TakesBias,
                       .costs = kFusionCosts,
                       .min_score_bytes = MinScoreBytes()},
            .stages = {.min_bytes = std::min(options_.min_parallel_work, kMaxWholeBytes + 1),
                       .max_tile_bytes = kMaxTileBytes,
                       .max_whole_bytes = std::min(options_.min_parallel_work, kMaxWholeBytes),
                       .is_library_call = is_library_call},
            .split = {.min_elements = kMinElementsToSplit,
                      .may_round = !options_.strict_float,
                      .terms_in_row = kTermsInRow}};
  }

  absl::StatusOr<CompiledModule> Build(const Module& module,
                                       const BufferPlan& plan) const override {
    return gpu::Build(module, plan, options_,
                      {.ptx = !is_simulated(), .simulation = is_simulated()});
  }
  absl::StatusOr<std::string> LlvmText(const Module& module,
                                       const BufferPlan& plan) const override {
    return gpu::LlvmText(module, plan, options_);
  }
  absl::StatusOr<CompiledModule> BuildToSave(const Module& module,
                                             const BufferPlan& plan) const override {
    return gpu::Build(module, plan, options_, {.ptx = !is_simulated(), .simulation = true});
  }
  absl::StatusOr<std::string> AssemblyText(const Module& module,
                                           const BufferPlan& plan) const override {
    HLOV_ASSIGN_OR_RETURN(const CompiledModule compiled,
                          gpu::Build(module, plan, options_, {.ptx = true}));
    return std::get<gpu::Program>(compiled.program).ptx;
  }
  std::optional<RunCounts> Counts(const Module& module,
                                  const CompiledModule& compiled) const override {
    const auto& program = std::get<gpu::Program>(compiled.program);
    return RunCounts{.launches = gpu::LaunchesInRun(program.steps),
                     .traffic_bytes = gpu::TrafficBytes(*module.entry()),
                     .thread_steps = program.thread_steps};
  }
  absl::Status CheckDevice() const override { return gpu::FindDevice(options_.backend).status(); }

 private:
  // The kernel for attention has no tensor cores and multiplies three times, so it is only for
  // scores that strain a GPU's memory. A `min_parallel_work` of one asks for the paths of large
  // arrays.
  std::optional<int64_t> MinScoreBytes() const {
    if (options_.strict_float) return std::nullopt;
    return options_.min_parallel_work == 1 ? 1 : int64_t{4} << 30;
  }
  bool is_simulated() const { return options_.backend == Backend::kGpuSim; }

  CodeOptions options_;
};

}  // namespace

std::unique_ptr<const Target> MakeGpuTarget(const CodeOptions& options) {
  return std::make_unique<GpuTarget>(options);
}

}  // namespace hlov
