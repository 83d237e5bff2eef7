#include "hlov/compiler/targets.h"
#include "hlov/core/cpu/backend.h"
#include "hlov/core/cpu/library_calls.h"
#include "hlov/core/cpu/tuning.h"

namespace hlov {
namespace {

class CpuTarget final : public Target {
 public:
  explicit CpuTarget(CodeOptions options) : options_(std::move(options)) {}

  absl::string_view name() const override { return "cpu"; }
  TargetTraits traits() const override { return {}; }

  std::vector<std::string> OtherRunnableProcessors() const override {
    std::vector<std::string> processors;
#ifdef __x86_64__
    processors.emplace_back("x86-64");
    if (__builtin_cpu_supports("avx2")) processors.emplace_back("x86-64-v3");
#endif
    return processors;
  }

  std::string HowItRuns(Opcode opcode) const override {
    if (opcode == Opcode::kFft || opcode == Opcode::kSort) return "runtime";
    if (Info(opcode).lowering == Lowering::kExchange) return "runtime or expanded";
    if (opcode == Opcode::kTopK) return "runtime for f32, or expanded";
    return DescribeLowering(opcode, /*generated=*/"generated code", /*control=*/"generated code");
  }

  std::vector<std::string> OwnPasses() const override {
    return {"transpose-folding", kReduceSplitter, "layout-assignment", "fusion", "stage-fusion"};
  }
  PassOptions pass_options() const override {
    // A smaller reduce takes a few microseconds in any form.
    constexpr int64_t kMinElementsToSplit = 1 << 16;
    const auto layouts = [options = options_](const Instruction& op) {
      return cpu::LayoutsRequiredBy(op, options);
    };
    const codegen::ProductTiling tiling = cpu::TilingFor(options_);
    const int64_t cache = cpu::CacheBytesFor(options_);
    PassOptions passes{
        .layout = {.required_by_backend = layouts},
        .fusion = {.is_library_call = cpu::UsesLibrary, .tiling = tiling},
        .stages = {.min_bytes = cache, .max_tile_bytes = cache / 2, .tiling = tiling},
        .split = {.min_elements = kMinElementsToSplit, .may_round = !options_.strict_float}};
    if (options_.schedule_seed != 0) {
      passes.stages.min_bytes = 1;
      passes.split.min_elements = 1;
      passes.split.terms_in_column = 2;
    }
    return passes;
  }

  absl::StatusOr<CompiledModule> Build(const Module& module,
                                       const BufferPlan& plan) const override {
    return cpu::Build(module, plan, options_);
  }
  absl::StatusOr<std::string> KernelText(const Module& module) const override {
    return cpu::KernelText(module, options_);
  }
  absl::StatusOr<std::string> LlvmText(const Module& module,
                                       const BufferPlan& plan) const override {
    return cpu::LlvmText(module, plan, options_);
  }
  absl::StatusOr<std::string> AssemblyText(const Module& module,
                                           const BufferPlan& plan) const override {
    return cpu::AssemblyText(module, plan, options_);
  }
  absl::Status CheckDevice() const override { return absl::OkStatus(); }

 private:
  CodeOptions options_;
};

}  // namespace

std::unique_ptr<const Target> MakeCpuTarget(const CodeOptions& options) {
  return std::make_unique<CpuTarget>(options);
}

}  // namespace hlov
