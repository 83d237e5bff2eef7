#include "hlov/core/codegen/library_forms.h"

#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {
namespace {

int64_t SizeOf(const Shape& shape, IntSpan dimensions) {
  return Product(Pick(shape.dimensions(), dimensions));
}

Shape MajorToMinor(const Shape& shape, IntList order) {
  absl::c_reverse(order);
  return shape.WithLayout(order);
}

// A matrix operand stays closest to row-major if the group that holds its last dimension is minor.
bool ContractsMinor(const DotDimensions::Side& side) {
  return side.free.empty() ||
         *absl::c_max_element(side.contracting) > *absl::c_max_element(side.free);
}

Shape MatrixLayout(const Shape& shape, const DotDimensions::Side& side) {
  return MajorToMinor(
      shape, Concat(side.batch, ContractsMinor(side) ? Concat(side.free, side.contracting)
                                                     : Concat(side.contracting, side.free)));
}

Shape FeaturesMinor(const Shape& shape, IntSpan roles) {
  return MajorToMinor(shape, Concat(Concat({roles[0]}, roles.subspan(2)), {roles[1]}));
}

bool HasLayouts(const Instruction& op, const RequiredLayouts& required) {
  return absl::c_equal(op.shape.leaves(), required.result.leaves(), SameElementOrder) &&
         absl::c_equal(op.operands, required.operands,
                       [](const Instruction* operand, const Shape& shape) {
                         return SameElementOrder(operand->shape, shape);
                       });
}

GemmSpec Gemm(const Instruction& dot, bool accumulate) {
  const DotDimensions d(dot);
  const Shape& lhs = dot.operand_shape(0);
  return {dot.shape.type(),
          SizeOf(lhs, d.lhs.batch),
          SizeOf(lhs, d.lhs.free),
          SizeOf(dot.operand_shape(1), d.rhs.free),
          SizeOf(lhs, d.lhs.contracting),
          !ContractsMinor(d.lhs),
          ContractsMinor(d.rhs),
          accumulate};
}

// The dot of a fusion that is exactly `add(dot(p0, p1), p2)`, with the addend laid out as the
// result.
const Instruction* AccumulatingDot(const Instruction& fusion) {
  const Computation& fused = *fusion.callee();
  const Instruction& sum = *fused.root();
  if (fused.size() != 5 || fusion.operand_count() != 3 || !sum.Is(Opcode::kAdd)) return nullptr;
  const int addend = sum.operand(0) == fused.parameter(2) ? 0 : 1;
  const Instruction* dot = sum.operand(1 - addend);
  const bool matches = sum.operand(addend) == fused.parameter(2) && dot->Is(Opcode::kDot) &&
                       dot->operands == InstructionList{fused.parameter(0), fused.parameter(1)} &&
                       SameElementOrder(dot->shape, sum.shape) &&
                       SameElementOrder(fusion.operand_shape(2), sum.shape);
  return matches ? dot : nullptr;
}

HostSpec HostCall(const Instruction& op) {
  std::vector<Shape> operands;
  for (const Instruction* operand : op.operands) operands.push_back(operand->shape);
  return {op.opcode,
          Describe(op),
          op[attr::kChannelId],
          CustomCallTarget(op),
          Shape::Tuple(std::move(operands)),
          op.shape};
}

}  // namespace

int64_t ProductsPerElement(const Instruction& op) {
  if (op.Is(Opcode::kDot)) return SizeOf(op.operand_shape(0), op[attr::kLhsContractingDims]);
  return SizeOf(op.operand_shape(1), IntSpan(op[attr::kDimLabels].kernel).subspan(1));
}

bool IsLargeProduct(const Instruction& op, absl::Span<const ElementType> types, int64_t min_work) {
  if ((!op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution)) ||
      !absl::c_linear_search(types, op.shape.type()))
    return false;
  for (const Shape& shape : {op.shape, op.operand_shape(0), op.operand_shape(1)}) {
    if (shape.type() != op.shape.type() || shape.element_count() == 0) return false;
  }
  // The in-place rules let a result of one element lie on an operand, which no library allows.
  return op.shape.element_count() > 1 &&
         op.shape.element_count() >= CeilDiv(min_work, ProductsPerElement(op));
}

