#pragma once

#include <set>
#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

// A graph for Graphviz, with a box for each computation. Instructions in `marked` stand out, and
// unless `only` is empty, those that are not in it are left out.
std::string DotText(const Module& module, const std::set<const Instruction*>& marked = {},
                    const std::set<const Instruction*>& only = {});

}  // namespace hlov
