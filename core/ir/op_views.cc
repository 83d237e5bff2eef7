#include "hlov/core/ir/op_views.h"

#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>

#include "hlov/core/ir/backend_config.h"

namespace hlov {
namespace {

// All that matters about a value in a reducer when asking whether the reducer only adds.
struct Summand {
  enum class Kind : uint8_t { kLeft, kRight, kSum, kOther };

  Kind kind = Kind::kOther;
  // Which of the arrays that are folded together it belongs to.
  int array = 0;

  bool operator==(const Summand&) const = default;
};
using Summands = std::vector<Summand>;

// One for each leaf. It sees through calls, copies and tuples, so that the passes which add and
// remove those do not change how a sum rounds.
Summands SummandsOf(const Computation& computation, const std::vector<Summands>& arguments) {
  std::vector<Summands> values(computation.size());
  for (const Instruction* op : computation.instructions()) {
    std::vector<Summands> operands;
    for (const Instruction* operand : op->operands) operands.push_back(values[operand->index]);
    Summands& value = values[op->index];
    value.assign(op->shape.leaf_count(), Summand{});
    if (op->Is(Opcode::kParameter)) {
      value = arguments[op->parameter_number];
    } else if (op->Is(Opcode::kCall) || op->Is(Opcode::kFusion)) {
      value = SummandsOf(*op->callee(), operands);
    } else if (op->Is(Opcode::kCopy) || op->Is(Opcode::kTuple) || op->Is(Opcode::kOptBarrier)) {
      value.clear();
      for (const Summands& operand : operands) absl::c_copy(operand, std::back_inserter(value));
    } else if (op->Is(Opcode::kGetTupleElement)) {
      const int first = op->operand_shape(0).AtPath({(*op)[attr::kIndex]})->second;
      std::copy_n(operands[0].begin() + first, value.size(), value.begin());
    } else if (op->Is(Opcode::kAdd)) {
      const Summands sides = {operands[0][0], operands[1][0]};
      const int array = sides[0].array;
      const Summands both = {{Summand::Kind::kLeft, array}, {Summand::Kind::kRight, array}};
      if (absl::c_is_permutation(sides, both)) value = {{Summand::Kind::kSum, array}};
    }
  }
  return values[computation.root()->index];
}

DotDimensions::Side DotSide(const Shape& shape, const IntList& batch, const IntList& contracting) {
  return {batch, contracting, OtherDimensions(shape.rank(), Concat(batch, contracting))};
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
  const bool gather = op.Is(Opcode::kGather);
  indices = op.operand_shape(gather ? 1 : VariadicCount(op));
  started = op[gather ? attr::kStartIndexMap : attr::kScatterDimsToOperandDims];
  window = op[gather ? attr::kOffsetDims : attr::kUpdateWindowDims];
  operand_batching = op[gather ? attr::kOperandBatchingDims : attr::kInputBatchingDims];
  indices_batching =
      op[gather ? attr::kStartIndicesBatchingDims : attr::kScatterIndicesBatchingDims];
  const IntList& dropped = op[gather ? attr::kCollapsedSliceDims : attr::kInsertedWindowDims];
  operand_window = OtherDimensions(operand.rank(), Concat(dropped, operand_batching));
  indices_batch = OtherDimensions(indices.rank(), {index_vector_dimension});
  batch = OtherDimensions(std::ssize(window) + std::ssize(indices_batch), window);
  if (gather) {
    window_sizes = op[attr::kSliceSizes];
    return;
  }
  window_sizes.assign(operand.rank(), 1);
  for (size_t i = 0; i < window.size(); ++i) {
    window_sizes[operand_window[i]] = op.operands.back()->shape.dimension(window[i]);
  }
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
    for (int leaf = 0; leaf < output->first.leaf_count(); ++leaf) {
      leaves.push_back(
          {output->second + leaf, static_cast<int>(alias.operand), input->second + leaf});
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
  return constraints ? (*constraints)[operand]
                     : custom_call.operand_shape(operand).WithRowMajorLayouts();
}

Shape CustomCallResultShape(const Instruction& custom_call) {
  return custom_call.attributes.Find(attr::kOperandLayoutConstraints)
             ? custom_call.shape
             : custom_call.shape.WithRowMajorLayouts();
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

bool HasPlainShapes(const Instruction& op) {
  const auto is_plain = [](const Instruction* operand) { return operand->shape.is_plain(); };
  return op.shape.is_plain() && absl::c_all_of(op.operands, is_plain);
}

bool HasElementForm(const Instruction& op) {
  if (op.Is(Opcode::kBitcast))
    return ByteWidth(op.shape.type()) == ByteWidth(op.operand_shape(0).type());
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
  if (op.Is(Opcode::kConvolution)) terms *= size_of(1, {op[attr::kDimLabels].kernel[1]});
  return terms;
}

bool IsTopKCall(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall) || CustomCallTarget(op) != "TopK" || op.operand_count() != 1 ||
      op.shape.tuple_size() != 2)
    return false;
  const Shape& input = op.operand_shape(0);
  const Shape& values = op.shape.element(0);
  if (input.type() != ElementType::kF32 || input.rank() == 0 || values.rank() != input.rank())
    return false;
  IntList sizes = input.dimensions();
  sizes.back() = std::min(sizes.back(), values.dimensions().back());
  return op.shape.Compatible(
      Shape::Tuple({Shape::Array(input.type(), sizes), Shape::Array(ElementType::kS32, sizes)}));
}

bool IsShardingMarker(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall) || op.operand_count() != 1 ||
      !op.shape.Compatible(op.operand_shape(0)))
    return false;
  const std::string target = CustomCallTarget(op);
  return target == "Sharding" || target == "xla.sdy.FuncResultSharding" ||
         target == "xla.sdy.PropagationBarrier";
}

