#include "hlov/oracles/compare/arguments.h"

#include "hlov/core/base/random.h"
#include "hlov/core/ir/devices.h"

namespace hlov {
namespace {

constexpr int64_t kMaxNotableElements = 4;

template <typename T>
void SortAndDeduplicate(std::vector<T>& values) {
  absl::c_sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Each element is a function of the seed and its offset.
class DrawnArray {
 public:
  DrawnArray(const Shape& shape, InputDistribution style, uint64_t seed,
             std::shared_ptr<const NotableValues> notable)
      : type_(shape.type()), style_(style), seed_(Mix(seed)), notable_(std::move(notable)) {
    // A larger bound would mostly make loops long.
    constexpr int64_t kMaxBound = 1 << 20;
    const int64_t bound = NotableInteger(seed_);
    bound_ = bound > 1 && bound <= kMaxBound ? bound : 10;
    // A scalar has only one try at a threshold, and is often the sum of a whole array.
    if (shape.element_count() == 1) least_large_exponent_ = 14;
    if (shape.rank() > 1 && shape.element_count() > 0) {
      const int64_t fan_in = shape.element_count() / shape.dimensions().back();
      weight_scale_ = 1 / std::sqrt(static_cast<double>(fan_in));
    }
  }

  LazyElement operator()(int64_t offset) const {
    const uint64_t bits = Mix(seed_ + offset);
    if (!Accepts(Opcode::kAdd, type_)) return {};
    if (IsPred(type_)) return {.integer = static_cast<int64_t>(bits % 2)};
    if (!IsInexact(type_))
      return Convert({.integer = Integer(bits, offset)}, ElementType::kS64, type_, {});
    const ElementType part = ComponentType(type_);
    const double imaginary = IsComplex(type_) ? RoundedTo(part, Real(Mix(bits))) : 0;
    return {.number = {RoundedTo(part, Real(bits)), imaginary}};
  }

 private:
  int64_t NotableInteger(uint64_t bits) const {
    return notable_->integers.empty() ? 0 : notable_->integers[bits % notable_->integers.size()];
  }

  int64_t Integer(uint64_t bits, int64_t offset) const {
    const uint64_t more = Mix(bits);
    const auto small = static_cast<int64_t>(IsSigned(type_) ? bits % 13 - 3 : bits % 10);
    switch (style_.integers) {
      case IntegerDistribution::kSmall: return small;
      case IntegerDistribution::kNegative: return -1 - static_cast<int64_t>(bits % 9);
      case IntegerDistribution::kIndices: return static_cast<int64_t>(bits % bound_);
      case IntegerDistribution::kDistinct: {
        // A prime above every bound, so that the multiples do not repeat early.
        constexpr int64_t kStride = 1'299'709;
        return (offset % bound_ * kStride + static_cast<int64_t>(seed_ % bound_)) % bound_;
      }
      case IntegerDistribution::kNotable: {
        const uint64_t near = NotableInteger(more) + bits % 3 - 1;
        return static_cast<int64_t>(bits % 7 == 0 ? -near : near);
      }
      case IntegerDistribution::kAny: {
        const uint64_t sign = uint64_t{1} << (BitWidth(type_) - 1);
        const uint64_t choices[] = {more, more, more, sign, sign - 1, ~uint64_t{0}};
        return static_cast<int64_t>(choices[bits % std::size(choices)]);
      }
    }
    HLOV_UNREACHABLE();
  }

  double Real(uint64_t bits) const {
    const double fraction = static_cast<double>(bits >> 11) * 0x1p-53;
    const double moderate = 4 * fraction - 2;
    const double positive = 0.1 + 1.9 * fraction;
    const std::vector<double>& reals = notable_->reals;
    switch (style_.floats) {
      case FloatDistribution::kSigned: return moderate;
      case FloatDistribution::kPositive: return positive;
      case FloatDistribution::kNegative: return -positive;
      case FloatDistribution::kWeights: return moderate * weight_scale_;
      case FloatDistribution::kPositiveWeights: return positive * weight_scale_ * weight_scale_;
      case FloatDistribution::kWhole: return static_cast<double>(bits % 8) - 3;
      case FloatDistribution::kNotable: {
        if (reals.empty() || bits % 4 == 0) return moderate;
        const double notable = reals[Mix(bits) % reals.size()];
        const double factors[] = {1, 1, 1, -1, 0.5, 2, 2 * notable};
        const double largest = LargestFinite(ComponentType(type_));
        return std::clamp(notable * factors[bits % std::size(factors)], -largest, largest);
      }
      case FloatDistribution::kLarge: {
        const double size =
            std::min(std::ldexp(positive, least_large_exponent_ + static_cast<int>(Mix(bits) % 16)),
                     LargestFinite(ComponentType(type_)));
        return bits % 4 == 0 ? -size : size;
      }
      case FloatDistribution::kManyScales:
        return bits % 4 == 0 ? 0 : std::ldexp(moderate, -static_cast<int>(Mix(bits) % 40));
      case FloatDistribution::kWithNans: return bits % 4 == 0 ? NAN : moderate;
      case FloatDistribution::kWithExtremes: {
        const double largest = LargestFinite(ComponentType(type_));
        const double extremes[] = {0, 0, INFINITY, NAN, largest, 1 / largest, 1, 0.5};
        const double extreme = std::copysign(extremes[Mix(bits) % std::size(extremes)], moderate);
        return bits % 2 == 0 ? extreme : moderate;
      }
    }
    HLOV_UNREACHABLE();
  }

  ElementType type_;
  InputDistribution style_;
  uint64_t seed_;
  std::shared_ptr<const NotableValues> notable_;
  int64_t bound_;
  int least_large_exponent_ = 0;
  double weight_scale_ = 0.25;
};

}  // namespace

void NotableValues::AddFrom(const Module& module) {
  // Past this, an input is not a moderate one.
  constexpr double kMaxReal = 1e4;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->shape.is_array()) absl::c_copy(op->shape.dimensions(), std::back_inserter(integers));
      for (const Literal& constant : op->literals) {
        for (int64_t i = 0; i < std::min(constant.size(), kMaxNotableElements); ++i) {
          if (IsInteger(constant.type())) integers.push_back(constant.Int(i));
          if (IsFloat(constant.type()) && std::fabs(constant.Real(i)) <= kMaxReal)
            reals.push_back(constant.Real(i));
        }
      }
    }
  }
  // Past what a byte holds, and few enough for the trips of a loop.
  integers.push_back(300);
  SortAndDeduplicate(integers);
  SortAndDeduplicate(reals);
}

