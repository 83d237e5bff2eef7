#include "hlov/oracles/meaning/replacement.h"

#include "hlov/core/ir/shape_inference.h"

namespace hlov {

bool Replacement::Commit(Instruction* value) {
  const auto added = [&] {
    return absl::MakeConstSpan(computation().instructions()).subspan(first_new_);
  };
  const auto is_well_typed = [](const Instruction* op) {
    const absl::StatusOr<Shape> inferred = InferShape(*op);
    return inferred.ok() && inferred->Compatible(op->shape);
  };
  if (!value || !value->shape.Compatible(op_.shape) || !absl::c_all_of(added(), is_well_typed)) {
    computation().RemoveIf([&](const Instruction& op) { return op.index >= first_new_; });
    return false;
  }

  InstructionList operands = {value};
  if (op_.shape.is_tuple()) {
    operands.clear();
    for (int64_t i = 0; i < op_.shape.tuple_size(); ++i) operands.push_back(Element(value, i));
  }
  Attributes source;
  if (!op_[attr::kMetadata].empty()) source.Set({attr::kMetadata, op_[attr::kMetadata]});
  for (Instruction* op : added()) {
    op->name = absl::StrCat(op_.name, "_part", op->index - first_new_);
    op->line = op_.line;
    op->column = op_.column;
    for (const Attributes::Entry& entry : source.entries()) op->attributes.Set(entry);
    const bool may_have_effects =
        Family(op->opcode) == OpFamily::kEffect || Family(op->opcode) == OpFamily::kControl;
    if (may_have_effects) {
      op->control_predecessors = op_.control_predecessors;
      op_.control_predecessors = {op};
    }
  }
  op_.opcode = op_.shape.is_tuple() ? Opcode::kTuple : Opcode::kCopy;
  op_.operands = std::move(operands);
  op_.attributes = std::move(source);
  op_.callees.clear();
  return true;
}

}  // namespace hlov
