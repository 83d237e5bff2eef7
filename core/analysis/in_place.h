// When a result must, or may, lie in the buffer of an operand.
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

// True for an op that writes into the buffers of its first operands: one for each leaf of its
// result.
inline bool IsUpdate(const Instruction& op) { return Info(op.opcode).storage == Storage::kUpdates; }

// One leaf of one operand of an instruction.
struct OperandLeaf {
  int operand = 0;
  int leaf = 0;

  Position In(const Instruction& op) const { return {op.operand(operand), leaf}; }
  bool operator==(const OperandLeaf&) const = default;
};

// True if the op moves no data and reads none: its leaves are buffers of its operands.
bool OnlyForwards(const Instruction& op);

// The operand leaves that the first leaves of the result are. A send forwards its data too.
std::vector<OperandLeaf> Forwarded(const Instruction& op);

struct InPlaceUpdate {
  int leaf;
  OperandLeaf target;
};

// The results that must be written over an operand. A while's slots are left to Dataflow, which
// knows the ones that change.
std::vector<InPlaceUpdate> InPlaceUpdates(const Instruction& op);

// The dynamic-update-slice or scatter that makes this leaf of the result, if it writes in place:
// the op itself, or an instruction fused in it.
const Instruction* UpdateBehind(const Instruction& op, int leaf);

// Can a leaf of the result be written, in any order of elements, into the buffer that exactly the
// operand leaves in `holders` have? An update's own target is no obstacle. Not for while,
// conditional or call, where the instructions inside decide. May say no when the answer is yes.
bool CanWriteOver(const Instruction& op, int leaf, absl::Span<const OperandLeaf> holders);

}  // namespace hlov
