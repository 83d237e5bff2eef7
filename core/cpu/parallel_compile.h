// LLVM compiles one module on one thread. A large one is therefore cut into groups of functions,
// which are compiled side by side and then joined.
#pragma once

#include "hlov/core/base/status.h"
#include "hlov/core/runtime/native_code.h"

namespace llvm {
class Module;
}

namespace hlov::cpu {

// Runs these passes, and compiles for the host or for the processor of that name.
absl::StatusOr<NativeCode> CompileInParallel(llvm::Module& code, const std::string& processor,
                                             const char* passes);

}  // namespace hlov::cpu
