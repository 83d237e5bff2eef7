#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Checks that the module is well formed and well typed. Everything that runs, transforms or checks
// a module may assume this. Layouts are not compared.
absl::Status Verify(const Module& module);

// Checks what layout assignment establishes: positions that share a buffer have one layout, and the
// entry, feeds and custom calls have the layouts that they declare.
absl::Status VerifyLayouts(const Module& module);

// Checks the part of that which XLA too relies on throughout: a fusion reads its operands in the
// layouts of its parameters.
absl::Status VerifyFusionLayouts(const Module& module);

// Checks that hlov knows every op, type and constant that the entry reaches.
absl::Status VerifyRunnable(const Module& module);
absl::Status VerifyRunnable(const Instruction& op);
// Checks that, and also that each array has a static size and a byte or more for each element.
absl::Status VerifyRunnableInBuffers(const Module& module);

// Checks that `arguments` are the leaves of the entry's parameters.
absl::Status VerifyArguments(absl::Span<const Shape> parameters,
                             absl::Span<const Literal> arguments);

// `file:line:column: name (opcode from program.py:8)`, or as much of that as is known.
std::string Describe(const Instruction& instruction);

}  // namespace hlov
