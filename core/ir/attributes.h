// Attributes are described once, here. Parsing, printing and comparing them is generic.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hlov/core/ir/keywords.h"
#include "hlov/core/ir/shape.h"

namespace hlov {

struct WindowDimension {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t pad_low = 0;
  int64_t pad_high = 0;
  int64_t base_dilation = 1;
  int64_t window_dilation = 1;
  int64_t reversed = 0;

  bool operator==(const WindowDimension&) const = default;
};
using Window = std::vector<WindowDimension>;

struct PaddingDimension {
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;

  bool operator==(const PaddingDimension&) const = default;
};
using Padding = std::vector<PaddingDimension>;

struct SliceDimension {
  int64_t start = 0;
  int64_t limit = 0;
  int64_t stride = 1;

  bool operator==(const SliceDimension&) const = default;
};
using SliceBounds = std::vector<SliceDimension>;

// Which dimension plays which role in a convolution's arrays. Each list holds two leading roles and
// then the spatial ones: batch and feature, or for the kernel, output and input feature.
struct ConvolutionRoles {
  IntList input;
  IntList kernel;
  IntList output;

  bool operator==(const ConvolutionRoles&) const = default;
};

// A part of a result that lives in the buffer of a part of an operand or entry parameter.
struct Alias {
  IntList output_path;
  int64_t operand = 0;
  IntList operand_path;
  // Only for parameters: the caller has to donate the buffer.
  bool must_alias = false;

  bool operator==(const Alias&) const = default;
};
using Aliases = std::vector<Alias>;

// The groups of a collective, or the pairs of a collective-permute.
struct DeviceGroups {
  // None if the text has a spelling that hlov does not read.
  std::optional<std::vector<IntList>> groups = std::vector<IntList>();
  // As it was written, so that it prints the same. Empty if it was built from `groups`.
  std::string text;

