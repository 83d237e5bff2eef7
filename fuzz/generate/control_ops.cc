// Generates loops, branches, calls, tuples and effects. Results often reuse what came in, in
// another place or several times, since that is where buffers get mixed up.
#include "hlov/fuzz/generate/block.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov::generator {
namespace {

bool HasRoom(const Block& b) {
  constexpr int kMaxDepth = 3;
  constexpr int64_t kEnoughInstructions = 120;
  return b.depth < kMaxDepth && b.computation().module().instruction_count() < kEnoughInstructions;
}

// A few arrays, some perhaps twice or in a nested tuple, and the token if there are effects.
InstructionList Bundle(Block& b, bool with_token) {
  InstructionList values;
  for (int64_t count = b.random.Between(1, 4); count > 0; --count) {
    Instruction* previous = values.empty() ? nullptr : b.random.Choose(values);
    if (!previous || b.random.OneIn(2)) {
      // Only an array that is computed may be overwritten.
      if (b.random.OneIn(4)) AddArrayOp(b);
      values.push_back(b.AnyArray());
    } else {
      values.push_back(b.random.OneIn(3) ? previous : b.Value(previous->shape));
    }
  }
  if (values.size() > 1 && b.random.OneIn(3))
    values = {b.Tuple({values.begin() + 1, values.end()}), values[0]};
  if (with_token && b.style.effects && b.random.OneIn(2)) values.push_back(b.Value(Shape::Token()));
  return values;
}

Instruction* ConditionalOn(Block& b, Instruction* shared);

// A value for a place that held `old`: that again, another leaf of `all`, an update of it, or
// anything.
Instruction* Successor(Block& b, Instruction* old, Instruction* all) {
  if (old->shape.is_token()) return b.Value(old->shape);
  if (old->shape.is_tuple()) {
    if (b.random.OneIn(6)) return old;
    InstructionList elements;
    for (int64_t i = 0; i < old->shape.tuple_size(); ++i)
      elements.push_back(Successor(b, b.Element(old, i), all));
    return b.Tuple(std::move(elements));
  }
  const int other = static_cast<int>(b.random.Below(all->shape.leaf_count()));
  Instruction* sibling = all->shape.leaf(other).Compatible(old->shape) ? b.Leaf(all, other) : old;
  if (HasRoom(b) && b.random.OneIn(10)) return ConditionalOn(b, sibling);
  switch (b.random.Below(10)) {
    case 0: return old;
    case 1: return sibling;
    case 2:
    case 3: return b.Keep(UpdateInPlace(b, old));
    case 4: return b.Keep(UpdateInPlace(b, sibling));
    case 5:
      return b.Absorb(
          b.Op(Opcode::kReverse, {sibling}, {{attr::kDimensions, Sequence(old->shape.rank())}}));
    case 6: return b.Absorb(old);
    case 7: {
      const IntList backwards = Shape::RowMajor(old->shape.rank());
      return b.Reshape(b.Op(Opcode::kTranspose, {sibling}, {{attr::kDimensions, backwards}}),
                       old->shape.dimensions());
    }
    case 8: return b.Absorb(b.Array(old->shape));
    default: return b.Array(old->shape);
  }
}

// Picks the elements of a tuple, from `first` on, that are to come out as they went in.
IntList SomePassedThrough(Block& b, const Shape& tuple, int64_t first) {
  IntList passed;
  for (int64_t i = first; i < tuple.tuple_size(); ++i) {
    if (!tuple.element(i).is_token() && b.random.OneIn(3)) passed.push_back(i);
  }
  return passed;
}

void AddSuccessors(Block& b, Instruction* tuple, IntSpan passed, InstructionList& next) {
  for (int64_t i = std::ssize(next); i < tuple->shape.tuple_size(); ++i) {
    next.push_back(Contains(passed, i) ? b.Element(tuple, i)
                                       : Successor(b, b.Element(tuple, i), tuple));
    // What nothing has used so far would be dead.
    if (!Contains(passed, i) && next.back()->shape.is_array() && b.random.OneIn(3))
      next.back() = b.Absorb(next.back());
  }
}

// Slot 0 counts and slot 1 is the bound, so the loop ends whatever the rest does.
void While(Block& b) {
  const ElementType type =
      b.random.Choose({ElementType::kS32, ElementType::kS32, ElementType::kS64, ElementType::kU8});
  const int64_t step = b.random.Choose({1, 1, 1, 2, 3, -1, -2});
  const int64_t start = b.random.Below(3) + (step < 0 ? 12 : 0);
  const int64_t trips = b.random.Choose({0, 1, 2, 2, 3, 3, b.depth == 0 ? 5 : 2});
  const auto number = [&](Builder& in, int64_t value) {
    return in.Constant(Literal::OfInt(type, value));
  };
  const int64_t end =
      start + step * trips -
      (trips > 0 && std::abs(step) > 1 ? b.random.Below(2) * (step > 0 ? 1 : -1) : 0);
  Instruction* bound = number(b, end);
  const bool fixed = b.random.OneIn(2);
  if (!fixed)
    bound = b.Op(Opcode::kClamp, {number(b, std::min(start, end)), b.Array(Shape::Scalar(type)),
                                  number(b, std::max(start, end))});
  InstructionList slots = {number(b, start), bound};
  absl::c_copy(Bundle(b, /*with_token=*/true), std::back_inserter(slots));
  Instruction* initial = b.Tuple(slots);

  Block test = b.Inner("condition");
  Instruction* state = test.Parameter(b.LaidOut(initial->shape), "state");
  Instruction* counter = test.Element(state, 0);
  const bool literal = fixed && b.random.OneIn(2);
  const bool inclusive = literal && (end > 0 || step < 0) && b.random.OneIn(2);
  Instruction* more = inclusive
                          ? test.Compare(step > 0 ? Direction::kLe : Direction::kGe, counter,
                                         number(test, end - (step > 0 ? 1 : -1)))
                          : test.Compare(step > 0 ? Direction::kLt : Direction::kGt, counter,
                                         literal ? number(test, end) : test.Element(state, 1));
  const bool stops_early = b.random.OneIn(6);
  if (stops_early) {
    test.Offer(state);
    AddArrayOp(test);
    Instruction* sample = test.Adapt(test.AnyArray(), Shape::Scalar(ElementType::kS32));
    more = test.Op(Opcode::kAnd,
                   {more, test.Compare(Direction::kNe, sample, test.Scalar(ElementType::kS32, 2))});
  }

  if (b.style.effects && b.random.OneIn(2)) {
    // Work that may come after the answer.
    if (!stops_early) test.Offer(state);
    AddElementwiseOp(test);
    test.Op(Opcode::kOutfeed, {test.AnyArray(), test.Op(Opcode::kAfterAll, {})});
  }
  Block body = b.Inner("body");
  state = body.Parameter(b.LaidOut(initial->shape), "state");
  // What is made before the other slots are on offer is invariant.
  const IntList passed = SomePassedThrough(b, state->shape, 2);
  for (const int64_t slot : passed) body.Offer(body.Element(state, slot));
  for (int64_t count = passed.empty() ? 0 : b.random.Below(3); count > 0; --count)
    b.random.OneIn(2) ? AddElementwiseOp(body) : AddOps(body, 1);
  for (const int64_t slot : OtherDimensions(state->shape.tuple_size(), passed)) {
    Instruction* value = body.Element(state, slot);
    if (slot > 1 || b.random.OneIn(2)) body.Offer(value);
  }
  AddOps(body, b.random.Below(4));
  InstructionList next = {body.Op(Opcode::kAdd, {body.Element(state, 0), number(body, step)}),
                          body.Element(state, 1)};
  AddSuccessors(body, state, passed, next);
  Instruction* root = body.Tuple(next);
  if (b.random.OneIn(16)) root = body.Op(Opcode::kOptBarrier, {root});
  const std::vector<Computation*> callees = {test.Finish(more), body.Finish(root)};

  Attributes annotation;
  if (fixed && !stops_early && !b.style.portable && b.random.OneIn(4))
    annotation.Set(
        {attr::kBackendConfig, absl::StrCat(R"({"known_trip_count":{"n":")", trips, R"("}})")});
  // Only a control edge will keep this ahead of the loop's effects.
  if (b.style.effects && b.random.OneIn(2))
    b.Op(Opcode::kOutfeed, {slots[0], b.Op(Opcode::kAfterAll, {})});
  Instruction* loop = b.Op(Opcode::kWhile, {initial}, annotation, callees);
  if (b.random.OneIn(5)) loop = b.Op(b.random.Choose({Opcode::kOptBarrier, Opcode::kCopy}), {loop});
  for (int64_t slot = b.random.OneIn(4) ? 0 : 2; slot < loop->shape.tuple_size(); ++slot)
    b.Offer(b.Element(loop, slot));
  if (!b.random.OneIn(5)) return;
  for (size_t i = 2; i < slots.size(); ++i)
    slots[i] =
        b.random.OneIn(2) && !slots[i]->shape.is_token() ? slots[i] : b.Value(slots[i]->shape);
  b.Offer(b.Op(Opcode::kWhile, {b.Tuple(slots)}, {}, callees));
}

Instruction* ConditionalOn(Block& b, Instruction* shared) {
  const bool boolean = b.random.OneIn(2);
  InstructionList operands = {
      !boolean && b.random.OneIn(5)
          ? b.Scalar(ElementType::kS32, b.random.Choose({-1, 0, 1, 7}))
          : b.Array(Shape::Scalar(boolean ? ElementType::kPred : ElementType::kS32))};
  const IntList passed = SomePassedThrough(b, shared->shape, 0);
  std::vector<Computation*> branches;
  for (int64_t count = boolean ? 2 : b.random.Between(1, 3); count > 0; --count) {
    operands.push_back(b.random.OneIn(6) ? b.Value(shared->shape) : shared);
    if (!branches.empty() && b.random.OneIn(8)) {
      branches.push_back(branches[0]);
      continue;
    }
    Block branch = b.Inner("branch");
    Instruction* input = branch.Offer(branch.Parameter(b.LaidOut(shared->shape), "input"));
    AddOps(branch, b.random.Below(3));
    InstructionList results;
    if (!passed.empty()) AddSuccessors(branch, input, passed, results);
    branches.push_back(
        branch.Finish(passed.empty() ? Successor(branch, input, input) : branch.Tuple(results)));
  }
  return b.Op(Opcode::kConditional, operands, {}, branches);
}

void Conditional(Block& b) {
  const InstructionList values = Bundle(b, /*with_token=*/true);
  b.Offer(ConditionalOn(b, values.size() == 1 && b.random.OneIn(2) ? values[0] : b.Tuple(values)));
}

// The same elements in another order or the same one, which a compiler may make without moving any.
Instruction* ViewOf(Block& b, Instruction* array) {
  IntList order = Sequence(array->shape.rank());
  b.random.Shuffle(order);
  return b.Reshape(b.Op(Opcode::kTranspose, {array}, {{attr::kDimensions, order}}),
                   array->shape.dimensions());
}

// Each branch returns one array in several places, as it is or as a view, so that results which
// are one buffer in one branch are two in another.
void FanOut(Block& b) {
  Instruction* array = b.AnyArray();
  const int64_t side = b.random.Between(2, 3);
  if (b.random.OneIn(2)) array = b.Adapt(array, Shape::Array(array->shape.type(), {side, side}));
  const int64_t width = b.random.Between(2, 3);
  const auto branch = [&] {
    Block in = b.Inner("branch");
    Instruction* input = in.Offer(in.Parameter(b.LaidOut(array->shape), "input"));
    if (b.random.OneIn(3)) input = Successor(in, input, input);
    InstructionList results;
    while (std::ssize(results) < width)
      results.push_back(b.random.OneIn(3) ? ViewOf(in, input) : input);
    return in.Finish(in.Tuple(results));
  };
  b.Offer(b.Op(Opcode::kConditional, {b.Array(Shape::Scalar(ElementType::kPred)), array, array}, {},
               {branch(), branch()}));
}

void CallOrFusion(Block& b) {
  const bool fused = !b.style.portable && b.random.OneIn(2);
  InstructionList operands = Bundle(b, /*with_token=*/!fused);
  Block callee = b.Inner(fused ? "fused" : "callee");
  for (const Instruction* operand : operands)
    callee.Offer(callee.Parameter(b.LaidOut(operand->shape), "input"));
  for (int64_t count = b.random.Between(1, 4); count > 0; --count)
    fused ? AddArrayOp(callee) : AddOps(callee, 1);
  InstructionList results;
  for (int64_t count = b.random.Choose({1, 1, 2, 3}); count > 0; --count) {
    Instruction* result = callee.AnyArray();
    results.push_back(b.random.OneIn(3) ? UpdateInPlace(callee, result) : result);
  }
  if (callee.token) results.push_back(callee.token);
  Computation* computation =
      callee.Finish(results.size() == 1 ? results[0] : callee.Tuple(results));
  for (int64_t calls = b.random.Choose({1, 1, 1, 2}); calls > 0; --calls) {
    b.Offer(b.Op(fused ? Opcode::kFusion : Opcode::kCall, operands,
                 fused ? Attributes{{attr::kFusionKind, FusionKind::kLoop}} : Attributes{},
                 {computation}));
    if (calls > 1) operands.back() = b.Value(operands.back()->shape);
  }
}

// Copies a piece of a vector to another place in it.
Instruction* MoveWithin(Block& b, Instruction* vector, Instruction* from, Instruction* to) {
  Instruction* piece = b.Op(Opcode::kDynamicSlice, {vector, from},
                            {{attr::kDynamicSliceSizes, {b.random.Between(2, 4)}}});
  return b.Op(Opcode::kDynamicUpdateSlice, {vector, piece, to});
}

// A fusion around one update in place, whose starts are operands.
void FusedUpdate(Block& b) {
  if (b.style.portable) return void(b.Keep(UpdateInPlace(b, b.AnyArray())));
  InstructionList operands = {b.AnyArray(), b.Array(Shape::Scalar(ElementType::kS32)),
                              b.Array(Shape::Scalar(ElementType::kS32))};
  const bool is_vector = !b.random.OneIn(3);
  if (is_vector)
    operands[0] =
        b.Adapt(operands[0], Shape::Array(operands[0]->shape.type(), {b.random.Between(5, 12)}));
  Block callee = b.Inner("fused");
  for (const Instruction* operand : operands)
    callee.Offer(callee.Parameter(b.LaidOut(operand->shape), "input"));
  const std::vector<Instruction*> inputs = callee.computation().parameters();
  Computation* computation = callee.Finish(is_vector && b.random.OneIn(3)
                                               ? MoveWithin(callee, inputs[0], inputs[1], inputs[2])
                                               : UpdateInPlace(callee, inputs[0]));
  b.Offer(b.Op(Opcode::kFusion, operands, {{attr::kFusionKind, FusionKind::kLoop}}, {computation}));
}

void Forward(Block& b) {
  Instruction* tuple = b.Tuple(Bundle(b, /*with_token=*/false));
  if (!b.style.portable && b.random.OneIn(4))
    return void(b.Offer(b.Op(Opcode::kAddDependency, {tuple, b.Value(Shape::Token())})));
  b.Offer(b.random.OneIn(3) ? tuple
                            : b.Op(b.random.Choose({Opcode::kOptBarrier, Opcode::kCopy}), {tuple}));
}

void Effect(Block& b) {
  if (b.random.OneIn(5)) return AddRareEffect(b);
  // With a token of its own, an effect is ordered only by the edges that the first pass adds.
  Instruction* token = b.random.OneIn(4) ? b.Op(Opcode::kAfterAll, {}) : b.Value(Shape::Token());
  // One channel for each instruction, so that each carries one shape.
  const Attributes channel = {{attr::kChannelId, b.computation().module().instruction_count()}};
  switch (b.random.Below(4)) {
    case 0:
      return void(
          b.Offer(b.Op(Opcode::kInfeed, Shape::Tuple({b.AnyShape(), Shape::Token()}), {token})));
    case 1: {
      Instruction* data =
          b.random.OneIn(3) ? b.Tuple(Bundle(b, /*with_token=*/false)) : b.AnyArray();
      return void(b.Offer(
          b.Op(Opcode::kOutfeed, {data, token}, {{attr::kOutfeedShape, b.LaidOut(data->shape)}})));
    }
    case 2: {
      Instruction* send = b.Op(Opcode::kSend, {b.AnyArray(), token}, channel);
      AddArrayOp(b);
      return void(b.Offer(b.Op(Opcode::kSendDone, {send}, channel)));
    }
    default: {
      Instruction* receive =
          b.Op(Opcode::kRecv,
               Shape::Tuple({b.AnyShape(), Shape::Scalar(ElementType::kU32), Shape::Token()}),
               {token}, channel);
      AddArrayOp(b);
      b.Offer(b.Op(Opcode::kRecvDone, {receive}, channel));
    }
  }
}

void CustomCall(Block& b) {
  if (b.style.portable) return;
  Instruction* first = b.AnyArray();
  InstructionList operands = {
      b.Convert(first, b.TypeFor(Opcode::kPopcnt).value_or(ElementType::kS32))};
  if (BitWidth(operands[0]->shape.type()) < 8) return;
  if (b.random.OneIn(2))
    operands[0] = b.Adapt(operands[0], Shape::Array(operands[0]->shape.type(), {2, 3, 2}));
  const Shape shape = operands[0]->shape;
  for (int64_t more = b.random.Below(3); more > 0; --more)
    operands.push_back(b.random.OneIn(3) ? b.Array(shape) : operands[0]);
  Attributes attributes = {{attr::kCustomCallTarget, absl::StrCat("\"", kScrambleTarget, "\"")}};
  std::vector<Shape> layouts;
  for (size_t i = 0; i < operands.size(); ++i) {
    IntList layout = Shape::RowMajor(shape.rank());
    b.random.Shuffle(layout);
    layouts.push_back(shape.WithLayout(layout));
  }
  if (!b.random.OneIn(3)) attributes.Set({attr::kOperandLayoutConstraints, layouts});
  if (b.random.OneIn(2)) attributes.Set({attr::kOutputToOperandAliasing, {Alias{}}});
  b.Offer(b.Op(Opcode::kCustomCall, layouts[0], operands, attributes));
}

constexpr void (*kKinds[])(Block&) = {While,       While,       While,   While,
                                      Conditional, Conditional, FanOut,  CallOrFusion,
                                      FusedUpdate, FusedUpdate, Forward, CustomCall};

}  // namespace

void AddLoop(Block& block) { While(block); }

int ControlOpKinds() { return std::size(kKinds); }

void AddOps(Block& block, int64_t count) {
  for (; count > 0; --count) {
    if (block.style.effects && block.random.OneIn(block.depth == 0 || block.token ? 4 : 8)) {
      Effect(block);
    } else if (HasRoom(block) && block.random.OneIn(3 + 2 * block.depth)) {
      kKinds[ChooseWeighted(block.random, block.style.control_weights)](block);
    } else {
      AddArrayOp(block);
    }
  }
}

}  // namespace hlov::generator
