// Generates while loops. The state is (counter, bound, data...). The body may read the first two,
// but only steps the counter and passes the bound through, so the loop ends whatever else it does.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

constexpr int64_t kCounterSlot = 0;
constexpr int64_t kBoundSlot = 1;
constexpr int64_t kFirstDataSlot = 2;

// The induction variable: it goes from `start` by `step`, and stops when it reaches or passes
// `end`.
struct Counter {
  ElementType type;
  int64_t start;
  int64_t step;
  int64_t end;
  int64_t trips;
  // It is multiplied by two, and `step` gives only its direction.
  bool doubles;

  bool meets_end() const { return doubles || end == start + step * trips; }
  bool counts_up() const { return step > 0; }
  int64_t direction() const { return counts_up() ? 1 : -1; }
  Instruction* Constant(Builder& builder, int64_t value) const {
    return builder.Constant(Literal::OfInt(type, value));
  }
};

Counter DrawCounter(RandomBuilder& b) {
  using enum ElementType;
  // Five steps of -2 from here leave an unsigned counter above zero.
  constexpr int64_t kHighStart = 12;
  Counter counter{};
  counter.type = b.random.Choose({kS32, kS32, kS64, kU8});
  counter.step = b.random.Choose({1, 1, 1, 2, 3, -1, -2});
  // XLA has a known fault here that makes the loop endless, and each such run wastes a time limit.
  if (b.profile.portable && IsUnsigned(counter.type) && !b.random.OneIn(50))
    counter.step = std::abs(counter.step);
  counter.start = b.random.Below(3) + (counter.counts_up() ? 0 : kHighStart);
  // The trips of nested loops multiply.
  const int longest = b.depth == 0 ? 5 : 2;
  counter.trips = b.random.Choose({0, 1, 2, 2, 3, 3, longest});
  if (counter.step == 1 && b.random.OneIn(5)) {
    counter.doubles = true;
    ++counter.start;
    counter.end = counter.start << counter.trips;
    return counter;
  }
  if (IsSigned(counter.type) && b.random.OneIn(3)) counter.start -= b.random.Between(1, kHighStart);
  counter.end = counter.start + counter.step * counter.trips;
  if (counter.trips == 0 && b.random.OneIn(2))
    counter.start += counter.direction() * b.random.Between(1, 4);
  // An end that the last step jumps over catches a trip count that is rounded the wrong way.
  const bool can_jump_over = counter.trips > 0 && std::abs(counter.step) > 1;
  if (can_jump_over && b.random.OneIn(2)) counter.end -= counter.direction();
  return counter;
}

// A bound that depends on the data, and lies between the start and the end.
Instruction* MakeDynamicBound(RandomBuilder& b, const Counter& counter) {
  Instruction* low = counter.Constant(b, std::min(counter.start, counter.end));
  Instruction* any = b.ScalarOf(counter.type);
  Instruction* high = counter.Constant(b, std::max(counter.start, counter.end));
  return b.Op(Opcode::kClamp, {low, any, high});
}

// In one of the forms that a trip-count analysis has to recognize.
Instruction* MakeCounterTest(RandomBuilder& b, Instruction* state, const Counter& counter,
                             bool has_constant_bound) {
  Instruction* value = b.Element(state, kCounterSlot);
  const Direction strict = counter.counts_up() ? Direction::kLt : Direction::kGt;
  const bool repeats_constant = has_constant_bound && !b.random.OneIn(3);
  if (!repeats_constant) return b.Compare(strict, value, b.Element(state, kBoundSlot));

  if (counter.meets_end() && b.random.OneIn(4))
    return b.Compare(Direction::kNe, value, counter.Constant(b, counter.end));
  // An unsigned counter has no value below zero to compare with.
  const bool has_last_value = IsSigned(counter.type) || counter.end > 0 || !counter.counts_up();
  if (has_last_value && b.random.OneIn(2)) {
    const Direction inclusive = counter.counts_up() ? Direction::kLe : Direction::kGe;
    return b.Compare(inclusive, value, counter.Constant(b, counter.end - counter.direction()));
  }
  return b.Compare(strict, value, counter.Constant(b, counter.end));
}

