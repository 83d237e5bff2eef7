// Runs two modules lazily on the same arguments, and compares their effects and results element by
// element: all elements of a small array, and of a large one its corners, the places where an op
// changed its source, and random ones.
#pragma once

#include "hlov/oracles/compare/arguments.h"

namespace hlov {

enum class Strictness : uint8_t {
  // The same bits, but that all NaNs are alike.
  kBits,
  // The float policy of docs/proofs.md: each finite element stays within its own error.
  kRounding,
  // In the declared types, finite in the same places.
  kFiniteness,
  // That, and within a few roundings.
  kDrift,
};

struct ComparisonOptions {
  Strictness strictness = Strictness::kBits;
  // The limit for each module.
  int64_t max_steps = 8'000'000;
  // Once each array has had an element compared, the comparison ends after this many steps.
  int64_t enough_steps = 1'000'000;
  // For each array. One that has no more is compared whole.
  int64_t max_elements = 1024;
  // Tried first in each array that has them.
  std::vector<IntList> indices;
  uint64_t seed = 0;
};

struct Difference {
  // Such as `output 0 at {1,2} is 3, not 4`.
  std::string text;
  std::string expected;
  std::string actual;
  IntList index;
  // If it is in a result of a whole run.
  std::optional<int> leaf;
};

// For the scalars at one index of the array that `name` names.
Difference DifferenceAt(absl::string_view name, const IntList& index, const Literal& expected,
                        const Literal& actual);

struct LazyComparison {
  std::optional<Difference> difference;
  // LazyElements that had a right value, and had it.
  int64_t compared = 0;
  // LazyElements that are far apart, but whose errors are so large that they may both be right.
  int64_t vague = 0;
  // For each leaf of the result: it is empty, or an element of it was compared.
  std::vector<bool> covered;
  // Why the run ended early, or had nothing to compare.
  absl::Status obstacle;
  // An error if an op could not be computed, so that what depends on it went unseen.
  absl::Status blind_spot;
  // If set, a loop of `after` that used up the limit, though `before` had ended.
  const Instruction* endless_loop = nullptr;
  int64_t steps = 0;
};

// True if a lazy run shows that HLO leaves this element of the module's result open.
bool IsOpenResult(const Module& module, const Arguments& arguments, int leaf, IntSpan index,
                  int64_t max_steps);

// The modules must be verified, and have one signature.
LazyComparison CompareLazily(const Module& before, const Module& after, const Arguments& arguments,
                             const ComparisonOptions& options);

}  // namespace hlov
