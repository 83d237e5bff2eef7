// What can be done with index maps. op_index_maps.cc has the map of each op.
#include "hlov/core/kernel/index_map.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

namespace hlov {
namespace {

// Appends ` + 3*name`, ` - name` or the like. An empty name makes it a constant.
void AppendTerm(std::string& sum, int64_t factor, absl::string_view name) {
  if (factor == 0) return;
  if (!sum.empty()) {
    sum += factor < 0 ? " - " : " + ";
  } else if (factor < 0) {
    sum += "-";
  }
  if (name.empty()) {
    absl::StrAppend(&sum, std::abs(factor));
  } else if (std::abs(factor) == 1) {
    absl::StrAppend(&sum, name);
  } else {
    absl::StrAppend(&sum, std::abs(factor), "*", name);
  }
}

std::string ResultCoordinateName(int64_t dimension) { return absl::StrCat("i", dimension); }

std::string CoordinateText(const CoordinateMap& coordinate) {
  if (!coordinate.source) return "all";
  std::string text;
  AppendTerm(text, coordinate.scale, ResultCoordinateName(*coordinate.source));
  AppendTerm(text, coordinate.offset, /*name=*/"");
  if (const std::optional<DynamicStart>& start = coordinate.start) {
    AppendTerm(text, start->factor,
               absl::StrCat("clamp(0, ", start->value->name, ", ", start->max, ")"));
  }
  if (coordinate.divisor != 1) text = absl::StrCat("(", text, ") / ", coordinate.divisor);
  if (coordinate.partial) text += " if inside";
  return text;
}

std::string OrderedSizesText(const IntList& sizes, const IntList& order) {
  return absl::StrCat("[", absl::StrJoin(sizes, ","), "]{", absl::StrJoin(order, ","), "}");
}

// The producer's coordinate with the consumer's put in for its source.
std::optional<CoordinateMap> Substitute(const CoordinateMaps& consumer,
                                        const CoordinateMap& producer) {
  if (!producer.source) return producer;
  const CoordinateMap& inner = consumer[*producer.source];
  if (inner.start && producer.start) return std::nullopt;

  // A slice of one element may have any stride, so the size of an array does not bound these.
  bool overflows = false;
  const auto scaled = [&](int64_t value) {
    int64_t product = 0;
    overflows |= __builtin_mul_overflow(value, producer.scale, &product);
    return product;
  };
  CoordinateMap composed = producer;
  composed.source = inner.source;
  composed.scale = scaled(inner.scale);
  overflows |= __builtin_add_overflow(scaled(inner.offset), producer.offset, &composed.offset);
  if (inner.start) {
    composed.start = inner.start;
    composed.start->factor = scaled(inner.start->factor);
  }
  if (overflows) return std::nullopt;
  return composed;
}

// One side of a reshape.
struct OrderedSizes {
  IntSpan sizes;
  // From minor to major.
  IntSpan order;
};

// Goes through both sides from minor to major. Dimensions of `from` are joined into a run of evenly
// spaced elements until the next dimension of `to` can be split off that run.
std::optional<IntList> RegroupStrides(IntSpan from_strides, OrderedSizes from, OrderedSizes to) {
  IntList to_strides(to.sizes.size());
  int64_t run_length = 1;
  int64_t run_stride = 1;
  size_t joined = 0;
  for (const int64_t d : to.order) {
    while (run_length % to.sizes[d] != 0) {
      const int64_t next = from.order[joined];
      ++joined;
      if (from.sizes[next] == 1) continue;
      if (run_length == 1) run_stride = from_strides[next];
      if (from_strides[next] != run_stride * run_length) return std::nullopt;
      run_length *= from.sizes[next];
    }
    to_strides[d] = run_stride;
    run_stride *= to.sizes[d];
    run_length /= to.sizes[d];
  }
  return to_strides;
}

OrderedSizes ResultSide(const IndexMap& map) {
  return {.sizes = map.result_sizes, .order = map.reshape()->result_order};
}

OrderedSizes OperandSide(const IndexMap& map) {
  return {.sizes = map.operand_sizes, .order = map.reshape()->operand_order};
}

}  // namespace

IndexMap IndexMap::Identity(const IntList& sizes) {
  CoordinateMaps coordinates;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) coordinates.push_back({.source = d});
  return {.result_sizes = sizes, .operand_sizes = sizes, .form = std::move(coordinates)};
}

bool IndexMap::IsIdentity() const {
  if (result_sizes != operand_sizes) return false;
  if (reshape()) return reshape()->result_order == reshape()->operand_order;
  for (int64_t d = 0; d < std::ssize(operand_sizes); ++d) {
    const CoordinateMap& coordinate = (*coordinates())[d];
    // With equal sizes, an unchanged coordinate is always in bounds.
    const CoordinateMap unchanged{.source = d, .partial = coordinate.partial};
    if (coordinate != unchanged) return false;
  }
  return true;
}

bool IndexMap::IsTotalFunction() const {
  if (reshape()) return true;
  return absl::c_all_of(*coordinates(), [](const CoordinateMap& coordinate) {
    return coordinate.source.has_value() && !coordinate.partial;
  });
}

std::string IndexMap::ToString() const {
  if (reshape()) {
    return absl::StrCat(OrderedSizesText(result_sizes, reshape()->result_order), " -> ",
                        OrderedSizesText(operand_sizes, reshape()->operand_order));
  }
  std::vector<std::string> from;
  for (int64_t d = 0; d < std::ssize(result_sizes); ++d) from.push_back(ResultCoordinateName(d));
  std::vector<std::string> to;
  for (const CoordinateMap& coordinate : *coordinates()) to.push_back(CoordinateText(coordinate));
  return absl::StrCat("(", absl::StrJoin(from, ", "), ") -> (", absl::StrJoin(to, ", "), ")");
}

std::optional<IndexMap> Compose(const IndexMap& consumer, const IndexMap& producer) {
  HLOV_CHECK(consumer.operand_sizes == producer.result_sizes);
  if (consumer.IsIdentity()) return producer;
  if (producer.IsIdentity()) return consumer;
  // There would be nowhere to keep the bounds of the array in between.
  if (!consumer.IsTotalFunction()) return std::nullopt;

  IndexMap composed{.result_sizes = consumer.result_sizes, .operand_sizes = producer.operand_sizes};
  if (consumer.reshape() && producer.reshape()) {
    if (consumer.reshape()->operand_order != producer.reshape()->result_order) return std::nullopt;
    composed.form = ReshapeMap{.result_order = consumer.reshape()->result_order,
                               .operand_order = producer.reshape()->operand_order};
    return composed;
  }
  if (consumer.reshape() || producer.reshape()) return std::nullopt;

  CoordinateMaps coordinates;
  for (const CoordinateMap& outer : *producer.coordinates()) {
    const std::optional<CoordinateMap> coordinate = Substitute(*consumer.coordinates(), outer);
    if (!coordinate) return std::nullopt;
    coordinates.push_back(*coordinate);
  }
  composed.form = std::move(coordinates);
  return composed;
}

std::optional<IntList> ResultStrides(const IndexMap& reshape, IntSpan operand_strides) {
  return RegroupStrides(operand_strides, OperandSide(reshape), ResultSide(reshape));
}

std::optional<IntList> OperandStrides(const IndexMap& reshape, IntSpan result_strides) {
  return RegroupStrides(result_strides, ResultSide(reshape), OperandSide(reshape));
}

}  // namespace hlov
