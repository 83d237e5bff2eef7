// Groups the values that the in-place contract forces into one buffer. Whether that is safe is copy
// insertion's business.
#pragma once

#include "hlov/core/analysis/dataflow.h"

namespace hlov {

// A buffer is named by one of its values.
class Aliasing {
 public:
  Aliasing(const Module& module, const Dataflow& dataflow);

  ValueId BufferOf(ValueId value);
  void Merge(ValueId a, ValueId b);

 private:
  std::vector<ValueId> parents_;
};

}  // namespace hlov
