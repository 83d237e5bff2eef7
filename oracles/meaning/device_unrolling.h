// Turns a module for several devices into one for a single device, which does the work of all.
//
// Each instruction is copied for each device, and a collective becomes slices, concatenations and
// maps of the copies of its operand. Devices whose operands are the same share a copy, so what does
// not differ between them is computed once. On two devices:
//
//   x = parameter(0)                 x_on0, x_on1
//   s = all-reduce(x)                s = map(x_on0, x_on1)
//   n = negate(s)                    n = negate(s)
//   ROOT y = add(n, x)               y_on0 = add(n, x_on0)      y_on1 = add(n, x_on1)
//
// The same gives a global module its meaning. There every value is shared, until a shard_map cuts
// it into a slice for each device, and its other border joins the slices again.
//
// Devices that share the predicate of a loop or a branch share that too, with a slot for each
// distinct value. Others get their own, and a collective inside may then only reach the devices
// that came along. So if unrolling succeeds, no run can end in a deadlock.
#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/text/device_text.h"

namespace hlov {

// How the new entry's leaves relate to the old one's. The default suits a global module.
struct EntryForm {
  enum class Arguments : uint8_t {
    // As they are.
    kSame,
    // Each is a whole array, of which a device takes its tile.
    kWhole,
    // Each has a row for each device. Devices that hold the same tile all take the first one's row.
    kRows,
  };
  enum class Results : uint8_t {
    kSame,
    // For each leaf, an output for each device: its tile of the whole array.
    kTiles,
    // For each leaf, an output for each device.
    kEachDevice,
  };

  Arguments arguments = Arguments::kSame;
  // By leaf. For kRows, an argument without a tiling is one that differs on every device.
  std::vector<std::optional<Tiling>> argument_tilings;
  Results results = Results::kSame;
  std::vector<Tiling> result_tilings;
};

struct Unrolled {
  Module module;
  // Set if the module allows other runs than the one that was unrolled, and says why.
  std::optional<std::string> doubt;
};

// The module must have no async pairs.
absl::StatusOr<Unrolled> UnrollDevices(const Module& module, const EntryForm& form);

}  // namespace hlov
