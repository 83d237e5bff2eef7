#pragma once

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

namespace hlov::cli {

// On standard error: one line that rewrites itself on a terminal, and a line now and then in a log.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  // Does nothing if the last line is recent.
  void Show(const std::string& text) {
    const Clock::time_point now = Clock::now();
    const Clock::duration interval = is_terminal_ ? kTerminalInterval : kLogInterval;
    if (now - last_shown_ < interval) return;
    last_shown_ = now;
    if (is_terminal_) {
      std::cerr << "\r" + text + kEraseToEndOfLine;
    } else {
      std::cerr << text + "\n";
    }
  }

  // Makes way for other output.
  void Clear() const {
    if (is_terminal_) std::cerr << "\r" << kEraseToEndOfLine;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::duration kTerminalInterval = std::chrono::milliseconds(100);
  static constexpr Clock::duration kLogInterval = std::chrono::seconds(10);
  static constexpr const char* kEraseToEndOfLine = "\033[K";

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace hlov::cli
