#include "hlov/compiler/target.h"

#include "hlov/compiler/targets.h"

namespace hlov {

std::unique_ptr<const Target> MakeTarget(const CodeOptions& options) {
  switch (options.backend) {
    case Backend::kCpu: return MakeCpuTarget(options);
    case Backend::kGpu:
    case Backend::kGpuSim: return MakeGpuTarget(options);
  }
  HLOV_UNREACHABLE();
}

std::string DescribeLowering(Opcode opcode, absl::string_view generated,
                             absl::string_view control) {
  switch (Info(opcode).lowering) {
    case Lowering::kNoCode: return "no code";
    case Lowering::kElement:
    case Lowering::kKernel: return std::string(generated);
    case Lowering::kControl: return std::string(control);
    case Lowering::kRuntime: return "runtime";
    case Lowering::kExpanded: return "expanded";
    case Lowering::kExchange: return "expanded, for one device";
    case Lowering::kPadded: return "padded";
  }
  HLOV_UNREACHABLE();
}

}  // namespace hlov
