// The in-place contract, as the checkers read it: which positions have to share a buffer. The
// compiler has its own reading in core/analysis, and the two share no code.
//
// A position is one leaf of one instruction's result. It has a buffer to itself, except that
//
//   1. a forwarded leaf is its source under another name, and nothing is written (ForwardedLeaves);
//   2. an overwrite puts a new value in the buffer of an operand (Overwrites);
//   3. the parameters of a while, conditional or call are in the buffers of its arguments, and the
//      roots in those of its result. A loop's result is also in the buffers of its operand;
//   4. an output is in the buffer of the parameter that is donated to it;
//   5. a start carries its operands under other names (CarriedOperand), and its done forwards the
//      result. The callee of an async-start is as that of a call.
//
// From a start to its done, nothing else may write the buffers that the start reads or writes.
//
// Sharing is transitive, and MemoryMap works out the groups. For example:
//
//   x    = s32[4] parameter(0)
//   old  = s32[4] negate(x)
//   pair = (s32[4], s32[4]) tuple(old, x)                   forwards old and x
//   new  = s32[4] dynamic-update-slice(old, patch, start)   overwrites old
//   sum  = s32[4] add(old, new)
//
// Among these the groups are {x, pair{1}}, {old, pair{0}, new} and {sum}. The rules say only what
// is shared, and not whether that is safe. Here it is not: `sum` needs `old` after `new` has
// replaced it. The memory interpreters and the buffer prover look for such hazards.
#pragma once

#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// The source of each leaf that the instruction forwards. These are the first leaves of its result:
// all of a tuple's, none of an add's, and of a send's those that hold the data.
std::vector<Position> ForwardedLeaves(const Instruction& op);

// For a start, the operand that this leaf of its value only carries, if it is one.
std::optional<Position> CarriedOperand(const Instruction& op, int leaf);

// A leaf of the result that must be written over a leaf of an operand.
struct Overwrite {
  int leaf;
  int operand;
  Position target;
  // The dynamic-update-slice or scatter that does it, which in a fusion is an inner instruction.
  // Null for a recv-done or an all-reduce-start, for sharing that is only declared, and if
  // `is_nested`.
  const Instruction* update = nullptr;
  // The update is in a fusion inside the fusion, whose iterations hlov does not follow.
  bool is_nested = false;
};
std::vector<Overwrite> Overwrites(const Instruction& op);

// Follows a leaf back through tuples, get-tuple-elements and bitcasts.
Position Origin(Position position);

// The first leaf of the op's value that its callees' roots give.
int FirstLeafFromCallee(const Instruction& op);

// True for while, conditional, call and async-start. Each instruction of their callees has buffers
// and runs in its turn, unlike those of a fusion or a reducer.
bool RunsCalleesInMemory(const Instruction& op);
// The entry and what it reaches through those ops, breadth first.
std::vector<const Computation*> ComputationsRunInMemory(const Module& module);

// True for an op that neither reads nor writes. A done only ends what its start began.
bool TouchesNoBytes(const Instruction& op, const Effects& effects);

// An error if these rules do not cover the module.
absl::Status CheckSharingIsKnown(const Module& module);

// By index: the instructions whose values reach the root, an effect, or a loop (which has to end).
// It is no hazard if any other instruction reads the wrong bytes.
std::vector<bool> LiveInstructions(const Computation& computation, const Effects& effects);

}  // namespace hlov
