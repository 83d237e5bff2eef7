#include "hlov/core/ir/shape.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include <limits>

#include "hlov/core/base/limits.h"

namespace hlov {
namespace {

// A tuple's size saturates here, so that adding two sizes cannot overflow.
constexpr int64_t kMaxTupleBytes = std::numeric_limits<int64_t>::max() / 2;

void AppendSize(std::string& text, SizeKind kind, int64_t size) {
  switch (kind) {
    case SizeKind::kStatic: absl::StrAppend(&text, size); break;
    case SizeKind::kBounded: absl::StrAppend(&text, "<=", size); break;
    case SizeKind::kUnbounded: text += '?'; break;
  }
}

// Takes a layout's suffix if all of it is `S(n)`, and gives n.
int64_t ConsumeMemorySpace(absl::string_view& suffix) {
  absl::string_view digits = suffix;
  int64_t space = 0;
  if (!absl::ConsumePrefix(&digits, "S(") || !absl::ConsumeSuffix(&digits, ")")) return 0;
  if (!absl::SimpleAtoi(digits, &space)) return 0;
  suffix = "";
  return space;
}

}  // namespace

Shape::Shape() {
  static const Shape empty = Tuple({});
  data_ = empty.data_;
}

Shape Shape::Scalar(ElementType type) {
  static const std::vector<Shape> scalars = [] {
    std::vector<Shape> all;
    for (const TypeInfo& info : kTypes) {
      all.push_back(Array(info.type, /*dimensions=*/{}, /*minor_to_major=*/IntList{}, Extras{}));
    }
    return all;
  }();
  return scalars[static_cast<int>(type)];
}

Shape Shape::Array(ElementType type, IntSpan dimensions) {
  if (dimensions.empty()) return Scalar(type);
  return Array(type, dimensions, RowMajor(std::ssize(dimensions)), Extras{});
}

Shape Shape::Array(ElementType type, IntSpan dimensions, std::optional<IntList> minor_to_major,
                   Extras extras) {
  auto data = std::make_shared<Data>();
  data->type = type;
  data->dimensions.assign(dimensions.begin(), dimensions.end());
  data->has_layout = minor_to_major.has_value() || dimensions.empty();
  data->minor_to_major =
      minor_to_major ? *std::move(minor_to_major) : RowMajor(std::ssize(dimensions));
  absl::string_view unread = extras.layout_suffix;
  data->is_packed = BitWidth(type) == 4 && absl::ConsumePrefix(&unread, "E(4)");
  data->memory_space = ConsumeMemorySpace(unread);
  data->is_plain_or_bounded = unread.empty() && !extras.is_buffer &&
                              Info(type).kind != kForeignKind &&
                              !absl::c_linear_search(extras.size_kinds, SizeKind::kUnbounded);
  data->is_plain = data->is_plain_or_bounded && extras.size_kinds.empty();
  data->extras = std::move(extras);

  // An empty array still has strides, so its other dimensions count toward the limit.
  int64_t extent = 1;
  for (const int64_t size : dimensions) {
    const int64_t factor = std::max<int64_t>(size, 1);
    data->is_too_large |= extent > kMaxElements / factor;
    extent = data->is_too_large ? kMaxElements : extent * factor;
  }
  const bool is_empty = Contains(dimensions, 0) || type == ElementType::kToken;
  data->element_count = is_empty ? 0 : extent;
  data->byte_size = data->element_count * ByteWidth(type);
  return Shape(std::move(data));
}

Shape Shape::Tuple(std::vector<Shape> elements) {
  auto data = std::make_shared<Data>();
  data->is_tuple = true;
  for (const Shape& element : elements) {
    data->first_leaves.push_back(static_cast<int>(data->leaves.size()));
    data->leaves.insert(data->leaves.end(), element.leaves().begin(), element.leaves().end());
    data->is_plain &= element.is_plain();
    data->is_plain_or_bounded &= element.is_plain_or_bounded();
    data->is_too_large |= element.is_too_large();
    data->has_layout &= element.has_layout();
    data->byte_size = std::min(data->byte_size + element.byte_size(), kMaxTupleBytes);
  }
  data->elements = std::move(elements);
  return Shape(std::move(data));
}

IntList Shape::RowMajor(int64_t rank) {
  IntList order = Sequence(rank);
  absl::c_reverse(order);
  return order;
}

int64_t Shape::stored_bytes() const {
  const int64_t of_sizes = extras().size_kinds.empty() ? 0 : rank() * ByteWidth(ElementType::kS32);
  return (is_packed() ? CeilDiv(element_count(), 2) : byte_size()) + of_sizes;
}

IntList Shape::strides() const {
  IntList strides(rank());
  int64_t stride = 1;
  for (const int64_t minor : minor_to_major()) {
    strides[minor] = stride;
    stride *= dimension(minor);
  }
  return strides;
}

IntList Shape::PathToLeaf(int leaf) const {
  IntList path;
  const Shape* part = this;
  while (part->is_tuple()) {
    // The last element that starts at or before the leaf. Empty tuples before it start there too.
    const std::vector<int>& first_leaves = part->data_->first_leaves;
    const int64_t element = absl::c_upper_bound(first_leaves, leaf) - first_leaves.begin() - 1;
    path.push_back(element);
    leaf -= first_leaves[element];
    part = &part->element(element);
  }
  return path;
}

std::optional<std::pair<Shape, int>> Shape::AtPath(IntSpan path) const {
  const Shape* part = this;
  int first = 0;
  for (const int64_t step : path) {
    if (step < 0 || step >= part->tuple_size()) return std::nullopt;
    first += part->first_leaf(step);
    part = &part->element(step);
  }
  return std::pair(*part, first);
}

Shape Shape::WithType(ElementType type) const {
  if (type == this->type()) return *this;
  return Array(type, dimensions(), minor_to_major(), extras());
}

Shape Shape::WithLayout(IntSpan minor_to_major) const {
  if (has_layout() && minor_to_major == IntSpan(this->minor_to_major())) return *this;
  return Array(type(), dimensions(), IntList(minor_to_major.begin(), minor_to_major.end()),
               extras());
}

Shape Shape::WithRowMajorLayouts() const {
  return MapLeaves([](const Shape& leaf, int) { return leaf.WithLayout(RowMajor(leaf.rank())); });
}

Shape Shape::WithoutLayouts() const {
  return MapLeaves([](const Shape& leaf, int) {
    return Array(leaf.type(), leaf.dimensions(), /*minor_to_major=*/std::nullopt, leaf.extras());
  });
}

Shape Shape::WithoutExtras() const {
  return MapLeaves([](const Shape& leaf, int) {
    if (leaf.extras() == Extras{}) return leaf;
    std::optional<IntList> layout;
    if (leaf.has_layout()) layout = leaf.minor_to_major();
    return Array(leaf.type(), leaf.dimensions(), std::move(layout), Extras{});
  });
}

Shape Shape::MapLeaves(absl::FunctionRef<Shape(const Shape&, int)> map) const {
  return MapLeavesFrom(/*first=*/0, map);
}

Shape Shape::MapLeavesFrom(int first, absl::FunctionRef<Shape(const Shape&, int)> map) const {
  if (!is_tuple()) return map(*this, first);
  std::vector<Shape> mapped;
  bool same = true;
  for (int64_t i = 0; i < tuple_size(); ++i) {
    mapped.push_back(element(i).MapLeavesFrom(first + first_leaf(i), map));
    same &= mapped.back().data_ == element(i).data_;
  }
  return same ? *this : Tuple(std::move(mapped));
}

bool Shape::Compatible(const Shape& other) const {
  if (data_ == other.data_) return true;
  if (is_tuple() != other.is_tuple()) return false;
  if (!is_tuple()) return type() == other.type() && dimensions() == other.dimensions();
  return absl::c_equal(elements(), other.elements(),
                       [](const Shape& a, const Shape& b) { return a.Compatible(b); });
}

bool Shape::Admits(const Shape& value) const {
  if (type() != value.type() || rank() != value.rank()) return false;
  for (int64_t i = 0; i < rank(); ++i) {
    const bool fits =
        is_bounded(i) ? value.dimension(i) <= dimension(i) : value.dimension(i) == dimension(i);
    if (!fits) return false;
  }
  return true;
}

bool Shape::operator==(const Shape& other) const {
  if (data_ == other.data_) return true;
  if (is_tuple() != other.is_tuple()) return false;
  if (is_tuple()) return elements() == other.elements();
  return Compatible(other) && minor_to_major() == other.minor_to_major() &&
         extras() == other.extras();
}

std::string Shape::ToString() const {
  std::string text;
  Append(text, /*with_layouts=*/true);
  return text;
}

std::string Shape::ToStringWithoutLayouts() const {
  std::string text;
  Append(text, /*with_layouts=*/false);
  return text;
}

void Shape::Append(std::string& text, bool with_layouts) const {
  if (is_tuple()) {
    text += '(';
    for (int64_t i = 0; i < tuple_size(); ++i) {
      if (i > 0) text += ", ";
      element(i).Append(text, with_layouts);
    }
    text += ')';
    return;
  }
  absl::StrAppend(&text, extras().is_buffer ? "b(" : "", Name(type()), "[");
  for (int64_t i = 0; i < rank(); ++i) {
    const SizeKind kind = extras().size_kinds.empty() ? SizeKind::kStatic : extras().size_kinds[i];
    if (i > 0) text += ',';
    AppendSize(text, kind, dimension(i));
  }
  text += ']';
  const std::string& suffix = extras().layout_suffix;
  if (with_layouts && has_layout() && (rank() > 0 || !suffix.empty())) {
    absl::StrAppend(&text, "{", absl::StrJoin(minor_to_major(), ","));
    if (!suffix.empty()) absl::StrAppend(&text, ":", suffix);
    text += '}';
  }
  if (extras().is_buffer) text += ')';
}

bool SameElementOrder(const Shape& a, const Shape& b) {
  if (a.dimensions() != b.dimensions()) return false;
  if (a.minor_to_major() == b.minor_to_major() || a.element_count() == 0) return true;
  const IntList a_strides = a.strides();
  const IntList b_strides = b.strides();
  for (int64_t i = 0; i < a.rank(); ++i) {
    if (a.dimension(i) > 1 && a_strides[i] != b_strides[i]) return false;
  }
  return true;
}

}  // namespace hlov
