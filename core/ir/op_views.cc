#include "hlov/core/ir/op_views.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "hlov/core/ir/backend_config.h"
#include "hlov/core/ir/devices.h"

namespace hlov {
namespace {

DotDimensions::Side DotSide(const Shape& shape, const IntList& batch, const IntList& contracting) {
  return {.batch = batch,
          .contracting = contracting,
          .free = OtherDimensions(shape.rank(), Concat(batch, contracting))};
}

// Gather and scatter have their own names for the same attributes.
struct WindowAttributes {
  AttributeKey<IntList> started;
  AttributeKey<IntList> window;
  AttributeKey<IntList> collapsed;
  AttributeKey<IntList> operand_batching;
  AttributeKey<IntList> indices_batching;
};

constexpr WindowAttributes kGatherAttributes = {
    .started = attr::kStartIndexMap,
    .window = attr::kOffsetDims,
    .collapsed = attr::kCollapsedSliceDims,
    .operand_batching = attr::kOperandBatchingDims,
    .indices_batching = attr::kStartIndicesBatchingDims,
};

constexpr WindowAttributes kScatterAttributes = {
    .started = attr::kScatterDimsToOperandDims,
    .window = attr::kUpdateWindowDims,
    .collapsed = attr::kInsertedWindowDims,
    .operand_batching = attr::kInputBatchingDims,
    .indices_batching = attr::kScatterIndicesBatchingDims,
};

// False for a spelling that hlov does not read.
bool IsEmptyOrOnly(const DeviceGroups& devices, const IntList& group) {
  if (!devices.groups) return false;
  return devices.groups->empty() || *devices.groups == std::vector<IntList>{group};
}

// On more devices, an all-gather or a reduce-scatter changes a size.
bool HasShapeOfOperands(const Instruction& op) {
  if (op.operand_count() == 1 && op.shape.is_array()) {
    return op.shape.Compatible(op.operand_shape(0));
  }
  return op.shape.Compatible(Shape::Tuple(OperandShapes(op)));
}

}  // namespace

Comparison::Comparison(const Instruction& compare)
    : direction(compare[attr::kDirection]),
      total_order(compare[attr::kComparisonType] == ComparisonType::kTotalOrder &&
                  IsFloat(compare.operand_shape(0).type())) {}

DotDimensions::DotDimensions(const Instruction& dot)
    : lhs(DotSide(dot.operand_shape(0), dot[attr::kLhsBatchDims], dot[attr::kLhsContractingDims])),
      rhs(DotSide(dot.operand_shape(1), dot[attr::kRhsBatchDims], dot[attr::kRhsContractingDims])) {
}

IndexedWindows::IndexedWindows(const Instruction& op)
    : operand(op.operand_shape(0)), index_vector_dimension(op[attr::kIndexVectorDim]) {
  const bool is_gather = op.Is(Opcode::kGather);
  const WindowAttributes& keys = is_gather ? kGatherAttributes : kScatterAttributes;
  indices = op.operand_shape(is_gather ? 1 : VariadicCount(op));
  started = op[keys.started];
  window = op[keys.window];
  operand_batching = op[keys.operand_batching];
  indices_batching = op[keys.indices_batching];
  operand_window = OtherDimensions(operand.rank(), Concat(op[keys.collapsed], operand_batching));
  indices_batch = OtherDimensions(indices.rank(), {index_vector_dimension});
  batch = OtherDimensions(std::ssize(window) + std::ssize(indices_batch), window);
  if (is_gather) {
    window_sizes = op[attr::kSliceSizes];
    return;
  }
  const Shape& updates = op.operands.back()->shape;
  window_sizes.assign(operand.rank(), 1);
  for (size_t i = 0; i < window.size(); ++i) {
    window_sizes[operand_window[i]] = updates.dimension(window[i]);
  }
}

std::vector<Shape> OperandShapes(const Instruction& op) {
  std::vector<Shape> shapes;
  shapes.reserve(op.operands.size());
  for (const Instruction* operand : op.operands) shapes.push_back(operand->shape);
  return shapes;
}

Instruction* ArgumentFor(const Instruction& caller, int64_t callee, int64_t parameter) {
  return caller.operand(caller.Is(Opcode::kConditional) ? callee + 1 : parameter);
}

std::vector<LeafAlias> DeclaredAliases(const Instruction& instruction) {
  std::vector<LeafAlias> leaves;
  for (const Alias& alias : instruction[attr::kOutputToOperandAliasing]) {
    const auto output = instruction.shape.AtPath(alias.output_path);
    const auto input = instruction.operand_shape(alias.operand).AtPath(alias.operand_path);
    HLOV_CHECK(output && input);
    const auto& [shape, first_output_leaf] = *output;
    const int first_operand_leaf = input->second;
    for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
      leaves.push_back({.output_leaf = first_output_leaf + leaf,
                        .operand = static_cast<int>(alias.operand),
                        .operand_leaf = first_operand_leaf + leaf});
    }
  }
  return leaves;
}

