#include "hlov/core/codegen/library_forms.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {
namespace {

int64_t SizeOf(const Shape& shape, IntSpan dimensions) {
  return Product(Pick(shape.dimensions(), dimensions));
}

// `roles` has the batch, the features, and then the spatial dimensions.
Shape WithFeaturesMinor(const Shape& shape, IntSpan roles) {
  const IntList batch_and_space = Concat({roles[0]}, roles.subspan(2));
  return WithMajorToMinor(shape, Concat(batch_and_space, {roles[1]}));
}

FftSpec DescribeFft(const Instruction& op) {
  return {.operand = op.operand_shape(0).WithRowMajorLayouts(),
          .result = op.shape.WithRowMajorLayouts(),
          .lengths = op[attr::kFftLength],
          .inverse = IsInverse(op[attr::kFftType])};
}

SortSpec DescribeSort(const Instruction& op) {
  const Shape& keys = op.operand_shape(0);
  const IntList& sorted = op[attr::kDimensions];
  SortSpec sort{.rows = SizeOf(keys, OtherDimensions(keys.rank(), sorted)),
                .length = SizeOf(keys, sorted)};
  for (const Shape& leaf : op.shape.leaves()) sort.element_bytes.push_back(ByteWidth(leaf.type()));
  return sort;
}

TopKSpec DescribeTopK(const Instruction& op) {
  const Shape& input = op.operand_shape(0);
  const int64_t length = input.dimensions().back();
  return {.rows = input.element_count() / length,
          .length = length,
          .k = op[attr::kK],
          .largest = op.attributes.GetOr(attr::kLargest, /*absent=*/true)};
}

HostSpec DescribeHostCall(const Instruction& op) {
  return {.opcode = op.opcode,
          .instruction = Describe(op),
          .channel = op[attr::kChannelId],
          .target = CustomCallTarget(op),
          .config = op[attr::kBackendConfig],
          .operands = Shape::Tuple(OperandShapes(op)),
          .result = op.shape};
}

// For a collective, or for the done of one.
absl::StatusOr<RoutineSpec> DescribeExchange(const Instruction& op) {
  const DeviceCounts counts = HeaderCounts(op.parent->module());
  const Instruction* start = IsDone(op) ? StartOf(op) : &op;
  const Instruction* exchange = start ? &WrappedOp(*start) : nullptr;
  const bool only_moves_bytes = exchange && ExchangesData(*exchange) && exchange->callees.empty();
  const bool is_id = IsCollective(op.opcode) && !ExchangesData(op);
  if (counts.total() > 1 && exchange && ExchangesData(*exchange) && !only_moves_bytes) {
    return Unsupported(Describe(op),
                       ": the back end needs this op expanded, which takes groups of one size");
  }
  if (counts.total() == 1 || (!only_moves_bytes && !is_id))
    return Unsupported(Describe(op), ": the back end needs this op expanded");
  if (is_id) {
    DeviceIdSpec spec;
    for (int64_t device = 0; device < counts.total(); ++device)
      spec.by_device.push_back(DeviceId(op, device, counts));
    return spec;
  }
  HLOV_RETURN_IF_ERROR(CheckLayouts(op, RowMajorLayouts(op)));
  HLOV_ASSIGN_OR_RETURN(Collective collective, Collective::Of(*exchange, counts));
  return ExchangeSpec{.collective = std::move(collective),
                      .instruction = Describe(op),
                      .first_operand = IsDone(op) ? InFlight(op).first_operand_leaf : 0,
                      .first_result = Shape::Tuple(OperandShapes(op)).leaf_count()};
}

}  // namespace

Shape WithMajorToMinor(const Shape& shape, IntList order) {
  absl::c_reverse(order);
  return shape.WithLayout(order);
}

absl::Status CheckLayouts(const Instruction& op, const RequiredLayouts& required) {
  const auto has_layout = [](const Instruction* operand, const Shape& shape) {
    return SameElementOrder(operand->shape, shape);
  };
  if (absl::c_equal(op.shape.leaves(), required.result.leaves(), SameElementOrder) &&
      absl::c_equal(op.operands, required.operands, has_layout))
    return absl::OkStatus();
  return Invalid(Describe(op), ": it lacks the layouts that the back end needs");
}

RequiredLayouts ConvolutionLayouts(const Instruction& op, IntSpan kernel_order) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  return {.operands = {WithFeaturesMinor(op.operand_shape(0), roles.input),
                       WithMajorToMinor(op.operand_shape(1), Pick(roles.kernel, kernel_order))},
          .result = WithFeaturesMinor(op.shape, roles.output)};
}

RequiredLayouts SortLayouts(const Instruction& sort) {
  const IntList& sorted = sort[attr::kDimensions];
  const IntList order = Concat(OtherDimensions(sort.operand_shape(0).rank(), sorted), sorted);
  const Shape result =
      sort.shape.MapLeaves([&](const Shape& leaf, int) { return WithMajorToMinor(leaf, order); });
  return {.operands = {result.leaves().begin(), result.leaves().end()}, .result = result};
}

RequiredLayouts RowMajorLayouts(const Instruction& op) {
  RequiredLayouts required{.result = op.shape.WithRowMajorLayouts()};
  for (const Instruction* operand : op.operands) {
    required.operands.push_back(operand->shape.WithRowMajorLayouts());
  }
  return required;
}

absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      LayoutRequirement required_by) {
  if (Info(op.opcode).lowering == Lowering::kExchange) return DescribeExchange(op);
  if (Family(op.opcode) == OpFamily::kEffect) {
    if (Info(op.opcode).lowering == Lowering::kExpanded) {
      return Unsupported(Describe(op), ": the back end needs this op expanded");
    }
    return DescribeHostCall(op);
  }
  const std::optional<RequiredLayouts> required = required_by(op);
  if (!required) return std::nullopt;
  HLOV_RETURN_IF_ERROR(CheckLayouts(op, *required));
  if (op.Is(Opcode::kFft)) return DescribeFft(op);
  if (op.Is(Opcode::kTopK)) return DescribeTopK(op);
  HLOV_CHECK(op.Is(Opcode::kSort));
  return DescribeSort(op);
}

}  // namespace hlov::codegen
