// A library pads both ends of a dimension alike. Any other convolution is a slice of one that does,
// with the same terms in each element. With a window of 3, a stride of 2 and an input of 4:
//
//   pad=0_1        0 1 2 3 .       windows at 0 and 2
//   pad=2_2    . . 0 1 2 3 . .     windows at -2, 0 and 2, of which the slice drops the first
//
// The slice fuses with whatever reads it, where a padded copy of the input would go through memory.
#include "hlov/passes/expand/expansions.h"

namespace hlov {
namespace {

// In ConvolutionRoles, the spatial dimensions follow two others.
constexpr size_t kFirstSpatial = 2;
// The gradient of a strided 3x3x3 filter grows to 4x4x4. Far more comes of padding that is most of
// the window, which a kernel skips.
constexpr double kMaxGrowth = 2.5;

// The gradient of an input reverses its kernel, which the library does as it reads. True if it did.
bool FoldReverseIntoWindow(Instruction& convolution) {
  const Instruction& reverse = *convolution.operand(1);
  if (!reverse.Is(Opcode::kReverse)) return false;
  const IntList roles = convolution[attr::kDimLabels].kernel;
  const IntSpan space = IntSpan(roles).subspan(kFirstSpatial);
  Window window = convolution[attr::kWindow];
  for (const int64_t dimension : reverse[attr::kDimensions]) {
    if (!Contains(space, dimension)) return false;
    int64_t& reversed = window[PositionOf(space, dimension)].reversed;
    reversed = reversed == 0 ? 1 : 0;
  }
  convolution.operands[1] = reverse.operand(0);
  convolution.attributes.Set({attr::kWindow, window});
  return true;
}

// Gives the index at which the old result starts in the new one, or none if that is far larger.
std::optional<IntList> EvenOutPadding(Instruction& convolution) {
  const ConvolutionRoles roles = convolution[attr::kDimLabels];
  Window window = convolution[attr::kWindow];
  IntList sizes = convolution.shape.dimensions();
  IntList start(sizes.size());
  double growth = 1;
  for (size_t i = 0; i < window.size(); ++i) {
    WindowDimension& d = window[i];
    // The gradient of an input has this for the elements that the last stride did not reach.
    const int64_t surplus = d.pad_high - d.pad_low;
    if (d.pad_low >= 0 && surplus >= 0 && surplus < d.base_dilation) continue;
    const int64_t added_windows = CeilDiv(std::max({surplus, -d.pad_low, int64_t{0}}), d.stride);
    d.pad_low += added_windows * d.stride;
    d.pad_high = d.pad_low;
    const int64_t input = convolution.operand_shape(0).dimension(roles.input[kFirstSpatial + i]);
    const int64_t padded = (input - 1) * d.base_dilation + 1 + 2 * d.pad_low;
    const int64_t reach = (d.size - 1) * d.window_dilation + 1;
    const int64_t dimension = roles.output[kFirstSpatial + i];
    sizes[dimension] = (padded - reach) / d.stride + 1;
    start[dimension] = added_windows;
    growth *= static_cast<double>(sizes[dimension]) /
              static_cast<double>(convolution.shape.dimension(dimension));
  }
  if (growth > kMaxGrowth) return std::nullopt;
  if (!window.empty()) convolution.attributes.Set({attr::kWindow, window});
  convolution.shape = Shape::Array(convolution.shape.type(), sizes);
  return start;
}

}  // namespace

Instruction* FitConvolutionToLibrary(const Instruction& op, Builder& builder,
                                     absl::FunctionRef<bool(const Instruction&)> is_library_call) {
  if (op.shape.element_count() == 0 || op.operand_shape(0).element_count() == 0) return nullptr;
  Instruction fitted = op;
  const bool has_folded = FoldReverseIntoWindow(fitted);
  if (is_library_call(fitted)) {
    return has_folded ? builder.Op(op.opcode, op.shape, fitted.operands, fitted.attributes)
                      : nullptr;
  }
  const std::optional<IntList> start = EvenOutPadding(fitted);
  if (!start || !is_library_call(fitted)) return nullptr;
  Instruction* larger = builder.Op(op.opcode, fitted.shape, fitted.operands, fitted.attributes);
  return builder.Slice(larger, *start, op.shape.dimensions());
}

}  // namespace hlov