std::string CustomCallTarget(const Instruction& custom_call) {
  const absl::string_view quoted = custom_call[attr::kCustomCallTarget];
  std::string target;
  absl::CUnescape(absl::StripSuffix(absl::StripPrefix(quoted, "\""), "\""), &target);
  return target;
}

Shape CustomCallOperandShape(const Instruction& custom_call, int64_t operand) {
  const auto* constraints = custom_call.attributes.Find(attr::kOperandLayoutConstraints);
  if (constraints) return (*constraints)[operand];
  if (IsGpuLibraryCall(custom_call)) return custom_call.operand_shape(operand);
  return custom_call.operand_shape(operand).WithRowMajorLayouts();
}

Shape CustomCallResultShape(const Instruction& custom_call) {
  if (custom_call.attributes.Find(attr::kOperandLayoutConstraints)) return custom_call.shape;
  if (IsGpuLibraryCall(custom_call)) return custom_call.shape;
  return custom_call.shape.WithRowMajorLayouts();
}

std::optional<int64_t> AnnotatedTripCount(const Instruction& loop) {
  return backend_config::TripCount(loop).value_or(std::nullopt);
}

void SetAnnotatedTripCount(Instruction& loop, std::optional<int64_t> trips) {
  loop.attributes.Erase(attr::kBackendConfig.name);
  if (!trips) return;
  loop.attributes.Set(
      {attr::kBackendConfig, absl::StrCat(R"({"known_trip_count":{"n":")", *trips, R"("}})")});
}

bool HasStagesInOrder(const Instruction& op) {
  if (!op.Is(Opcode::kFusion) || op[attr::kBackendConfig].empty()) return false;
  return backend_config::Reader(backend_config::Of(op)).Flag("stages_in_order");
}

void SetStagesInOrder(Instruction& fusion) {
  fusion.attributes.Set({attr::kBackendConfig, std::string(R"({"stages_in_order":true})")});
}

bool HasPlainShapes(const Instruction& op) {
  const auto is_plain = [](const Instruction* operand) { return operand->shape.is_plain(); };
  return op.shape.is_plain() && absl::c_all_of(op.operands, is_plain);
}

bool IsPackingBitcast(const Instruction& op) {
  if (!op.Is(Opcode::kBitcast)) return false;
  return (BitWidth(op.shape.type()) < 8) != (BitWidth(op.operand_shape(0).type()) < 8);
}

bool HasElementForm(const Instruction& op) {
  if (op.Is(Opcode::kBitcast)) {
    return ByteWidth(op.shape.type()) == ByteWidth(op.operand_shape(0).type());
  }
  if (op.Is(Opcode::kCopy)) return op.shape.is_array();
  return Info(op.opcode).lowering == Lowering::kElement;
}

