// Parts of a page that outside programs make. Where the program is missing, a note says so.
#pragma once

#include <set>
#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

// By `diff`, with that many lines of context.
std::string DiffFigure(const std::string& before, const std::string& after, int context);

// By Graphviz's `dot`. Of a large module it shows what is near the marked instructions, or else
// near the root.
std::string GraphFigure(const Module& module, const std::set<const Instruction*>& marked);

}  // namespace hlov
