#pragma once

#include <set>
#include <string>

#include "hlov/core/ir/buffer_plan.h"

namespace hlov {

// A figure of where each value lies and when it is needed. The values of `marked`
// instructions stand out, and where one overwrites another that is still needed, that is drawn as a
// collision.
std::string BufferChart(const Module& module, const BufferPlan& plan,
                        const std::set<const Instruction*>& marked);

}  // namespace hlov
