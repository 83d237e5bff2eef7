// A dump holds no contracts, so the names of its passes stand for them. hlov's passes have XLA's
// names.
#pragma once

#include "hlov/core/ir/trace.h"

namespace hlov {

// The two passes after which more must hold of a module, even if they changed nothing.
inline constexpr absl::string_view kLayoutAssignmentName = "layout-assignment";
inline constexpr absl::string_view kCopyInsertionName = "copy-insertion";

// Fills in what is to be checked of each step.
void SetObligationsByName(Trace& trace);

}  // namespace hlov
