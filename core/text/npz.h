// NumPy's .npz archives.
#pragma once

#include <filesystem>

#include "hlov/core/ir/module.h"

namespace hlov {

// Reads the arrays `<prefix>0`, `<prefix>1` and so on, or `arr_0` and so on as numpy.savez names
// them. Any other key is an error.
absl::StatusOr<Leaves> ReadNpz(const std::filesystem::path& path, absl::string_view prefix);

// A leaf of the arguments or results, and what messages call it.
struct NamedLeaf {
  std::string name;
  Shape shape;
};

std::vector<NamedLeaf> ArgumentLeaves(const Module& module);

// Checks the arrays of a file against the leaves, gives them their types and fills in tokens.
absl::StatusOr<Leaves> FitArrays(const Leaves& arrays, absl::string_view file,
                                 absl::string_view prefix, const std::vector<NamedLeaf>& leaves);

// Writes the arrays under `<prefix>0` and so on. Tokens are left out.
absl::Status WriteNpz(const std::filesystem::path& path, absl::string_view prefix,
                      absl::Span<const Literal> leaves);

}  // namespace hlov
