// Makes random modules that are valid, and that end on every input, by construction.
//
// A module first draws a profile (profile.h): a few types and shapes, and a weight for each kind of
// op. Each computation then grows one op at a time from a pool of the arrays made so far
// (random_builder.h). An op takes its first operand from the pool and asks for the others by shape.
// Where no array fits, any other is coerced to fit, so nothing is ever generated and thrown away.
// Values that nothing uses yet are preferred, and those left at the end become the result, so most
// of a module is live. For example:
//
//   step         instructions added                                 unused afterwards
//   parameters   x = s32[2,3] parameter(0)
//                y = s32[4] parameter(1)                            x y
//   transpose    t = s32[3,2] transpose(x)                          y t
//   add          takes t, and coerces y to another s32[3,2]:
//                p = s32[6] pad(y, one)   r = s32[3,2] reshape(p)
//                sum = s32[3,2] add(t, r)                           sum
//   result       ROOT result = tuple(sum)
//
// Loop bodies, branches and callees grow in the same way from their parameters. A loop ends because
// its counter and bound are kept out of the body's reach (loop_ops.cc).
//
// The order of the draws decides what a seed means, and C++ leaves the order of a call's arguments
// open. So no call has two arguments that draw or add instructions.
//
// A new elementwise op is generated from its row in the op table. Any other needs a function in one
// of the *_ops.cc files, and generator_test.cc fails until it has one.
#pragma once

#include "hlov/core/base/random.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// Each all-gather multiplies the size of an array by up to this.
inline constexpr int64_t kMaxGeneratedDevices = 16;

struct GeneratorOptions {
  // Only what reaches XLA unchanged through jaxlib, and has one right result there: no layouts,
  // bitcasts, fusions, effects or tuple parameters, complex numbers or narrow floats.
  bool portable = false;
  // With more than one, the module has collectives. A portable one is then for replicas, or it is a
  // global module with shardings or a shard_map, since XLA takes no module that is already
  // partitioned.
  int64_t devices = 1;
  // A portable module may still have layouts for its arguments and results.
  bool entry_layouts = false;
};

// The same choices give the same module.
Module GenerateModule(Random& random, const GeneratorOptions& options = {});
Module GenerateModule(uint64_t seed, const GeneratorOptions& options = {});

// The seed of module `number` in a campaign.
uint64_t ModuleSeed(uint64_t campaign_seed, uint64_t number);

}  // namespace hlov