double TermsPerElement(const Instruction& op) {
  const auto size_of = [&](int operand, IntSpan dimensions) {
    return static_cast<double>(Product(Pick(op.operand_shape(operand).dimensions(), dimensions)));
  };
  if (op.Is(Opcode::kReduce)) return size_of(0, op[attr::kDimensions]);
  if (op.Is(Opcode::kDot)) return size_of(0, op[attr::kLhsContractingDims]);
  const Window* window = op.attributes.Find(attr::kWindow);
  double terms = 1;
  if (window) {
    for (const WindowDimension& dimension : *window) terms *= static_cast<double>(dimension.size);
  }
  if (op.Is(Opcode::kConvolution)) {
    const int64_t input_feature = op[attr::kDimLabels].kernel[1];
    terms *= size_of(1, {input_feature});
  }
  return terms;
}

bool IsGpuLibraryCall(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall)) return false;
  const std::string target = CustomCallTarget(op);
  return absl::StartsWith(target, "__cublas$") || absl::StartsWith(target, "__cudnn$conv");
}

bool IsTopKCall(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall) || CustomCallTarget(op) != "TopK") return false;
  if (op.operand_count() != 1 || op.shape.tuple_size() != 2) return false;
  const Shape& input = op.operand_shape(0);
  const Shape& values = op.shape.element(0);
  if (input.type() != ElementType::kF32 && input.type() != ElementType::kBF16) return false;
  if (input.rank() == 0 || values.rank() != input.rank()) return false;
  IntList sizes = input.dimensions();
  sizes.back() = std::min(sizes.back(), values.dimensions().back());
  return op.shape.Compatible(
      Shape::Tuple({Shape::Array(input.type(), sizes), Shape::Array(ElementType::kS32, sizes)}));
}

bool IsShardingMarker(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall) || op.operand_count() != 1) return false;
  if (!op.shape.Compatible(op.operand_shape(0))) return false;
  const std::string target = CustomCallTarget(op);
  return target == "Sharding" || target == "xla.sdy.FuncResultSharding" ||
         target == "xla.sdy.PropagationBarrier";
}

bool EntersShardMap(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall)) return false;
  const std::string target = CustomCallTarget(op);
  return target == "SPMDFullToShardShape" || target == "xla.sdy.GlobalToLocalShape";
}

bool LeavesShardMap(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall)) return false;
  const std::string target = CustomCallTarget(op);
  return target == "SPMDShardToFullShape" || target == "xla.sdy.LocalToGlobalShape";
}

bool UsesThreefry(const Instruction& op) { return op[attr::kAlgorithm] == "rng_three_fry"; }

int64_t RandomWordsFor(const Instruction& rng) {
  const int words_per_element = rng[attr::kDistribution] == Distribution::kNormal ? 2 : 1;
  return rng.shape.element_count() * words_per_element;
}

std::optional<SingleDeviceResult> ResultOnSingleDevice(const Instruction& op) {
  if (HeaderCounts(op.parent->module()).total() != 1) return std::nullopt;
  const DeviceGroups& pairs = op[attr::kSourceTargetPairs];
  if (!IsEmptyOrOnly(op[attr::kReplicaGroups], /*group=*/{0})) return std::nullopt;
  if (!IsEmptyOrOnly(pairs, /*group=*/{0, 0})) return std::nullopt;
  if (op.Is(Opcode::kReplicaId) || op.Is(Opcode::kPartitionId)) return SingleDeviceResult::kZeros;
  if (!HasShapeOfOperands(op)) return std::nullopt;
  const bool receives_nothing = op.Is(Opcode::kCollectivePermute) && pairs.groups->empty();
  return receives_nothing ? SingleDeviceResult::kZeros : SingleDeviceResult::kOperands;
}

Shape OutfeedShape(const Instruction& outfeed) {
  return outfeed.attributes.GetOr(attr::kOutfeedShape, outfeed.operand_shape(0));
}

}  // namespace hlov
