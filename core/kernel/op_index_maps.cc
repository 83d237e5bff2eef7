// The index map of each op.
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/index_map.h"

namespace hlov {
namespace {

using Form = std::variant<CoordinateMaps, ReshapeMap>;

CoordinateMaps Unchanged(int64_t rank) {
  CoordinateMaps coordinates(rank);
  for (int64_t d = 0; d < rank; ++d) coordinates[d].source = d;
  return coordinates;
}

CoordinateMaps Broadcast(const Instruction& op) {
  CoordinateMaps coordinates;
  for (const int64_t d : op[attr::kDimensions]) coordinates.push_back({.source = d});
  return coordinates;
}

CoordinateMaps Transpose(const Instruction& op) {
  const IntList& permutation = op[attr::kDimensions];
  CoordinateMaps coordinates(permutation.size());
  for (int64_t d = 0; d < op.shape.rank(); ++d) coordinates[permutation[d]].source = d;
  return coordinates;
}

CoordinateMaps Reverse(const Instruction& op) {
  CoordinateMaps coordinates = Unchanged(op.shape.rank());
  for (const int64_t d : op[attr::kDimensions]) {
    coordinates[d].scale = -1;
    coordinates[d].offset = op.shape.dimension(d) - 1;
  }
  return coordinates;
}

CoordinateMaps Slice(const Instruction& op) {
  const SliceBounds& bounds = op[attr::kSlice];
  CoordinateMaps coordinates;
  for (int64_t d = 0; d < op.shape.rank(); ++d)
    coordinates.push_back({.source = d, .scale = bounds[d].stride, .offset = bounds[d].start});
  return coordinates;
}

CoordinateMaps Concatenate(const Instruction& op, int operand) {
  const int64_t joined = op[attr::kDimensions][0];
  CoordinateMaps coordinates = Unchanged(op.shape.rank());
  coordinates[joined].partial = true;
  for (int earlier = 0; earlier < operand; ++earlier)
    coordinates[joined].offset -= op.operand_shape(earlier).dimension(joined);
  return coordinates;
}

CoordinateMaps Pad(const Instruction& op) {
  const Padding& padding = op[attr::kPadding];
  CoordinateMaps coordinates;
  for (int64_t d = 0; d < op.shape.rank(); ++d) {
    coordinates.push_back({.source = d,
                           .offset = -padding[d].low,
                           .divisor = padding[d].interior + 1,
                           .partial = true});
  }
  return coordinates;
}

// From a window to the op's first operand. A window that fills a dimension can only start at zero.
CoordinateMaps FromWindow(const Instruction& op, const Shape& window, int first_start_operand) {
  CoordinateMaps coordinates = Unchanged(window.rank());
  for (int64_t d = 0; d < window.rank(); ++d) {
    const int64_t room = op.operand_shape(0).dimension(d) - window.dimension(d);
    if (room == 0) continue;
    coordinates[d].start = DynamicStart{.value = op.operand(first_start_operand + d), .max = room};
  }
  return coordinates;
}

CoordinateMaps DynamicSlice(const Instruction& op) {
  return FromWindow(op, op.shape, /*first_start_operand=*/1);
}

// From the result of a dynamic-update-slice to its update, which is a dynamic-slice backwards.
CoordinateMaps Update(const Instruction& op) {
  CoordinateMaps coordinates = FromWindow(op, op.operand_shape(1), /*first_start_operand=*/2);
  for (CoordinateMap& coordinate : coordinates) {
    coordinate.partial = true;
    if (coordinate.start) coordinate.start->factor = -1;
  }
  return coordinates;
}

CoordinateMaps Reduce(const Instruction& op) {
  const int64_t rank = op.operand_shape(0).rank();
  const IntList kept = OtherDimensions(rank, op[attr::kDimensions]);
  CoordinateMaps coordinates(rank);
  for (int64_t d = 0; d < std::ssize(kept); ++d) coordinates[kept[d]].source = d;
  return coordinates;
}

ReshapeMap Reshape(const Instruction& op) {
  return {.result_order = Shape::RowMajor(op.shape.rank()),
          .operand_order = Shape::RowMajor(op.operand_shape(0).rank())};
}

std::optional<Form> Bitcast(const Instruction& op) {
  const Shape& operand = op.operand_shape(0);
  // Between types of different widths, elements do not correspond.
  if (operand.element_count() != op.shape.element_count()) return std::nullopt;
  return ReshapeMap{.result_order = op.shape.minor_to_major(),
                    .operand_order = operand.minor_to_major()};
}

std::optional<Form> MovementForm(const Instruction& op, int operand) {
  switch (op.opcode) {
    case Opcode::kBroadcast: return Broadcast(op);
    case Opcode::kConcatenate: return Concatenate(op, operand);
    case Opcode::kDynamicSlice:
      if (operand == 0) return DynamicSlice(op);
      return std::nullopt;
    case Opcode::kDynamicUpdateSlice:
      if (operand == 0) return Unchanged(op.shape.rank());
      if (operand == 1) return Update(op);
      return std::nullopt;
    case Opcode::kGather: return std::nullopt;
    case Opcode::kPad:
      if (operand == 0) return Pad(op);
      return std::nullopt;
    case Opcode::kReshape: return Reshape(op);
    case Opcode::kReverse: return Reverse(op);
    case Opcode::kSlice: return Slice(op);
    case Opcode::kTranspose:
      return Transpose(op);
      HLOV_CASES_BUT_MOVEMENT
      break;
  }
  HLOV_UNREACHABLE();
}

std::optional<Form> FormOf(const Instruction& op, int operand) {
  if (IsReadAtResultIndex(op, operand)) return Unchanged(op.shape.rank());
  if (Family(op.opcode) == OpFamily::kMovement) return MovementForm(op, operand);
  if (op.Is(Opcode::kBitcast)) return Bitcast(op);
  if (op.Is(Opcode::kReduce) && operand < VariadicCount(op)) return Reduce(op);
  return std::nullopt;
}

}  // namespace

bool IsReadAtResultIndex(const Instruction& op, int operand) {
  const bool maps_elements = IsElementwise(op.opcode) || op.Is(Opcode::kMap) ||
                             op.Is(Opcode::kCopy) || op.Is(Opcode::kBitcastConvert);
  return maps_elements && op.shape.is_array() &&
         op.operand_shape(operand).rank() == op.shape.rank();
}

std::optional<IndexMap> OperandIndexMap(const Instruction& op, int operand) {
  std::optional<Form> form = FormOf(op, operand);
  if (!form) return std::nullopt;
  // The results of a variadic reduce all have the same sizes.
  return IndexMap{.result_sizes = op.shape.leaf(0).dimensions(),
                  .operand_sizes = op.operand_shape(operand).dimensions(),
                  .form = *std::move(form)};
}

}  // namespace hlov
