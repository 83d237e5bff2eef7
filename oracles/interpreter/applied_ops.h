// The ops that apply a computation to scalars: reductions, scatters, sorts and map.
//
// Where HLO leaves the order open, these take the obvious one, and tell the Applier if another
// order might have given another result.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// What those ops need from whoever runs the module.
class Applier {
 public:
  virtual ~Applier() = default;

  // Runs a computation that takes one scalar for each parameter.
  virtual Leaves Apply(const Computation& computation, absl::Span<const Literal> scalars) = 0;
  // Says that the result of `op` rests on something that HLO leaves open.
  virtual void NoteUnspecified(const Instruction& op, absl::string_view what) = 0;
};

Leaves EvaluateMap(const Instruction& op, absl::Span<const Literal> operands, Applier& applier);
// A reduce or a reduce-window. Folds from the left, in row-major order.
Leaves EvaluateReduction(const Instruction& op, absl::Span<const Literal> operands,
                         Applier& applier);
// Applies the updates window by window, in the order of their indices.
Leaves EvaluateScatter(const Instruction& op, absl::Span<const Literal> operands, Applier& applier);
Leaves EvaluateSelectAndScatter(const Instruction& op, absl::Span<const Literal> operands,
                                Applier& applier);
// Keeps ties in order.
Leaves EvaluateSort(const Instruction& op, absl::Span<const Literal> operands, Applier& applier);

// The `k` largest or smallest elements of each row in total order, and their indices.
Leaves EvaluateTopK(const Shape& result, const Literal& operand, bool largest);

// Tries the initial values of a reduce or a reduce-window on one element of each input.
void NoteIfNoIdentity(const Instruction& reduction, absl::Span<const Literal> initial,
                      absl::Span<const Literal> sample, Applier& applier);

}  // namespace hlov
