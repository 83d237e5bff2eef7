#include "hlov/proofs/values/regions/region_writer.h"

namespace hlov {
namespace {

Attributes WithoutAnnotations(const Instruction& op) {
  Attributes attributes;
  for (const Attributes::Entry& entry : op.attributes.entries()) {
    if (!IsAnnotation(entry.name)) attributes.Set(entry);
  }
  // A region's inputs are free, so a trip count need not hold in it.
  if (op.Is(Opcode::kWhile) || op.Is(Opcode::kFusion)) attributes.Erase(attr::kBackendConfig.name);
  return attributes;
}

}  // namespace

RegionWriter::RegionWriter(Module& module, RegionNames names)
    : module_(module), builder_(*module.AddNamedComputation("region")), names_(names) {
  module.set_entry(&builder_.computation());
}

void RegionWriter::AddInput(const Term& term, const Instruction* producer) {
  Instruction* parameter = builder_.Parameter(term.shape);
  if (producer) AdoptNameAndSource(*producer, *parameter);
  values_[&term] = parameter;
}

void RegionWriter::AddTerm(const Term& term, const Terms& operands) {
  InstructionList leaves;
  for (const Term* operand : operands) leaves.push_back(values_.at(operand));
  values_[&term] = WriteTerm(term, leaves);
}

void RegionWriter::SetRoot(const Term& term) { builder_.computation().set_root(values_.at(&term)); }

Instruction* RegionWriter::WriteTerm(const Term& term, const InstructionList& leaves) {
  if (term.leaf) return builder_.Leaf(leaves[0], *term.leaf);
  if (term.shape.is_token()) return builder_.Op(Opcode::kAfterAll, {});
  if (term.kind == Term::Kind::kConstant)
    return builder_.Constant(term.value.Reinterpreted(term.shape));
  if (term.op->Is(Opcode::kConditional)) return WriteChoice(leaves);
  return WriteOp(*term.op, leaves);
}

// As a chain of selects. A true pred takes the first of two branches, and an integer out of range
// takes the last branch.
Instruction* RegionWriter::WriteChoice(const InstructionList& selector_and_branches) {
  Instruction* selector = selector_and_branches[0];
  const auto branches = absl::MakeConstSpan(selector_and_branches).subspan(1);
  Instruction* chosen = branches.back();
  for (int branch = static_cast<int>(branches.size()) - 2; branch >= 0; --branch) {
    Instruction* is_taken = selector;
    if (!IsPred(selector->shape.type())) {
      Instruction* number = builder_.Scalar(ElementType::kS32, branch);
      is_taken = builder_.Compare(Direction::kEq, selector, number);
    }
    is_taken = builder_.Broadcast(is_taken, chosen->shape.WithType(ElementType::kPred));
    chosen = builder_.Op(Opcode::kSelect, {is_taken, branches[branch], chosen});
  }
  return chosen;
}

Instruction* RegionWriter::WriteOp(const Instruction& op, const InstructionList& leaves) {
  InstructionList operands;
  absl::Span<Instruction* const> remaining = leaves;
  for (const Instruction* operand : op.operands) {
    const int count = operand->shape.leaf_count();
    operands.push_back(builder_.Assemble(operand->shape, remaining.first(count)));
    remaining.remove_prefix(count);
  }
  // Terms have no layouts, so an op that sees them gets its own back.
  const bool sees_layouts = op.Is(Opcode::kBitcast) || op.Is(Opcode::kCustomCall);
  if (op.Is(Opcode::kBitcast))
    operands[0] = builder_.Op(Opcode::kCopy, op.operand_shape(0), operands);
  const Shape shape = sees_layouts ? op.shape : op.shape.WithRowMajorLayouts();

  std::vector<Computation*> callees;
  for (const Computation* callee : op.callees) callees.push_back(Import(*callee));
  Instruction* written = builder_.Op(op.opcode, shape, operands, WithoutAnnotations(op), callees);
  written->callee_attribute = op.callee_attribute;
  AdoptNameAndSource(op, *written);
  return written;
}

Computation* RegionWriter::Import(const Computation& original) {
  if (const auto known = imported_.find(&original); known != imported_.end()) return known->second;
  Computation* copy = module_.AddComputation("callee");
  for (const Instruction* op : original.instructions()) {
    Instruction clone = *op;
    clone.name.clear();
    clone.attributes = WithoutAnnotations(*op);
    clone.control_predecessors.clear();
    for (Instruction*& operand : clone.operands) operand = copy->instructions()[operand->index];
    for (Computation*& callee : clone.callees) callee = Import(*callee);
    AdoptNameAndSource(*op, *copy->Add(std::move(clone)));
  }
  copy->set_root(copy->instructions()[original.root()->index]);
  imported_[&original] = copy;
  return copy;
}

void RegionWriter::AdoptNameAndSource(const Instruction& source, Instruction& op) {
  if (names_ == RegionNames::kCanonical) return;
  // Metadata refers to its module's tables, and a region can hold only one set of them.
  const Module& origin = source.parent->module();
  if (module_.source_tables.empty()) module_.source_tables = origin.source_tables;
  if (!source[attr::kMetadata].empty() && module_.source_tables == origin.source_tables)
    op.attributes.Set({attr::kMetadata, source[attr::kMetadata]});
  if (op.parent->Find(source.name)) return;
  op.name = source.name;
  module_.ReserveName(op.name);
}

}  // namespace hlov
