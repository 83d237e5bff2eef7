// The CPU back end: a scheduled module and its buffer plan in, machine code out.
#pragma once

#include "hlov/core/codegen/options.h"
#include "hlov/core/runtime/compiled_module.h"

namespace hlov::cpu {

absl::StatusOr<CompiledModule> Build(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options);

// What Build makes on the way.
// The plan of each kernel, one to a line.
absl::StatusOr<std::string> KernelText(const Module& module, const CodeOptions& options);
absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const CodeOptions& options);
absl::StatusOr<std::string> AssemblyText(const Module& module, const BufferPlan& plan,
                                         const CodeOptions& options);

}  // namespace hlov::cpu
