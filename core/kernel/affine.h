// Symbolic coordinates. Keeping them as sums lets reshapes and layouts cancel at compile time, and
// shows whether the lanes of a vector touch neighbouring memory.
//
// Example: with a row r in [0, 4] and a column c in [0, 7], the offset 8*r + c divided by 8 is r,
// with no division in the code. Divided by 16 it is r / 2, which does not change along a row.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>

namespace llvm {
class Value;
}

namespace hlov::codegen {

// An i64, or a vector of them, that is not taken apart any further. Never negative.
struct Atom {
  // In order of creation, which keeps sums in a stable order.
  int id = 0;
  // Null for the number of the lane in a vector.
  llvm::Value* value = nullptr;
  int64_t max = 0;
  // The scope in which it becomes known.
  int depth = 0;
  bool per_lane = false;
};

// `constant` plus a multiple of each atom, with bounds on its value.
struct Affine {
  struct Term {
    const Atom* atom;
    int64_t factor;
    bool operator==(const Term&) const = default;
  };

  // NOLINTNEXTLINE(google-explicit-constructor)
  Affine(int64_t constant = 0) : constant(constant), min(constant), max(constant) {}
  explicit Affine(const Atom* atom) : terms{{atom, 1}}, constant(0), min(0), max(atom->max) {}

  bool is_constant() const { return terms.empty(); }
  bool per_lane() const;
  int depth() const;
  // The same sum, where it is known to lie in [low, high].
  Affine Within(int64_t low, int64_t high) const;

  bool operator==(const Affine& other) const {
    return constant == other.constant && guarded == other.guarded && terms == other.terms;
  }
  template <typename H>
  friend H AbslHashValue(H state, const Affine& sum) {
    for (const Term& term : sum.terms) state = H::combine(std::move(state), term.atom, term.factor);
    return H::combine(std::move(state), sum.constant);
  }

  // Ordered by Atom::id, and with no factor of zero, so that equal sums compare equal.
  absl::InlinedVector<Term, 2> terms;
  int64_t constant;
  // Bounds for the lanes that are in use.
  int64_t min;
  int64_t max;
  // The bounds hold only in the lanes that the index's guard lets through, which may be none.
  bool guarded = false;
};

Affine operator+(const Affine& a, const Affine& b);
Affine operator*(const Affine& a, int64_t factor);
inline Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }

// `floor(sum / divisor)` is `floor(quotient / rest_of_divisor)`, with as little left as can be
// shown.
struct PartialQuotient {
  Affine quotient;
  int64_t rest_of_divisor;
};
// The sum must not be negative.
PartialQuotient DivideSymbolically(const Affine& sum, int64_t divisor);

// `sum` is `whole * divisor + rest`, where `whole` has every term that the divisor divides.
struct SplitSum {
  Affine whole;
  Affine rest;
};
SplitSum SplitOffMultiples(const Affine& sum, int64_t divisor);

}  // namespace hlov::codegen
