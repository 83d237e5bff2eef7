// Index arithmetic. Coordinates stay symbolic sums (see Affine) for as long as they can, and become
// LLVM values only where an address or a comparison needs one.
//
// What a sum cannot express becomes a new atom, which is computed in the outermost scope that knows
// its inputs, and only once. Equal indices therefore have equal sums, which is what lets the
// element emitter reuse an element.
//
// For example, with i in [0, 3) and j in [0, 20), an f32[3,20] has element (i, j) at the offset
// 20i + j. Delinearized for f32[3,20] again, that is (i, j), with no code at all. For f32[12,5] it
// is (q, 20i + j - 5q), where the atom q = (20i + j) / 5 takes one division.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <tuple>

#include "hlov/core/codegen/scope_stack.h"
#include "hlov/core/ir/index.h"
#include "hlov/core/kernel/affine.h"

namespace hlov::codegen {

using Coordinates = absl::InlinedVector<Affine, 4>;

// index[dimensions[i]] = values[i].
void SetCoordinates(Coordinates& index, IntSpan dimensions, absl::Span<const Affine> values);

// The offset of an element. `minor_to_major` may leave dimensions out.
Affine Linearize(const Coordinates& coordinates, IntSpan sizes, IntSpan minor_to_major);

struct QuotientAndRemainder {
  Affine quotient;
  Affine remainder;
};

class IndexEmitter {
 public:
  explicit IndexEmitter(ScopeStack& scopes) : scopes_(scopes), builder_(scopes.builder()) {}

  // Makes an atom of an i64, or a vector of them, that lies in [0, max] and is known at `depth`.
  Affine FromValue(llvm::Value* value, int64_t max, int depth);
  // The same for a value of the current scope.
  Affine FromValue(llvm::Value* value, int64_t max);
  // An atom for the number of each lane of the current scope. In active lanes it is at most `max`.
  Affine LaneNumber(int64_t max);

  // Emits the sum in the current scope. It is a vector if any term differs between lanes.
  llvm::Value* ValueOf(const Affine& sum);

  // The sum must not be negative.
  Affine Divide(const Affine& sum, int64_t divisor);
  QuotientAndRemainder DivideWithRemainder(const Affine& sum, int64_t divisor);
  // The inverse of Linearize. The coordinate of a dimension that is left out is zero.
  Coordinates Delinearize(Affine offset, IntSpan sizes, IntSpan minor_to_major);

  // The condition that the sum is in [0, size).
  llvm::Value* IsInRange(const Affine& sum, int64_t size);
  // The sum where it is in [0, size), and size - 1 elsewhere. Not for one that differs by lane.
  Affine ForceInRange(const Affine& sum, int64_t size);

 private:
  // A scope's id, a sum, and a divisor or size.
  using Key = std::tuple<int, Affine, int64_t>;
  using AtomCache = absl::flat_hash_map<Key, Affine>;

  Key KeyOf(const Affine& sum, int64_t number) const;
  Affine AddAtom(Atom atom);
  // The atom for `compute(sum)`, which is in [0, max], from the cache or newly hoisted.
  Affine CachedAtom(AtomCache& cache, const Affine& sum, int64_t number, int64_t max,
                    absl::FunctionRef<llvm::Value*(llvm::Value*)> compute);

  ScopeStack& scopes_;
  llvm::IRBuilderBase& builder_;
  // Sums point into this.
  std::deque<Atom> atoms_;
  AtomCache quotients_;
  AtomCache forced_in_range_;
  absl::flat_hash_map<Key, llvm::Value*> range_checks_;
};

}  // namespace hlov::codegen
