#pragma once

#include <string>

#include "hlov/core/ir/module.h"

namespace hlov {

// `program.py:8`, if the instruction's metadata says where JAX made it. A fusion has its root's.
std::string SourceLine(const Instruction& instruction);

}  // namespace hlov