struct Condition {
  Instruction* root;
  // It also looks at the data, so the counter gives only the most trips that there can be.
  bool may_stop_early;
};

Condition MakeCondition(RandomBuilder& b, const Instruction& initial, const Counter& counter,
                        bool has_constant_bound) {
  Instruction* state = b.ParameterFor(initial, "state");
  Instruction* goes_on = MakeCounterTest(b, state, counter, has_constant_bound);
  const bool may_stop_early = b.random.OneIn(6);
  if (may_stop_early) {
    constexpr double kStopValue = 2;
    b.Offer(state);
    AddArrayOp(b);
    Instruction* sample = b.Coerce(b.AnyArray(), Shape::Scalar(ElementType::kS32));
    Instruction* stop_value = b.Scalar(ElementType::kS32, kStopValue);
    Instruction* differs = b.Compare(Direction::kNe, sample, stop_value);
    goes_on = b.Op(Opcode::kAnd, {goes_on, differs});
  }
  if (b.profile.has_effects && b.random.OneIn(2)) {
    // Work that may be scheduled after the root, while the root's value has to stay live.
    if (!may_stop_early) b.Offer(state);
    AddElementwise(b);
    Instruction* data = b.AnyArray();
    b.Op(Opcode::kOutfeed, {data, b.NewToken()});
  }
  return {.root = goes_on, .may_stop_early = may_stop_early};
}

// While only the slots that pass through are in the pool, what is made of them is loop-invariant.
void AddInvariantOps(RandomBuilder& b, Instruction* state, IntSpan passed_through) {
  if (passed_through.empty()) return;
  for (const int64_t slot : passed_through) b.Offer(b.Element(state, slot));
  const int64_t count = b.random.Below(3);
  for (int64_t i = 0; i < count; ++i) {
    if (b.random.OneIn(2)) {
      AddElementwise(b);
    } else {
      AddOps(b, /*count=*/1);
    }
  }
}

Instruction* MakeNextCount(RandomBuilder& b, Instruction* count, const Counter& counter) {
  if (counter.doubles) return b.Op(Opcode::kMultiply, {count, counter.Constant(b, 2)});
  if (b.random.OneIn(4))
    return b.Op(Opcode::kSubtract, {count, counter.Constant(b, -counter.step)});
  InstructionList operands = {count, counter.Constant(b, counter.step)};
  if (b.random.OneIn(4)) absl::c_reverse(operands);
  return b.Op(Opcode::kAdd, operands);
}

// Gives the root.
Instruction* MakeBody(RandomBuilder& b, const Instruction& initial, const Counter& counter) {
  Instruction* state = b.ParameterFor(initial, "state");
  const IntList passed_through = DrawPassedThrough(b.random, state->shape, kFirstDataSlot);
  AddInvariantOps(b, state, passed_through);
  Instruction* drawn = b.profile.has_hidden_effects ? b.Offer(MakeHiddenEffect(b)) : nullptr;
  for (const int64_t slot : OtherDimensions(state->shape.tuple_size(), passed_through)) {
    Instruction* value = b.Element(state, slot);
    if (slot >= kFirstDataSlot || b.random.OneIn(2)) b.Offer(value);
  }
  // Passes are apt to assume that a body reads its state one slot at a time.
  if (b.random.OneIn(12)) {
    Instruction* whole = b.Op(b.random.Choose({Opcode::kOptBarrier, Opcode::kCopy}), {state});
    b.Offer(b.Element(whole, b.random.Below(state->shape.tuple_size())));
  }
  AddOps(b, b.random.Below(4));

  InstructionList next = {MakeNextCount(b, b.Element(state, kCounterSlot), counter)};
  next.push_back(b.Element(state, kBoundSlot));
  absl::c_copy(MakeNextValues(b, state, kFirstDataSlot, passed_through), std::back_inserter(next));
  // A draw that is hoisted shows only if the trips add theirs up.
  if (drawn != nullptr && next.back()->shape.is_array()) {
    Instruction* old = b.Element(state, std::ssize(next) - 1);
    next.back() = b.Op(Opcode::kAdd, {old, b.Coerce(drawn, old->shape)});
  }
  Instruction* root = b.Tuple(next);
  // Passes are apt to assume that a body ends in a tuple.
  if (b.random.OneIn(16)) root = b.Op(Opcode::kOptBarrier, {root});
  return root;
}

