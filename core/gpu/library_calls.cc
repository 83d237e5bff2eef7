#include "hlov/core/gpu/library_calls.h"

#include "hlov/core/codegen/library_forms.h"

namespace hlov::gpu {

bool UsesLibrary(const Instruction& op, const CodeOptions& options) {
  using enum ElementType;
  if (options.strict_float ||
      !codegen::IsLargeProduct(op, {kF32, kF64, kF16, kBF16}, options.min_library_work))
    return false;
  for (const Shape& shape : {op.shape, op.operand_shape(0), op.operand_shape(1)}) {
    if (shape.element_count() > std::numeric_limits<int>::max()) return false;
  }
  if (op.Is(Opcode::kDot)) return codegen::ProductsPerElement(op) > 1;
  const Window& window = op[attr::kWindow];
  return op.shape.type() == kF32 && codegen::IsPlainConvolution(op) && window.size() <= 2 &&
         absl::c_all_of(window, [](const WindowDimension& d) { return d.pad_low == d.pad_high; });
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (op.Is(Opcode::kFft)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  if (!UsesLibrary(op, options)) return std::nullopt;
  if (op.Is(Opcode::kDot)) return codegen::GemmLayouts(op);
  return codegen::ConvolutionLayouts(op, Concat(OtherDimensions(op.shape.rank(), {1}), {1}));
}

}  // namespace hlov::gpu
