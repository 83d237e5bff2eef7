// Random bits and stochastic rounding. A generator's state is a key and a counter, and each block
// of bits is a function of the key and of its own count. The constants define the two algorithms.
#include <cmath>
#include <numbers>

#include "hlov/proofs/values/meanings/op_meanings.h"

namespace hlov::formulas {
namespace {

using ElementType::kF64, ElementType::kPred, ElementType::kU32, ElementType::kU64;
using enum Opcode;
using Words = std::vector<Typed>;

Typed operator^(const Typed& a, const Typed& b) { return a.With(kXor, b); }
Typed Low(const Typed& word) { return word.To(kU32); }
Typed High(const Typed& word) { return word.With(kShiftRightLogical, word.Int(32)).To(kU32); }

Typed Joined(const Typed& low, const Typed& high) {
  const Typed wide = high.To(kU64);
  return low.To(kU64).With(kOr, wide.With(kShiftLeft, wide.Int(32)));
}

Typed RotatedLeft(const Typed& word, int bits) {
  return word.With(kShiftLeft, word.Int(bits))
      .With(kOr, word.With(kShiftRightLogical, word.Int(32 - bits)));
}

Words Threefry(const Typed& key, const Typed& counter) {
  constexpr int kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int kRounds = 20;
  constexpr int kRoundsPerInjection = 4;
  const Words keys = {Low(key), High(key), Low(key) ^ High(key) ^ Low(key).Int(0x1BD11BDA)};
  Typed x = Low(counter) + keys[0];
  Typed y = High(counter) + keys[1];
  for (int round = 1; round <= kRounds; ++round) {
    x = x + y;
    y = RotatedLeft(y, kRotations[(round - 1) % std::size(kRotations)]) ^ x;
    if (round % kRoundsPerInjection != 0) continue;
    const int injection = round / kRoundsPerInjection;
    x = x + keys[injection % keys.size()];
    y = y + keys[(injection + 1) % keys.size()] + y.Int(injection);
  }
  return {x, y};
}

Words Philox(const Typed& key, const Typed& low_counter, const Typed& high_counter) {
  constexpr int kRounds = 10;
  Words x = {Low(low_counter), High(low_counter), Low(high_counter), High(high_counter)};
  Words keys = {Low(key), High(key)};
  const Words multipliers = {x[0].Int(0xD2511F53), x[0].Int(0xCD9E8D57)};
  for (int round = 0; round < kRounds; ++round) {
    x = {x[2].With(kMulhi, multipliers[1]) ^ x[1] ^ keys[0], x[2] * multipliers[1],
         x[0].With(kMulhi, multipliers[0]) ^ x[3] ^ keys[1], x[0] * multipliers[0]};
    keys = {keys[0] + x[0].Int(0x9E3779B9), keys[1] + x[0].Int(0xBB67AE85)};
  }
  return x;
}

Typed Pick(OpContext& context, const Words& words, const Index& which) {
  Expr picked = words.back().formula;
  for (int64_t i = std::ssize(words) - 2; i >= 0; --i)
    picked = Select(context.IsNonNegative(Index(i) - which), words[i].formula, picked);
  return {picked, words[0].type};
}

class Generator {
 public:
  explicit Generator(OpContext& context) : context_(context), shape_(context.op().shape.leaf(1)) {}

  Typed ThreefryElement(int leaf, CoordinateSpan index) const {
    IntList blocks = shape_.dimensions();
    const std::optional<int64_t> paired = PairedDimension();
    if (paired) blocks[*paired] = CeilDiv(blocks[*paired], 2);
    if (leaf == 0) return Pick(context_, {State(0), CounterAt(Product(blocks))}, index[0]);

    Coordinates block(index.begin(), index.end());
    if (paired) block[*paired] = Divide(index[*paired], 2);
    const Words halves = Threefry(State(0), CounterAt(OffsetOf(block, blocks)));
    if (!paired) return Joined(halves[0], halves[1]);
    return Pick(context_, halves, index[*paired] - block[*paired] * 2);
  }

  // The counter has 128 bits. In a state of two words, the key is also its high half.
  Typed PhiloxElement(int leaf, CoordinateSpan index) const {
    const bool has_high_half = context_.op().operand_shape(0).dimension(0) > 2;
    const auto high_half_for = [&](const Typed& low) {
      return State(has_high_half ? 2 : 0) + Typed{low.IsBelow(State(1)), kPred}.To(kU64);
    };
    const int64_t per_block = BitWidth(shape_.type()) == 64 ? 2 : 4;
    if (leaf == 0) {
      const Typed low = CounterAt(CeilDiv(shape_.element_count(), per_block));
      Words state = {State(0), low};
      if (has_high_half) state.push_back(high_half_for(low));
      return Pick(context_, state, index[0]);
    }
    const Index offset = OffsetOf(index, shape_.dimensions());
    const Index block = Divide(offset, per_block);
    Words words = Philox(State(0), CounterAt(block), high_half_for(CounterAt(block)));
    if (per_block == 2) words = {Joined(words[0], words[1]), Joined(words[2], words[3])};
    return Pick(context_, words, offset - block * per_block);
  }