void OfferResults(RandomBuilder& b, Instruction* loop) {
  Instruction* results = loop;
  if (b.random.OneIn(5)) {
    const Opcode forwarder = b.random.Choose({Opcode::kOptBarrier, Opcode::kCopy});
    results = b.Op(forwarder, {loop});
  }
  const int64_t first = b.random.OneIn(4) ? kCounterSlot : kFirstDataSlot;
  for (int64_t slot = first; slot < results->shape.tuple_size(); ++slot)
    b.Offer(b.Element(results, slot));
}

// A second loop with the same condition and body, and in part the same initial values.
void AddLoopSharingCallees(RandomBuilder& b, const Instruction& loop) {
  InstructionList slots = loop.operand(0)->operands;
  for (int64_t slot = kFirstDataSlot; slot < std::ssize(slots); ++slot) {
    const Shape& shape = slots[slot]->shape;
    const bool stays = b.random.OneIn(2) && !shape.is_token();
    if (!stays) slots[slot] = b.ValueOf(shape);
  }
  b.Offer(b.Op(Opcode::kWhile, {b.Tuple(slots)}, {}, loop.callees));
}

}  // namespace

void AddLoop(RandomBuilder& b) {
  const Counter counter = DrawCounter(b);
  Instruction* bound = counter.Constant(b, counter.end);
  const bool has_constant_bound = b.random.OneIn(2);
  bool devices_agree = !b.may_diverge;
  if (!has_constant_bound) {
    bound = MakeDynamicBound(b, counter);
    devices_agree = MaybeAgreeOn(b, bound);
  }
  Instruction* start = counter.Constant(b, counter.start);
  InstructionList slots = {start, bound};
  absl::c_copy(MakeArgumentsAndToken(b), std::back_inserter(slots));
  Instruction* initial = b.Tuple(slots);

  RandomBuilder in_condition = b.StartCallee("condition");
  const Condition condition = MakeCondition(in_condition, *initial, counter, has_constant_bound);
  RandomBuilder in_body = b.StartCallee("body");
  in_body.may_diverge = !devices_agree || condition.may_stop_early;
  Instruction* next_state = MakeBody(in_body, *initial, counter);
  std::vector<Computation*> callees = {in_condition.Finish(condition.root)};
  callees.push_back(in_body.Finish(next_state));

  const bool has_known_trips = has_constant_bound && !condition.may_stop_early;
  const bool is_annotated = has_known_trips && !b.profile.portable && b.random.OneIn(4);
  // Only a control edge will keep this ahead of the loop's effects.
  if (b.profile.has_effects && b.random.OneIn(2)) b.Op(Opcode::kOutfeed, {start, b.NewToken()});
  // Passes are apt to assume that a loop starts from a tuple.
  const bool hides_start = b.random.OneIn(16);
  if (hides_start) initial = b.Op(Opcode::kOptBarrier, {initial});
  Instruction* loop = b.Op(Opcode::kWhile, {initial}, {}, callees);
  if (is_annotated) SetAnnotatedTripCount(*loop, counter.trips);
  OfferResults(b, loop);
  if (!hides_start && b.random.OneIn(5)) AddLoopSharingCallees(b, *loop);
}

}  // namespace hlov::generator
