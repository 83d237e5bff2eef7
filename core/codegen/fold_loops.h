// The loops that fold many terms into one element, for a reduce, a window or a product.
//
// There are two ways to use lanes. If the loop around the fold has them, each lane folds its own
// element, in the interpreter's order. Otherwise the fold may put them on one of its own
// dimensions, which reorders it. A sum of x0 to x9 in four lanes is then
//
//   lanes = (x0 + x4 + x8, x1 + x5 + x9, x2 + x6, x3 + x7)
//   initial + ((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]))
//
// Each lane starts from its first term, so the initial value is used once even if it is no
// identity.
#pragma once

#include <functional>

#include "hlov/core/codegen/element_emitter.h"

namespace hlov::codegen {

struct FoldTerm {
  // One for each array. Empty if the term is known to be left out, as a tap on padding is.
  IrElements elements;
  // Where the term counts. Null means everywhere.
  llvm::Value* inside = nullptr;
};

struct Fold {
  using Combiner = std::function<IrElements(const IrElements&, const IrElements&)>;

  // There is a term for each index of an array of these sizes.
  IntList sizes;
  std::vector<ElementType> types;
  IrElements initial;
  std::function<FoldTerm(const Coordinates&)> term;
  // Takes the result so far and the next term.
  Combiner combine;
  // Takes the results of two lanes. If it is not set, `combine` does.
  Combiner merge_lanes;
  // All that `combine` does is to add, so a long fold may accumulate in wider types.
  bool is_sum = false;
  // The dimension of `sizes` that may get the lanes. Only if no term is ever left out.
  std::optional<int64_t> lane_dimension;
};

IrElements EmitFold(ElementEmitter& emitter, const Fold& fold);

}  // namespace hlov::codegen
