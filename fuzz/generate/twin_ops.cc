// Generates pairs of ops that a compiler must merge only if they are the same in every respect.
#include "hlov/core/ir/shape_inference.h"
#include "hlov/fuzz/generate/mutator.h"
#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum Opcode;

// Gives false if it does not apply. The op need not be valid afterwards.
using Difference = bool (*)(RandomBuilder& b, Instruction& twin);

bool DifferInNothing(RandomBuilder&, Instruction&) { return true; }

bool DifferInAttribute(RandomBuilder& b, Instruction& twin) {
  return ChangeAttribute(twin, b.random);
}

bool DifferInLayout(RandomBuilder& b, Instruction& twin) {
  if (b.profile.portable || !twin.shape.is_array() || twin.shape.rank() < 2) return false;
  twin.shape = twin.shape.WithLayout(DrawPermutation(b.random, twin.shape.rank()));
  return true;
}

bool DifferInOperand(RandomBuilder& b, Instruction& twin) {
  if (twin.operands.empty()) return false;
  // The other operands of a reduction are its identities.
  const int64_t position = twin.callees.empty() ? b.random.Below(twin.operand_count()) : 0;
  twin.operands[position] = b.ArrayOf(twin.operand_shape(position));
  return true;
}

bool DifferInOrderOfOperands(RandomBuilder&, Instruction& twin) {
  if (twin.operand_count() != 2 || !twin.callees.empty()) return false;
  absl::c_reverse(twin.operands);
  return true;
}

void AddOpAndTwin(RandomBuilder& b) {
  const auto add =
      b.random.Choose({AddElementwise, AddElementwise, AddTranspose, AddReverse, AddSlice, AddPad,
                       AddBroadcastOrIota, AddReshapeOrBitcast, AddReduce, AddDot, AddConcatenate});
  const int size_before = b.computation().size();
  add(b);
  const Instruction& first = *b.computation().instructions().back();
  if (b.computation().size() == size_before || !first.shape.is_array() ||
      first.Is(kGetTupleElement) || first.Is(kConstant))
    return;
  constexpr int kTries = 3;
  for (int tries = 0; tries < kTries; ++tries) {
    Instruction twin = first;
    const Difference differ =
        b.random.Choose({DifferInNothing, DifferInAttribute, DifferInAttribute, DifferInLayout,
                         DifferInOperand, DifferInOrderOfOperands});
    if (!differ(b, twin)) continue;
    const absl::StatusOr<Shape> shape = InferShape(twin);
    if (!shape.ok() || !shape->Compatible(first.shape)) continue;
    b.Offer(b.Op(twin.opcode, twin.shape, twin.operands, twin.attributes, twin.callees));
    return;
  }
}

// For integers, zero is the identity of each of these.
Computation* MakeReducerFromZero(RandomBuilder& b, ElementType type) {
  const Opcode opcode = b.random.Choose({kAdd, kOr, kXor});
  return MakeBinaryComputation(b, type, [&](Builder& inner, Instruction* x, Instruction* y) {
    return inner.Op(opcode, {x, y});
  });
}

void AddReductionsWithOwnReducers(RandomBuilder& b) {
  Instruction* input = b.AnyArrayOfRankAtLeast(1, kPopcnt);
  const ElementType type = input->shape.type();
  Instruction* zero = b.Scalar(type, 0);
  const Attributes dimensions = {{attr::kDimensions, {b.random.Below(input->shape.rank())}}};
  for (int i = 0; i < 2; ++i)
    b.Offer(b.Op(kReduce, {input, zero}, dimensions, {MakeReducerFromZero(b, type)}));
}

// The two bodies may have the same instructions, and differ in a root, an operand or a constant.
void AddMapsWithOwnBodies(RandomBuilder& b) {
  Instruction* first = b.AnyArrayOfRankAtLeast(0, kSubtract);
  Instruction* second = b.ArrayOf(first->shape);
  const ElementType type = first->shape.type();
  const auto body = [&](Builder& inner, Instruction* x, Instruction* y) {
    if (b.random.OneIn(4)) std::swap(x, y);
    Instruction* difference = inner.Op(kSubtract, {x, y});
    Instruction* constant = inner.Scalar(type, b.random.OneIn(4) ? 2 : 1);
    Instruction* sum = inner.Op(kAdd, {difference, constant});
    return b.random.OneIn(4) ? difference : sum;
  };
  const Attributes dimensions = {{attr::kDimensions, Sequence(first->shape.rank())}};
  for (int i = 0; i < 2; ++i)
    b.Offer(b.Op(kMap, {first, second}, dimensions, {MakeBinaryComputation(b, type, body)}));
}

}  // namespace

void AddTwins(RandomBuilder& b) {
  const auto add = b.random.Choose(
      {AddOpAndTwin, AddOpAndTwin, AddReductionsWithOwnReducers, AddMapsWithOwnBodies});
  add(b);
}

}  // namespace hlov::generator
