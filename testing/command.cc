#include "hlov/testing/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hlov/core/text/files.h"

namespace hlov {

CommandResult RunCommand(const ScratchFolder& folder, const std::vector<std::string>& words,
                         absl::string_view input) {
  const ScratchFolder streams;
  const std::filesystem::path paths[] = {streams.Write("in", input), streams.Write("out", ""),
                                         streams.Write("err", "")};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.path().c_str());
  for (int stream = 0; stream < 3; ++stream)
    posix_spawn_file_actions_addopen(&actions, stream, paths[stream].c_str(), O_RDWR, 0);
  std::vector<char*> arguments(words.size() + 1);
  absl::c_transform(words, arguments.begin(),
                    [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  pid_t child = 0;
  int status = 0;
  HLOV_CHECK(posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) ==
                 0 &&
             waitpid(child, &status, 0) == child);
  posix_spawn_file_actions_destroy(&actions);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, OrDie(ReadFile(paths[1])),
          OrDie(ReadFile(paths[2]))};
}

}  // namespace hlov