bool IsPlainConvolution(const Instruction& op) {
  return op.attributes.GetOr(attr::kFeatureGroupCount, 1) == 1 &&
         op.attributes.GetOr(attr::kBatchGroupCount, 1) == 1 && !op[attr::kWindow].empty() &&
         absl::c_all_of(op[attr::kWindow], [](const WindowDimension& d) {
           return d.base_dilation == 1 && d.reversed == 0 && std::min(d.pad_low, d.pad_high) >= 0 &&
                  std::max(d.pad_low, d.pad_high) < d.size;
         });
}

RequiredLayouts GemmLayouts(const Instruction& dot) {
  const DotDimensions d(dot);
  return {{MatrixLayout(dot.operand_shape(0), d.lhs), MatrixLayout(dot.operand_shape(1), d.rhs)},
          dot.shape.WithRowMajorLayouts()};
}

RequiredLayouts ConvolutionLayouts(const Instruction& op, IntSpan kernel_roles) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  return {{FeaturesMinor(op.operand_shape(0), roles.input),
           MajorToMinor(op.operand_shape(1), Pick(roles.kernel, kernel_roles))},
          FeaturesMinor(op.shape, roles.output)};
}

RequiredLayouts SortLayouts(const Instruction& sort) {
  const IntList& sorted = sort[attr::kDimensions];
  const IntList order = Concat(OtherDimensions(sort.operand_shape(0).rank(), sorted), sorted);
  const Shape result =
      sort.shape.MapLeaves([&](const Shape& leaf, int) { return MajorToMinor(leaf, order); });
  return {{result.leaves().begin(), result.leaves().end()}, result};
}

RequiredLayouts RowMajorLayouts(const Instruction& op) {
  RequiredLayouts required{.result = op.shape.WithRowMajorLayouts()};
  for (const Instruction* operand : op.operands)
    required.operands.push_back(operand->shape.WithRowMajorLayouts());
  return required;
}

absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      LayoutRequirement rule) {
  if (op.Is(Opcode::kRng) || IsCollective(op.opcode))
    return Unsupported(Describe(op), ": the back end needs this op expanded");
  if (Family(op.opcode) == OpFamily::kEffect) return HostCall(op);
  const Instruction* work = op.Is(Opcode::kFusion) ? AccumulatingDot(op) : &op;
  const std::optional<RequiredLayouts> required = work ? rule(*work) : std::nullopt;
  if (!required) return std::nullopt;
  if (!HasLayouts(*work, *required))
    return Invalid(Describe(op), ": it lacks the layouts that the back end needs");

  const Shape& first = work->operand_shape(0);
  switch (work->opcode) {
    case Opcode::kDot: return Gemm(*work, /*accumulate=*/work != &op);
    case Opcode::kTopK: {
      const int64_t length = first.dimensions().back();
      return TopKSpec{first.element_count() / length, length, op[attr::kK],
                      op.attributes.GetOr(attr::kLargest, true)};
    }
    case Opcode::kFft:
      return FftSpec{required->operands[0], required->result, op[attr::kFftLength],
                     IsInverse(op[attr::kFftType])};
    case Opcode::kConvolution: {
      const ConvolutionRoles& roles = op[attr::kDimLabels];
      return ConvolutionSpec{Pick(first.dimensions(), roles.input),
                             Pick(op.operand_shape(1).dimensions(), roles.kernel),
                             Pick(op.shape.dimensions(), roles.output), op[attr::kWindow]};
    }
    default: {
      SortSpec sort{SizeOf(first, OtherDimensions(first.rank(), op[attr::kDimensions])),
                    SizeOf(first, op[attr::kDimensions])};
      for (const Shape& leaf : op.shape.leaves())
        sort.element_bytes.push_back(ByteWidth(leaf.type()));
      return sort;
    }
  }
}

}  // namespace hlov::codegen
