// Groups the values that the in-place contract forces into one buffer: an update and its target,
// the values that meet in a phi, and a donated parameter and its output. Whether that is safe is
// copy insertion's business.
#pragma once

#include "hlov/core/analysis/dataflow.h"

namespace hlov {

// A union-find over values. A buffer is named by the lowest of its values.
class Aliasing {
 public:
  Aliasing(const Module& module, const Dataflow& dataflow);

  ValueId BufferOf(ValueId value);
  void Merge(ValueId a, ValueId b);

 private:
  std::vector<ValueId> parents_;
};

}  // namespace hlov
