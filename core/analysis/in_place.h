// When a result must, or may, lie in the buffer of an operand. docs/passes.md has the contract.
//
// A leaf of a result is one of three things: an operand's buffer that is only forwarded
// (Forwarded), an operand's buffer that the op must overwrite (InPlaceUpdates), or a new value,
// which may still take over the buffer of an operand that dies with it (CanWriteOver).
#pragma once

#include <optional>

#include "hlov/core/ir/module.h"

namespace hlov {

// True for an op that writes into the buffers of its first operands, its targets: one for each leaf
// of its result. Those ops are dynamic-update-slice and scatter.
inline bool IsUpdate(const Instruction& op) { return Info(op.opcode).storage == Storage::kUpdates; }

// How many operands are targets. Zero for an op that is no update.
inline int TargetCount(const Instruction& op) { return IsUpdate(op) ? op.shape.leaf_count() : 0; }

// The shape of the data that an update writes into a target. It runs one iteration an element.
const Shape& UpdateDataShape(const Instruction& update);

// One leaf of one operand of an instruction.
struct OperandLeaf {
  int operand = 0;
  int leaf = 0;

  Position In(const Instruction& op) const { return {op.operand(operand), leaf}; }
  bool operator==(const OperandLeaf&) const = default;
};

// True if the op moves no data and reads none: its leaves are buffers of its operands.
bool OnlyForwards(const Instruction& op);

// For a run of leaves of the result, the operand leaf whose buffer each is. Any other leaves are
// new. A send forwards its data too, and a start its operands, so that they live until the done.
std::vector<OperandLeaf> Forwarded(const Instruction& op);
// Where that run starts: at zero, but for a start.
int FirstForwardedLeaf(const Instruction& op);

// True for the ops that forward a buffer inside a fusion: tuples, their elements, and bitcasts.
bool PassesBytesOn(const Instruction& op);
// Follows those back to the position that defines the buffer.
Position SourceOfBytes(Position position);

// A leaf of the result, and the operand leaf that it is written over.
struct InPlaceUpdate {
  int leaf = 0;
  OperandLeaf target;
};

// The results that must be written over an operand. A while's slots are left to Dataflow, which
// knows the ones that change.
std::vector<InPlaceUpdate> InPlaceUpdates(const Instruction& op);

// The dynamic-update-slice or scatter that makes this leaf of the result, if it writes in place:
// the op itself, or an instruction fused in it. Otherwise null.
const Instruction* UpdateBehind(const Instruction& op, int leaf);

// True if a leaf of the result can be written, in any order of elements, into the buffer that
// exactly the operand leaves in `holders` have. An update's own target is no obstacle. Not for
// while, conditional or call, where the instructions inside decide. It may err towards false.
bool CanWriteOver(const Instruction& op, int leaf, absl::Span<const OperandLeaf> holders);

}  // namespace hlov
