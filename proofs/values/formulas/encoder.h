// Asks Z3 about two formulas whose normal forms differ.
//
// Indices are integers, elements are bit-vectors (bit_vectors.h) or reals, and an unknown array is
// a function from offsets to elements. A product of unknown reals is uninterpreted. So is a fold,
// except that two folds are equal if a bijection of their variables makes their operands equal, and
// their reducers are, which is a question of the same kind.
#pragma once

#include "hlov/proofs/values/formulas/formula.h"
#include "hlov/proofs/verdict.h"

namespace hlov::formulas {

// A later op may see the bits of a NaN, so only in a module's results are all NaNs alike.
enum class NanEquality : uint8_t { kByBits, kAllAlike };

struct SolverAnswer {
  enum class Outcome : uint8_t { kOutOfBudget, kMayDiffer, kEqual };

  Outcome outcome = Outcome::kOutOfBudget;
  // For kMayDiffer, the elements of the entry's arguments in the model, and the value of `watched`.
  std::vector<InputHint::ArgumentElement> arguments;
  int64_t watched = 0;
};

SolverAnswer AskIfEqual(Expr a, Expr b, const Index& watched, NanEquality nans,
                        const CheckOptions& options);

}  // namespace hlov::formulas
