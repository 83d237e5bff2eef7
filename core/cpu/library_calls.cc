#include "hlov/core/cpu/library_calls.h"

#include "hlov/core/codegen/library_forms.h"

namespace hlov::cpu {

bool UsesOneDnn(const Instruction& op, const CodeOptions& options) {
  if (options.strict_float ||
      !codegen::IsLargeProduct(op, {ElementType::kF32}, options.min_library_work))
    return false;
  if (op.Is(Opcode::kConvolution))
    return codegen::IsPlainConvolution(op) && op[attr::kWindow].size() <= 3;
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
  if (!UsesOneDnn(op, options)) return std::nullopt;
  if (op.Is(Opcode::kDot)) return codegen::GemmLayouts(op);
  return codegen::ConvolutionLayouts(op, Concat(OtherDimensions(op.shape.rank(), {0, 1}), {1, 0}));
}

}  // namespace hlov::cpu
