// For MakeTarget and the targets themselves.
#pragma once

#include "hlov/compiler/target.h"

namespace hlov {

std::unique_ptr<const Target> MakeCpuTarget(const CodeOptions& options);
std::unique_ptr<const Target> MakeGpuTarget(const CodeOptions& options);

// The words of Target::HowItRuns for an op that has no library or routine of its own there.
std::string DescribeLowering(Opcode opcode, absl::string_view generated, absl::string_view control);

}  // namespace hlov
