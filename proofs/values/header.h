// The parts of a module's header that hlov keeps as text.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

// Describes an attribute in which the headers differ, unless it is known to have no meaning.
std::optional<std::string> FindHeaderChange(const Module& before, const Module& after);

}  // namespace hlov
