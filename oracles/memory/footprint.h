// Which elements of its operands an instruction reads to compute some element of its result.
#pragma once

#include <optional>

#include "hlov/oracles/interpreter/interpreter.h"

namespace hlov {

// One element of a position, or all of them.
struct ArrayPart {
  Position position;
  // Row-major. None for the whole array.
  std::optional<int64_t> offset;

  bool operator==(const ArrayPart&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const ArrayPart& part) {
    return H::combine(std::move(state), part.position, part.offset);
  }
};

// Appends every leaf of these instructions, whole.
void AppendWholeArrays(absl::Span<Instruction* const> instructions, std::vector<ArrayPart>& parts);

// For one instruction with given operand values. If it is a fusion, elements are traced through the
// fused computation. A footprint may be larger than what is really read, and is never smaller.
class Footprint {
 public:
  // `operands` are the leaves of all operands.
  Footprint(Instruction& op, absl::Span<const Literal> operands, Evaluator& evaluator);

  // The values of the operands of the instruction itself, or of one that is fused in it.
  Leaves OperandValues(const Instruction& user) const;

  // The parts of the instruction's operands that it takes to compute `wanted`.
  std::vector<ArrayPart> Trace(std::vector<ArrayPart> wanted) const;

 private:
  // One step back, to the operands of the instruction that computes the part.
  void AppendInputs(const ArrayPart& part, std::vector<ArrayPart>& inputs) const;
  void AppendInputsOfElement(const Instruction& op, IntSpan index,
                             std::vector<ArrayPart>& inputs) const;

  Instruction& op_;
  // The first is for a fusion, by instruction index, and the second for any other op.
  std::vector<Leaves> fused_values_;
  Leaves operands_;
};

}  // namespace hlov
