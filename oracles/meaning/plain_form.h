// Constructs that are defined by the plain HLO that they stand for. The interpreter, the prover and
// the compiler all start from these definitions, as they do from the verifier.
//
// Each rewrite keeps the name and the shape of the instruction that it replaces, and names what it
// adds after that one. So a step that leaves a construct alone also leaves its plain form alone.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// XLA's calls of cuBLAS, cuDNN and its own kernels become the ops that they compute. Markers of
// where a value is placed become copies, and layouts lose their memory spaces and packing.
bool HasBackEndConstructs(const Module& module);
void ExpandBackEndConstructs(Module& module);

// Each start runs its op at once, and each done takes the result from there.
void MakeSynchronous(Module& module);
// The same, but for the starts that may stay and have a done. Says whether there were any others.
bool MakeSynchronous(Module& module, absl::FunctionRef<bool(const Instruction& start)> may_stay);

// The module without back-end constructs, and as its global computation if it has a shard_map. None
// if it has neither.
absl::StatusOr<std::optional<Module>> PlainForm(const Module& module);

// That, in the form that the compiler starts from: a global module is for one device, and the entry
// takes and gives static arrays, as dynamic_sizes.h describes. The operands of a dot have the types
// that its algorithm names.
absl::Status PrepareToCompile(Module& module);

}  // namespace hlov
