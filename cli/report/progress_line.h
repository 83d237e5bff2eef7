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

  void Show(const std::string& text) {
    const auto now = std::chrono::steady_clock::now();
    if (now - shown_ < std::chrono::milliseconds(terminal_ ? 100 : 10'000)) return;
    shown_ = now;
    std::cerr << (terminal_ ? "\r" + text + "\033[K" : text + "\n");
  }

  // Makes way for other output.
  void Clear() const { std::cerr << (terminal_ ? "\r\033[K" : ""); }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace hlov::cli
