// Which value each position holds, across tuples and control flow: SSA form for leaves.
//
// Every position of a sequenced computation holds exactly one value. Where control flow joins
// different values, the join is a value of its own, a phi: a loop's parameters and result in a slot
// that changes, or the result of a conditional or call that its callees compute or disagree on. A
// slot that the body passes through holds its initial value throughout, and the parameters of
// branches and callees hold the caller's values.
//
// Example. The body of `loop` returns (add(state{0}, state{1}), state{1}):
//
//   a = parameter(0)          defines A
//   b = parameter(1)          defines B
//   init = tuple(a, b)        holds (A, B)
//   loop = while(init)        holds (a phi, B)
//     state, in the body      holds (another phi, B)
//
// Needs a flat call graph, and answers for a computation until its instructions are reordered or
// removed.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

using ValueId = int;
// Tokens and empty arrays have no bytes to keep track of.
inline constexpr ValueId kNoValue = -1;

class Dataflow {
 public:
  explicit Dataflow(const Module& module);

  ValueId operator[](Position position) const { return held_[NumberOf(position)]; }
  int value_count() const { return static_cast<int>(definitions_.size()); }
  Position definition(ValueId value) const { return definitions_[value]; }
  // True if the position is the definition of the value that it holds.
  bool Defines(Position position) const {
    const ValueId value = (*this)[position];
    return value != kNoValue && definition(value) == position;
  }
  // True for a constant, also when a call returns it.
  bool IsConstant(ValueId value) const;

 private:
  int NumberOf(Position position) const {
    const Instruction& op = *position.instruction;
    return first_position_[first_instruction_.at(op.parent) + op.index] + position.leaf;
  }
  void NumberPositions(const Module& module);
  void Define(Position position);
  void Forward(Position to, Position from) { held_[NumberOf(to)] = (*this)[from]; }

  void VisitModule(const Module& module);
  void VisitComputation(const Computation& computation);
  void VisitOp(Instruction& op);
  void VisitLoop(Instruction& loop);
  void VisitLoopState(Instruction& loop, Instruction* state);
  void VisitConditionalOrCall(Instruction& op);
  void JoinResults(Instruction& op, ValueId first_inner_value);

  // Instructions and positions are each numbered over all sequenced computations.
  absl::flat_hash_map<const Computation*, int> first_instruction_;
  std::vector<int> first_position_;
  // By position.
  std::vector<ValueId> held_;
  // By value.
  std::vector<Position> definitions_;
  // The leaves of loops whose bodies return them as they came.
  absl::flat_hash_set<Position> passed_through_;
};

// By value: true if some instruction may write over it in place, as an update does with its target,
// a loop with a slot that changes, and the entry with a donated parameter.
std::vector<bool> OverwrittenValues(const Module& module, const Dataflow& dataflow);

}  // namespace hlov
