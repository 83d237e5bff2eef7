// Arguments for a run, of any size: an array that is drawn takes no memory until it is written out.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/oracles/interpreter/lazy/lazy_array.h"

namespace hlov {

// The numbers that modules mention. Faults gather at and beside them.
struct NotableValues {
  void AddFrom(const Module& module);

  // Constants, and the sizes of dimensions.
  std::vector<int64_t> integers;
  std::vector<double> reals;
};

enum class FloatDistribution : uint8_t {
  kSigned,
  // So that sqrt and log have something to give.
  kPositive,
  // So that a maximum shows its initial value.
  kNegative,
  // Scaled like a network's weights, so that deep models do not saturate.
  kWeights,
  kPositiveWeights,
  // Small whole numbers, which tie and sum exactly.
  kWhole,
  // A notable float, or a multiple or the square of one.
  kNotable,
  // Magnitudes down to 1e-12 and zero, beside which a small constant counts.
  kManyScales,
  // Magnitudes up to 1e5, and for a scalar 1e9, as sums and products have, which pass the
  // thresholds of clamps.
  kLarge,
  kWithNans,
  // Also infinities, signed zeros, and huge and tiny numbers.
  kWithExtremes,
};

enum class IntegerDistribution : uint8_t {
  kSmall,
  // Evenly below a notable integer, as indices are.
  kIndices,
  // Likewise, and without repeats while there is room.
  kDistinct,
  // A notable integer, or one beside it or its negation.
  kNotable,
  kAny,
  kNegative,
};

struct InputDistribution {
  FloatDistribution floats = FloatDistribution::kSigned;
  IntegerDistribution integers = IntegerDistribution::kSmall;
};

// Goes through all the styles, the most telling first. A rounding step is not held to extremes.
InputDistribution DistributionOfRun(int number, bool may_round);

// The leaves of all of an entry's parameters. Copies are cheap.
class Arguments {
 public:
  explicit Arguments(const Leaves& arrays);
  Arguments(const Module& module, InputDistribution style, uint64_t seed,
            const NotableValues& notable);

  int size() const { return static_cast<int>(leaves_.size()); }
  const Shape& shape(int leaf) const { return leaves_[leaf].shape; }
  int64_t byte_size() const;

  // Ignores an index that is outside the array.
  void SetElement(int leaf, IntSpan index, const LazyElement& value);
  void SetArray(int leaf, const Arguments& from, int from_leaf);

  LazyArrays AsLazyArrays(LazyHeap& heap) const;
  Leaves Materialize() const;

 private:
  struct Leaf {
    Shape shape;
    std::function<LazyElement(int64_t offset)> element;
    // The same elements, if they are already in memory.
    std::optional<Literal> written;
  };

  std::vector<Leaf> leaves_;
};

}  // namespace hlov
