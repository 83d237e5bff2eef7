#include "hlov/core/ir/builder.h"

#include "hlov/core/ir/shape_inference.h"

namespace hlov {

Instruction* Builder::Op(Opcode opcode, InstructionList operands, Attributes attributes,
                         std::vector<Computation*> callees) {
  Instruction* added = computation_->Add({.opcode = opcode,
                                          .operands = std::move(operands),
                                          .attributes = std::move(attributes),
                                          .callees = std::move(callees)});
  absl::StatusOr<Shape> shape = InferShape(*added);
  status_.Update(Prefixed(shape.status(), added->name, ": "));
  if (shape.ok()) added->shape = *std::move(shape);
  return added;
}

Instruction* Builder::Op(Opcode opcode, const Shape& shape, InstructionList operands,
                         Attributes attributes, std::vector<Computation*> callees) {
  Instruction* added = computation_->Add({.opcode = opcode,
                                          .shape = shape,
                                          .operands = std::move(operands),
                                          .attributes = std::move(attributes),
                                          .callees = std::move(callees)});
  status_.Update(Prefixed(InferShape(*added).status(), added->name, ": "));
  return added;
}

Instruction* Builder::Parameter(const Shape& shape, std::string name) {
  return computation_->Add({.opcode = Opcode::kParameter,
                            .shape = shape,
                            .name = std::move(name),
                            .parameter_number = std::ssize(computation_->parameters())});
}

Instruction* Builder::Constant(const Literal& value) {
  return computation_->Add(
      {.opcode = Opcode::kConstant, .shape = value.shape(), .literals = {value}});
}

Instruction* Builder::Element(Instruction* tuple, int64_t index) {
  // Going around a tuple that has control predecessors would lose their order.
  const bool can_bypass = tuple->Is(Opcode::kTuple) && tuple->control_predecessors.empty();
  if (can_bypass && index >= 0 && index < tuple->operand_count()) return tuple->operand(index);
  return Op(Opcode::kGetTupleElement, {tuple}, {{attr::kIndex, index}});
}

Instruction* Builder::Leaf(Instruction* value, int leaf) {
  for (const int64_t step : value->shape.PathToLeaf(leaf)) value = Element(value, step);
  return value;
}

Instruction* Builder::Assemble(const Shape& shape, absl::Span<Instruction* const> leaves) {
  if (!shape.is_tuple()) return leaves[0];
  InstructionList elements;
  for (int64_t i = 0; i < shape.tuple_size(); ++i) {
    elements.push_back(Assemble(shape.element(i), leaves.subspan(shape.first_leaf(i))));
  }
  return Tuple(std::move(elements));
}

Instruction* Builder::Broadcast(Instruction* operand, const Shape& shape, IntList dimensions) {
  return Op(Opcode::kBroadcast, shape.WithType(operand->shape.type()), {operand},
            {{attr::kDimensions, std::move(dimensions)}});
}

Instruction* Builder::Compare(Direction direction, Instruction* lhs, Instruction* rhs) {
  return Op(Opcode::kCompare, {lhs, rhs}, {{attr::kDirection, direction}});
}

Instruction* Builder::Convert(Instruction* operand, ElementType type) {
  if (operand->shape.type() == type) return operand;
  return Op(Opcode::kConvert, operand->shape.WithType(type), {operand});
}

Instruction* Builder::Reshape(Instruction* operand, IntSpan dimensions) {
  if (IntSpan(operand->shape.dimensions()) == dimensions) return operand;
  return Op(Opcode::kReshape, Shape::Array(operand->shape.type(), dimensions), {operand});
}

Instruction* Builder::Slice(Instruction* operand, IntSpan starts, IntSpan sizes) {
  SliceBounds bounds;
  for (size_t i = 0; i < sizes.size(); ++i) {
    bounds.push_back({.start = starts[i], .limit = starts[i] + sizes[i]});
  }
  return Op(Opcode::kSlice, {operand}, {{attr::kSlice, std::move(bounds)}});
}

}  // namespace hlov
