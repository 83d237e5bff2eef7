#pragma once

#include "hlov/fuzz/finding.h"

namespace hlov {

struct XlaReport {
  // Ready to file with XLA.
  std::string markdown;
  // A Python program that needs only jax, and exits 1 while XLA has the fault.
  std::string reproducer;
};

absl::StatusOr<XlaReport> ReportOn(const Finding& finding);

}  // namespace hlov
