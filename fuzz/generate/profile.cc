#include "hlov/fuzz/generate/profile.h"

#include "hlov/fuzz/generate/ops.h"

namespace hlov::generator {
namespace {

using enum ElementType;

// Small arrays keep the prover and the interpreter quick. A few modules get large ones, which reach
// the tiled and threaded paths of the back ends.
constexpr int64_t kSmallElements = 96;
constexpr int64_t kLargeElements = 3000;
constexpr int64_t kLargeOneIn = 60;
// XLA takes far longer to compile than to run, and its libraries want large arrays.
constexpr int64_t kLargeForXlaOneIn = 8;

// In these lists, a repeat makes an entry likelier.
constexpr ElementType kIntegerTypes[] = {kS32, kS32, kS32, kS32, kU32, kS8,
                                         kU8,  kS16, kU16, kS64, kU64, kPred};
constexpr ElementType kInexactTypes[] = {kF32, kF32, kF32,  kF32, kF64,
                                         kF64, kF16, kBF16, kC64, kC128};
constexpr ElementType kRareIntegerTypes[] = {kS4, kU4};
constexpr ElementType kRareFloatTypes[] = {kF8E4M3FN,      kF8E5M2,     kF4E2M1FN,
                                           kF8E3M4,        kF8E4M3,     kF8E4M3FNUZ,
                                           kF8E4M3B11FNUZ, kF8E5M2FNUZ, kF8E8M0FNU};
// Some fill vectors exactly, and some leave a remainder.
constexpr int64_t kDimensionSizes[] = {2, 1, 2, 3, 3, 4, 4, 5, 6, 8, 9, 16, 17, 33, 64};
constexpr int64_t kRanks[] = {0, 1, 1, 2, 2, 2, 3, 3, 4};

IntList DrawWeights(Random& random, int count) {
  IntList weights;
  for (int i = 0; i < count; ++i) weights.push_back(random.Choose({0, 1, 1, 2, 6}));
  // They may not all be zero.
  ++weights[0];
  return weights;
}

std::vector<ElementType> DrawTypes(Random& random, const Profile& profile) {
  // Integers hide nothing in rounding, and let the fast code be compared exactly.
  const bool only_integers = random.OneIn(2);
  std::vector<ElementType> types(random.Between(1, 3));
  for (ElementType& type : types) {
    const bool is_integer = only_integers || random.OneIn(4);
    type = is_integer ? random.Choose(kIntegerTypes) : random.Choose(kInexactTypes);
  }
  if (profile.portable) {
    absl::c_replace(types, kPred, kS32);
    // XLA sums narrow floats in their own type in some ops, which the bounds do not allow for.
    absl::c_replace_if(
        types, [](ElementType type) { return IsComplex(type) || IsNarrowFloat(type); }, kF32);
  } else if (random.OneIn(8)) {
    types[0] = only_integers ? random.Choose(kRareIntegerTypes) : random.Choose(kRareFloatTypes);
  }
  if (profile.whole_numbers) types = {kF32};
  return types;
}

IntList DrawDimensionSizes(Random& random, const Profile& profile) {
  IntList sizes(3);
  for (int64_t& size : sizes) size = random.Choose(kDimensionSizes);
  // With one size, a wrong permutation still has the right shape.
  if (random.OneIn(4)) sizes = {random.Between(2, 4)};
  if (profile.has_large_arrays()) {
    // The square of the first is still within kLargeElements.
    sizes = {random.Between(20, 54)};
    sizes.push_back(random.Between(20, 150));
  }
  if (random.OneIn(16)) sizes.push_back(0);
  return sizes;
}

std::vector<IntList> DrawShapes(Random& random, const Profile& profile) {
  constexpr size_t kShapeCount = 3;
  std::vector<IntList> shapes;
  while (shapes.size() < kShapeCount) {
    IntList shape(random.Choose(kRanks));
    for (int64_t& size : shape) size = random.Choose(profile.dimension_sizes);
    if (Product(shape) <= profile.max_elements) shapes.push_back(shape);
  }
  return shapes;
}

DeviceCounts DrawDeviceCounts(Random& random, const GeneratorOptions& options) {
  IntList replica_counts = {1, options.devices};
  if (options.devices % 2 == 0 && !options.portable) replica_counts.push_back(2);
  const int64_t replicas = random.Choose(replica_counts);
  return {.replicas = replicas, .partitions = options.devices / replicas};
}

}  // namespace

bool Profile::has_large_arrays() const { return max_elements == kLargeElements; }

Profile DrawProfile(Random& random, const GeneratorOptions& options) {
  Profile profile{.portable = options.portable};
  profile.odd_layout_one_in = random.Choose({1000, 1, 1, 3, 10});
  profile.has_effects = random.OneIn(4) && !profile.portable;
  profile.has_control_edges = random.OneIn(4) && !profile.portable;
  profile.whole_numbers = random.OneIn(8);
  profile.fragment_one_in = random.Choose({1000, 12, 4});
  const bool is_large = random.OneIn(profile.portable ? kLargeForXlaOneIn : kLargeOneIn);
  profile.max_elements = is_large ? kLargeElements : kSmallElements;
  profile.array_weights = DrawWeights(random, ArrayOpKindCount());
  profile.control_weights = DrawWeights(random, ControlOpKindCount());
  profile.types = DrawTypes(random, profile);
  profile.dimension_sizes = DrawDimensionSizes(random, profile);
  profile.shapes = DrawShapes(random, profile);
  profile.has_async_pairs = profile.has_effects && profile.has_control_edges;
  profile.has_hidden_effects = !profile.portable && options.devices == 1 && random.OneIn(5);
  if (options.devices > 1) {
    profile.devices = DrawDeviceCounts(random, options);
    profile.has_effects = false;
    profile.has_async_pairs = !profile.portable && !random.OneIn(4);
  }
  return profile;
}

int64_t ChooseWeighted(Random& random, IntSpan weights) {
  int64_t ticket = random.Below(absl::c_accumulate(weights, int64_t{0}));
  int64_t position = 0;
  while (ticket >= weights[position]) {
    ticket -= weights[position];
    ++position;
  }
  return position;
}

}  // namespace hlov::generator
