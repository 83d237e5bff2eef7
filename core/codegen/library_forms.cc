#include "hlov/core/codegen/library_forms.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {
namespace {

int64_t SizeOf(const Shape& shape, IntSpan dimensions) {
  return Product(Pick(shape.dimensions(), dimensions));
}

Shape WithMajorToMinor(const Shape& shape, IntList order) {
  absl::c_reverse(order);
  return shape.WithLayout(order);
}

// A matrix operand stays closest to row-major if the group that holds its last dimension is minor.
bool HasContractingMinor(const DotDimensions::Side& side) {
  return side.free.empty() ||
         *absl::c_max_element(side.contracting) > *absl::c_max_element(side.free);
}

Shape MatrixLayout(const Shape& shape, const DotDimensions::Side& side) {
  const IntList matrix = HasContractingMinor(side) ? Concat(side.free, side.contracting)
                                                   : Concat(side.contracting, side.free);
  return WithMajorToMinor(shape, Concat(side.batch, matrix));
}

// `roles` has the batch, the features, and then the spatial dimensions.
Shape WithFeaturesMinor(const Shape& shape, IntSpan roles) {
  const IntList batch_and_space = Concat({roles[0]}, roles.subspan(2));
  return WithMajorToMinor(shape, Concat(batch_and_space, {roles[1]}));
}

bool HasLayouts(const Instruction& op, const RequiredLayouts& required) {
  const auto has_layout = [](const Instruction* operand, const Shape& shape) {
    return SameElementOrder(operand->shape, shape);
  };
  return absl::c_equal(op.shape.leaves(), required.result.leaves(), SameElementOrder) &&
         absl::c_equal(op.operands, required.operands, has_layout);
}

// The dot of a fusion that is exactly `add(dot(p0, p1), p2)`, with the dot and the addend laid out
// as the result. Null for any other.
const Instruction* AccumulatingDot(const Instruction& fusion) {
  // Three parameters, the dot and the add.
  constexpr int kInstructions = 5;
  const Computation& fused = *fusion.callee();
  const Instruction& sum = *fused.root();
  if (fused.size() != kInstructions || fusion.operand_count() != 3) return nullptr;
  if (!sum.Is(Opcode::kAdd) || !absl::c_linear_search(sum.operands, fused.parameter(2))) {
    return nullptr;
  }
  const Instruction* dot = sum.operand(sum.operand(0) == fused.parameter(2) ? 1 : 0);
  if (!dot->Is(Opcode::kDot)) return nullptr;
  if (dot->operands != InstructionList{fused.parameter(0), fused.parameter(1)}) return nullptr;
  const bool has_one_layout = SameElementOrder(dot->shape, sum.shape) &&
                              SameElementOrder(fusion.operand_shape(2), sum.shape);
  return has_one_layout ? dot : nullptr;
}

GemmSpec DescribeGemm(const Instruction& dot, bool accumulate) {
  const DotDimensions d(dot);
  const Shape& lhs = dot.operand_shape(0);
  return {.type = dot.shape.type(),
          .batches = SizeOf(lhs, d.lhs.batch),
          .m = SizeOf(lhs, d.lhs.free),
          .n = SizeOf(dot.operand_shape(1), d.rhs.free),
          .k = SizeOf(lhs, d.lhs.contracting),
          .lhs_column_major = !HasContractingMinor(d.lhs),
          .rhs_column_major = HasContractingMinor(d.rhs),
          .accumulate = accumulate};
}

ConvolutionSpec DescribeConvolution(const Instruction& op) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  return {.input = Pick(op.operand_shape(0).dimensions(), roles.input),
          .kernel = Pick(op.operand_shape(1).dimensions(), roles.kernel),
          .output = Pick(op.shape.dimensions(), roles.output),
          .window = op[attr::kWindow]};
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
  if (!HasLayouts(op, RowMajorLayouts(op)))
    return Invalid(Describe(op), ": it lacks the layouts that the back end needs");
  HLOV_ASSIGN_OR_RETURN(Collective collective, Collective::Of(*exchange, counts));
  return ExchangeSpec{.collective = std::move(collective),
                      .instruction = Describe(op),
                      .first_operand = IsDone(op) ? InFlight(op).first_operand_leaf : 0,
                      .first_result = Shape::Tuple(OperandShapes(op)).leaf_count()};
}

}  // namespace

bool IsLargeProduct(const Instruction& op, absl::Span<const ElementType> types, int64_t min_work) {
  if (!op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution)) return false;
  if (!absl::c_linear_search(types, op.shape.type())) return false;
  for (const Instruction* operand : op.operands) {
    const Shape& shape = operand->shape;
    if (shape.type() != op.shape.type() || shape.element_count() == 0) return false;
  }
  // The in-place rules let a result of one element lie on an operand, which no library allows.
  if (op.shape.element_count() <= 1) return false;
  const double work = static_cast<double>(op.shape.element_count()) * TermsPerElement(op);
  return work >= static_cast<double>(min_work);
}

bool IsSimpleConvolution(const Instruction& op) {
  const bool has_groups = op.attributes.GetOr(attr::kFeatureGroupCount, 1) != 1 ||
                          op.attributes.GetOr(attr::kBatchGroupCount, 1) != 1;
  if (has_groups || op[attr::kWindow].empty()) return false;
  return absl::c_all_of(op[attr::kWindow], [](const WindowDimension& d) {
    return d.reversed == 0 && std::min(d.pad_low, d.pad_high) >= 0 &&
           std::max(d.pad_low, d.pad_high) < d.size;
  });
}

bool HasInputDilation(const Instruction& convolution) {
  return absl::c_any_of(convolution[attr::kWindow],
                        [](const WindowDimension& d) { return d.base_dilation > 1; });
}

RequiredLayouts GemmLayouts(const Instruction& dot) {
  const DotDimensions d(dot);
  return {.operands = {MatrixLayout(dot.operand_shape(0), d.lhs),
                       MatrixLayout(dot.operand_shape(1), d.rhs)},
          .result = dot.shape.WithRowMajorLayouts()};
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
  const bool is_fusion = op.Is(Opcode::kFusion);
  const Instruction* main_op = is_fusion ? AccumulatingDot(op) : &op;
  if (!main_op) return std::nullopt;
  const std::optional<RequiredLayouts> required = required_by(*main_op);
  if (!required) return std::nullopt;
  if (!HasLayouts(*main_op, *required)) {
    return Invalid(Describe(op), ": it lacks the layouts that the back end needs");
  }

  if (main_op->Is(Opcode::kDot)) return DescribeGemm(*main_op, /*accumulate=*/is_fusion);
  if (op.Is(Opcode::kConvolution)) return DescribeConvolution(op);
  if (op.Is(Opcode::kFft)) return DescribeFft(op);
  if (op.Is(Opcode::kTopK)) return DescribeTopK(op);
  HLOV_CHECK(op.Is(Opcode::kSort));
  return DescribeSort(op);
}

}  // namespace hlov::codegen
