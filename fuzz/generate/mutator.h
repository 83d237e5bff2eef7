// Small random changes that keep a module valid, with no regard for its meaning.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/module.h"

namespace hlov {

enum class MutationScope : uint8_t {
  // Leaves reducers and comparators alone, so that results do not come to depend on an order that
  // HLO leaves open, and drops trip-count annotations, which may no longer hold.
  kProgram,
  // Anything that decides a value.
  kValues,
  // What decides whether buffers can be shared: copies, control edges, operands and the order.
  kSharing,
};

// Makes one change and says what it was. If it finds none to make, the module is as it was.
std::optional<std::string> Mutate(Module& module, MutationScope scope, Random& random);

// Changes one attribute, in a way that tends to keep the shape. The op may be invalid afterwards.
bool ChangeAttribute(Instruction& op, Random& random);

// Moves one value, or all that have its bytes, onto or near the bytes of another.
std::optional<std::string> MutatePlan(BufferPlan& plan, Random& random);

}  // namespace hlov
