// Picks among all ops, and generates branches, calls, fusions and tuples. A callee's result often
// reuses what came in, in another place or several times, since that is where buffers get mixed up.
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

bool HasRoomForCallees(const RandomBuilder& b) {
  constexpr int kMaxDepth = 3;
  constexpr int64_t kEnoughInstructions = 70;
  return b.depth < kMaxDepth && b.computation().module().instruction_count() < kEnoughInstructions;
}

// The same shape with the elements in another order, or in the same one. A compiler may be able to
// make it without moving any.
Instruction* MakeTransposedView(RandomBuilder& b, Instruction* array, const IntList& permutation) {
  Instruction* transposed = b.Op(Opcode::kTranspose, {array}, {{attr::kDimensions, permutation}});
  return b.Reshape(transposed, array->shape.dimensions());
}

Instruction* MakeConditional(RandomBuilder& b, Instruction* argument);

// An array to return in the place where `old` came in. `input` is all that came in.
Instruction* MakeNextArray(RandomBuilder& b, Instruction* old, Instruction* input) {
  // Another leaf of the input, so that buffers trade places.
  const int leaf = static_cast<int>(b.random.Below(input->shape.leaf_count()));
  Instruction* sibling = input->shape.leaf(leaf).Compatible(old->shape) ? b.Leaf(input, leaf) : old;
  if (HasRoomForCallees(b) && b.random.OneIn(10)) return MakeConditional(b, sibling);

  enum Source {
    kOld,
    kSibling,
    kOldUpdated,
    kSiblingUpdated,
    kSiblingReversed,
    kOldMixed,
    kSiblingTransposed,
    kAnyMixed,
    kAny
  };
  constexpr Source kSources[] = {
      kOld,      kSibling,           kOldUpdated, kOldUpdated, kSiblingUpdated, kSiblingReversed,
      kOldMixed, kSiblingTransposed, kAnyMixed,   kAny};
  const int64_t rank = old->shape.rank();
  switch (b.random.Choose(kSources)) {
    case kOld: return old;
    case kSibling: return sibling;
    case kOldUpdated: return b.LayOutAndOffer(MakeUpdate(b, old));
    case kSiblingUpdated: return b.LayOutAndOffer(MakeUpdate(b, sibling));
    case kSiblingReversed:
      return b.MixInUnused(
          b.Op(Opcode::kReverse, {sibling}, {{attr::kDimensions, Sequence(rank)}}));
    case kOldMixed: return b.MixInUnused(old);
    case kSiblingTransposed: return MakeTransposedView(b, sibling, Shape::RowMajor(rank));
    case kAnyMixed: return b.MixInUnused(b.ArrayOf(old->shape));
    case kAny: return b.ArrayOf(old->shape);
  }
  HLOV_UNREACHABLE();
}

// The same for a value of any shape.
Instruction* MakeNextValue(RandomBuilder& b, Instruction* old, Instruction* input) {
  if (old->shape.is_token()) return b.ValueOf(old->shape);
  if (!old->shape.is_tuple()) return MakeNextArray(b, old, input);
  if (b.random.OneIn(6)) return old;
  InstructionList elements;
  for (int64_t i = 0; i < old->shape.tuple_size(); ++i)
    elements.push_back(MakeNextValue(b, b.Element(old, i), input));
  return b.Tuple(std::move(elements));
}

// It returns the shape that it takes.
Computation* MakeBranch(RandomBuilder& caller, const Instruction& argument, IntSpan passed_through,
                        bool devices_agree) {
  RandomBuilder b = caller.StartCallee("branch");
  b.may_diverge = !devices_agree;
  Instruction* input = b.Offer(b.ParameterFor(argument, "input"));
  AddOps(b, b.random.Below(3));
  if (passed_through.empty()) return b.Finish(MakeNextValue(b, input, input));
  return b.Finish(b.Tuple(MakeNextValues(b, input, /*first=*/0, passed_through)));
}

Instruction* MakeBranchIndex(RandomBuilder& b) {
  if (!b.random.OneIn(5)) return b.ScalarOf(ElementType::kS32);
  // One that is out of range picks the last branch.
  return b.Scalar(ElementType::kS32, b.random.Choose({-1, 0, 1, 7}));
}

// Most of its branches get `argument`, and the result has that shape too.
Instruction* MakeConditional(RandomBuilder& b, Instruction* argument) {
  const bool is_if_else = b.random.OneIn(2);
  InstructionList operands = {is_if_else ? b.ScalarOf(ElementType::kPred) : MakeBranchIndex(b)};
  const bool devices_agree = MaybeAgreeOn(b, operands[0]);
  const IntList passed_through = DrawPassedThrough(b.random, argument->shape, /*first=*/0);
  const int64_t count = is_if_else ? 2 : b.random.Between(1, 3);
  std::vector<Computation*> branches;
  for (int64_t i = 0; i < count; ++i) {
    operands.push_back(b.random.OneIn(6) ? b.ValueOf(argument->shape) : argument);
    const bool repeats_first = i > 0 && b.random.OneIn(8);
    branches.push_back(repeats_first ? branches[0]
                                     : MakeBranch(b, *argument, passed_through, devices_agree));
  }
  return b.Op(Opcode::kConditional, operands, {}, branches);
}

