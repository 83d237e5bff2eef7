// One matrix of a batch, with all that a LAPACK routine needs for it.
#pragma once

#include <map>

#include "hlov/core/ir/host.h"

namespace hlov::lapack {

// The letters that start a routine's name, and the types that they stand for.
inline constexpr absl::string_view kPrefixes = "sdcz";
inline constexpr ElementType kPrefixTypes[] = {ElementType::kF32, ElementType::kF64,
                                               ElementType::kC64, ElementType::kC128};

struct Problem {
  // By the letter that the routine's signature gives a dimension.
  int size(char letter) const { return sizes.at(letter); }
  // LAPACK wants no leading dimension below 1.
  int leading(char letter) const { return std::max(size(letter), 1); }

  ElementType type = ElementType::kF32;
  // Without its prefix, such as `heevd`.
  std::string name;
  // From the backend_config. A letter is its code, and `true` is 1.
  std::map<std::string, int> options;
  std::map<char, int> sizes;
  std::vector<std::byte*> operands;
  std::vector<std::byte*> results;
};

struct Routine {
  absl::string_view name;
  // Of the prefixes that it takes.
  absl::string_view prefixes;
  // The arrays of one problem. Each is a type (T as the prefix says, R its real and C its complex
  // type, I s32) and a letter for each dimension. `k` is min(m, n), and `e` is n - 1. A result that
  // ends in a digit starts as a copy of that operand, and the others as zeros.
  absl::string_view operands;
  absl::string_view results;
  // Checks the options first, since some builds of LAPACK end the process for a bad argument.
  absl::Status (*run)(const Problem& problem);
};

absl::Span<const Routine> Routines();

}  // namespace hlov::lapack
