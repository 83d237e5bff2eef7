#include "hlov/core/analysis/trip_count.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// Holds any s64 or u64, and their differences.
using Wide = __int128;

std::optional<Wide> IntegerConstant(const Instruction& op) {
  if (!op.has_value() || !op.shape.is_scalar() || !IsInteger(op.shape.type())) return std::nullopt;
  return IsSigned(op.shape.type()) ? Wide{op.literals[0].Int(0)} : Wide{op.literals[0].Bits(0)};
}

bool FitsIn(ElementType type, Wide value) {
  const Wide value_count = Wide{1} << BitWidth(type);
  const Wide lowest = IsSigned(type) ? -value_count / 2 : 0;
  return value >= lowest && value < lowest + value_count;
}

// The constant that each trip adds to a slot.
std::optional<Wide> StepOf(const Instruction& loop, int64_t slot) {
  const Instruction& root = *loop.body()->root();
  if (!root.Is(Opcode::kTuple)) return std::nullopt;
  const Instruction& next = *root.operand(slot);
  if (next.Is(Opcode::kAdd)) {
    if (SlotRead(*next.operand(0)) == slot) return IntegerConstant(*next.operand(1));
    if (SlotRead(*next.operand(1)) == slot) return IntegerConstant(*next.operand(0));
  }
  if (next.Is(Opcode::kSubtract) && SlotRead(*next.operand(0)) == slot) {
    const std::optional<Wide> amount = IntegerConstant(*next.operand(1));
    if (amount) return -*amount;
  }
  return std::nullopt;
}

// The trips of `for (x = 0; x <direction> distance; x += step)` over unbounded integers. None if it
// never ends.
std::optional<Wide> Trips(Direction direction, Wide distance, Wide step) {
  switch (direction) {
    case Direction::kLt:
      if (distance <= 0) return 0;
      if (step <= 0) return std::nullopt;
      return (distance + step - 1) / step;
    case Direction::kLe: return Trips(Direction::kLt, distance + 1, step);
    case Direction::kGt: return Trips(Direction::kLt, -distance, -step);
    case Direction::kGe: return Trips(Direction::kGt, distance - 1, step);
    case Direction::kEq:
      if (distance != 0) return 0;
      if (step == 0) return std::nullopt;
      return 1;
    case Direction::kNe:
      if (distance == 0) return 0;
      if (step == 0 || distance % step != 0 || distance / step < 0) return std::nullopt;
      return distance / step;
  }
  HLOV_UNREACHABLE();
}

}  // namespace

std::optional<int64_t> SlotRead(const Instruction& op) {
  if (!op.Is(Opcode::kGetTupleElement) || !op.operand(0)->Is(Opcode::kParameter))
    return std::nullopt;
  return op[attr::kIndex];
}

std::vector<bool> InvariantSlots(const Instruction& loop) {
  const Instruction& root = *loop.body()->root();
  if (!root.Is(Opcode::kTuple)) return {};
  std::vector<bool> invariant(root.operand_count());
  for (int slot = 0; slot < root.operand_count(); ++slot)
    invariant[slot] = SlotRead(*root.operand(slot)) == slot;
  return invariant;
}

std::optional<int64_t> TripCount(const Instruction& loop) {
  const Instruction& test = *loop.condition()->root();
  const Instruction& initial_state = *loop.operand(0);
  const bool is_always_false = test.has_value() && test.literals[0].Int(0) == 0;
  if (is_always_false) return 0;
  if (!test.Is(Opcode::kCompare) || !initial_state.Is(Opcode::kTuple)) return std::nullopt;

  const std::optional<int64_t> slot = SlotRead(*test.operand(0));
  if (!slot) return std::nullopt;
  const std::optional<Wide> start = IntegerConstant(*initial_state.operand(*slot));
  const std::optional<Wide> bound = IntegerConstant(*test.operand(1));
  if (!start || !bound) return std::nullopt;

  // With a step of zero, the only count is that of a loop that never starts. So it also stands for
  // a step that is unknown.
  const Wide step = StepOf(loop, *slot).value_or(0);
  const std::optional<Wide> trips = Trips(Comparison(test).direction, *bound - *start, step);
  if (!trips || *trips > std::numeric_limits<int64_t>::max()) return std::nullopt;
  const Wide final_value = *start + *trips * step;
  if (!FitsIn(test.operand_shape(0).type(), final_value)) return std::nullopt;
  return static_cast<int64_t>(*trips);
}

}  // namespace hlov