void AddConditional(RandomBuilder& b) {
  const InstructionList values = MakeArgumentsAndToken(b);
  const bool is_bare = values.size() == 1 && b.random.OneIn(2);
  Instruction* argument = is_bare ? values[0] : b.Tuple(values);
  b.Offer(MakeConditional(b, argument));
}

// It returns one array `count` times, each as it is or as a view.
Computation* MakeFanOutBranch(RandomBuilder& caller, const Instruction& argument, int64_t count) {
  RandomBuilder b = caller.StartCallee("branch");
  Instruction* array = b.Offer(b.ParameterFor(argument, "input"));
  if (b.random.OneIn(3)) array = MakeNextValue(b, array, array);
  InstructionList results(count, array);
  for (Instruction*& result : results) {
    if (!b.random.OneIn(3)) continue;
    const IntList permutation = DrawPermutation(b.random, array->shape.rank());
    result = MakeTransposedView(b, array, permutation);
  }
  return b.Finish(b.Tuple(results));
}

// A conditional whose results may be one buffer in one branch and two in the other.
void AddFanOut(RandomBuilder& b) {
  Instruction* array = b.AnyArray();
  const int64_t side = b.random.Between(2, 3);
  if (b.random.OneIn(2)) array = b.Coerce(array, Shape::Array(array->shape.type(), {side, side}));
  const int64_t count = b.random.Between(2, 3);
  Instruction* predicate = b.ScalarOf(ElementType::kPred);
  Computation* on_true = MakeFanOutBranch(b, *array, count);
  Computation* on_false = MakeFanOutBranch(b, *array, count);
  b.Offer(b.Op(Opcode::kConditional, {predicate, array, array}, {}, {on_true, on_false}));
}

RandomBuilder StartCalleeOf(RandomBuilder& caller, const char* name,
                            const InstructionList& arguments) {
  RandomBuilder b = caller.StartCallee(name);
  b.may_diverge = caller.may_diverge;
  for (const Instruction* argument : arguments) b.Offer(b.ParameterFor(*argument, "input"));
  return b;
}

Instruction* MakeLoopFusion(RandomBuilder& b, const InstructionList& operands, Computation* fused) {
  return b.Op(Opcode::kFusion, operands, {{attr::kFusionKind, FusionKind::kLoop}}, {fused});
}

void AddCallOrFusion(RandomBuilder& b) {
  const bool is_fused = !b.profile.portable && b.random.OneIn(2);
  InstructionList arguments = is_fused ? MakeArguments(b) : MakeArgumentsAndToken(b);
  Computation* callee = MakeCallee(b, arguments, is_fused);
  const auto add_caller = [&] {
    b.Offer(is_fused ? MakeLoopFusion(b, arguments, callee)
                     : b.Op(Opcode::kCall, arguments, {}, {callee}));
  };
  const bool has_two_callers = b.random.OneIn(4);
  add_caller();
  if (has_two_callers) {
    arguments.back() = b.ValueOf(arguments.back()->shape);
    add_caller();
  }
}

// Copies a piece of a vector to another place in it, which may overlap the first.
Instruction* MakeMoveWithin(RandomBuilder& b, Instruction* vector, Instruction* from,
                            Instruction* to) {
  const int64_t length = b.random.Between(2, 4);
  Instruction* piece =
      b.Op(Opcode::kDynamicSlice, {vector, from}, {{attr::kDynamicSliceSizes, {length}}});
  return b.Op(Opcode::kDynamicUpdateSlice, {vector, piece, to});
}

// A fusion around one update in place, whose starts are operands.
void AddFusedUpdate(RandomBuilder& b) {
  Instruction* target = b.AnyArray();
  if (b.profile.portable) {
    b.LayOutAndOffer(MakeUpdate(b, target));
    return;
  }
  Instruction* from = b.ScalarOf(ElementType::kS32);
  Instruction* to = b.ScalarOf(ElementType::kS32);
  const bool is_vector = !b.random.OneIn(3);
  if (is_vector) {
    const int64_t length = b.random.Between(5, 12);
    target = b.Coerce(target, Shape::Array(target->shape.type(), {length}));
  }
  const InstructionList operands = {target, from, to};
  RandomBuilder fused = StartCalleeOf(b, "fused", operands);
  const std::vector<Instruction*> inputs = fused.computation().parameters();
  const bool moves_within = is_vector && b.random.OneIn(3);
  Instruction* root = moves_within ? MakeMoveWithin(fused, inputs[0], inputs[1], inputs[2])
                                   : MakeUpdate(fused, inputs[0]);
  // Below the root, an update is not in place, and takes another path through the emitter.
  if (b.random.OneIn(4)) root = fused.Op(Opcode::kAdd, {root, inputs[0]});
  b.Offer(MakeLoopFusion(b, operands, fused.Finish(root)));
}

