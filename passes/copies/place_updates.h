// Decides, for a value that must be written over another, who gets the old buffer and who a copy.
#pragma once

#include "hlov/passes/copies/coalescing.h"

namespace hlov::copies {

// Puts the update's new value in the buffer of the old one, or else in that of a copy.
void PlaceUpdate(Coalescing& state, const Instruction& op, const Update& update);

// True if `new_value` becomes a result, and the buffer of `old_value` is a live-in one that is not
// meant for another result. Writing it there then saves a copy back when the computation ends.
bool SavesCopyBack(const PlacedValue& old_value, const PlacedValue& new_value);

// Lets the reader in `write` destroy `value`. Each rival update gets a copy of its own. The other
// readers are ordered before the write, but for those that `is_late`, which share one copy.
void AllowOverwrite(Coalescing& state, PlacedValue& value, const Read& write,
                    absl::FunctionRef<bool(const Read&)> is_late);

}  // namespace hlov::copies
