#pragma once

#include <string>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// Makes the module safe in place, in every order that its edges allow, with as few copies as it
// can. It prefers a control edge to a copy, and removes copies that are not needed. A second run
// changes nothing.
bool InsertCopies(Module& module);

struct CopyExplanation {
  std::string computation;
  std::string copy;
  int64_t bytes;
  // Which two values would collide without it.
  std::string reason;
};

// One entry for each copy of an array outside fusions, in a module that is safe in place.
std::vector<CopyExplanation> ExplainCopies(const Module& module);

}  // namespace hlov
