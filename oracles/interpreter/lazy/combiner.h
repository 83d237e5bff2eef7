// A reducer, comparator or other computation on scalars, as a function of elements.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/oracles/interpreter/lazy/element_ops.h"

namespace hlov {

using LazyElements = absl::InlinedVector<LazyElement, 4>;

class Combiner {
 public:
  using Function = std::function<LazyElements(absl::Span<const LazyElement>)>;

  // `general` runs the computation if it is more than a straight line of ops on scalars.
  Combiner(const Computation& computation, Arithmetic arithmetic, Function general);

  LazyElements operator()(absl::Span<const LazyElement> arguments);
  LazyElements operator()(const LazyElements& left, const LazyElements& right);

  // The opcode, if all that it does is to apply one to its two parameters.
  std::optional<Opcode> only_opcode() const { return only_opcode_; }
  // How many steps one call is worth.
  int64_t cost() const { return std::ssize(steps_); }

 private:
  using Slots = absl::InlinedVector<int, 3>;
  struct Step {
    ElementOp op;
    Slots operands;
    int result;
  };

  std::optional<Slots> Translate(const Computation& computation, Slots arguments);
  int NewSlot(const LazyElement& value);

  Arithmetic arithmetic_;
  Function general_;
  std::optional<Opcode> only_opcode_;
  // The arguments come first.
  std::vector<LazyElement> slots_;
  std::vector<Step> steps_;
  std::optional<Slots> results_;
};

}  // namespace hlov