  bool operator==(const DeviceGroups&) const = default;
};

// A string is the attribute's text as written, quotes included.
using AttributeValue =
    std::variant<std::string, int64_t, bool, IntList, Window, Padding, SliceBounds,
                 ConvolutionRoles, Shape, std::vector<Shape>, Aliases, DeviceGroups, float,
                 Direction, ComparisonType, Distribution, FftType, FusionKind, Transposition>;

template <typename T>
struct AttributeKey {
  using Type = T;
  absl::string_view name;
};

#define HLOV_ATTRIBUTES(ROW)                                                       \
  ROW(kAlgorithm, "algorithm", std::string)                                        \
  ROW(kBackendConfig, "backend_config", std::string)                               \
  ROW(kBatchGroupCount, "batch_group_count", int64_t)                              \
  ROW(kChannelId, "channel_id", int64_t)                                           \
  ROW(kCollapsedSliceDims, "collapsed_slice_dims", IntList)                        \
  ROW(kComparisonType, "type", ComparisonType)                                     \
  ROW(kCustomCallHasSideEffect, "custom_call_has_side_effect", bool)               \
  ROW(kCustomCallTarget, "custom_call_target", std::string)                        \
  ROW(kDelta, "delta", int64_t)                                                    \
  ROW(kDimLabels, "dim_labels", ConvolutionRoles)                                  \
  ROW(kDimensions, "dimensions", IntList)                                          \
  ROW(kDirection, "direction", Direction)                                          \
  ROW(kDistribution, "distribution", Distribution)                                 \
  ROW(kDynamicSliceSizes, "dynamic_slice_sizes", IntList)                          \
  ROW(kEpsilon, "epsilon", float)                                                  \
  ROW(kExponentBits, "exponent_bits", int64_t)                                     \
  ROW(kFeatureGroupCount, "feature_group_count", int64_t)                          \
  ROW(kFeatureIndex, "feature_index", int64_t)                                     \
  ROW(kFftLength, "fft_length", IntList)                                           \
  ROW(kFftType, "fft_type", FftType)                                               \
  ROW(kFusionKind, "kind", FusionKind)                                             \
  ROW(kIndex, "index", int64_t)                                                    \
  ROW(kIndexVectorDim, "index_vector_dim", int64_t)                                \
  ROW(kIndicesAreSorted, "indices_are_sorted", bool)                               \
  ROW(kInputBatchingDims, "input_batching_dims", IntList)                          \
  ROW(kInsertedWindowDims, "inserted_window_dims", IntList)                        \
  ROW(kIotaDimension, "iota_dimension", int64_t)                                   \
  ROW(kIsStable, "is_stable", bool)                                                \
  ROW(kK, "k", int64_t)                                                            \
  ROW(kLargest, "largest", bool)                                                   \
  ROW(kLeftSide, "left_side", bool)                                                \
  ROW(kLhsBatchDims, "lhs_batch_dims", IntList)                                    \
  ROW(kLhsContractingDims, "lhs_contracting_dims", IntList)                        \
  ROW(kLower, "lower", bool)                                                       \
  ROW(kMantissaBits, "mantissa_bits", int64_t)                                     \
  ROW(kMetadata, "metadata", std::string)                                          \
  ROW(kOffsetDims, "offset_dims", IntList)                                         \
  ROW(kOperandBatchingDims, "operand_batching_dims", IntList)                      \
  ROW(kOperandLayoutConstraints, "operand_layout_constraints", std::vector<Shape>) \
  ROW(kOutfeedShape, "outfeed_shape", Shape)                                       \
  ROW(kOutputToOperandAliasing, "output_to_operand_aliasing", Aliases)             \
  ROW(kPadding, "padding", Padding)                                                \
  ROW(kReplicaGroups, "replica_groups", DeviceGroups)                              \
  ROW(kRhsBatchDims, "rhs_batch_dims", IntList)                                    \
  ROW(kRhsContractingDims, "rhs_contracting_dims", IntList)                        \
  ROW(kScatterDimsToOperandDims, "scatter_dims_to_operand_dims", IntList)          \
  ROW(kScatterIndicesBatchingDims, "scatter_indices_batching_dims", IntList)       \
  ROW(kSlice, "slice", SliceBounds)                                                \
  ROW(kSliceSizes, "slice_sizes", IntList)                                         \
  ROW(kSourceTargetPairs, "source_target_pairs", DeviceGroups)                     \
  ROW(kStartIndexMap, "start_index_map", IntList)                                  \
  ROW(kStartIndicesBatchingDims, "start_indices_batching_dims", IntList)           \
  ROW(kTransposeA, "transpose_a", Transposition)                                   \
  ROW(kUniqueIndices, "unique_indices", bool)                                      \
  ROW(kUnitDiagonal, "unit_diagonal", bool)                                        \
  ROW(kUpdateWindowDims, "update_window_dims", IntList)                            \
  ROW(kUseGlobalDeviceIds, "use_global_device_ids", bool)                          \
  ROW(kWindow, "window", Window)

namespace attr {
#define HLOV_ROW(key, name, type) inline constexpr AttributeKey<type> key{name};
HLOV_ATTRIBUTES(HLOV_ROW)
#undef HLOV_ROW
}  // namespace attr

// An empty value of the attribute's type. Attributes without a row are text.
AttributeValue BlankAttribute(absl::string_view name);

// True for attributes that say nothing about the values on one device.
bool IsAnnotation(absl::string_view name);
// True if hlov interprets the attribute, or may run an op without heeding it.
bool IsHarmlessToRun(absl::string_view name);
// The value as HLO text writes it.
std::string AttributeText(const AttributeValue& value);

class Attributes {
 public:
  struct Entry {
    template <typename T>
    Entry(AttributeKey<T> key, typename AttributeKey<T>::Type value)
        : name(key.name), value(std::move(value)) {}
    Entry(std::string name, AttributeValue value)
        : name(std::move(name)), value(std::move(value)) {}

    std::string name;
    AttributeValue value;
  };

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

  template <typename T>
  const T* Find(AttributeKey<T> key) const {
    return std::get_if<T>(Find(key.name));
  }
  // An absent attribute reads as zero, false or empty.
  template <typename T>
  const T& operator[](AttributeKey<T> key) const {
    static const T blank{};
    const T* value = Find(key);
    return value ? *value : blank;
  }
  template <typename T>
  T GetOr(AttributeKey<T> key, typename AttributeKey<T>::Type absent) const {
    const T* value = Find(key);
    return value ? *value : absent;
  }

  const AttributeValue* Find(absl::string_view name) const;
  void Set(Entry entry);
  void Erase(absl::string_view name);
  const std::vector<Entry>& entries() const { return entries_; }

  // False if there is one that hlov neither interprets nor knows to be an annotation.
  bool AllKnown() const;
  // Equal for two sets only if they make an op compute the same. Leaves out annotations such as
  // metadata, and keeps every attribute that hlov does not know.
  std::string Signature() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace hlov
