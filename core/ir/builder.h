#pragma once

#include "hlov/core/ir/module.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {

// Appends instructions to a computation and infers their shapes. A misuse does not stop it: the
// first one is kept in status(), and the verifier rejects the module too.
class Builder {
 public:
  explicit Builder(Computation& computation) : computation_(&computation) {}

  Computation& computation() const { return *computation_; }
  const absl::Status& status() const { return status_; }

  Instruction* Op(Opcode opcode, InstructionList operands, Attributes attributes = {},
                  std::vector<Computation*> callees = {});
  // For ops whose shape or layout does not follow from their operands.
  Instruction* Op(Opcode opcode, const Shape& shape, InstructionList operands,
                  Attributes attributes = {}, std::vector<Computation*> callees = {});

  // Takes the next parameter number.
  Instruction* Parameter(const Shape& shape, std::string name = "");
  Instruction* Constant(const Literal& value);
  Instruction* Scalar(ElementType type, double value) {
    return Constant(Literal::OfNumber(type, value));
  }
  Instruction* Tuple(InstructionList elements) { return Op(Opcode::kTuple, std::move(elements)); }
  // Takes the operand of a tuple instruction directly.
  Instruction* Element(Instruction* tuple, int64_t index);
  // The array or token at one leaf of a value.
  Instruction* Leaf(Instruction* value, int leaf);
  // A value of the same structure as `shape`, from its leaves.
  Instruction* Assemble(const Shape& shape, absl::Span<Instruction* const> leaves);

  Instruction* Broadcast(Instruction* operand, const Shape& shape, IntList dimensions = {});
  Instruction* Compare(Direction direction, Instruction* lhs, Instruction* rhs);
  // These two return the operand itself when there is nothing to do.
  Instruction* Convert(Instruction* operand, ElementType type);
  Instruction* Reshape(Instruction* operand, IntSpan dimensions);
  Instruction* Slice(Instruction* operand, IntSpan starts, IntSpan sizes);

 private:
  Computation* computation_;
  absl::Status status_;
};

}  // namespace hlov
