#pragma once

#include "hlov/fuzz/trial/finding.h"

namespace hlov {

struct XlaReport {
  // A Python program that needs only jax, and exits 1 while the fault is there.
  std::string reproducer;
  // Ready to file upstream.
  std::string markdown;
  // The arrays that are too large for its text, which it loads as arg0, arg1 and so on from the
  // file that has its own name and ends in .arrays.npz.
  Leaves arrays;
};

absl::StatusOr<XlaReport> ReportOn(const Finding& finding);

// Writes BASE.py, BASE.md and, if need be, BASE.arrays.npz.
absl::Status SaveXlaReport(const std::string& base, const Finding& finding);

}  // namespace hlov
