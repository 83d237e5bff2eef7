// How a command ends: what it prints, and its exit code.
#pragma once

#include <absl/functional/function_ref.h>
#include <nlohmann/json_fwd.hpp>

#include "hlov/core/base/status.h"

namespace hlov::cli {

using Json = nlohmann::ordered_json;

enum ExitCode : uint8_t { kFine = 0, kFault = 1, kBadInput = 2, kUndecided = 3 };
// An internal error counts as a fault, and any other as bad input.
using Outcome = absl::StatusOr<ExitCode>;

struct Printer {
  // Prints one of the two.
  void Print(const Json& json, absl::string_view text) const;
  void PrintError(absl::string_view message) const;
  // Prints the error, if there is one, and gives the exit code.
  int Finish(const Outcome& outcome) const;

  // --json.
  bool prints_json = false;
};

// Turns an exception into a message and an exit code.
int CatchExceptions(absl::FunctionRef<int()> main);

}  // namespace hlov::cli
