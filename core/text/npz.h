// NumPy's .npz archives.
#pragma once

#include <filesystem>

#include "hlov/core/ir/literal.h"
#include "hlov/core/ir/status.h"

namespace hlov {

// Reads the arrays `<prefix>0`, `<prefix>1` and so on, or `arr_0` and so on as numpy.savez names
// them. Any other key is an error.
absl::StatusOr<Leaves> ReadNpz(const std::filesystem::path& path, absl::string_view prefix);

// Writes the arrays under `<prefix>0` and so on. Tokens are left out.
absl::Status WriteNpz(const std::filesystem::path& path, absl::string_view prefix,
                      absl::Span<const Literal> leaves);

}  // namespace hlov
