#include "hlov/oracles/run_program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "hlov/core/text/files.h"

namespace hlov {

absl::StatusOr<ProgramOutput> RunProgram(const std::vector<std::string>& words,
                                         absl::string_view input,
                                         const std::filesystem::path& folder) {
  constexpr int kNotFound = 127;
  constexpr int kSignalled = 128;
  // Files, unlike pipes, never make one side wait for the other.
  HLOV_ASSIGN_OR_RETURN(const auto streams, MakeTemporaryFolder());
  const std::filesystem::path files[] = {*streams / "in", *streams / "out", *streams / "err"};
  for (const std::filesystem::path& file : files)
    HLOV_RETURN_IF_ERROR(WriteFile(file, file == files[0] ? input : ""));
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const pid_t child = fork();
  if (child < 0) return OverLimit("cannot start ", words[0], ": ", std::strerror(errno));
  if (child == 0) {
    // A fuzzing worker that is killed for a hang takes the program with it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      dup2(open(files[stream].c_str(), O_RDWR | O_CLOEXEC), stream);
    if (folder.empty() || chdir(folder.c_str()) == 0) execvp(arguments[0], arguments.data());
    _exit(kNotFound);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  ProgramOutput output{WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status)};
  HLOV_ASSIGN_OR_RETURN(output.out, ReadFile(files[STDOUT_FILENO]));
  HLOV_ASSIGN_OR_RETURN(output.err, ReadFile(files[STDERR_FILENO]));
  return output;
}

}  // namespace hlov
