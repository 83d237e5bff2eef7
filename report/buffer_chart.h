#pragma once

#include <set>
#include <string>

#include "hlov/core/ir/buffer_plan.h"

namespace hlov {

// A figure of where each value lies and when it is needed. Values that share bytes while both are
// needed are drawn as a collision, and those of `marked` instructions stand out.
std::string BufferChart(const Module& module, const BufferPlan& plan,
                        const std::set<const Instruction*>& marked);

}  // namespace hlov
