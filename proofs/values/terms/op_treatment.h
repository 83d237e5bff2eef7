// How the equivalence prover models each op. It dispatches on this, and `hlov ops` prints it.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

enum class OpTreatment : uint8_t {
  // The solver can put one element of the result in terms of elements of the operands.
  kByElement,
  // One element has a formula with a fold, a computed index or many ops in it.
  kByFormula,
  // An uninterpreted function of whole arrays: equal operands give equal results, and that is all.
  kFunction,
  // Its value is known.
  kConstant,
  // It hands its operands' terms on, each with the effects that it already followed.
  kForwarded,
  // It hands its first operand's terms on, ordered after everything that any operand follows.
  kBarrier,
  // Its callee is executed in its place.
  kInlined,
  // Each branch is executed, and the result is a choice between theirs.
  kChoice,
  // See induction.h.
  kInduction,
  // The other module must have the same op, with equal operands and in a compatible order.
  kEffect,
  // An effect if it declares one, and otherwise a function.
  kFunctionOrEffect,
};

// The most that the prover can know about an instruction with this opcode.
OpTreatment TreatmentOf(Opcode opcode);
// The same for one instruction, which falls back to a function or an effect if its attributes or
// shapes are beyond that. A function whose callee has effects or loops also runs as an effect.
OpTreatment TreatmentOf(const Instruction& op);

// The words for it in docs/ops.md.
absl::string_view Name(OpTreatment treatment);

// True if hlov knows all of the op's attributes, and the bytes of its operands and result.
bool IsFullyKnown(const Instruction& op);

}  // namespace hlov
