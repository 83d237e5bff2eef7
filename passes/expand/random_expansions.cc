// Random numbers. Threefry and Philox are counter-based: each block of bits is a function of a key
// and a counter alone, so all blocks are computed at once by elementwise ops. A generator's state
// is the key, and then the next counter. The constants are those that define the two algorithms.
#include <cmath>
#include <numbers>

#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

using enum ElementType;
using Words = std::vector<Expression>;

// Threefry-2x32 has five groups of four rounds, with the key added before and after each group.
constexpr int kThreefryGroups = 5;
constexpr int kThreefryRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
constexpr int64_t kThreefryParity = 0x1BD11BDA;

// Philox-4x32.
constexpr int kPhiloxRounds = 10;
constexpr int64_t kPhiloxMultipliers[2] = {0xD2511F53, 0xCD9E8D57};
constexpr int64_t kPhiloxKeyIncrements[2] = {0x9E3779B9, 0xBB67AE85};

struct Generated {
  // Scalars of u64.
  Words next_state;
  // Of u32 or u64. A narrower type takes the low bits of each.
  Expression bits;
};

// The low and the high u32 of a u64.
Words SplitWord(const Expression& word) { return {word.To(kU32), (word >> 32).To(kU32)}; }

Expression JoinWords(const Expression& low, const Expression& high) {
  const Expression shifted = high.To(kU64) << 32;
  return low.To(kU64) | shifted;
}

Expression RotateLeft(const Expression& word, int bits) {
  const Expression high = word << bits;
  const Expression low = word >> (32 - bits);
  return high | low;
}

Expression StateWord(const Expression& state, int64_t i) {
  return state.Slice(/*starts=*/{i}, /*sizes=*/{1}).Reshape({});
}

// Joins arrays of one shape along a new dimension.
Expression Stack(const Words& parts, int64_t dimension) {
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
  const Shape flat = Shape::Array(kU64, {Product(sizes)});
  const Expression offsets = Expression::Iota(*first.op()->parent, flat, /*dimension=*/0);
  return first + offsets.Reshape(sizes);
}

// Two u32 for each counter.
Words Threefry(const Expression& key, const Expression& counters) {
  Words keys = SplitWord(key);
  const Expression parity = keys[0] ^ keys[1];
  keys.push_back(parity ^ parity.IntConstant(kThreefryParity));
  Words x = SplitWord(counters);
  const auto add_key = [&](int injection) {
    x[0] = x[0] + keys[injection % 3];
    x[1] = x[1] + (keys[(injection + 1) % 3] + parity.IntConstant(injection));
  };
  add_key(0);
  for (int group = 0; group < kThreefryGroups; ++group) {
    for (const int rotation : kThreefryRotations[group % 2]) {
      x[0] = x[0] + x[1];
      x[1] = RotateLeft(x[1], rotation) ^ x[0];
    }
    add_key(group + 1);
  }
  return x;
}

// An array of u64, of one block each.
Expression ThreefryWords(const Expression& state, IntSpan sizes) {
  const Expression key = StateWord(state, 0);
  const Words halves = Threefry(key, Counters(StateWord(state, 1), sizes));
  return JoinWords(halves[0], halves[1]);
}

// The dimension along which two neighbours share a block: the first of even size, or else the
// largest, which wastes the least on padding.
int64_t PairedDimension(IntSpan sizes) {
  for (int64_t d = 0; d < std::ssize(sizes); ++d) {
    if (sizes[d] % 2 == 0) return d;
  }
  return absl::c_max_element(sizes) - sizes.begin();
}

Generated ThreefryBits(const Expression& state, const Shape& shape) {
  const Expression key = StateWord(state, 0);
  const Expression counter = StateWord(state, 1);
  if (BitWidth(shape.type()) == 64 || shape.rank() == 0) {
    const Expression next_counter = counter + counter.IntConstant(shape.element_count());
    return {.next_state = {key, next_counter}, .bits = ThreefryWords(state, shape.dimensions())};
  }
  const int64_t paired = PairedDimension(shape.dimensions());
  IntList blocks = shape.dimensions();
  blocks[paired] = CeilDiv(blocks[paired], 2);
  IntList padded = blocks;
  padded[paired] *= 2;

  const Expression next_counter = counter + counter.IntConstant(Product(blocks));
  const Words halves = Threefry(key, Counters(counter, blocks));
  const Expression interleaved = Stack(halves, paired + 1).Reshape(padded);
  return {.next_state = {key, next_counter}, .bits = interleaved.Crop(shape.dimensions())};
}

