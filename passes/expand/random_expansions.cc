#include <cmath>
#include <numbers>

#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

using enum ElementType;
using Words = std::vector<Expression>;

Words Halves(const Expression& word) { return {word.To(kU32), (word >> 32).To(kU32)}; }

Expression Joined(const Expression& low, const Expression& high) {
  const Expression shifted = high.To(kU64) << 32;
  return low.To(kU64) | shifted;
}

Expression WordOf(const Expression& state, int64_t i) {
  return Expression(state.builder().Slice(state.op(), {i}, {1})).Reshape({});
}

Expression Concatenated(const Words& parts, int64_t dimension) {
  InstructionList operands;
  for (const Expression& part : parts) {
    IntList sizes = part.shape().dimensions();
    sizes.insert(sizes.begin() + dimension, 1);
    operands.push_back(part.Reshape(sizes).op());
  }
  return Expression(
      parts[0].builder().Op(Opcode::kConcatenate, operands, {{attr::kDimensions, {dimension}}}));
}

// `first`, `first + 1` and so on, in row-major order.
Expression Counters(const Expression& first, IntSpan sizes) {
  return first + Expression::Iota(*first.op()->parent, Shape::Array(kU64, {Product(sizes)}), 0)
                     .Reshape(sizes);
}

Words Threefry(const Expression& key, const Expression& counters) {
  constexpr int kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Words keys = Halves(key);
  const Expression parity = keys[0] ^ keys[1];
  keys.push_back(parity ^ parity.Bits(0x1BD11BDA));
  Words x = Halves(counters);
  for (int group = 0;; ++group) {
    x[0] = x[0] + keys[group % 3];
    x[1] = x[1] + (keys[(group + 1) % 3] + parity.Bits(group));
    if (group == 5) return x;
    for (const int rotation : kRotations[group % 2]) {
      x[0] = x[0] + x[1];
      const Expression left = x[1] << rotation;
      x[1] = (left | x[1] >> (32 - rotation)) ^ x[0];
    }
  }
}

Expression ThreefryWords(const Expression& state, IntSpan sizes) {
  const Expression key = WordOf(state, 0);
  const Words halves = Threefry(key, Counters(WordOf(state, 1), sizes));
  return Joined(halves[0], halves[1]);
}

// These two give the words of the new state, and then the bits.
Words ThreefryBits(const Expression& state, const Shape& shape) {
  const Words words = {WordOf(state, 0), WordOf(state, 1)};
  IntList blocks = shape.dimensions();
  if (BitWidth(shape.type()) == 64 || blocks.empty())
    return {words[0], words[1] + words[1].Bits(Product(blocks)), ThreefryWords(state, blocks)};
  int64_t paired =
      absl::c_find_if(blocks, [](int64_t size) { return size % 2 == 0; }) - blocks.begin();
  if (paired == shape.rank()) paired = absl::c_max_element(blocks) - blocks.begin();
  blocks[paired] = CeilDiv(blocks[paired], 2);
  IntList padded = blocks;
  padded[paired] *= 2;
  return {words[0], words[1] + words[1].Bits(Product(blocks)),
          Concatenated(Threefry(words[0], Counters(words[1], blocks)), paired + 1)
              .Reshape(padded)
              .Crop(shape.dimensions())};
}

Words PhiloxBits(const Expression& state, const Shape& shape) {
  const int64_t state_size = state.shape().dimension(0);
  const int64_t per_block = BitWidth(shape.type()) == 64 ? 2 : 4;
  const int64_t blocks = CeilDiv(shape.element_count(), per_block);
  const Words words = {WordOf(state, 0), WordOf(state, 1), WordOf(state, 2 % state_size)};
  const auto high_half = [&](const Expression& low) {
    return words[2] + low.Is(Direction::kLt, words[1]).To(kU64);
  };
  const Expression counters = Counters(words[1], {blocks});
  Words x = Halves(counters);
  absl::c_copy(Halves(high_half(counters)), std::back_inserter(x));
  Words key = Halves(words[0]);
  for (int round = 0; round < 10; ++round) {
    const Words factors = {x[0].Bits(0xD2511F53), x[0].Bits(0xCD9E8D57)};
    x = {x[2].Apply(Opcode::kMulhi, factors[1]) ^ x[1] ^ key[0], x[2] * factors[1],
         x[0].Apply(Opcode::kMulhi, factors[0]) ^ x[3] ^ key[1], x[0] * factors[0]};
    key = {key[0] + key[0].Bits(0x9E3779B9), key[1] + key[1].Bits(0xBB67AE85)};
  }
  if (per_block == 2) x = {Joined(x[0], x[1]), Joined(x[2], x[3])};
  Words results = {words[0], words[1] + words[1].Bits(blocks)};
  if (state_size == 3) results.push_back(high_half(results[1]));
  results.push_back(Concatenated(x, 1)
                        .Reshape({blocks * per_block})
                        .Crop({shape.element_count()})
                        .Reshape(shape.dimensions()));
  return results;
}

