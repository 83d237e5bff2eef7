#include "hlov/core/cpu/library_calls.h"

#include "hlov/core/analysis/trip_count.h"
#include "hlov/core/codegen/library_forms.h"
#include "hlov/core/cpu/tuning.h"

namespace hlov::cpu {
namespace {

// With the features minor, a tap's elements are neighbours. The gradient of a kernel, whose window
// is larger than its result, has its features in another role and takes the layouts that it gets.
std::optional<RequiredLayouts> ConvolutionLayouts(const Instruction& op) {
  const ConvolutionRoles& roles = op[attr::kDimLabels];
  const auto positions = [](const Shape& shape, IntSpan by_role) {
    return Product(Pick(shape.dimensions(), by_role.subspan(2)));
  };
  if (positions(op.operand_shape(1), roles.kernel) > positions(op.shape, roles.output))
    return std::nullopt;
  RequiredLayouts required = codegen::ConvolutionLayouts(op, Sequence(op.shape.rank()));
  required.operands[1] = op.operand_shape(1).WithRowMajorLayouts();
  return required;
}

// True for a slot of a loop's state that the body hands on as it is.
bool IsInvariantSlot(const Instruction& op) {
  const std::optional<int64_t> slot = SlotRead(op);
  const Instruction& root = *op.parent->root();
  return slot && root.Is(Opcode::kTuple) && *slot < root.operand_count() &&
         SlotRead(*root.operand(*slot)) == slot;
}

// Weights that a loop never changes are wanted with their columns minor. They are then transposed
// once, ahead of the loop, and not on each trip.
std::optional<RequiredLayouts> DotLayouts(const Instruction& op) {
  const DotDimensions::Side rhs = DotDimensions(op).rhs;
  if (rhs.free.empty() || !IsInvariantSlot(*op.operand(1))) return std::nullopt;
  IntList layout = Concat(rhs.batch, Concat(rhs.contracting, rhs.free));
  absl::c_reverse(layout);
  RequiredLayouts required = codegen::RowMajorLayouts(op);
  required.operands[1] = op.operand_shape(1).WithLayout(layout);
  return required;
}

}  // namespace

bool UsesLibrary(const Instruction& op) {
  return op.Is(Opcode::kTopK) && op.operand_shape(0).type() == ElementType::kF32 &&
         op.shape.byte_size() > 0;
}

std::optional<RequiredLayouts> LayoutsOfRoutine(const Instruction& op) {
  if (op.Is(Opcode::kFft) || UsesLibrary(op)) return codegen::RowMajorLayouts(op);
  if (op.Is(Opcode::kSort)) return codegen::SortLayouts(op);
  return std::nullopt;
}

std::optional<RequiredLayouts> LayoutsRequiredBy(const Instruction& op,
                                                 const CodeOptions& options) {
  if (!TilingFor(options).IsLarge(op)) return LayoutsOfRoutine(op);
  return op.Is(Opcode::kDot) ? DotLayouts(op) : ConvolutionLayouts(op);
}

}  // namespace hlov::cpu
