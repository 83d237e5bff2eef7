// The first half of planning fusions: which instructions are computed where they are read, and
// which are written to memory by a kernel of their own. fusion_planner.h has an example.
#pragma once

#include "hlov/passes/fusion/access_table.h"
#include "hlov/passes/fusion/fusion_rules.h"

namespace hlov {

// A place in the code of a kernel where an instruction's element is needed.
struct KernelUse {
  // The index of the kernel's root.
  int kernel = 0;
  AccessId access = AccessTable::kOwnIndex;
  // How often that code runs.
  double evaluations = 0;
  // How many instructions lie between the root and here.
  int depth = 0;
  // All of those are elementwise.
  bool is_elementwise = true;
  // One of them is a tiled product, which reads this as it packs an operand.
  bool is_packed = false;
};

struct InliningDecision {
  std::vector<KernelUse> kernel_uses;
  // The indices of the users that need it in memory. The size of the computation stands for the
  // caller, which reads the root.
  std::vector<int> memory_users;
  // It is computed again at each of `kernel_uses`. Otherwise they load it.
  bool inlined = false;
  // If it is the root of a kernel: itself, and all that is inlined there, perhaps more than once.
  std::vector<Instruction*> members;
  // One of those is a tiled product. A kernel can have no second one.
  bool has_product = false;
};

// By the index of the instruction.
std::vector<InliningDecision> DecideInlining(const FusionRules& rules);

}  // namespace hlov
