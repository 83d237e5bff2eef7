// A child process, and lines of text to and from it.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <sys/types.h>

#include <optional>
#include <string>

namespace hlov {

// One end of a socket.
class LineChannel {
 public:
  explicit LineChannel(int socket = -1) : socket_(socket) {}

  int socket() const { return socket_; }
  // A failure means that the other end is gone, which the reader finds out.
  void Send(const std::string& line) const;
  // Takes in what has arrived, waiting for something if asked to. False once the other end is gone.
  bool Receive(bool wait);
  std::optional<std::string> TakeLine();

 private:
  int socket_;
  std::string received_;
};

// The child dies with the thread that started it, and its standard error is kept.
class ChildProcess {
 public:
  struct End {
    // As waitpid gives it.
    int status = 0;
    // How it ended, and the last that it wrote to standard error.
    std::string story;
  };

  ChildProcess() = default;
  ~ChildProcess() { Stop(); }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  bool running() const { return pid_ != 0; }
  LineChannel& channel() { return channel_; }

  // Forks. The child runs `main` and exits.
  absl::Status Start(absl::FunctionRef<void(LineChannel&)> main);
  // Kills the child, unless it has ended by itself.
  End Stop();

 private:
  pid_t pid_ = 0;
  LineChannel channel_;
  int errors_ = -1;
};

}  // namespace hlov