 private:
  Typed State(int64_t word) const { return ReadTyped(context_, 0, {Index(word)}); }
  Typed CounterAt(const Index& block) const {
    return State(1) + Typed{FromIndex(context_.table(), kU64, block), kU64};
  }

  // Two elements of up to 32 bits share a Threefry block: neighbours along the first dimension of
  // even size, or else along the longest.
  std::optional<int64_t> PairedDimension() const {
    if (BitWidth(shape_.type()) > 32 || shape_.rank() == 0) return std::nullopt;
    const IntList& sizes = shape_.dimensions();
    auto paired = absl::c_find_if(sizes, [](int64_t size) { return size % 2 == 0; });
    if (paired == sizes.end()) paired = absl::c_max_element(sizes);
    return paired - sizes.begin();
  }

  OpContext& context_;
  const Shape& shape_;
};

}  // namespace

Expr RandomBitsElement(OpContext& context, int leaf, CoordinateSpan index) {
  const Instruction& op = context.op();
  if (UsesThreefry(op) && op.operand_shape(0).element_count() != 2) return nullptr;
  const Generator generator(context);
  const Typed bits = UsesThreefry(op) ? generator.ThreefryElement(leaf, index)
                                      : generator.PhiloxElement(leaf, index);
  const ElementType type = op.shape.leaf(leaf).type();
  const std::optional<ElementType> word = ElementTypeNamed(absl::StrCat("u", BitWidth(type)));
  if (!word || IsPred(type)) return nullptr;
  return Reinterpret(bits.To(*word).formula, *word, type);
}

Expr RngElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  const Instruction& op = context.op();
  const ElementType type = op.shape.type();
  const auto word = [&](const Index& number) {
    const Typed key = {context.Read(2, {Index(0)}), kU64};
    const Typed counter = {context.Read(2, {Index(1)}), kU64};
    const Words halves =
        Threefry(key, counter + Typed{FromIndex(context.table(), kU64, number), kU64});
    return Joined(halves[0], halves[1]);
  };
  // In [0, 1), from the top 53 bits.
  const auto fraction = [&](const Index& number) {
    const Typed bits = word(number);
    const Typed whole = bits.With(kShiftRightLogical, bits.Int(11)).To(kF64);
    return whole * whole.Real(0x1p-53);
  };
  const Index number = OffsetOf(index, op.shape.dimensions());
  const Typed a = ReadTyped(context, 0, {});
  const Typed b = ReadTyped(context, 1, {});
  if (IsInteger(type))
    return (a.To(kU64) + word(number).With(kRemainder, b.To(kU64) - a.To(kU64))).To(type).formula;
  if (!IsFloat(type)) return nullptr;

  const Typed u = fraction(number);
  if (op[attr::kDistribution] == Distribution::kUniform) {
    const Typed rounded = (u * (b.To(kF64) - a.To(kF64)) + a.To(kF64)).To(type);
    return Select(rounded.IsBelow(b), rounded.formula, a.formula);
  }
  // The Box-Muller transform.
  const Typed radius = ((u.Real(1) - u).Of(kLog) * u.Real(-2)).Of(kSqrt);
  const Typed angle = fraction(number + op.shape.element_count()) * u.Real(2 * std::numbers::pi);
  return (radius * angle.Of(kCos) * b.To(kF64) + a.To(kF64)).To(type).formula;
}

// Rounds away from zero if the random bits, as a fraction of their range, are below the fraction.
Expr StochasticConvertElement(OpContext& context, int /*leaf*/, CoordinateSpan index) {
  const Typed x = ReadTyped(context, 0, index).To(kF64);
  const Typed random = ReadTyped(context, 1, index);
  const Typed magnitude = x.Of(kAbs);
  const Typed whole = magnitude.Of(kFloor);
  const Typed threshold =
      ((magnitude - whole) * x.Real(std::ldexp(1.0, BitWidth(random.type)))).To(kU64);
  const Typed rounded = whole + Typed{random.To(kU64).IsBelow(threshold), kPred}.To(kF64);
  const Expr with_sign = Select(x.IsBelow(x.Real(0)), rounded.Of(kNegate).formula, rounded.formula);
  return Convert(with_sign, context.op().shape.type());
}

}  // namespace hlov::formulas
