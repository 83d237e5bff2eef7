// Parent and child exchange lines of JSON: a trial one way; stages and then a result the other.
#include "hlov/fuzz/worker.h"

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "hlov/fuzz/finding.h"

namespace hlov {
namespace {

using Json = nlohmann::json;

constexpr int kOutOfMemory = 77;

void LimitMemory(int64_t bytes) {
  // A sanitizer has mapped terabytes by now, so the limit is on what comes on top.
  constexpr int kDataField = 6;
  std::ifstream sizes("/proc/self/statm");
  rlim_t pages = 0;
  for (int field = 0; field < kDataField; ++field) sizes >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, pages * getpagesize() + bytes);
  setrlimit(RLIMIT_DATA, &limit);
  std::set_new_handler([] { _exit(kOutOfMemory); });
}

// A failure to send means that the other end is gone, which the reader finds out.
void SendLine(int socket, const Json& message) {
  const std::string line =
      message.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = send(socket, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

// False once the other end is gone.
bool Receive(int socket, int flags, std::string& received) {
  char block[1 << 16];
  const ssize_t count = recv(socket, block, sizeof block, flags);
  if (count > 0) received.append(block, count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

std::optional<Json> TakeLine(std::string& received) {
  const size_t end = received.find('\n');
  if (end == std::string::npos) return std::nullopt;
  Json message = Json::parse(received.substr(0, end));
  received.erase(0, end + 1);
  return message;
}

Json ToJson(const absl::StatusOr<TrialResult>& result) {
  if (!result.ok()) return {{"malformed", std::string(result.status().message())}};
  Json message = {{"skipped", result->skipped}, {"verdicts", result->verdicts}};
  if (const auto& failure = result->failure)
    message["failure"] = {failure->culprit, failure->property, failure->seen};
  return message;
}

absl::StatusOr<TrialResult> FromJson(const Json& message) {
  if (message.contains("malformed")) return Invalid(message["malformed"].get<std::string>());
  TrialResult result{std::nullopt, message["skipped"], message["verdicts"]};
  if (message.contains("failure"))
    result.failure = {message["failure"][0], message["failure"][1], message["failure"][2]};
  return result;
}

}  // namespace

std::string Worker::LastWords() const {
  constexpr off_t kMaxBytes = 4000;
  std::string text(kMaxBytes, 0);
  text.resize(std::max<ssize_t>(0, pread(errors_, text.data(), kMaxBytes, 0)));
  return std::string(absl::StripAsciiWhitespace(text));
}

// An exception must end the child, not travel up into its copy of the parent's stack.
void Worker::Serve(int socket) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(errors_, STDERR_FILENO);
  LimitMemory(limits_.memory_bytes);
  // The parent decides what an interrupt means.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  options_.entering = [&](absl::string_view stage) {
    SendLine(socket, {{"stage", std::string(stage)}});
  };
  std::string received;
  while (Receive(socket, 0, received)) {
    while (const std::optional<Json> message = TakeLine(received)) {
      const absl::StatusOr<Finding> given = ParseFinding(message->get<std::string>());
      SendLine(socket, ToJson(given.ok() ? RunTrial(given->trial, options_) : given.status()));
    }
  }
  _exit(0);
}

absl::Status Worker::Start(const Trial& trial) {
  if (child_ == 0) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      return OverLimit("cannot start a worker: ", std::strerror(errno));
    errors_ = memfd_create("hlov-worker", MFD_CLOEXEC);
    std::fflush(nullptr);
    const pid_t child = fork();
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0) Serve(ends[1]);
    if (child < 0) {
      close(ends[0]);
      close(errors_);
      return OverLimit("cannot start a worker: ", std::strerror(errno));
    }
    child_ = child;
    socket_ = ends[0];
  }
  stage_ = "checker";
  started_ = std::chrono::steady_clock::now();
  SendLine(socket_, FindingText({trial, {}}));
  return absl::OkStatus();
}

int Worker::Stop() {
  if (child_ == 0) return 0;
  int status = 0;
  kill(child_, SIGKILL);
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  close(socket_);
  close(errors_);
  child_ = 0;
  socket_ = -1;
  received_.clear();
  return status;
}

std::optional<absl::StatusOr<TrialResult>> Worker::Poll() {
  const bool alive = Receive(socket_, MSG_DONTWAIT, received_);
  while (const std::optional<Json> message = TakeLine(received_)) {
    if (!message->contains("stage")) return FromJson(*message);
    stage_ = (*message)["stage"];
  }
  if (alive && std::chrono::steady_clock::now() - started_ < limits_.time) return std::nullopt;
  const std::string last_words = LastWords();
  const int status = Stop();
  if (alive)
    return TrialResult{Failure{
        stage_, "hang", absl::StrCat("there was no answer in ", limits_.time.count(), " ms")}};
  if (WIFEXITED(status) && WEXITSTATUS(status) == kOutOfMemory) {
    return TrialResult{
        Failure{stage_, "memory",
                absl::StrCat("it asked for more than ", limits_.memory_bytes >> 20, " MiB")}};
  }
  const std::string end = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                              : absl::StrCat("exit code ", WEXITSTATUS(status));
  return TrialResult{Failure{
      stage_, "crash",
      absl::StrCat("the process died (", end, ")", last_words.empty() ? "" : ": ", last_words)}};
}

void Worker::WaitForAny(absl::Span<Worker* const> workers) {
  constexpr int kMomentMs = 100;
  std::vector<pollfd> sockets;
  for (const Worker* worker : workers) sockets.push_back({worker->socket_, POLLIN, 0});
  poll(sockets.data(), sockets.size(), kMomentMs);
}

absl::StatusOr<TrialResult> Worker::Run(const Trial& trial) {
  HLOV_RETURN_IF_ERROR(Start(trial));
  while (true) {
    WaitForAny({this});
    if (std::optional<absl::StatusOr<TrialResult>> result = Poll()) return *std::move(result);
  }
}

}  // namespace hlov
