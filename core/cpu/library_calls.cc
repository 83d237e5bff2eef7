#include "hlov/core/cpu/library_calls.h"

#include "hlov/core/codegen/library_forms.h"

namespace hlov::cpu {
namespace {

// oneDNN's limit.
constexpr size_t kMaxSpatialDimensions = 3;

bool ConvolutionSuitsOneDnn(const Instruction& op) {
  const Window& window = op[attr::kWindow];
  if (!codegen::IsSimpleConvolution(op) || window.size() > kMaxSpatialDimensions) return false;
  if (!codegen::HasInputDilation(op)) return true;
  // A transposed convolution, which is the gradient of a strided one. A plain loop would waste most
  // of its time on the holes in the input.
  return absl::c_all_of(
      window, [](const WindowDimension& d) { return d.stride == 1 && d.window_dilation == 1; });
}

// A product with a vector is bound by memory, and gains nothing from the library's packing.
bool IsProductOfMatrices(const Instruction& op) {
  const DotDimensions dot(op);
  const int64_t rows = Product(Pick(op.operand_shape(0).dimensions(), dot.lhs.free));
  const int64_t columns = Product(Pick(op.operand_shape(1).dimensions(), dot.rhs.free));
  return rows > 1 && columns > 1 && TermsPerElement(op) > 1;
}

// As positions in ConvolutionRoles::kernel: space, input features, output features.
IntList KernelOrder(const Instruction& convolution) {
  const IntList spatial = OtherDimensions(convolution.shape.rank(), {0, 1});
  return Concat(spatial, {1, 0});
}

}  // namespace

bool UsesLibrary(const Instruction& op, const CodeOptions& options) {
  if (op.Is(Opcode::kTopK)) {
    return op.operand_shape(0).type() == ElementType::kF32 && op.shape.byte_size() > 0;
  }
  if (options.strict_float) return false;
  if (!codegen::IsLargeProduct(op, {ElementType::kF32}, options.min_library_work)) return false;
  return op.Is(Opcode::kDot) ? IsProductOfMatrices(op) : ConvolutionSuitsOneDnn(op);
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (op.Is(Opcode::kFft)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  if (!UsesLibrary(op, options)) return std::nullopt;
  if (op.Is(Opcode::kTopK)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kDot)) return codegen::GemmLayouts(op);
  return codegen::ConvolutionLayouts(op, KernelOrder(op));
}

}  // namespace hlov::cpu