// Four u32 for each counter, which is given as four u32 too.
Words Philox(const Expression& key, Words x) {
  Words keys = SplitWord(key);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const Expression multiplier0 = x[0].IntConstant(kPhiloxMultipliers[0]);
    const Expression multiplier1 = x[0].IntConstant(kPhiloxMultipliers[1]);
    const Expression next0 = x[2].Apply(Opcode::kMulhi, multiplier1) ^ x[1] ^ keys[0];
    const Expression next1 = x[2] * multiplier1;
    const Expression next2 = x[0].Apply(Opcode::kMulhi, multiplier0) ^ x[3] ^ keys[1];
    const Expression next3 = x[0] * multiplier0;
    x = {next0, next1, next2, next3};
    for (const int i : {0, 1}) keys[i] = keys[i] + keys[i].IntConstant(kPhiloxKeyIncrements[i]);
  }
  return x;
}

// The counter has 128 bits. In a state of only two words, the key is also the counter's high half.
Generated PhiloxBits(const Expression& state, const Shape& shape) {
  const bool stores_high_half = state.shape().dimension(0) == 3;
  const bool is_64_bit = BitWidth(shape.type()) == 64;
  const int64_t elements_per_block = is_64_bit ? 2 : 4;
  const int64_t blocks = CeilDiv(shape.element_count(), elements_per_block);
  const Expression key = StateWord(state, 0);
  const Expression first_low = StateWord(state, 1);
  const Expression first_high = StateWord(state, stores_high_half ? 2 : 0);
  const auto high_half_for = [&](const Expression& low) {
    const Expression carry = low.Compare(Direction::kLt, first_low).To(kU64);
    return first_high + carry;
  };

  const Expression low_halves = Counters(first_low, {blocks});
  Words counters = SplitWord(low_halves);
  absl::c_copy(SplitWord(high_half_for(low_halves)), std::back_inserter(counters));
  Words words = Philox(key, std::move(counters));
  if (is_64_bit) words = {JoinWords(words[0], words[1]), JoinWords(words[2], words[3])};

  const Expression next_low = first_low + first_low.IntConstant(blocks);
  Words next_state = {key, next_low};
  if (stores_high_half) next_state.push_back(high_half_for(next_low));
  const Expression stream = Stack(words, /*dimension=*/1).Reshape({blocks * elements_per_block});
  return {.next_state = std::move(next_state),
          .bits = stream.Crop({shape.element_count()}).Reshape(shape.dimensions())};
}

// Uniform f64 in [0, 1), from as many high bits of each word as an f64 holds exactly.
Expression UniformFractions(const Expression& state, IntSpan sizes) {
  constexpr int kBits = std::numeric_limits<double>::digits;
  const Expression whole = (ThreefryWords(state, sizes) >> (64 - kBits)).To(kF64);
  return whole * whole.Constant(std::ldexp(1.0, -kBits));
}

Expression UniformIntegers(const Instruction& rng, const Expression& state) {
  const Expression low = Expression(rng.operand(0)).To(kU64);
  const Expression high = Expression(rng.operand(1)).To(kU64);
  const Expression range = high - low;
  const Expression words = ThreefryWords(state, rng.shape.dimensions());
  return (low + words.Apply(Opcode::kRemainder, range)).To(rng.shape.type());
}

Expression UniformFloats(const Instruction& rng, const Expression& state) {
  const Expression low(rng.operand(0));
  const Expression high(rng.operand(1));
  const Expression wide_low = low.To(kF64);
  const Expression range = high.To(kF64) - wide_low;
  const Expression fractions = UniformFractions(state, rng.shape.dimensions());
  const Expression rounded = (fractions * range + wide_low).To(rng.shape.type());
  // Rounding can reach the upper bound, which the range does not include.
  return rounded.Compare(Direction::kLt, high).Select(rounded, low);
}

