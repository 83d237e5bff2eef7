// Generates the ops that talk to the world outside the module, or may.
#include "hlov/fuzz/generate/ops.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov::generator {
namespace {

void AddRng(RandomBuilder& b) {
  if (b.random.OneIn(5)) {
    const int64_t delta = b.random.Below(9);
    b.LayOutAndOffer(b.Op(Opcode::kRngState, {}, {{attr::kDelta, delta}}));
    return;
  }
  Shape shape = b.AnyShape();
  if (IsComplex(shape.type())) shape = shape.WithType(ElementType::kF32);
  // The bounds, or the mean and the deviation.
  Instruction* first = b.ScalarOf(shape.type());
  Instruction* second = b.ScalarOf(shape.type());
  const bool is_normal = IsFloat(shape.type()) && b.random.OneIn(2);
  const Distribution distribution = is_normal ? Distribution::kNormal : Distribution::kUniform;
  b.Offer(b.Op(Opcode::kRng, shape, {first, second}, {{attr::kDistribution, distribution}}));
}

// One for each transfer, so that each channel carries one shape.
Attributes NewChannel(const RandomBuilder& b) {
  return {{attr::kChannelId, b.computation().module().instruction_count()}};
}

void AddInfeed(RandomBuilder& b, Instruction* token) {
  const Shape data = b.AnyShape();
  b.Offer(b.Op(Opcode::kInfeed, Shape::Tuple({data, Shape::Token()}), {token}));
}

void AddOutfeed(RandomBuilder& b, Instruction* token) {
  Instruction* data = b.random.OneIn(3) ? b.Tuple(MakeArguments(b)) : b.AnyArray();
  const Shape written = b.WithRandomLayouts(data->shape);
  b.Offer(b.Op(Opcode::kOutfeed, {data, token}, {{attr::kOutfeedShape, written}}));
}

// The second element of a send or a recv, which real programs leave alone.
void MaybeOfferContext(RandomBuilder& b, Instruction* transfer) {
  if (b.random.OneIn(4)) b.Offer(b.Element(transfer, 1));
}

// The op between the two halves runs while the transfer holds its buffer.
void AddSend(RandomBuilder& b, Instruction* token) {
  const Attributes channel = NewChannel(b);
  Instruction* data = b.AnyArray();
  Instruction* send = b.Op(Opcode::kSend, {data, token}, channel);
  MaybeOfferContext(b, send);
  AddArrayOp(b);
  b.Offer(b.Op(Opcode::kSendDone, {send}, channel));
}

void AddRecv(RandomBuilder& b, Instruction* token) {
  const Attributes channel = NewChannel(b);
  const Shape data = b.AnyShape();
  const Shape shape = Shape::Tuple({data, Shape::Scalar(ElementType::kU32), Shape::Token()});
  Instruction* recv = b.Op(Opcode::kRecv, shape, {token}, channel);
  MaybeOfferContext(b, recv);
  AddArrayOp(b);
  b.Offer(b.Op(Opcode::kRecvDone, {recv}, channel));
}

enum class HiddenEffect : uint8_t { kOutfeed, kRng };

Computation* MakeCalleeWithEffect(RandomBuilder& caller, const Instruction& argument,
                                  HiddenEffect effect) {
  RandomBuilder b = caller.StartCallee("effectful");
  Instruction* input = b.Offer(b.ParameterFor(argument, "input"));
  if (effect == HiddenEffect::kOutfeed) {
    b.Op(Opcode::kOutfeed, {input, b.NewToken()});
    return b.Finish(input);
  }
  Instruction* low = b.Scalar(ElementType::kS32, 0);
  Instruction* high = b.Scalar(ElementType::kS32, 100);
  Instruction* drawn = b.Op(Opcode::kRng, input->shape.WithType(ElementType::kS32), {low, high},
                            {{attr::kDistribution, Distribution::kUniform}});
  return b.Finish(b.Convert(drawn, input->shape.type()));
}

}  // namespace

Instruction* MakeHiddenEffect(RandomBuilder& b) {
  const HiddenEffect effect = b.random.OneIn(3) ? HiddenEffect::kOutfeed : HiddenEffect::kRng;
  Instruction* array = b.AnyArray();
  Computation* callee = MakeCalleeWithEffect(b, *array, effect);
  if (b.random.OneIn(4)) return b.Op(Opcode::kCall, {array}, {}, {callee});
  Instruction* predicate = b.ScalarOf(ElementType::kPred);
  Computation* other = MakeCalleeWithEffect(b, *array, effect);
  return b.Op(Opcode::kConditional, {predicate, array, array}, {}, {callee, other});
}

void AddEffect(RandomBuilder& b) {
  if (b.random.OneIn(5)) {
    const auto add_without_token = b.random.OneIn(3) ? AddRng : AddCollective;
    add_without_token(b);
    return;
  }
  // With a token of its own, an effect is ordered only by the edges that the first pass adds.
  Instruction* token = b.random.OneIn(4) ? b.NewToken() : b.ValueOf(Shape::Token());
  const auto add = b.random.Choose({AddInfeed, AddOutfeed, AddSend, AddRecv});
  add(b, token);
}

// Calls the function that RecordingHost provides, with layouts that only the call asks for.
void AddCustomCall(RandomBuilder& b) {
  if (b.profile.portable) return;
  Instruction* array = b.AnyArray();
  // The function takes integers, as `popcnt` does, of whole bytes.
  const ElementType type = b.AnyTypeFor(Opcode::kPopcnt).value_or(ElementType::kS32);
  Instruction* first = b.Convert(array, type);
  if (BitWidth(type) < 8) return;
  // This shape has many layouts.
  if (b.random.OneIn(2)) first = b.Coerce(first, Shape::Array(type, {2, 3, 2}));

  const Shape& shape = first->shape;
  const int64_t count = b.random.Between(1, 3);
  InstructionList operands = {first};
  while (std::ssize(operands) < count)
    operands.push_back(b.random.OneIn(3) ? b.ArrayOf(shape) : first);
  std::vector<Shape> layouts;
  for (int64_t i = 0; i < count; ++i) {
    IntList layout = Shape::RowMajor(shape.rank());
    b.random.Shuffle(layout);
    layouts.push_back(shape.WithLayout(layout));
  }

  Attributes attributes = {{attr::kCustomCallTarget, absl::StrCat("\"", kScrambleTarget, "\"")}};
  if (!b.random.OneIn(3)) attributes.Set({attr::kOperandLayoutConstraints, layouts});
  if (b.random.OneIn(2)) attributes.Set({attr::kOutputToOperandAliasing, {Alias{.operand = 0}}});
  b.Offer(b.Op(Opcode::kCustomCall, layouts[0], operands, attributes));
}

}  // namespace hlov::generator
