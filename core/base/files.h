#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"

namespace hlov {

// `-` is standard input.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Afterwards the file has all of `contents`, or is as it was.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view contents);

absl::Status MakeDirectories(const std::filesystem::path& path);

// A new folder that goes away, with all that is in it, when the last copy of the pointer does, or
// the process.
absl::StatusOr<std::shared_ptr<const std::filesystem::path>> MakeTemporaryFolder();

// The plain files in a folder, sorted.
absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(const std::filesystem::path& folder,
                                                             bool recursive = true);

}  // namespace hlov