// The Box-Muller transform: sqrt(-2 log(1 - u)) cos(2 pi v) is normal, for uniform u and v.
Expression NormalFloats(const Instruction& rng, const Expression& state) {
  const Expression mean = Expression(rng.operand(0)).To(kF64);
  const Expression deviation = Expression(rng.operand(1)).To(kF64);
  const int64_t count = rng.shape.element_count();
  const Expression fractions = UniformFractions(state, {2 * count});
  const Expression u = fractions.Crop({count});
  const Expression logarithm = (u.Constant(1) - u).Apply(Opcode::kLog);
  const Expression radius = (logarithm * u.Constant(-2)).Apply(Opcode::kSqrt);
  const Expression v = fractions.Slice(/*starts=*/{count}, /*sizes=*/{count});
  const Expression cosine = (v * v.Constant(2 * std::numbers::pi)).Apply(Opcode::kCos);
  const Expression samples = radius * cosine * deviation + mean;
  return samples.Reshape(rng.shape.dimensions()).To(rng.shape.type());
}

Expression Samples(const Instruction& rng, const Expression& state) {
  if (!IsFloat(rng.shape.type())) return UniformIntegers(rng, state);
  switch (rng[attr::kDistribution]) {
    case Distribution::kUniform: return UniformFloats(rng, state);
    case Distribution::kNormal: return NormalFloats(rng, state);
  }
  HLOV_UNREACHABLE();
}

// Turns the instruction itself into the fetch of the state, so that its control edges stay.
void ExpandRng(Instruction& op, const InstructionList& users) {
  const Instruction rng = op;
  op.opcode = Opcode::kRngState;
  op.shape = Shape::Array(kU64, {2});
  op.attributes = {{attr::kDelta, RandomWordsFor(rng)}};
  // The operands may be what ordered it after another effect.
  absl::c_copy(op.operands, std::back_inserter(op.control_predecessors));
  op.operands.clear();

  Computation& computation = *op.parent;
  const Expression samples = Samples(rng, Expression(&op));
  // The copy has the layout that users and the caller know.
  Instruction* value = Builder(computation).Op(Opcode::kCopy, rng.shape, {samples.op()});
  for (Instruction* user : users) absl::c_replace(user->operands, &op, value);
  if (&op == computation.root()) computation.set_root(value);
}

}  // namespace

Instruction* ExpandRandomBits(const Instruction& op, Builder& builder) {
  const Expression state(op.operand(0));
  const Shape& shape = op.shape.leaf(1);
  const Generated generated =
      UsesThreefry(op) ? ThreefryBits(state, shape) : PhiloxBits(state, shape);
  const ElementType unsigned_type = *ElementTypeNamed(absl::StrCat("u", BitWidth(shape.type())));
  Instruction* bits = generated.bits.To(unsigned_type).op();
  if (!IsUnsigned(shape.type())) bits = builder.Op(Opcode::kBitcastConvert, shape, {bits});
  return builder.Tuple({Stack(generated.next_state, /*dimension=*/0).op(), bits});
}

// Rounds away from zero with the probability of the fraction: when the random operand, read as a
// fraction of its own range, is below it.
Instruction* ExpandStochasticConvert(const Instruction& op, Builder&) {
  const Expression x = Expression(op.operand(0)).To(kF64);
  const Expression random(op.operand(1));
  const Expression magnitude = x.Apply(Opcode::kAbs);
  const Expression whole = magnitude.Apply(Opcode::kFloor);
  const Expression fraction = magnitude - whole;
  const double random_range = std::ldexp(1.0, BitWidth(random.shape().type()));
  const Expression threshold = (fraction * x.Constant(random_range)).To(kU64);
  const Expression rounds_up = random.To(kU64).Compare(Direction::kLt, threshold);
  const Expression rounded = whole + rounds_up.To(kF64);
  const Expression is_negative = x.Compare(Direction::kLt, x.Constant(0));
  return is_negative.Select(rounded.Apply(Opcode::kNegate), rounded).To(op.shape.type()).op();
}

bool ExpandRngs(Computation& computation) {
  InstructionList rngs;
  for (Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kRng) && op->shape.is_plain()) rngs.push_back(op);
  }
  if (rngs.empty()) return false;
  const Users users(computation);
  for (Instruction* rng : rngs) ExpandRng(*rng, users[rng]);
  HLOV_CHECK(computation.Sort());
  return true;
}

}  // namespace hlov
