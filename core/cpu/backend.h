// The CPU back end: a scheduled module and its buffer plan in, an executable out.
#pragma once

#include "hlov/core/cpu/options.h"
#include "hlov/core/runtime/executable.h"

namespace hlov::cpu {

absl::StatusOr<Executable> BuildExecutable(const Module& module, const BufferPlan& plan,
                                           const Options& options);

// The LLVM IR that BuildExecutable would turn into machine code.
absl::StatusOr<std::string> LlvmText(const Module& module, const BufferPlan& plan,
                                     const Options& options);

}  // namespace hlov::cpu
