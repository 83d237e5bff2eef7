// Async pairs. A start begins an op, and its done gives that op's result. The op reads its operands
// and writes its result at any time between the two. Meanwhile the start's value carries them:
//
//   async-start                ((operands), result, context...)
//   all-gather-start           (operands, result)
//   collective-permute-start   (operands, result, context...)
//   copy-start                 (result, operand, context)
//   all-reduce-start           the result alone, which takes the buffers of the operands
//
// All of these expect an instruction that the verifier accepts.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// The two halves, and the op that they stand for.
struct PairOpcodes {
  Opcode start;
  Opcode done;
  Opcode synchronous;
};

inline constexpr PairOpcodes kPairs[] = {
    {Opcode::kAllGatherStart, Opcode::kAllGatherDone, Opcode::kAllGather},
    {Opcode::kAllReduceStart, Opcode::kAllReduceDone, Opcode::kAllReduce},
    {Opcode::kAsyncStart, Opcode::kAsyncDone, Opcode::kCall},
    {Opcode::kCollectivePermuteStart, Opcode::kCollectivePermuteDone, Opcode::kCollectivePermute},
    {Opcode::kCopyStart, Opcode::kCopyDone, Opcode::kCopy},
};

// For any async op. An async-update belongs to async-start.
const PairOpcodes& PairOf(Opcode opcode);
inline bool IsStart(const Instruction& op) {
  return IsAsync(op.opcode) && op.Is(PairOf(op.opcode).start);
}
inline bool IsDone(const Instruction& op) {
  return IsAsync(op.opcode) && op.Is(PairOf(op.opcode).done);
}

// Where things are in the value that a pair carries.
struct InFlight {
  // For either half.
  explicit InFlight(const Instruction& half);

  bool is_operand(int leaf) const {
    return leaf >= first_operand_leaf && leaf < first_operand_leaf + operand_leaves;
  }
  bool is_result(int leaf) const {
    return leaf >= first_result_leaf && leaf < first_result_leaf + result.leaf_count();
  }

  // The leaves of all the start's operands, in order. An all-reduce-start carries none.
  int first_operand_leaf = 0;
  int operand_leaves = 0;
  Shape result;
  // None if the result is the whole value.
  std::optional<int64_t> result_element;
  int first_result_leaf = 0;
};

// The start of a done or an update. Null if the pair's value reaches it in any other way, as
// through a loop.
Instruction* StartOf(const Instruction& op);

// The first done of which that is the start, or null.
Instruction* DoneOf(const Instruction& start);

// The op that a start or a collective runs: the root of an async-start's callee if that does
// nothing else, and otherwise the instruction itself.
const Instruction& WrappedOp(const Instruction& op);

// Describes an instruction that uses the result of a start before its done, if there is one.
std::optional<std::string> FindReadInFlight(const Module& module);

}  // namespace hlov
