// A process keeps its temporary folders under one root. A janitor, which is a shell that waits on a
// pipe from the process, removes that root when the process ends, also if it is killed.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cstring>
#include <mutex>

#include "hlov/core/base/files.h"

namespace hlov {
namespace {

absl::StatusOr<std::string> NewFolderIn(const std::filesystem::path& parent) {
  std::string name = parent / "hlov-XXXXXX";
  if (mkdtemp(name.data())) return name;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot create ", name, ": ", std::strerror(errno)));
}

// If this fails, the root is only left behind.
void StartJanitor(const std::string& root) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return;
  // The other end is never closed, so the janitor's read ends only when this process does.
  const int read_end = ends[0];
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, read_end, STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_WRONLY, /*mode=*/0);
  }
  // In a session of its own, it is out of reach of Ctrl-C.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const char* words[] = {"/bin/sh", "-c", R"(read -r _; exec rm -rf -- "$0")", root.c_str(),
                         nullptr};
  pid_t janitor = 0;
  posix_spawn(&janitor, words[0], &files, &attributes, const_cast<char**>(words), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(read_end);
}

absl::StatusOr<std::string> Root() {
  static std::mutex mutex;
  static std::string root;
  // A forked worker may be killed long before its parent ends, so it gets a root of its own.
  static pid_t owner = 0;
  const std::lock_guard lock(mutex);
  std::error_code error;
  if (owner == getpid() && std::filesystem::exists(root, error)) return root;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error) {
    return absl::FailedPreconditionError("there is no folder for temporary files: " +
                                         error.message());
  }
  HLOV_ASSIGN_OR_RETURN(root, NewFolderIn(std::filesystem::absolute(parent, error)));
  owner = getpid();
  StartJanitor(root);
  return root;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const std::filesystem::path>> MakeTemporaryFolder() {
  HLOV_ASSIGN_OR_RETURN(const std::string root, Root());
  HLOV_ASSIGN_OR_RETURN(const std::string name, NewFolderIn(root));
  const auto remove = [](const std::filesystem::path* folder) {
    std::error_code ignored;
    std::filesystem::remove_all(*folder, ignored);
    delete folder;
  };
  return std::shared_ptr<const std::filesystem::path>(new std::filesystem::path(name), remove);
}

}  // namespace hlov
