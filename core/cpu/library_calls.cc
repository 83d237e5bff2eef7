#include "hlov/core/cpu/library_calls.h"

#include "hlov/core/codegen/library_forms.h"

namespace hlov::cpu {

namespace {

// The gradient of a strided convolution, whose input has holes that a plain loop would waste most
// of its time on.
bool IsTransposedConvolution(const Instruction& op) {
  return op.attributes.GetOr(attr::kFeatureGroupCount, 1) == 1 &&
         op.attributes.GetOr(attr::kBatchGroupCount, 1) == 1 &&
         absl::c_any_of(op[attr::kWindow],
                        [](const WindowDimension& d) { return d.base_dilation > 1; }) &&
         absl::c_all_of(op[attr::kWindow], [](const WindowDimension& d) {
           return d.stride == 1 && d.window_dilation == 1 && d.reversed == 0 &&
                  std::min(d.pad_low, d.pad_high) >= 0 && std::max(d.pad_low, d.pad_high) < d.size;
         });
}

}  // namespace

bool UsesLibrary(const Instruction& op, const CodeOptions& options) {
  if (op.Is(Opcode::kTopK))
    return op.operand_shape(0).type() == ElementType::kF32 && op.shape.byte_size() > 0;
  if (options.strict_float ||
      !codegen::IsLargeProduct(op, {ElementType::kF32}, options.min_library_work))
    return false;
  if (op.Is(Opcode::kConvolution))
    return (codegen::IsPlainConvolution(op) || IsTransposedConvolution(op)) &&
           op[attr::kWindow].size() <= 3;
  // A product with a vector is bound by memory, and gains nothing from packing.
  const DotDimensions d(op);
  return Product(Pick(op.operand_shape(0).dimensions(), d.lhs.free)) > 1 &&
         Product(Pick(op.operand_shape(1).dimensions(), d.rhs.free)) > 1 &&
         codegen::ProductsPerElement(op) > 1;
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (op.Is(Opcode::kFft)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  if (!UsesLibrary(op, options)) return std::nullopt;
  if (op.Is(Opcode::kTopK)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kDot)) return codegen::GemmLayouts(op);
  return codegen::ConvolutionLayouts(op, Concat(OtherDimensions(op.shape.rank(), {0, 1}), {1, 0}));
}

}  // namespace hlov::cpu
