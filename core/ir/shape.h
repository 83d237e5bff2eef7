#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hlov/core/ir/element_type.h"
#include "hlov/core/ir/index.h"

namespace hlov {

// How the size of a dimension is written: `8`, `<=8` or `?`.
enum class SizeKind : uint8_t { kStatic, kBounded, kUnbounded };

// An array, a token, or a tuple of shapes. Immutable, and as cheap to copy as a pointer.
//
// The arrays and tokens in a shape are its leaves, numbered depth first. Most of hlov handles a
// tuple as the flat list of its leaves. An array whose layout is unset reads as row-major.
class Shape {
 public:
  // What XLA can say of an array besides its type, dimensions and their order.
  struct Extras {
    // One for each dimension, or none if all are static.
    std::vector<SizeKind> size_kinds;
    // The text after the colon in `{1,0:T(8,128)}`.
    std::string layout_suffix;
    // Written `b(f32[8])`.
    bool is_buffer = false;

    bool operator==(const Extras&) const = default;
  };

  // The empty tuple.
  Shape();

  static Shape Scalar(ElementType type);
  static Shape Token() { return Scalar(ElementType::kToken); }
  // Row-major.
  static Shape Array(ElementType type, IntSpan dimensions);
  static Shape Array(ElementType type, IntSpan dimensions, std::optional<IntList> minor_to_major,
                     Extras extras);
  static Shape Tuple(std::vector<Shape> elements);
  static IntList RowMajor(int64_t rank);

  bool is_tuple() const;
  bool is_token() const { return !is_tuple() && type() == ElementType::kToken; }
  bool is_array() const { return !is_tuple() && !is_token(); }
  bool is_scalar() const { return is_array() && rank() == 0; }
  // True if hlov can hold every leaf in memory: its sizes are static, its type is not foreign, and
  // its layout says no more than a memory space and whether it is packed.
  bool is_plain() const;
  // The same, but sizes may also be bounded. A bounded dimension reads as its bound.
  bool is_plain_or_bounded() const;
  bool is_bounded(int64_t dimension) const;

  ElementType type() const;
  const IntList& dimensions() const;
  int64_t dimension(int64_t i) const { return dimensions()[i]; }
  int64_t rank() const { return std::ssize(dimensions()); }
  // Past kMaxElements the count saturates; the parser and verifier refuse such shapes.
  int64_t element_count() const;
  bool is_too_large() const;
  // The sum over all leaves.
  int64_t byte_size() const;
  const Extras& extras() const;
  // The n of `S(n)` in an array's layout, or zero.
  int64_t memory_space() const;
  // True for a 4-bit array with `E(4)` in its layout, which XLA stores two elements to the byte.
  bool is_packed() const;
  // The bytes of an array in a plan, where byte_size() has a byte or more for each element. A
  // dynamic array is followed by its sizes.
  int64_t stored_bytes() const;

  bool has_layout() const;
  const IntList& minor_to_major() const;
  // For each dimension, the distance in elements between neighbours in memory.
  IntList strides() const;

  const std::vector<Shape>& elements() const;
  const Shape& element(int64_t i) const { return elements()[i]; }
  int64_t tuple_size() const { return std::ssize(elements()); }

  int leaf_count() const;
  const Shape& leaf(int i) const;
  absl::Span<const Shape> leaves() const;
  // The number of the first leaf of a tuple's element.
  int first_leaf(int64_t element) const;
  // The tuple indices that lead to a leaf, as in XLA's `{1,0}`.
  IntList PathToLeaf(int leaf) const;
  // The part at `path` and the number of its first leaf, if there is such a part.
  std::optional<std::pair<Shape, int>> AtPath(IntSpan path) const;

  Shape WithType(ElementType type) const;
  Shape WithLayout(IntSpan minor_to_major) const;
  Shape WithRowMajorLayouts() const;
  Shape WithoutLayouts() const;
  // Each bounded size becomes its bound.
  Shape WithoutExtras() const;
  Shape MapLeaves(absl::FunctionRef<Shape(const Shape& leaf, int number)> map) const;

  // Equal but for layouts.
  bool Compatible(const Shape& other) const;
  // For an array: true if `value` is compatible, or is smaller only where a size is bounded.
  bool Admits(const Shape& value) const;
  // Equal, layouts included. An unset layout equals a row-major one.
  bool operator==(const Shape& other) const;

  std::string ToString() const;
  std::string ToStringWithoutLayouts() const;

 private:
  struct Data;
  explicit Shape(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  Shape MapLeavesFrom(int first, absl::FunctionRef<Shape(const Shape&, int)> map) const;
  void Append(std::string& text, bool with_layouts) const;

  std::shared_ptr<const Data> data_;
};

struct Shape::Data {
  bool is_tuple = false;
  bool is_plain = true;
  bool is_plain_or_bounded = true;
  bool is_packed = false;
  bool is_too_large = false;
  bool has_layout = true;
  ElementType type = ElementType::kOpaque;
  int64_t element_count = 0;
  int64_t byte_size = 0;
  int64_t memory_space = 0;
  IntList dimensions;
  IntList minor_to_major;
  Extras extras;
  std::vector<Shape> elements;
  std::vector<Shape> leaves;
  std::vector<int> first_leaves;
};

inline bool Shape::is_tuple() const { return data_->is_tuple; }
inline bool Shape::is_plain() const { return data_->is_plain; }
inline bool Shape::is_plain_or_bounded() const { return data_->is_plain_or_bounded; }
inline bool Shape::is_bounded(int64_t dimension) const {
  return !extras().size_kinds.empty() && extras().size_kinds[dimension] == SizeKind::kBounded;
}
inline int64_t Shape::memory_space() const { return data_->memory_space; }
inline bool Shape::is_packed() const { return data_->is_packed; }
inline bool Shape::is_too_large() const { return data_->is_too_large; }
inline ElementType Shape::type() const { return data_->type; }
inline const IntList& Shape::dimensions() const { return data_->dimensions; }
inline int64_t Shape::element_count() const { return data_->element_count; }
inline int64_t Shape::byte_size() const { return data_->byte_size; }
inline const Shape::Extras& Shape::extras() const { return data_->extras; }
inline bool Shape::has_layout() const { return data_->has_layout; }
inline const IntList& Shape::minor_to_major() const { return data_->minor_to_major; }
inline const std::vector<Shape>& Shape::elements() const { return data_->elements; }
inline absl::Span<const Shape> Shape::leaves() const {
  return is_tuple() ? absl::MakeConstSpan(data_->leaves) : absl::MakeConstSpan(this, 1);
}
inline int Shape::leaf_count() const { return static_cast<int>(leaves().size()); }
inline const Shape& Shape::leaf(int i) const { return leaves()[i]; }
inline int Shape::first_leaf(int64_t element) const { return data_->first_leaves[element]; }

// True if two arrays of equal dimensions put every element at the same position in memory, which
// dimensions of size one cannot affect.
bool SameElementOrder(const Shape& a, const Shape& b);

}  // namespace hlov
