#include "hlov/oracles/compare/inputs.h"

#include <cmath>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

double ExtremeFloat(const TypeInfo& format, Random& random) {
  const int largest_exponent = (1 << (format.exponent_bits - 1)) - 1;
  const double magnitude = random.Choose<double>(
      {0, 1, 0.5, INFINITY, NAN, std::ldexp(1.5, largest_exponent),
       std::ldexp(1.0, -largest_exponent),
       std::ldexp(1 + random.Fraction(), static_cast<int>(random.Between(-12, 40)))});
  return random.OneIn(2) && !std::isnan(magnitude) ? -magnitude : magnitude;
}

uint64_t ExtremeBits(ElementType type, Random& random) {
  const uint64_t sign = uint64_t{1} << (BitWidth(type) - 1);
  // Just past the middle between two bf16, which a detour through a wider float rounds down.
  const uint64_t past_midpoint = sign / 2 + sign / 512 + 1;
  return random.Choose<uint64_t>({0, ~uint64_t{0}, sign, sign - 1, sign + 1, past_midpoint,
                                  random.Bits(), random.Bits() % 70});
}

}  // namespace

Shape WithRandomSizes(const Shape& shape, Random& random) {
  if (shape.is_plain()) return shape;
  IntList sizes = shape.dimensions();
  for (int64_t i = 0; i < shape.rank(); ++i) {
    if (shape.is_bounded(i)) sizes[i] = random.Between(0, sizes[i]);
  }
  return Shape::Array(shape.type(), sizes);
}

Literal RandomLiteral(const Shape& shape, ValueRange range, Random& random) {
  Literal literal(WithRandomSizes(shape, random));
  const ElementType type = shape.type();
  const auto extreme = [&] { return range == ValueRange::kWithExtremes && random.OneIn(8); };
  const auto real = [&] {
    if (range == ValueRange::kExactSums) return static_cast<double>(random.Between(-3, 4));
    return extreme() ? ExtremeFloat(Info(type), random) : 4 * random.Fraction() - 2;
  };
  for (int64_t i = 0; i < literal.size(); ++i) {
    if (IsInexact(type)) {
      const double first = real();
      literal.SetComplex(i, {first, IsComplex(type) ? real() : 0});
    } else if (IsPred(type)) {
      literal.SetInt(i, random.Below(2));
    } else if (extreme()) {
      literal.SetBits(i, ExtremeBits(type, random));
    } else {
      literal.SetInt(i, random.Between(IsSigned(type) ? -3 : 0, 9));
    }
  }
  return literal;
}

absl::StatusOr<Leaves> RandomArguments(const Module& module, uint64_t seed, ValueRange range) {
  const Shape shapes = ArgumentShapes(module);
  if (!shapes.is_plain_or_bounded())
    return Unsupported("hlov cannot run the shape ", shapes.ToString());
  if (shapes.byte_size() > HostMemoryBytes())
    return OverLimit("the module's arguments take more than the ", HostMemoryBytes() >> 30,
                     " GiB of this machine");
  Random random(seed);
  Leaves arguments;
  for (const Shape& leaf : shapes.leaves()) arguments.push_back(RandomLiteral(leaf, range, random));
  return arguments;
}

}  // namespace hlov
