#pragma once

#include <string>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// HLO text that hlov and XLA both read back as the same module.
std::string ModuleText(const Module& module);
std::string InstructionText(const Instruction& instruction);

// In the form of XLA's `*-buffer-assignment.txt`.
std::string PlanText(const Module& module, const BufferPlan& plan);

}  // namespace hlov