// A tuple, perhaps behind an op that forwards or copies it.
void AddTuple(RandomBuilder& b) {
  Instruction* tuple = b.Tuple(MakeArguments(b));
  if (!b.profile.portable && b.random.OneIn(4)) {
    Instruction* token = b.ValueOf(Shape::Token());
    tuple = b.Op(Opcode::kAddDependency, {tuple, token});
  } else if (!b.random.OneIn(3)) {
    const Opcode forwarder = b.random.Choose({Opcode::kOptBarrier, Opcode::kCopy});
    tuple = b.Op(forwarder, {tuple});
  }
  b.Offer(tuple);
}

// A repeat makes a kind likelier.
constexpr void (*kControlOpKinds[])(RandomBuilder&) = {
    AddLoop,        AddLoop,       AddLoop,         AddLoop,        AddConditional,
    AddConditional, AddFanOut,     AddCallOrFusion, AddFusedUpdate, AddFusedUpdate,
    AddTuple,       AddCustomCall, AddGuardedLoop,
};

}  // namespace

int ControlOpKindCount() { return std::size(kControlOpKinds); }

Computation* MakeCallee(RandomBuilder& caller, const InstructionList& arguments, bool is_fused) {
  RandomBuilder b = StartCalleeOf(caller, is_fused ? "fused" : "callee", arguments);
  const int64_t op_count = b.random.Between(1, 4);
  if (is_fused) {
    for (int64_t i = 0; i < op_count; ++i) AddArrayOp(b);
  } else {
    AddOps(b, op_count);
  }
  InstructionList results(b.random.Choose({1, 1, 2, 3}));
  for (Instruction*& result : results) {
    result = b.AnyArray();
    if (b.random.OneIn(3)) {
      result = MakeUpdate(b, result);
    } else if (b.random.OneIn(4)) {
      result = b.AnyConstant(b.AnyShape(), ValueRange::kModerate);
    }
  }
  if (b.latest_token() != nullptr) results.push_back(b.latest_token());
  return b.Finish(results.size() == 1 ? results[0] : b.Tuple(results));
}

void AddOps(RandomBuilder& b, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    // A callee that has no token mostly stays pure, and nesting gets rarer with depth.
    const int effect_one_in = b.depth == 0 || b.latest_token() != nullptr ? 4 : 8;
    const int control_one_in = 3 + 2 * b.depth;
    if (b.profile.has_effects && b.random.OneIn(effect_one_in)) {
      AddEffect(b);
    } else if (b.profile.devices.total() > 1 && !b.may_diverge && b.random.OneIn(3)) {
      AddCollective(b);
    } else if (b.profile.has_async_pairs && HasRoomForCallees(b) && b.random.OneIn(6)) {
      AddAsyncPair(b);
    } else if (HasRoomForCallees(b) && b.random.OneIn(b.profile.fragment_one_in)) {
      AddFragment(b);
    } else if (HasRoomForCallees(b) && b.random.OneIn(control_one_in)) {
      const auto add = kControlOpKinds[ChooseWeighted(b.random, b.profile.control_weights)];
      add(b);
    } else {
      AddArrayOp(b);
    }
  }
}

InstructionList MakeArguments(RandomBuilder& b) {
  const int64_t count = b.random.Between(1, 4);
  InstructionList values;
  while (std::ssize(values) < count) {
    Instruction* earlier = values.empty() ? nullptr : b.random.Choose(values);
    if (earlier == nullptr || b.random.OneIn(2)) {
      // Only an array that is computed may be overwritten.
      if (b.random.OneIn(4)) AddArrayOp(b);
      values.push_back(b.AnyArray());
    } else if (b.random.OneIn(3)) {
      values.push_back(earlier);
    } else {
      values.push_back(b.ValueOf(earlier->shape));
    }
  }
  if (values.size() > 1 && b.random.OneIn(3)) {
    Instruction* nested = b.Tuple(InstructionList(values.begin() + 1, values.end()));
    return {nested, values[0]};
  }
  return values;
}

InstructionList MakeArgumentsAndToken(RandomBuilder& b) {
  InstructionList values = MakeArguments(b);
  if (b.profile.has_effects && b.random.OneIn(2)) values.push_back(b.ValueOf(Shape::Token()));
  return values;
}

IntList DrawPassedThrough(Random& random, const Shape& tuple, int64_t first) {
  IntList passed_through;
  for (int64_t i = first; i < tuple.tuple_size(); ++i) {
    if (!tuple.element(i).is_token() && random.OneIn(3)) passed_through.push_back(i);
  }
  return passed_through;
}

InstructionList MakeNextValues(RandomBuilder& b, Instruction* tuple, int64_t first,
                               IntSpan passed_through) {
  InstructionList values;
  for (int64_t i = first; i < tuple->shape.tuple_size(); ++i) {
    Instruction* value = b.Element(tuple, i);
    if (!Contains(passed_through, i)) {
      value = MakeNextValue(b, value, tuple);
      if (value->shape.is_array() && b.random.OneIn(3)) value = b.MixInUnused(value);
    }
    values.push_back(value);
  }
  return values;
}

}  // namespace hlov::generator
