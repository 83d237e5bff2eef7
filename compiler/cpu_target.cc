#include "hlov/compiler/targets.h"
#include "hlov/core/cpu/backend.h"
#include "hlov/core/cpu/library_calls.h"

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
    if (opcode == Opcode::kDot || opcode == Opcode::kConvolution) return "generated code or oneDNN";
    if (opcode == Opcode::kFft || opcode == Opcode::kSort) return "runtime";
    if (Info(opcode).lowering == Lowering::kExchange) return "runtime or expanded";
    if (opcode == Opcode::kTopK) return "runtime for f32, or expanded";
    return DescribeLowering(opcode, /*generated=*/"generated code", /*control=*/"generated code");
  }

  std::vector<std::string> OwnPasses() const override { return {}; }
  std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op) const override {
    return cpu::LayoutsRequiredBy(op, options_);
  }
  bool IsLibraryCall(const Instruction& op) const override {
    return cpu::UsesLibrary(op, options_);
  }

  absl::StatusOr<CompiledModule> Build(const Module& module,
                                       const BufferPlan& plan) const override {
    return cpu::Build(module, plan, options_);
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
