// How far a product may move when its factors come in another order: the large ones may overflow,
// or the small ones underflow, among themselves. In f16, 0 * 320 * 320 is 0, and 320 * 320 * 0 is
// NaN.
#pragma once

#include "hlov/oracles/interpreter/lazy/element.h"

namespace hlov {

class ReorderedProduct {
 public:
  void Add(const LazyElement& factor) {
    const double magnitude = Magnitude(factor.number);
    if (magnitude > 1) large_ *= magnitude;
    if (magnitude > 0 && magnitude < 1) small_ *= magnitude;
  }

  // Zero unless some order leaves the range of this inexact type.
  double Error(ElementType type) const {
    const ElementType component = ComponentType(type);
    if (large_ > LargestFinite(component)) return INFINITY;
    const double smallest_normal = std::ldexp(2.0, -Info(component).exponent_bias);
    return small_ < smallest_normal ? large_ * smallest_normal : 0;
  }

 private:
  double large_ = 1;
  double small_ = 1;
};

}  // namespace hlov
