#include "hlov/core/cpu/library_calls.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::cpu {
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
  return *absl::c_max_element(side.contracting) > *absl::c_max_element(side.free);
}

Shape MatrixLayout(const Shape& shape, const DotDimensions::Side& side) {
  return MajorToMinor(
      shape, Concat(side.batch, ContractsMinor(side) ? Concat(side.free, side.contracting)
                                                     : Concat(side.contracting, side.free)));
}

Shape FeaturesMinor(const Shape& shape, IntSpan roles) {
  return MajorToMinor(shape, Concat(Concat({roles[0]}, roles.subspan(2)), {roles[1]}));
}

bool SuitsOneDnn(const Window& window) {
  return !window.empty() && window.size() <= 3 &&
         absl::c_all_of(window, [](const WindowDimension& d) {
           return d.base_dilation == 1 && d.reversed == 0 && std::min(d.pad_low, d.pad_high) >= 0 &&
                  std::max(d.pad_low, d.pad_high) < d.size;
         });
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
  return {SizeOf(lhs, d.lhs.batch),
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

bool UsesOneDnn(const Instruction& op, const Options& options) {
  if (options.strict_float || (!op.Is(Opcode::kDot) && !op.Is(Opcode::kConvolution))) return false;
  for (const Shape& shape : {op.shape, op.operand_shape(0), op.operand_shape(1)}) {
    if (shape.type() != ElementType::kF32 || shape.element_count() == 0) return false;
  }
  const auto enough = [&](int64_t products_per_element) {
    return op.shape.element_count() >= CeilDiv(options.min_library_work, products_per_element);
  };
  if (op.Is(Opcode::kConvolution)) {
    const Shape& kernel = op.operand_shape(1);
    return SuitsOneDnn(op[attr::kWindow]) &&
           op.attributes.GetOr(attr::kFeatureGroupCount, 1) == 1 &&
           op.attributes.GetOr(attr::kBatchGroupCount, 1) == 1 && op.shape.element_count() > 1 &&
           enough(kernel.element_count() / kernel.dimension(op[attr::kDimLabels].kernel[0]));
  }
  // A product with a vector is bound by memory, and gains nothing from packing.
  const DotDimensions d(op);
  const int64_t k = SizeOf(op.operand_shape(0), d.lhs.contracting);
  return SizeOf(op.operand_shape(0), d.lhs.free) > 1 &&
         SizeOf(op.operand_shape(1), d.rhs.free) > 1 && k > 1 && enough(k);
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op, const Options& options) {
  if (op.Is(Opcode::kFft))
    return RequiredLayouts{{op.operand_shape(0).WithRowMajorLayouts()},
                           op.shape.WithRowMajorLayouts()};
  if (op.Is(Opcode::kSort)) {
    const IntList& sorted = op[attr::kDimensions];
    const IntList order = Concat(OtherDimensions(op.operand_shape(0).rank(), sorted), sorted);
    RequiredLayouts required{.result = op.shape.MapLeaves([&](const Shape& leaf, int) {
      return MajorToMinor(leaf, order);
    })};
    required.operands.assign(required.result.leaves().begin(), required.result.leaves().end());
    return required;
  }
  if (!UsesOneDnn(op, options)) return std::nullopt;
  if (op.Is(Opcode::kDot)) {
    const DotDimensions d(op);
    return RequiredLayouts{
        {MatrixLayout(op.operand_shape(0), d.lhs), MatrixLayout(op.operand_shape(1), d.rhs)},
        op.shape.WithRowMajorLayouts()};
  }
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const IntList kernel_order =
      Concat(IntSpan(roles.kernel).subspan(2), {roles.kernel[1], roles.kernel[0]});
  return RequiredLayouts{{FeaturesMinor(op.operand_shape(0), roles.input),
                          MajorToMinor(op.operand_shape(1), kernel_order)},
                         FeaturesMinor(op.shape, roles.output)};
}

absl::StatusOr<std::optional<RoutineSpec>> RoutineFor(const Instruction& op,
                                                      const Options& options) {
  if (op.Is(Opcode::kRng) || IsCollective(op.opcode))
    return Unsupported(Describe(op), ": the CPU back end needs this op expanded");
  if (Family(op.opcode) == OpFamily::kEffect) return HostCall(op);
  const Instruction* work = op.Is(Opcode::kFusion) ? AccumulatingDot(op) : &op;
  const std::optional<RequiredLayouts> required =
      work ? LayoutsRequiredBy(*work, options) : std::nullopt;
  if (!required) return std::nullopt;
  if (!HasLayouts(*work, *required))
    return Invalid(Describe(op), ": it lacks the layouts that the CPU back end needs");

  const Shape& first = work->operand_shape(0);
  switch (work->opcode) {
    case Opcode::kDot: return Gemm(*work, /*accumulate=*/work != &op);
    case Opcode::kFft:
      return FftSpec{required->operands[0], required->result, op[attr::kFftLength],
                     op[attr::kFftType][0] == 'I'};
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

}  // namespace hlov::cpu
