#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Reads HLO text as JAX and XLA write it, and verifies the module. `file` is for messages.
absl::StatusOr<Module> ParseModule(absl::string_view text, absl::string_view file = "<text>");

// The same without the verifier. Such a module is fit only for printing.
absl::StatusOr<Module> ParseUnverifiedModule(absl::string_view text,
                                             absl::string_view file = "<text>");

}  // namespace hlov
