// The use of LLVM that both back ends share.
#pragma once

#include <memory>

#include "hlov/core/runtime/native_code.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace hlov::codegen {

enum class Effort : uint8_t { kFastCode, kFastCompiling };

// For this kind of machine, with an LLVM name such as `x86-64-v3`, or the host's own if that is
// empty.
// The machine belongs to this thread.
absl::StatusOr<llvm::TargetMachine*> HostMachine(const std::string& processor, Effort effort);

void SetTarget(llvm::Module& code, const llvm::TargetMachine& machine);

// Verifies the code, and then runs passes, listed as for `opt`. Without a machine, they assume a
// plain one.
absl::Status RunPasses(llvm::Module& code, llvm::TargetMachine* machine, const char* passes);

std::string IrText(const llvm::Module& code);
absl::StatusOr<std::string> AssemblyText(llvm::Module& code, llvm::TargetMachine& machine);

// In native_linker.cc. The functions that the module exports are those of the result.
absl::StatusOr<NativeCode> CompileAndLink(llvm::Module& code, llvm::TargetMachine& machine);

}  // namespace hlov::codegen
