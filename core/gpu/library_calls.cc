#include "hlov/core/gpu/library_calls.h"

#include "hlov/core/codegen/library_forms.h"

namespace hlov::gpu {
namespace {

// The runtime describes every convolution to cuDNN as one of images.
constexpr size_t kMaxSpatialDimensions = 2;

// Both libraries take sizes and strides as int.
bool SizesFitInt(const Instruction& op) {
  const int64_t largest = std::max({op.shape.element_count(), op.operand_shape(0).element_count(),
                                    op.operand_shape(1).element_count()});
  return largest <= std::numeric_limits<int>::max();
}

bool ConvolutionSuitsCudnn(const Instruction& op) {
  const Window& window = op[attr::kWindow];
  if (op.shape.type() != ElementType::kF32 || window.size() > kMaxSpatialDimensions) return false;
  if (!codegen::IsSimpleConvolution(op) || codegen::HasInputDilation(op)) return false;
  return absl::c_all_of(window, [](const WindowDimension& d) { return d.pad_low == d.pad_high; });
}

// As positions in ConvolutionRoles::kernel: output features, space, input features.
IntList KernelOrder(const Instruction& convolution) {
  constexpr int64_t kInputFeatures = 1;
  return Concat(OtherDimensions(convolution.shape.rank(), {kInputFeatures}), {kInputFeatures});
}

}  // namespace

bool UsesLibrary(const Instruction& op, const CodeOptions& options) {
  using enum ElementType;
  if (options.strict_float) return false;
  if (!codegen::IsLargeProduct(op, {kF32, kF64, kF16, kBF16}, options.min_library_work)) {
    return false;
  }
  if (!SizesFitInt(op)) return false;
  return op.Is(Opcode::kDot) ? TermsPerElement(op) > 1 : ConvolutionSuitsCudnn(op);
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (op.Is(Opcode::kFft)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  if (!UsesLibrary(op, options)) return std::nullopt;
  if (op.Is(Opcode::kDot)) return codegen::GemmLayouts(op);
  return codegen::ConvolutionLayouts(op, KernelOrder(op));
}

}  // namespace hlov::gpu