Expression Drawn(const Instruction& rng, const Expression& state) {
  const ElementType type = rng.shape.type();
  const IntList& sizes = rng.shape.dimensions();
  const ElementType wide = IsFloat(type) ? kF64 : kU64;
  const Expression a = Expression(rng.operand(0)).To(wide);
  const Expression b = Expression(rng.operand(1)).To(wide);
  if (!IsFloat(type)) {
    const Expression range = b - a;
    return (a + ThreefryWords(state, sizes).Apply(Opcode::kRemainder, range)).To(type);
  }
  const auto fractions = [&](IntSpan dimensions) {
    const Expression whole = (ThreefryWords(state, dimensions) >> 11).To(kF64);
    return whole * a.Number(0x1p-53);
  };
  if (rng[attr::kDistribution] == Distribution::kUniform) {
    const Expression range = b - a;
    const Expression rounded = (fractions(sizes) * range + a).To(type);
    return rounded.Is(Direction::kLt, Expression(rng.operand(1)))
        .Select(rounded, Expression(rng.operand(0)));
  }
  const int64_t count = rng.shape.element_count();
  const Expression both = fractions({2 * count});
  const Expression first = both.Crop({count});
  const Expression logarithm = (a.Number(1) - first).Apply(Opcode::kLog);
  const Expression radius = (logarithm * a.Number(-2)).Apply(Opcode::kSqrt);
  const Expression second(a.builder().Slice(both.op(), {count}, {count}));
  return (radius * (second * a.Number(2 * std::numbers::pi)).Apply(Opcode::kCos) * b + a)
      .Reshape(sizes)
      .To(type);
}

}  // namespace

Instruction* ExpandRandomBits(const Instruction& op, Builder& builder) {
  const Shape& shape = op.shape.leaf(1);
  Words words = (UsesThreefry(op) ? ThreefryBits : PhiloxBits)(Expression(op.operand(0)), shape);
  Instruction* bits =
      words.back().To(*ElementTypeNamed(absl::StrCat("u", BitWidth(shape.type())))).op();
  words.pop_back();
  if (!IsUnsigned(shape.type())) bits = builder.Op(Opcode::kBitcastConvert, shape, {bits});
  return builder.Tuple({Concatenated(words, 0).op(), bits});
}

Instruction* ExpandStochasticConvert(const Instruction& op, Builder&) {
  const Expression x = Expression(op.operand(0)).To(kF64);
  const Expression size = x.Apply(Opcode::kAbs);
  const Expression whole = size.Apply(Opcode::kFloor);
  const Expression fraction = size - whole;
  const Expression threshold =
      (fraction * x.Number(std::ldexp(1.0, BitWidth(op.operand_shape(1).type())))).To(kU64);
  const Expression rounded =
      whole + Expression(op.operand(1)).To(kU64).Is(Direction::kLt, threshold).To(kF64);
  const Expression negative = x.Is(Direction::kLt, x.Number(0));
  return negative.Select(rounded.Apply(Opcode::kNegate), rounded).To(op.shape.type()).op();
}

bool ExpandRngs(Computation& computation) {
  const auto expands = [](const Instruction* op) {
    return op->Is(Opcode::kRng) && op->shape.is_plain();
  };
  if (absl::c_none_of(computation.instructions(), expands)) return false;
  const Users users(computation);
  for (Instruction* op : std::vector(computation.instructions())) {
    if (!expands(op)) continue;
    const Instruction rng = *op;
    op->opcode = Opcode::kRngState;
    op->shape = Shape::Array(kU64, {2});
    op->attributes = {{attr::kDelta, RandomWordsFor(rng)}};
    absl::c_copy(std::exchange(op->operands, {}), std::back_inserter(op->control_predecessors));
    // The copy has the layout that users and the caller know.
    Instruction* value =
        Builder(computation).Op(Opcode::kCopy, rng.shape, {Drawn(rng, Expression(op)).op()});
    for (Instruction* user : users[op]) absl::c_replace(user->operands, op, value);
    if (op == computation.root()) computation.set_root(value);
  }
  HLOV_CHECK(computation.Sort());
  return true;
}

}  // namespace hlov
