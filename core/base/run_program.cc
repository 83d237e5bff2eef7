// A supervisor process stands between the caller and the program. The kernel tells it when the
// caller dies, however that happens, and it then kills the program and all that it started.
#include "hlov/core/base/run_program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstring>

#include "hlov/core/base/files.h"

namespace hlov {
namespace {

// A shell adds this to the number of the signal that ended a program.
constexpr int kSignalled = 128;
constexpr off_t kMaxOutputBytes = 256 << 20;
// How often the supervisor looks at the clock and the size of the output.
constexpr timespec kPollInterval = {.tv_nsec = 20'000'000};

// A file in memory. Unlike a pipe, it never makes one side wait for the other.
class Stream {
 public:
  Stream() : descriptor_(memfd_create("stream", MFD_CLOEXEC)) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  std::string path() const { return absl::StrCat("/proc/self/fd/", descriptor_); }
  off_t size() const {
    struct stat facts{};
    fstat(descriptor_, &facts);
    return facts.st_size;
  }

 private:
  int descriptor_;
};

// Standard input, output and error.
using Streams = std::array<Stream, 3>;

bool HasTooMuchOutput(const Streams& streams) {
  return streams[STDOUT_FILENO].size() + streams[STDERR_FILENO].size() > kMaxOutputBytes;
}

struct Launch {
  std::vector<char*> arguments;
  const std::filesystem::path& folder;
  const Streams& streams;
  std::chrono::milliseconds time_limit;
};

int ExitCodeOf(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalled + WTERMSIG(status);
}

int Wait(pid_t child) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, /*options=*/0));
  return ExitCodeOf(status);
}

// What follows runs after a fork of a caller that may have threads, so it must not allocate.

void StartOwnProcessGroup() { setpgid(/*pid=*/0, /*pgid=*/0); }

[[noreturn]] void Execute(const Launch& launch) {
  StartOwnProcessGroup();
  sigset_t none;
  sigemptyset(&none);
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) std::signal(signal, SIG_DFL);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    dup2(launch.streams[stream].descriptor(), stream);
  }
  if (launch.folder.empty() || chdir(launch.folder.c_str()) == 0) {
    execvp(launch.arguments[0], launch.arguments.data());
  }
  _exit(kProgramNotFound);
}

// Those that left the program's group, as `timeout` does, come to the supervisor as orphans.
// Killing one orphans its own children, so this repeats until there is none.
void KillOrphans() {
  while (true) {
    std::array<char, 32> children{};
    const int list = open("/proc/thread-self/children", O_RDONLY);
    const ssize_t length = read(list, children.data(), children.size());
    close(list);
    pid_t orphan = 0;
    if (length > 0) std::from_chars(children.data(), children.data() + length, orphan);
    if (orphan <= 0 || kill(orphan, SIGKILL) != 0) return;
    Wait(orphan);
  }
}

// An orphan's end raises the same signal as the program's.
bool HasEnded(pid_t program) {
  siginfo_t facts{};
  return waitid(P_PID, program, &facts, WEXITED | WNOHANG | WNOWAIT) != 0 || facts.si_pid != 0;
}

// Returns when the program ends, the caller dies, or the program passes a limit.
void Watch(const Launch& launch, pid_t program, const sigset_t& awaited) {
  const auto start = std::chrono::steady_clock::now();
  const bool has_time_limit = launch.time_limit.count() > 0;
  while (true) {
    const int signal = sigtimedwait(&awaited, /*info=*/nullptr, &kPollInterval);
    const bool caller_died = signal == SIGHUP;
    if (caller_died || HasEnded(program)) return;
    if (has_time_limit && std::chrono::steady_clock::now() - start > launch.time_limit) return;
    if (HasTooMuchOutput(launch.streams)) return;
  }
}

[[noreturn]] void Supervise(const Launch& launch, pid_t caller) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  // Outside the caller's group, it outlives a kill of that whole group.
  StartOwnProcessGroup();
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // No signal comes for a caller that died before it was asked for.
  if (getppid() != caller) _exit(kProgramNotRunnable);
  const pid_t program = fork();
  if (program < 0) _exit(kProgramNotRunnable);
  if (program == 0) Execute(launch);
  // The program does this too, but perhaps not before the kill below.
  setpgid(program, program);

  Watch(launch, program, awaited);
  kill(-program, SIGKILL);
  const int code = Wait(program);
  KillOrphans();
  _exit(code);
}

}  // namespace

absl::StatusOr<ProgramOutput> RunProgram(const std::vector<std::string>& words,
                                         absl::string_view input,
                                         const std::filesystem::path& folder,
                                         std::chrono::milliseconds time_limit) {
  const auto failure = [&] {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot start ", words[0], ": ", std::strerror(errno)));
  };
  const Streams streams;
  const auto is_open = [](const Stream& stream) { return stream.descriptor() >= 0; };
  if (!absl::c_all_of(streams, is_open)) return failure();
  const ssize_t written =
      pwrite(streams[STDIN_FILENO].descriptor(), input.data(), input.size(), /*offset=*/0);
  if (written != std::ssize(input)) return failure();
  Launch launch{.folder = folder, .streams = streams, .time_limit = time_limit};
  for (const std::string& word : words) launch.arguments.push_back(const_cast<char*>(word.c_str()));
  launch.arguments.push_back(nullptr);

  const pid_t caller = getpid();
  const pid_t supervisor = fork();
  if (supervisor < 0) return failure();
  if (supervisor == 0) Supervise(launch, caller);
  ProgramOutput output{.code = Wait(supervisor)};
  if (HasTooMuchOutput(streams)) {
    output.err = "it was stopped for writing more than 256 MiB";
    return output;
  }
  HLOV_ASSIGN_OR_RETURN(output.out, ReadFile(streams[STDOUT_FILENO].path()));
  HLOV_ASSIGN_OR_RETURN(output.err, ReadFile(streams[STDERR_FILENO].path()));
  return output;
}

}  // namespace hlov