bool IsSum(const Instruction& op) {
  if (!op.Is(Opcode::kReduce) && !op.Is(Opcode::kReduceWindow) && !op.Is(Opcode::kScatter))
    return false;
  const int count = VariadicCount(op);
  std::vector<Summands> arguments(2 * count);
  Summands sums;
  for (int array = 0; array < count; ++array) {
    arguments[array] = {{Summand::Kind::kLeft, array}};
    arguments[count + array] = {{Summand::Kind::kRight, array}};
    sums.push_back({Summand::Kind::kSum, array});
  }
  return SummandsOf(*op.callee(), arguments) == sums;
}

bool IsNarrowSum(const Instruction& op) {
  bool has_narrow_result = false;
  for (const Shape& leaf : op.shape.leaves()) {
    if (!IsNarrowFloat(leaf.type())) continue;
    // Such a type has no zero, so nothing in it is a sum's identity.
    if (Info(leaf.type()).specials == Specials::kPowersOfTwo) return false;
    has_narrow_result = true;
  }
  if (!has_narrow_result || !IsSum(op)) return false;
  if (!op.Is(Opcode::kScatter)) return true;
  // With one update for each element there is nothing to accumulate.
  const IntList windows = Pick(op.operands.back()->shape.dimensions(), IndexedWindows(op).batch);
  return !op[attr::kUniqueIndices] && Product(windows) > 1;
}

bool UsesThreefry(const Instruction& op) { return op[attr::kAlgorithm] == "rng_three_fry"; }

int64_t RandomWordsFor(const Instruction& rng) {
  return rng.shape.element_count() * (rng[attr::kDistribution] == Distribution::kNormal ? 2 : 1);
}

std::optional<SingleDeviceResult> ResultOnSingleDevice(const Instruction& op) {
  for (const absl::string_view count : {"replica_count", "num_partitions"}) {
    const AttributeValue* value = op.parent->module().attributes.Find(count);
    if (value && AttributeText(*value) != "1") return std::nullopt;
  }
  using Groups = std::vector<IntList>;
  const std::optional<Groups>& groups = op[attr::kReplicaGroups].groups;
  const std::optional<Groups>& pairs = op[attr::kSourceTargetPairs].groups;
  const bool sends_to_itself = pairs == Groups{IntList{0, 0}};
  if (groups != Groups{} && groups != Groups{IntList{0}}) return std::nullopt;
  if (pairs != Groups{} && !sends_to_itself) return std::nullopt;
  if (op.Is(Opcode::kReplicaId) || op.Is(Opcode::kPartitionId)) return SingleDeviceResult::kZeros;
  std::vector<Shape> operands;
  for (const Instruction* operand : op.operands) operands.push_back(operand->shape);
  const bool one_array = operands.size() == 1 && op.shape.is_array();
  if (!op.shape.Compatible(one_array ? operands[0] : Shape::Tuple(operands))) return std::nullopt;
  return op.Is(Opcode::kCollectivePermute) && !sends_to_itself ? SingleDeviceResult::kZeros
                                                               : SingleDeviceResult::kOperands;
}

Shape OutfeedShape(const Instruction& outfeed) {
  return outfeed.attributes.GetOr(attr::kOutfeedShape, outfeed.operand_shape(0));
}

}  // namespace hlov
