#include "hlov/core/base/child_process.h"

#include <absl/strings/ascii.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

// An exception must end the child, not travel up into its copy of the parent's stack.
[[noreturn]] void RunChild(absl::FunctionRef<void(LineChannel&)> main, int socket,
                           int errors) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent decides what an interrupt means.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  dup2(errors, STDERR_FILENO);
  LineChannel channel(socket);
  main(channel);
  _exit(0);
}

std::string Tail(int file) {
  constexpr off_t kMaxBytes = 6000;
  std::string text(kMaxBytes, 0);
  text.resize(
      std::max<ssize_t>(0, pread(file, text.data(), kMaxBytes,
                                 std::max<off_t>(0, lseek(file, 0, SEEK_END) - kMaxBytes))));
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace

void LineChannel::Send(const std::string& line) const {
  const std::string whole = line + "\n";
  for (size_t sent = 0; sent < whole.size();) {
    const ssize_t count = send(socket_, whole.data() + sent, whole.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

bool LineChannel::Receive(bool wait) {
  char block[1 << 16];
  const ssize_t count = recv(socket_, block, sizeof block, wait ? 0 : MSG_DONTWAIT);
  if (count > 0) received_.append(block, count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

std::optional<std::string> LineChannel::TakeLine() {
  const size_t end = received_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

absl::Status ChildProcess::Start(absl::FunctionRef<void(LineChannel&)> main) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return OverLimit("cannot start a process: ", std::strerror(errno));
  errors_ = memfd_create("standard error", MFD_CLOEXEC);
  std::fflush(nullptr);
  const pid_t pid = fork();
  absl::Status status =
      pid < 0 ? OverLimit("cannot start a process: ", std::strerror(errno)) : absl::OkStatus();
  close(ends[pid == 0 ? 0 : 1]);
  if (pid == 0) RunChild(main, ends[1], errors_);
  if (pid < 0) {
    close(ends[0]);
    close(errors_);
    return status;
  }
  pid_ = pid;
  channel_ = LineChannel(ends[0]);
  return absl::OkStatus();
}

ChildProcess::End ChildProcess::Stop() {
  End end;
  if (!running()) return end;
  kill(pid_, SIGKILL);
  while (waitpid(pid_, &end.status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  const std::string last_words = Tail(errors_);
  end.story =
      absl::StrCat("the process died (",
                   WIFSIGNALED(end.status) ? strsignal(WTERMSIG(end.status))
                                           : absl::StrCat("exit code ", WEXITSTATUS(end.status)),
                   ")", last_words.empty() ? "" : ": ", last_words);
  close(std::exchange(channel_, LineChannel()).socket());
  close(errors_);
  return end;
}

}  // namespace hlov
