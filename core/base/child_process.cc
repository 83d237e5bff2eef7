#include "hlov/core/base/child_process.h"

#include <absl/strings/ascii.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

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
  // Enough for a sanitizer's stack trace.
  constexpr off_t kMaxBytes = 6000;
  const off_t size = lseek(file, 0, SEEK_END);
  const off_t start = std::max<off_t>(size - kMaxBytes, 0);
  std::string text(kMaxBytes, '\0');
  const ssize_t count = pread(file, text.data(), text.size(), start);
  if (count < 0) return "";
  text.resize(count);
  return std::string(absl::StripAsciiWhitespace(text));
}

std::string CauseOfDeath(int wait_status) {
  if (WIFSIGNALED(wait_status)) return strsignal(WTERMSIG(wait_status));
  return absl::StrCat("exit code ", WEXITSTATUS(wait_status));
}

absl::Status CannotStart() { return OverLimit("cannot start a process: ", std::strerror(errno)); }

}  // namespace

void LineChannel::Send(const std::string& line) const {
  const std::string whole = line + "\n";
  absl::string_view unsent = whole;
  while (!unsent.empty()) {
    const ssize_t count = send(socket_, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return;
    unsent.remove_prefix(count);
  }
}

bool LineChannel::Receive(bool wait) {
  char block[1 << 16];
  const ssize_t count = recv(socket_, block, sizeof block, wait ? 0 : MSG_DONTWAIT);
  if (count < 0) return errno == EAGAIN || errno == EINTR;
  received_.append(block, count);
  return count > 0;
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
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, /*protocol=*/0, ends) != 0) {
    return CannotStart();
  }
  const auto [parent_end, child_end] = ends;
  errors_ = memfd_create("standard error", MFD_CLOEXEC);
  // Or else the child would inherit what is buffered, and might write it again.
  std::fflush(/*stream=*/nullptr);
  const pid_t pid = fork();
  if (pid < 0) {
    absl::Status failure = CannotStart();
    for (const int descriptor : {parent_end, child_end, errors_}) close(descriptor);
    return failure;
  }
  if (pid == 0) {
    close(parent_end);
    RunChild(main, child_end, errors_);
  }
  close(child_end);
  pid_ = pid;
  channel_ = LineChannel(parent_end);
  return absl::OkStatus();
}

ChildProcess::End ChildProcess::Stop() {
  End end;
  if (!running()) return end;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, &end.status, /*options=*/0));
  pid_ = 0;
  end.story = absl::StrCat("the process died (", CauseOfDeath(end.status), ")");
  const std::string last_words = Tail(errors_);
  if (!last_words.empty()) absl::StrAppend(&end.story, ": ", last_words);
  close(channel_.socket());
  channel_ = LineChannel();
  close(errors_);
  return end;
}

}  // namespace hlov
