#pragma once

#include <functional>
#include <map>

#include "hlov/core/ir/op_views.h"

namespace hlov {

// The shape, with layouts, of the data on each channel. Modules compiled with one table agree.
using ChannelLayouts = std::map<int64_t, Shape>;

struct LayoutOptions {
  // What the back end needs of an op, if anything.
  std::function<std::optional<RequiredLayouts>(const Instruction&)> required_by_backend;
  // Read, and extended if the pass succeeds.
  ChannelLayouts* channels = nullptr;
};

// Gives every array a layout, with copies where neighbours cannot agree, and turns transposes and
// reshapes into bitcasts where the layouts allow. Entry layouts that were unset are chosen, and
// written to the module's header. After an error the module is as it was.
//
// Needs a flat call graph, since a callee takes its layouts from its one caller. The driver sees to
// that.
absl::StatusOr<bool> AssignLayouts(Module& module, const LayoutOptions& options = {});

}  // namespace hlov
