// Which value each position of the sequenced computations holds.
//
// Every position holds exactly one value. Where control flow joins different values, the join is a
// value of its own: a loop's parameter and result in a slot that changes, or a conditional's or
// call's result. A slot that the body passes through holds its initial value throughout, and the
// parameters of branches and callees hold the caller's values. Needs a flat call graph, and answers
// for a computation until its instructions are reordered or removed.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

using ValueId = int;
// Tokens and empty arrays have no bytes to keep track of.
inline constexpr ValueId kNoValue = -1;

class Dataflow {
 public:
  explicit Dataflow(const Module& module);

  ValueId operator[](Position position) const { return held_[Number(position)]; }
  int value_count() const { return static_cast<int>(definitions_.size()); }
  Position definition(ValueId value) const { return definitions_[value]; }
  // True if the position is where its value comes into being.
  bool Defines(Position position) const {
    return (*this)[position] != kNoValue && definition((*this)[position]) == position;
  }
  // True for a constant, also when a call returns it.
  bool IsConstant(ValueId value) const;

 private:
  int Number(Position position) const {
    return first_leaf_[first_instruction_.at(position.instruction->parent) +
                       position.instruction->index] +
           position.leaf;
  }
  ValueId& At(Position position) { return held_[Number(position)]; }
  void Define(Position position);
  void Walk(const Computation& computation);
  void WalkLoop(Instruction& loop);
  void WalkBranches(Instruction& op);

  absl::flat_hash_map<const Computation*, int> first_instruction_;
  std::vector<int> first_leaf_;
  std::vector<ValueId> held_;
  std::vector<Position> definitions_;
  absl::flat_hash_set<Position> passed_through_;
};

// By value: true if some instruction may write over it in place, as an update does with its target,
// a loop with a slot that changes, and the entry with a donated parameter.
std::vector<bool> OverwrittenValues(const Module& module, const Dataflow& dataflow);

}  // namespace hlov
