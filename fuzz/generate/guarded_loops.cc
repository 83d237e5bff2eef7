// Generates loops that must not be run speculatively. The inner loop here counts in twos up to a
// number, and never ends for an odd one. It is invariant in the outer loop, which makes
// no trip for an odd one:
//
//   for (i = 0; i < (n is even ? 2 : 0); ++i) {
//     for (k = 0; k != n; k += 2) {}
//     total += k;
//   }
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum Opcode;

// Its counter soon wraps around, so a checker sees a state repeat.
constexpr ElementType kCountType = ElementType::kU8;

// Gives `end`, the slow way.
Instruction* MakeCountInTwos(RandomBuilder& b, Instruction* end) {
  Instruction* initial = b.Tuple({b.Scalar(kCountType, 0), end});
  RandomBuilder condition = b.StartCallee("differs");
  Instruction* tested = condition.Parameter(initial->shape, "state");
  Instruction* count = condition.Element(tested, 0);
  Instruction* differs = condition.Compare(Direction::kNe, count, condition.Element(tested, 1));

  RandomBuilder body = b.StartCallee("add_two");
  Instruction* state = body.Parameter(initial->shape, "state");
  Instruction* two = body.Scalar(kCountType, 2);
  Instruction* next = body.Op(kAdd, {body.Element(state, 0), two});
  Instruction* next_state = body.Tuple({next, body.Element(state, 1)});
  Computation* test = condition.Finish(differs);
  return b.Element(b.Op(kWhile, {initial}, {}, {test, body.Finish(next_state)}), 0);
}

Instruction* MakeGuardingBranch(RandomBuilder& b, Instruction* is_even, Instruction* end) {
  RandomBuilder on_even = b.StartCallee("even");
  Instruction* counted = MakeCountInTwos(on_even, on_even.Parameter(end->shape));
  RandomBuilder on_odd = b.StartCallee("odd");
  Instruction* flipped = on_odd.Op(kNot, {on_odd.Parameter(end->shape)});
  Computation* first = on_even.Finish(counted);
  return b.Op(kConditional, {is_even, end, end}, {}, {first, on_odd.Finish(flipped)});
}

Instruction* MakeGuardingLoop(RandomBuilder& b, Instruction* is_even, Instruction* end) {
  enum Slot : uint8_t { kTripsLeft, kEnd, kTotal };
  Instruction* zero = b.Scalar(kCountType, 0);
  Instruction* trips = b.Op(kSelect, {is_even, b.Scalar(kCountType, 2), zero});
  Instruction* initial = b.Tuple({trips, end, zero});
  RandomBuilder condition = b.StartCallee("guard");
  Instruction* left = condition.Element(condition.Parameter(initial->shape, "state"), kTripsLeft);
  Instruction* goes_on = condition.Compare(Direction::kGt, left, condition.Scalar(kCountType, 0));

  RandomBuilder body = b.StartCallee("guarded");
  Instruction* state = body.Parameter(initial->shape, "state");
  Instruction* counted = MakeCountInTwos(body, body.Element(state, kEnd));
  // Work on it makes it worth hoisting.
  Instruction* square = body.Op(kMultiply, {counted, counted});
  Instruction* total = body.Op(kAdd, {body.Element(state, kTotal), square});
  Instruction* one = body.Scalar(kCountType, 1);
  Instruction* fewer = body.Op(kSubtract, {body.Element(state, kTripsLeft), one});
  Instruction* next_state = body.Tuple({fewer, body.Element(state, kEnd), total});
  Computation* test = condition.Finish(goes_on);
  return b.Element(b.Op(kWhile, {initial}, {}, {test, body.Finish(next_state)}), kTotal);
}

}  // namespace

void AddGuardedLoop(RandomBuilder& b) {
  // XLA has a known fault here, and each run that it makes endless wastes a time limit.
  if (b.profile.portable && !b.random.OneIn(100)) return;
  constexpr int kLargestEnd = 7;
  Instruction* any = b.ScalarOf(kCountType);
  Instruction* end = b.Op(kAnd, {any, b.Scalar(kCountType, kLargestEnd)});
  Instruction* low_bit = b.Op(kAnd, {end, b.Scalar(kCountType, 1)});
  Instruction* is_even = b.Compare(Direction::kEq, low_bit, b.Scalar(kCountType, 0));
  const auto make_guard = b.random.OneIn(4) ? MakeGuardingBranch : MakeGuardingLoop;
  b.Offer(make_guard(b, is_even, end));
}

}  // namespace hlov::generator
