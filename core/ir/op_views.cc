#include "hlov/core/ir/op_views.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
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
    : direction(static_cast<Direction>(absl::c_find(kDirectionNames, compare[attr::kDirection]) -
                                       std::begin(kDirectionNames))),
      total_order(compare[attr::kComparisonType] == "TOTALORDER" &&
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

bool IsTopKCall(const Instruction& op) {
  if (!op.Is(Opcode::kCustomCall) || CustomCallTarget(op) != "TopK" || op.operand_count() != 1 ||
      op.shape.element_size() != 2)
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

std::optional<double> Epsilon(const Instruction& batch_norm) {
  float epsilon = 0;
  return absl::SimpleAtof(batch_norm[attr::kEpsilon], &epsilon) ? std::optional<double>(epsilon)
                                                                : std::nullopt;
}

int64_t RandomWordsFor(const Instruction& rng) {
  return rng.shape.element_count() * (rng[attr::kDistribution] == "rng_normal" ? 2 : 1);
}

std::optional<Alone> ResultWhenAlone(const Instruction& op) {
  const auto text = [](const Attributes& attributes, absl::string_view name) {
    const AttributeValue* value = attributes.Find(name);
    return absl::StrReplaceAll(value ? AttributeText(*value) : "", {{" ", ""}});
  };
  const auto is_one_of = [](const std::string& value,
                            std::initializer_list<absl::string_view> allowed) {
    return value.empty() || absl::c_linear_search(allowed, value);
  };
  const Attributes& header = op.parent->module().attributes;
  const std::string pairs = text(op.attributes, "source_target_pairs");
  if (!is_one_of(text(header, "replica_count"), {"1"}) ||
      !is_one_of(text(header, "num_partitions"), {"1"}) ||
      !is_one_of(text(op.attributes, "replica_groups"), {"{}", "{{0}}", "[1,1]<=[1]"}) ||
      !is_one_of(pairs, {"{}", "{{0,0}}"})) {
    return std::nullopt;
  }
  if (op.Is(Opcode::kReplicaId) || op.Is(Opcode::kPartitionId)) return Alone::kZeros;
  std::vector<Shape> operands;
  for (const Instruction* operand : op.operands) operands.push_back(operand->shape);
  const bool one_array = operands.size() == 1 && op.shape.is_array();
  if (!op.shape.Compatible(one_array ? operands[0] : Shape::Tuple(operands))) return std::nullopt;
  return op.Is(Opcode::kCollectivePermute) && pairs != "{{0,0}}" ? Alone::kZeros
                                                                 : Alone::kItsOperands;
}

Shape OutfeedShape(const Instruction& outfeed) {
  return outfeed.attributes.GetOr(attr::kOutfeedShape, outfeed.operand_shape(0));
}

}  // namespace hlov
