// Pairs of modules that a textbook rewrite relates, at any size, and mutants of them. They aim at
// the prover's reasoning about folds, computed indices, floats and loops.
#pragma once

#include <string>

#include "hlov/core/base/random.h"
#include "hlov/core/ir/element_type.h"
#include "hlov/core/ir/index.h"

namespace hlov {

// For which types the two sides are equal.
enum class PairHolds : uint8_t {
  // Bit for bit, for integers and floats.
  kAlways,
  // For integers, and for floats as real numbers.
  kInRings,
  kForIntegers,
  // For floats alone.
  kForFloats,
  kForReals,
};

// In the text, $T is a type, $LOW its lowest value, and $[2*A*B+C-1] a sum of products of numbers
// and of the sizes A, B and C.
struct RewritePair {
  absl::string_view name;
  PairHolds holds;
  // Both sides begin with this: computations, and the entry up to where they part.
  absl::string_view common;
  absl::string_view before;
  absl::string_view after;
};

// In rewrite_catalog.cc.
absl::Span<const RewritePair> RewritePairs();

// In model_fragments.cc. Each is the text of one side, for floats.
absl::Span<const absl::string_view> ModelFragments();

bool IsStatedFor(const RewritePair& pair, ElementType type);
bool NeedsReals(const RewritePair& pair, ElementType type);

struct PairText {
  std::string before;
  std::string after;
};
// `sizes` are A, B and C, each at least 2.
PairText Instantiate(const RewritePair& pair, ElementType type, IntSpan sizes);

std::string InstantiateFragment(absl::string_view fragment, ElementType type, IntSpan sizes);

// Changes one number, list, opcode, direction or operand in the text. It need not parse afterwards.
// Says what it did.
std::string MutateText(std::string& text, Random& random);

}  // namespace hlov
