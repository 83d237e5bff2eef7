// The ops that apply a computation to scalars: reductions, scatters, sorts and map.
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

// Reductions fold from the left, scatters apply in index order, and sorts keep ties in order.
Leaves EvaluateApplied(const Instruction& op, absl::Span<const Literal> operands, Applier& applier);

// The `k` largest or smallest elements of each row in total order, and their indices.
Leaves EvaluateTopK(const Shape& result, const Literal& operand, bool largest);

}  // namespace hlov
