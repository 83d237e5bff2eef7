// Which element of an operand an op reads for each element of its result.
//
// This is the compiler's one description of how ops move data. The emitter evaluates a map on
// symbolic coordinates, layout rules carry a layout across it, in-place reasoning inverts it, and
// the fusion planner composes maps to see which reads coincide. The checkers have their own.
//
// Example:
//
//   x = f32[4,10] parameter(0)
//   s = f32[4,3] slice(x), slice={[0:4], [1:10:3]}     s to x: (i0, i1) -> (i0, 3*i1 + 1)
//   t = f32[3,4] transpose(s), dimensions={1,0}        t to s: (i0, i1) -> (i1, i0)
//
// Composed, t to x is (i0, i1) -> (i1, 3*i0 + 1), so t[2,0] is x[0,7].
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "hlov/core/ir/module.h"

namespace hlov {

// Where the window of a dynamic-slice or dynamic-update-slice starts in one dimension.
struct DynamicStart {
  // An integer scalar, which counts as clamped to [0, max].
  Instruction* value = nullptr;
  int64_t max = 0;
  int64_t factor = 1;

  bool operator==(const DynamicStart&) const = default;
};

// One coordinate of the operand's index:
//
//   (scale * result_index[source] + offset + start.factor * clamp(start.value)) / divisor
struct CoordinateMap {
  // None for a dimension that the op folds: each element of the result reads all of it.
  std::optional<int64_t> source;
  int64_t scale = 1;
  int64_t offset = 0;
  std::optional<DynamicStart> start;
  // Other than one only if `partial`.
  int64_t divisor = 1;
  // The division may leave a remainder, or the coordinate may be out of bounds. Such an element of
  // the result does not come from this operand.
  bool partial = false;

  bool operator==(const CoordinateMap&) const = default;
};

// One for each dimension of the operand. No two have the same source.
using CoordinateMaps = absl::InlinedVector<CoordinateMap, 4>;

// The nth element of the result is the nth of the operand. Each side counts its elements in an
// order of its dimensions, listed from minor to major: row-major for a reshape, and the layout for
// a bitcast.
struct ReshapeMap {
  IntList result_order;
  IntList operand_order;

  bool operator==(const ReshapeMap&) const = default;
};

struct IndexMap {
  static IndexMap Identity(const IntList& sizes);

  // Each is null if the map has the other form.
  const CoordinateMaps* coordinates() const { return std::get_if<CoordinateMaps>(&form); }
  const ReshapeMap* reshape() const { return std::get_if<ReshapeMap>(&form); }

  bool IsIdentity() const;
  // True if each element of the result reads exactly one of the operand: no coordinate is partial
  // or folded.
  bool IsTotalFunction() const;
  std::string ToString() const;
  bool operator==(const IndexMap&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const IndexMap& x) {
    if (x.coordinates()) {
      for (const CoordinateMap& coordinate : *x.coordinates())
        state = H::combine(std::move(state), coordinate.source, coordinate.offset);
    }
    return H::combine(std::move(state), x.result_sizes, x.operand_sizes);
  }

  IntList result_sizes;
  IntList operand_sizes;
  std::variant<CoordinateMaps, ReshapeMap> form;
};

// The map from the result of `op` to one operand. For a dynamic-update-slice, the target's map is
// the identity, and the update takes its place wherever the update's map is defined.
//
// None where these forms cannot say what is read (gather, dot, windows), and for the scalars that
// all elements share (padding values, starts, initial values, scalar bounds of a clamp).
std::optional<IndexMap> OperandIndexMap(const Instruction& op, int operand);

// True if the op reads this operand at the result's own index, whatever its attributes are. It is
// the usual case, and cheaper to ask than to build the map.
bool IsReadAtResultIndex(const Instruction& op, int operand);

// From the result of a consumer to an operand of its producer. None if that takes more than one
// map.
std::optional<IndexMap> Compose(const IndexMap& consumer, const IndexMap& producer);

// Carries a linear function of the index, `dot(strides, index)`, across a map that is a reshape.
// None if it is not linear on the other side. The arrays must not be empty.
//
// Example: under the reshape of [2,6] to [2,2,3], the operand strides {1,2} become the result
// strides {1,6,2}. Under the reshape to [12] they become none, as the offsets run 0, 2, ..., 10, 1.
std::optional<IntList> ResultStrides(const IndexMap& reshape, IntSpan operand_strides);
std::optional<IntList> OperandStrides(const IndexMap& reshape, IntSpan result_strides);

}  // namespace hlov
