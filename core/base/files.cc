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

absl::Status TooLarge(const std::filesystem::path& path) {
  return OverLimit(path.string(), " is larger than 2 GiB");
}

absl::Status CannotWrite(const std::filesystem::path& path) {
  return Invalid("cannot write ", path.string(), ": ", std::strerror(errno));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  // A pipe has no size, so the limit is tested again while reading.
  std::error_code no_size;
  const uintmax_t size = std::filesystem::file_size(path, no_size);
  if (!no_size && size > uintmax_t{kMaxFileBytes}) return TooLarge(path);
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string contents;
  char block[1 << 16];
  while (file.good()) {
    file.read(block, sizeof block);
    contents.append(block, file.gcount());
    if (std::ssize(contents) > kMaxFileBytes) return TooLarge(path);
  }
  if (!file.eof()) return Invalid("cannot read ", path.string(), ": ", std::strerror(errno));
  return contents;
}

// Writes a draft beside the file, and renames that.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view contents) {
  std::error_code ignored;
  // A rename would put a plain file in place of a device or a pipe.
  if (std::filesystem::is_other(path, ignored)) {
    if (!WriteTo(path, contents)) return CannotWrite(path);
    return absl::OkStatus();
  }
  // And in place of a symbolic link, so that is followed first.
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, ignored);
  const std::filesystem::path draft = absl::StrCat(target.string(), ".", getpid(), ".partial");
  if (WriteTo(draft, contents) && std::rename(draft.c_str(), target.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status failure = CannotWrite(path);
  std::filesystem::remove(draft, ignored);
  return failure;
}

absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(const std::filesystem::path& folder,
                                                             bool recursive) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  std::filesystem::recursive_directory_iterator entry(folder, error);
  while (!error && entry != end(entry)) {
    if (!recursive) entry.disable_recursion_pending();
    std::error_code broken_link;
    if (entry->is_regular_file(broken_link)) files.push_back(entry->path());
    entry.increment(error);
  }
  if (error) return Invalid("cannot list ", folder.string(), ": ", error.message());
  std::ranges::sort(files);
  return files;
}

absl::Status MakeDirectories(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return Invalid("cannot create ", path.string(), ": ", error.message());
  return absl::OkStatus();
}

}  // namespace hlov