InputDistribution DistributionOfRun(int number, bool may_round) {
  using enum FloatDistribution;
  constexpr FloatDistribution kFloats[] = {kSigned,   kPositive,    kLarge,      kNegative,
                                           kWithNans, kWhole,       kManyScales, kNotable,
                                           kWeights,  kWithExtremes};
  constexpr IntegerDistribution kIntegerStyles[] = {
      IntegerDistribution::kSmall,   IntegerDistribution::kDistinct, IntegerDistribution::kNotable,
      IntegerDistribution::kIndices, IntegerDistribution::kAny,      IntegerDistribution::kNegative,
      IntegerDistribution::kNotable};
  InputDistribution style{kFloats[number % std::size(kFloats)],
                          kIntegerStyles[number % std::size(kIntegerStyles)]};
  if (may_round && style.floats == kWithExtremes) style.floats = kPositiveWeights;
  return style;
}

Arguments::Arguments(const Leaves& arrays) {
  for (const Literal& array : arrays) {
    const auto element = [array](int64_t offset) { return ElementOf(array, offset); };
    leaves_.push_back({array.shape(), element, array});
  }
}

Arguments::Arguments(const Module& module, InputDistribution style, uint64_t seed,
                     const NotableValues& notable) {
  const auto shared = std::make_shared<const NotableValues>(notable);
  const Shape shapes = ArgumentShapes(module);
  for (const Shape& declared : shapes.leaves()) {
    const Shape leaf = declared.is_plain_or_bounded() ? declared.WithoutExtras() : declared;
    leaves_.push_back({leaf, DrawnArray(leaf, style, Mix(seed) + leaves_.size(), shared)});
  }
}

int64_t Arguments::byte_size() const {
  int64_t bytes = 0;
  for (const Leaf& leaf : leaves_) bytes += leaf.shape.byte_size();
  return bytes;
}

void Arguments::SetElement(int leaf, IntSpan index, const LazyElement& value) {
  Leaf& array = leaves_[leaf];
  const auto is_inside = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
  if (!absl::c_equal(index, array.shape.dimensions(), is_inside)) return;
  const int64_t changed = RowMajorOffset(index, array.shape.dimensions());
  array.element = [others = array.element, changed, value](int64_t offset) {
    return offset == changed ? value : others(offset);
  };
  array.written.reset();
}

void Arguments::SetArray(int leaf, const Arguments& from, int from_leaf) {
  leaves_[leaf] = from.leaves_[from_leaf];
}

LazyArrays Arguments::AsLazyArrays(LazyHeap& heap) const {
  LazyArrays arrays;
  for (const Leaf& leaf : leaves_) arrays.push_back(heap.FromFunction(leaf.shape, leaf.element));
  return arrays;
}

Leaves Arguments::Materialize() const {
  Leaves arrays;
  for (const Leaf& leaf : leaves_) {
    Literal& array = arrays.emplace_back(leaf.written ? *leaf.written : Literal(leaf.shape));
    if (leaf.written || !leaf.shape.is_array() || !leaf.shape.is_plain()) continue;
    for (int64_t i = 0; i < array.size(); ++i) hlov::SetElement(array, i, leaf.element(i));
  }
  return arrays;
}

}  // namespace hlov
