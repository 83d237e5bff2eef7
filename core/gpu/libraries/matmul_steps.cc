// Dots as calls of cuBLASLt.
//
// Of its epilogues only the sums are used. Its manual does not say that ReLU keeps a NaN, as HLO's
// maximum must, and its GELU is a formula of its own.

#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/gpu/libraries/library_calls.h"
#include "hlov/core/gpu/libraries/library_steps.h"
#include "hlov/core/kernel/product_form.h"

namespace hlov::gpu {
namespace {

using enum ElementType;
using Addend = MatmulSpec::Addend;

int64_t SizeOf(const Shape& shape, IntSpan dimensions) {
  return Product(Pick(shape.dimensions(), dimensions));
}

// Tensor cores take operands of 8 bits only with their contracting dimensions minor. Any other
// stays closest to row-major if the group that holds its last dimension is minor.
bool HasContractingMinor(const Shape& shape, const DotDimensions::Side& side) {
  return ByteWidth(shape.type()) == 1 || side.free.empty() ||
         *absl::c_max_element(side.contracting) > *absl::c_max_element(side.free);
}

Shape MatrixLayout(const Shape& shape, const DotDimensions::Side& side) {
  const IntList matrix = HasContractingMinor(shape, side) ? Concat(side.free, side.contracting)
                                                          : Concat(side.contracting, side.free);
  return codegen::WithMajorToMinor(shape, Concat(side.batch, matrix));
}

MatmulSpec DescribeMatmul(const Instruction& dot) {
  const DotDimensions d(dot);
  const Shape& lhs = dot.operand_shape(0);
  const Shape& rhs = dot.operand_shape(1);
  MatmulSpec spec{.lhs_type = lhs.type(),
                  .rhs_type = rhs.type(),
                  .result_type = dot.shape.type(),
                  .batches = SizeOf(lhs, d.lhs.batch),
                  .m = SizeOf(lhs, d.lhs.free),
                  .n = SizeOf(rhs, d.rhs.free),
                  .k = SizeOf(lhs, d.lhs.contracting),
                  .lhs_column_major = !HasContractingMinor(lhs, d.lhs),
                  .rhs_column_major = HasContractingMinor(rhs, d.rhs)};
  // A product with a vector waits for memory, and gains nothing from it.
  spec.allows_tf32 = spec.m > 1 && spec.n > 1 && AllowsTf32(dot);
  return spec;
}

bool HasTypesOfF8Product(const MatmulSpec& spec) {
  const auto is_f8 = [](ElementType type) { return type == kF8E4M3FN || type == kF8E5M2; };
  const bool has_wider_result =
      spec.result_type == kF16 || spec.result_type == kBF16 || spec.result_type == kF32;
  const bool are_both_e5m2 = spec.lhs_type == kF8E5M2 && spec.rhs_type == kF8E5M2;
  return is_f8(spec.lhs_type) && is_f8(spec.rhs_type) && !are_both_e5m2 && has_wider_result;
}

// `sum` adds `addend` to `dot`, inside a fusion.
std::optional<Addend> KindOfAddend(const Instruction& sum, const Instruction& dot,
                                   const Instruction& addend) {
  if (!SameElementOrder(dot.shape, sum.shape)) return std::nullopt;
  if (addend.Is(Opcode::kParameter) && SameElementOrder(addend.shape, sum.shape))
    return Addend::kMatrix;
  if (codegen::IsBiasOf(addend, dot) && addend.operand(0)->Is(Opcode::kParameter) && TakesBias(dot))
    return Addend::kBias;
  return std::nullopt;
}

Instruction* OtherOperand(const Instruction& sum, const Instruction& dot) {
  return sum.operand(sum.operand(0) == &dot ? 1 : 0);
}

}  // namespace

bool SuitsCublasLt(const Instruction& dot, const CodeOptions& options) {
  if (TermsPerElement(dot) <= 1) return false;
  const MatmulSpec spec = DescribeMatmul(dot);
  // Its interface takes larger sizes, and its kernels do not.
  if (std::max({spec.m, spec.n, spec.k}) > std::numeric_limits<int>::max()) return false;
  const auto has_multiples_of = [&](int64_t size) {
    return spec.n % size == 0 && spec.k % size == 0;
  };
  // An sm_80 has no arithmetic on f8.
  if (HasTypesOfF8Product(spec)) return options.processor == "sm_90" && has_multiples_of(16);
  const ElementType type = spec.lhs_type;
  if (spec.rhs_type != type) return false;
  if (type == kS8) return spec.result_type == kS32 && has_multiples_of(4);
  if (type == kF16 || type == kBF16) return spec.result_type == type || spec.result_type == kF32;
  return spec.result_type == type && (type == kF32 || type == kF64 || IsComplex(type));
}

bool TakesBias(const Instruction& dot) {
  const MatmulSpec spec = DescribeMatmul(dot);
  const ElementType type = spec.result_type;
  // With one row, the result may lie on the bias.
  return spec.batches == 1 && spec.m > 1 && spec.lhs_type == type &&
         (type == kF32 || type == kF16 || type == kBF16);
}

RequiredLayouts MatmulLayouts(const Instruction& dot) {
  const DotDimensions d(dot);
  return {.operands = {MatrixLayout(dot.operand_shape(0), d.lhs),
                       MatrixLayout(dot.operand_shape(1), d.rhs)},
          .result = dot.shape.WithRowMajorLayouts()};
}

const Instruction* DotOfEpilogue(const Instruction& fusion, const CodeOptions& options) {
  const Instruction& sum = *fusion.callee()->root();
  if (!sum.Is(Opcode::kAdd)) return nullptr;
  const auto is_parameter = [](const Instruction* op) { return op->Is(Opcode::kParameter); };
  for (const Instruction* dot : sum.operands) {
    if (!dot->Is(Opcode::kDot) || !absl::c_all_of(dot->operands, is_parameter)) continue;
    if (!UsesLibrary(*dot, options) || !codegen::CheckLayouts(*dot, MatmulLayouts(*dot)).ok())
      continue;
    if (KindOfAddend(sum, *dot, *OtherOperand(sum, *dot))) return dot;
  }
  return nullptr;
}

Steps EmitMatmul(ProgramWriter& program, Instruction& op, const Instruction& dot) {
  MatmulSpec spec = DescribeMatmul(dot);
  InstructionList operands = dot.operands;
  if (op.Is(Opcode::kFusion)) {
    const Instruction& sum = *op.callee()->root();
    Instruction* addend = OtherOperand(sum, dot);
    spec.addend = KindOfAddend(sum, dot, *addend).value_or(Addend::kNone);
    operands.push_back(spec.addend == Addend::kBias ? addend->operand(0) : addend);
    for (Instruction*& parameter : operands) parameter = op.operand(parameter->parameter_number);
  }
  std::vector<Region> reads;
  for (Instruction* operand : operands) reads.push_back(program.RegionOf({operand, 0}));
  return {program.AddLibraryCall(spec, reads, {program.RegionOf({&op, 0})})};
}

}  // namespace hlov::gpu
