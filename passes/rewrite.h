// Edits that several passes share. All of them keep the layout that a bitcast sees in its operand.
#pragma once

#include <map>

#include "hlov/core/ir/builder.h"
#include "hlov/passes/pass.h"

namespace hlov {

// Gives the instruction that is to stand for `op`, or null to keep it.
using RewriteRule = absl::FunctionRef<Instruction*(Instruction& op, Builder& builder)>;

// Offers each instruction to `rule`, in order and with its operands already rewritten. A replaced
// instruction goes even if it has effects, and its control edges pass to its users and successors.
// Whatever is dead afterwards goes too.
bool Rewrite(Computation& computation, RewriteRule rule);
// The same over every computation, callees first.
bool Rewrite(Module& module, RewriteRule rule);

// Removes the instructions whose values reach neither the root nor an effect, keeping the order
// that control edges through them imposed. Also puts the rest back in order.
bool RemoveDeadInstructions(Computation& computation, const Effects& effects);

// If the user is a bitcast and `value` has another layout, a copy goes between them.
void SetOperand(Instruction& user, int operand, Instruction* value);
// The entry's result keeps the layout that it had.
void SetRoot(Computation& computation, Instruction* root);

// Adds a copy of `op` with other operands, and without control edges.
Instruction* CloneInto(Builder& builder, const Instruction& op, const InstructionList& operands);
// Adds a copy of all of `callee`, and gives its result.
Instruction* Inline(Builder& builder, const Computation& callee, const InstructionList& arguments);

// Where a cone of operands ends, and what its copy reads in place of the instructions there.
struct ConeInputs {
  // Must hold for each parameter that the cone reaches.
  absl::FunctionRef<bool(const Instruction& op)> is_input;
  // Called once for each input that the cone reaches, in the order of their computation.
  absl::FunctionRef<Instruction*(const Instruction& input)> value_of;
};

// Adds copies of `outputs` and of all that they are computed from, back to the inputs, and gives
// the copies of `outputs`. Those must be in one computation, which is in order and is not the
// builder's. Control edges are neither followed nor copied.
InstructionList CloneCone(Builder& builder, absl::Span<Instruction* const> outputs,
                          const ConeInputs& inputs);

// The same value with some leaves replaced. Only the tuples on the way to those are rebuilt.
Instruction* ReplaceLeaves(Builder& builder, Instruction* value,
                           const std::map<int, Instruction*>& leaves);

// By index: true for an instruction at either end of a control edge.
std::vector<bool> HasControlEdges(const Computation& computation);

}  // namespace hlov
