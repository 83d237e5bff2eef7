#include "hlov/core/analysis/trip_count.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

using Wide = __int128;

std::optional<Wide> IntegerConstant(const Instruction& op) {
  if (!op.has_value() || !op.shape.is_scalar() || !IsInteger(op.shape.type())) return std::nullopt;
  return IsSigned(op.shape.type()) ? Wide{op.literals[0].Int(0)} : Wide{op.literals[0].Bits(0)};
}

std::optional<Wide> StepOf(const Instruction& next, int64_t slot) {
  if (!next.Is(Opcode::kAdd) && !next.Is(Opcode::kSubtract)) return std::nullopt;
  if (SlotRead(*next.operand(0)) == slot) {
    const std::optional<Wide> amount = IntegerConstant(*next.operand(1));
    return amount && next.Is(Opcode::kSubtract) ? -*amount : amount;
  }
  return next.Is(Opcode::kAdd) && SlotRead(*next.operand(1)) == slot
             ? IntegerConstant(*next.operand(0))
             : std::nullopt;
}

// The trips of `for (x = 0; x <direction> distance; x += step)` over unbounded integers.
std::optional<Wide> Trips(Direction direction, Wide distance, std::optional<Wide> step) {
  switch (direction) {
    case Direction::kLt:
      if (distance <= 0) return 0;
      return step > 0 ? std::optional((distance + *step - 1) / *step) : std::nullopt;
    case Direction::kLe: return Trips(Direction::kLt, distance + 1, step);
    case Direction::kGt:
      return Trips(Direction::kLt, -distance, step ? std::optional(-*step) : step);
    case Direction::kGe: return Trips(Direction::kGt, distance - 1, step);
    case Direction::kEq:
      if (distance != 0) return 0;
      return step.value_or(0) != 0 ? std::optional<Wide>(1) : std::nullopt;
    case Direction::kNe:
      if (distance == 0) return 0;
      if (step.value_or(0) == 0 || distance % *step != 0 || distance / *step < 0)
        return std::nullopt;
      return distance / *step;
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
  std::vector<bool> invariant;
  for (int slot = 0; root.Is(Opcode::kTuple) && slot < root.operand_count(); ++slot) {
    invariant.push_back(SlotRead(*root.operand(slot)) == slot);
  }
  return invariant;
}

std::optional<int64_t> TripCount(const Instruction& loop) {
  const Instruction& test = *loop.condition()->root();
  const Instruction& initial = *loop.operand(0);
  const Instruction& next = *loop.body()->root();
  if (test.has_value() && test.literals[0].Int(0) == 0) return 0;
  if (!test.Is(Opcode::kCompare) || !initial.Is(Opcode::kTuple)) return std::nullopt;
  const std::optional<int64_t> slot = SlotRead(*test.operand(0));
  const std::optional<Wide> bound = IntegerConstant(*test.operand(1));
  const std::optional<Wide> start = slot ? IntegerConstant(*initial.operand(*slot)) : std::nullopt;
  if (!bound || !start) return std::nullopt;

  const std::optional<Wide> step =
      next.Is(Opcode::kTuple) ? StepOf(*next.operand(*slot), *slot) : std::nullopt;
  const std::optional<Wide> trips = Trips(Comparison(test).direction, *bound - *start, step);
  if (!trips || *trips > std::numeric_limits<int64_t>::max()) return std::nullopt;
  const ElementType type = test.operand_shape(0).type();
  const Wide lowest = IsSigned(type) ? -(Wide{1} << (BitWidth(type) - 1)) : 0;
  const Wide last = *start + *trips * step.value_or(0);
  if (last < lowest || last >= lowest + (Wide{1} << BitWidth(type))) return std::nullopt;
  return static_cast<int64_t>(*trips);
}

}  // namespace hlov
