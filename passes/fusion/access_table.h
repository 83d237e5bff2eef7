// Numbers the indices at which a kernel needs elements. Two reads with one number are at the same
// index in every iteration, so the emitter computes their element once.
//
// Example: in `add(reverse(negate(x)), reverse(abs(x)))`, both ways down to x compose to the map
// (i) -> (n - 1 - i), so x has one access. In `add(reverse(x), x)` it has two.
#pragma once

#include "hlov/core/kernel/index_map.h"

namespace hlov {

using AccessId = int;

class AccessTable {
 public:
  // The index of the element that the kernel is writing.
  static constexpr AccessId kOwnIndex = 0;
  // The empty index, which all iterations share.
  static constexpr AccessId kScalar = 1;

  // Where `op` reads this operand, when its own element is wanted at `access`.
  AccessId OfOperand(AccessId access, const Instruction& op, int operand);

 private:
  // An index, as a function of an earlier one.
  struct Access {
    AccessId base = kOwnIndex;
    // None if no map leads here, as below a gather. The access is then its own base.
    std::optional<IndexMap> map;
  };

  AccessId Derive(AccessId access, const Instruction& op, int operand);
  AccessId Intern(AccessId base, IndexMap map);

  std::vector<Access> accesses_ = {{.base = kOwnIndex}, {.base = kScalar}};
  absl::flat_hash_map<std::pair<AccessId, IndexMap>, AccessId> by_map_;
  // By access, index of the op, and operand.
  absl::flat_hash_map<std::tuple<AccessId, int, int>, AccessId> by_use_;
};

}  // namespace hlov
