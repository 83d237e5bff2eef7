#pragma once

#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

// The function symbol of an op: everything that decides what it computes, apart from its operands'
// values and its callees. Two ops with one name are taken to be the same function, so whatever is
// left out here must have no bearing on the result.
std::string FunctionName(const Instruction& op);

}  // namespace hlov
