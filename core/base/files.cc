#include "hlov/core/base/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "hlov/core/base/limits.h"

namespace hlov {
namespace {

bool WriteTo(const std::filesystem::path& path, absl::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file.write(contents.data(), std::ssize(contents));
  file.close();
  return file.good();
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  std::error_code no_size;
  if (std::filesystem::file_size(path, no_size) > uintmax_t{kMaxFileBytes} && !no_size)
    return OverLimit(path.string(), " is larger than 2 GiB");
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string contents;
  char block[1 << 16];
  while (file.read(block, sizeof block) || file.gcount() > 0) {
    contents.append(block, file.gcount());
    if (std::ssize(contents) > kMaxFileBytes)
      return OverLimit(path.string(), " is larger than 2 GiB");
  }
  if (!file.eof()) return Invalid("cannot read ", path.string(), ": ", std::strerror(errno));
  return contents;
}

absl::Status WriteFile(const std::filesystem::path& path, absl::string_view contents) {
  std::error_code error;
  // A rename would put a plain file in place of a device or a pipe.
  const bool special = std::filesystem::is_other(path, error);
  const std::filesystem::path target =
      special ? path : std::filesystem::weakly_canonical(path, error);
  const std::filesystem::path draft = absl::StrCat(target.string(), ".", getpid(), ".partial");
  if (special ? WriteTo(path, contents)
              : WriteTo(draft, contents) && std::rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  const absl::Status failure = Invalid("cannot write ", path.string(), ": ", std::strerror(errno));
  std::filesystem::remove(draft, error);
  return failure;
}

absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(const std::filesystem::path& folder,
                                                             bool recursive) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error);
       !error && entry != end(entry); entry.increment(error)) {
    if (!recursive) entry.disable_recursion_pending();
    if (std::error_code broken_link; entry->is_regular_file(broken_link))
      files.push_back(entry->path());
  }
  if (error) return Invalid("cannot list ", folder.string(), ": ", error.message());
  std::ranges::sort(files);
  return files;
}

absl::Status MakeDirectories(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? Invalid("cannot create ", path.string(), ": ", error.message()) : absl::OkStatus();
}

}  // namespace hlov
