#include "hlov/oracles/memory/footprint.h"

#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {
namespace {

ArrayPart ElementOfOperand(const Instruction& op, int operand, IntSpan index) {
  return {.position = {op.operand(operand), 0},
          .offset = RowMajorOffset(index, op.operand_shape(operand).dimensions())};
}

bool KeepsElementWidth(const Instruction& op) {
  return BitWidth(op.shape.type()) == BitWidth(op.operand_shape(0).type());
}

// True if each element of the result needs only the operands' elements at its own index.
bool ReadsAtOwnIndex(const Instruction& op) {
  if (op.Is(Opcode::kCopy)) return op.shape.is_array();
  if (op.Is(Opcode::kBitcastConvert)) return KeepsElementWidth(op);
  return IsElementwise(op.opcode) || op.Is(Opcode::kMap);
}

// The operands of a movement that hold start indices.
absl::Span<Instruction* const> IndexOperands(const Instruction& op) {
  const absl::Span<Instruction* const> operands = op.operands;
  if (op.Is(Opcode::kDynamicSlice) || op.Is(Opcode::kGather)) return operands.subspan(1);
  if (op.Is(Opcode::kDynamicUpdateSlice)) return operands.subspan(2);
  return {};
}

void AppendInputsOfReduce(const Instruction& reduce, IntSpan index,
                          std::vector<ArrayPart>& inputs) {
  const Shape& input = reduce.operand_shape(0);
  const IntList& reduced = reduce[attr::kDimensions];
  const IntList kept = OtherDimensions(input.rank(), reduced);
  const int count = VariadicCount(reduce);
  ForEachIndex(Pick(input.dimensions(), reduced), [&](const IntList& step) {
    const IntList at = AssembleIndex(input.rank(), {{kept, index}, {reduced, step}});
    for (int i = 0; i < count; ++i) inputs.push_back(ElementOfOperand(reduce, i, at));
  });
  const auto initial_values = absl::MakeConstSpan(reduce.operands).subspan(count);
  AppendWholeArrays(initial_values, inputs);
}

}  // namespace

void AppendWholeArrays(absl::Span<Instruction* const> instructions, std::vector<ArrayPart>& parts) {
  for (Instruction* instruction : instructions) {
    for (int leaf = 0; leaf < instruction->shape.leaf_count(); ++leaf) {
      parts.push_back({.position = {instruction, leaf}});
    }
  }
}

Footprint::Footprint(Instruction& op, absl::Span<const Literal> operands, Evaluator& evaluator)
    : op_(op) {
  if (op.Is(Opcode::kFusion)) {
    fused_values_ = evaluator.EvaluateAll(*op.callee(), operands);
  } else {
    operands_.assign(operands.begin(), operands.end());
  }
}

Leaves Footprint::OperandValues(const Instruction& user) const {
  if (&user == &op_) return operands_;
  Leaves values;
  for (const Instruction* operand : user.operands) {
    absl::c_copy(fused_values_[operand->index], std::back_inserter(values));
  }
  return values;
}

std::vector<ArrayPart> Footprint::Trace(std::vector<ArrayPart> wanted) const {
  std::vector<ArrayPart> reads;
  absl::flat_hash_set<ArrayPart> seen;
  while (!wanted.empty()) {
    const ArrayPart part = wanted.back();
    wanted.pop_back();
    if (part.position.shape().byte_size() == 0) continue;
    const bool is_new = seen.insert(part).second;
    if (!is_new) continue;

    const Instruction& producer = *part.position.instruction;
    const bool is_operand = &producer != &op_ && producer.parent == op_.parent;
    if (is_operand) {
      reads.push_back(part);
    } else if (producer.Is(Opcode::kParameter)) {
      const Position argument{op_.operand(producer.parameter_number), part.position.leaf};
      reads.push_back({.position = argument, .offset = part.offset});
    } else {
      AppendInputs(part, wanted);
    }
  }
  return reads;
}

void Footprint::AppendInputs(const ArrayPart& part, std::vector<ArrayPart>& inputs) const {
  const Instruction& op = *part.position.instruction;
  if (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement)) {
    inputs.push_back({.position = ForwardedLeaves(op)[part.position.leaf], .offset = part.offset});
  } else if (part.offset) {
    const IntList index = RowMajorIndex(*part.offset, part.position.shape().dimensions());
    AppendInputsOfElement(op, index, inputs);
  } else if (Family(op.opcode) == OpFamily::kMovement) {
    // All of a slice, say, is not all of its operand, so each element is traced.
    for (int64_t offset = 0; offset < op.shape.element_count(); ++offset) {
      inputs.push_back({.position = part.position, .offset = offset});
    }
  } else {
    AppendWholeArrays(op.operands, inputs);
  }
}

void Footprint::AppendInputsOfElement(const Instruction& op, IntSpan index,
                                      std::vector<ArrayPart>& inputs) const {
  if (ReadsAtOwnIndex(op)) {
    for (int i = 0; i < op.operand_count(); ++i) {
      // A scalar operand stands for every index.
      inputs.push_back(ElementOfOperand(op, i, index.first(op.operand_shape(i).rank())));
    }
  } else if (op.Is(Opcode::kBitcast) && KeepsElementWidth(op)) {
    const IntList source = IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index));
    inputs.push_back(ElementOfOperand(op, /*operand=*/0, source));
  } else if (Family(op.opcode) == OpFamily::kMovement) {
    const OperandElement source = SourceOf(op, OperandValues(op), index);
    inputs.push_back(ElementOfOperand(op, source.operand, source.index));
    AppendWholeArrays(IndexOperands(op), inputs);
  } else if (op.Is(Opcode::kReduce)) {
    AppendInputsOfReduce(op, index, inputs);
  } else {
    AppendWholeArrays(op.operands, inputs);
  }
}

}  // namespace hlov
