// The rules of the algebraic simplifier. Each gives the same bits as the op that it replaces.
#pragma once

#include "hlov/core/ir/builder.h"

namespace hlov {

struct AlgebraicRule {
  absl::string_view name;
  // The rule is offered only ops of this family whose shapes are plain.
  OpFamily family;
  // Gives the instruction that is to stand for `op`, or null, and then it has added nothing.
  Instruction* (*apply)(const Instruction& op, Builder& builder);

  bool IsFor(const Instruction& op) const {
    return Family(op.opcode) == family && HasPlainShapes(op);
  }
};

// In the order in which they are tried. The first that applies to an op wins.
absl::Span<const AlgebraicRule> AlgebraicRules();

}  // namespace hlov
