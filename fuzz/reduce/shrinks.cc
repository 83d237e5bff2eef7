#include "hlov/fuzz/reduce/shrinks.h"

#include "hlov/oracles/compare/inputs.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool IsEntryRoot(const Instruction& op) { return &op == op.parent->module().entry()->root(); }
bool InEntry(const Instruction& op) { return op.parent == op.parent->module().entry(); }

void ReplaceUses(Instruction& op, Instruction* value) {
  Rewrite(*op.parent, [&](Instruction& each, Builder&) { return &each == &op ? value : nullptr; });
}

Instruction* Filled(Builder& builder, const Shape& shape, double number) {
  InstructionList leaves;
  for (const Shape& leaf : shape.leaves()) {
    Instruction* scalar =
        leaf.is_token() ? builder.Op(Opcode::kAfterAll, {}) : builder.Scalar(leaf.type(), number);
    leaves.push_back(leaf.rank() == 0 ? scalar : builder.Broadcast(scalar, leaf));
  }
  return builder.Assemble(shape, leaves);
}

// `kept` lists the old tuple elements that the new result is made of, if it is made of such.
void SetResult(Module& module, Instruction* root, IntSpan kept) {
  std::erase_if(module.input_output_aliases, [&](Alias& alias) {
    if (alias.output_path.empty() || !Contains(kept, alias.output_path[0])) return true;
    alias.output_path[0] = PositionOf(kept, alias.output_path[0]);
    return false;
  });
  if (auto& layout = module.declared_entry_layout) {
    std::vector<Shape> elements;
    for (const int64_t i : kept) elements.push_back(layout->result.element(i));
    layout->result = kept.empty() ? root->shape : Shape::Tuple(elements);
  }
  module.entry()->set_root(root);
}

bool KeepOutputs(Specimen& specimen, Instruction& root, int64_t way) {
  const int64_t count = root.operand_count();
  const IntList kept = way < count ? IntList{way} : OtherDimensions(count, {way - count});
  InstructionList outputs;
  for (const int64_t i : kept) outputs.push_back(root.operand(i));
  SetResult(specimen.module, Builder(*root.parent).Tuple(outputs), kept);
  return true;
}

bool ReturnEarly(Specimen& specimen, Instruction& op, int64_t) {
  SetResult(specimen.module, &op, {});
  return true;
}

bool Open(Specimen&, Instruction& op, int64_t way) {
  Builder builder(*op.parent);
  if (op.Is(Opcode::kWhile) && way == 0) return false;
  ReplaceUses(
      op, Inline(builder, *op.callees[way],
                 op.Is(Opcode::kConditional) ? InstructionList{op.operand(way + 1)} : op.operands));
  return true;
}

// Skips the instruction, or everything between it and an operand's operand.
bool Bypass(Specimen&, Instruction& op, int64_t way) {
  Instruction* operand = op.operand(way / 3);
  if (op.Is(Opcode::kGetTupleElement) && operand->Is(Opcode::kTuple) && way == 0)
    operand = operand->operand(op[attr::kIndex]);
  if (way % 3 > operand->operand_count()) return false;
  if (way % 3 > 0) operand = operand->operand(way % 3 - 1);
  if (!operand->shape.Compatible(op.shape)) return false;
  ReplaceUses(op, operand);
  return true;
}

bool MakeParameter(Specimen& specimen, Instruction& op, int64_t) {
  Random random(op.index);
  if (specimen.inputs)
    specimen.inputs->push_back(RandomLiteral(op.shape, ValueRange::kModerate, random));
  if (auto& layout = specimen.module.declared_entry_layout) layout->parameters.push_back(op.shape);
  ReplaceUses(op, Builder(*op.parent).Parameter(op.shape, "argument"));
  return true;
}

bool MakeConstant(Specimen&, Instruction& op, int64_t way) {
  Builder builder(*op.parent);
  ReplaceUses(op, Filled(builder, op.shape, static_cast<double>(way)));
  return true;
}

// An earlier value of the same shape: what comes into the computation is the likeliest to do.
bool UseEarlierValue(Specimen&, Instruction& op, int64_t way) {
  for (Instruction* earlier : op.parent->instructions()) {
    if (earlier == &op) break;
    if (!earlier->shape.Compatible(op.shape) || way-- > 0) continue;
    ReplaceUses(op, earlier);
    return true;
  }
  return false;
}

// Takes one element out of a tuple-shaped value. Whoever read it gets ones instead.
bool Narrow(Instruction& tuple, int64_t slot) {
  Computation& computation = *tuple.parent;
  const Users users(computation);
  if (&tuple == computation.root() || absl::c_any_of(users[&tuple], [](const Instruction* user) {
        return !user->Is(Opcode::kGetTupleElement);
      })) {
    return false;
  }
  std::vector<Shape> elements = tuple.shape.elements();
  elements.erase(elements.begin() + slot);
  tuple.shape = Shape::Tuple(elements);
  Rewrite(computation, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kGetTupleElement) || op.operand(0) != &tuple || op[attr::kIndex] < slot)
      return nullptr;
    if (op[attr::kIndex] == slot) return Filled(builder, op.shape, 1);
    op.attributes.Set({attr::kIndex, op[attr::kIndex] - 1});
    return nullptr;
  });
  return true;
}

Instruction* Without(Instruction* tuple, int64_t slot) {
  Builder builder(*tuple->parent);
  InstructionList elements;
  for (const int64_t i : OtherDimensions(tuple->shape.tuple_size(), {slot}))
    elements.push_back(builder.Element(tuple, i));
  return builder.Tuple(elements);
}

bool DropResult(Specimen& specimen, Instruction& op, int64_t slot) {
  for (Computation*& callee : op.callees) {
    callee = specimen.module.CloneComputation(*callee);
    const bool loop = op.Is(Opcode::kWhile);
    if (!loop || callee == op.body()) callee->set_root(Without(callee->root(), slot));
    if (!callee->Sort() || (loop && !Narrow(*callee->parameter(0), slot))) return false;
  }
  if (op.Is(Opcode::kWhile)) op.operands[0] = Without(op.operand(0), slot);
  return op.parent->Sort() && Narrow(op, slot);
}

bool DropBranchInput(Specimen& specimen, Instruction& op, int64_t way) {
  const int64_t branch = way % std::ssize(op.callees);
  const int64_t slot = way / std::ssize(op.callees);
  if (slot >= op.operand_shape(branch + 1).tuple_size()) return false;
  op.operands[branch + 1] = Without(op.operand(branch + 1), slot);
  op.callees[branch] = specimen.module.CloneComputation(*op.callees[branch]);
  return Narrow(*op.callees[branch]->parameter(0), slot);
}

bool Undecorate(Specimen&, Instruction& op, int64_t way) {
  if (way == 0) op.control_predecessors.clear();
  if (way == 1) op.shape = op.shape.WithRowMajorLayouts();
  if (way == 2) {
    op.attributes.Erase(attr::kMetadata.name);
    op.attributes.Erase(attr::kBackendConfig.name);
  }
  return true;
}

bool SimplifyHeader(Specimen& specimen, Instruction&, int64_t way) {
  Module& module = specimen.module;
  if (way == 0) module.declared_entry_layout.reset();
  if (way == 1) module.source_tables.clear();
  if (way >= 2) module.input_output_aliases.erase(module.input_output_aliases.begin() + way - 2);
  return true;
}

Literal Cropped(const Literal& value, const Shape& shape) {
  Literal cropped(shape);
  int64_t next = 0;
  if (shape.is_array())
    ForEachIndex(shape.dimensions(), [&](const IntList& index) {
      cropped.CopyElement(next++, value, RowMajorOffset(index, value.shape().dimensions()));
    });
  return cropped;
}

// Makes every dimension of the size of one of this op's smaller, all through the module.
constexpr int64_t kSmallerSizes = 3;
bool ShrinkDimension(Specimen& specimen, Instruction& op, int64_t way) {
  const int64_t from = op.shape.dimension(way / kSmallerSizes);
  const int64_t to = way % kSmallerSizes < 2 ? way % kSmallerSizes + 1 : from / 2;
  if (to >= from || to == 0) return false;
  const auto resized = [&](IntList sizes) { return absl::c_replace(sizes, from, to), sizes; };
  const auto reshaped = [&](const Shape& shape) {
    return shape.MapLeaves([&](const Shape& leaf, int) {
      return Shape::Array(leaf.type(), resized(leaf.dimensions()),
                          leaf.has_layout() ? std::optional(leaf.minor_to_major()) : std::nullopt,
                          leaf.extras());
    });
  };
  const auto crop = [&](Leaves& values) {
    for (Literal& value : values) value = Cropped(value, reshaped(value.shape()));
  };
  for (const auto& computation : specimen.module.computations()) {
    for (Instruction* each : computation->instructions()) {
      each->shape = reshaped(each->shape);
      crop(each->literals);
      for (const auto key : {attr::kDynamicSliceSizes, attr::kSliceSizes}) {
        if (each->attributes.Find(key)) each->attributes.Set({key, resized((*each)[key])});
      }
      if (each->attributes.Find(attr::kOutfeedShape))
        each->attributes.Set({attr::kOutfeedShape, reshaped((*each)[attr::kOutfeedShape])});
      SliceBounds bounds = (*each)[attr::kSlice];
      for (int64_t d = 0; d < std::ssize(bounds) && each->Is(Opcode::kSlice); ++d) {
        const int64_t extent =
            std::max<int64_t>(0, (each->shape.dimension(d) - 1) * bounds[d].stride + 1);
        bounds[d].start = std::min(bounds[d].start, each->operand_shape(0).dimension(d) - extent);
        bounds[d].limit = bounds[d].start + extent;
        each->attributes.Set({attr::kSlice, bounds});
      }
    }
  }
  if (specimen.inputs) crop(*specimen.inputs);
  if (auto& layout = specimen.module.declared_entry_layout)
    layout = {reshaped(Shape::Tuple(layout->parameters)).elements(), reshaped(layout->result)};
  return true;
}

bool Replaceable(const Instruction& op) {
  return !op.Is(Opcode::kParameter) && op.shape.is_plain();
}
int64_t If(bool applies, int64_t ways = 1) { return applies ? ways : 0; }
bool IsControl(const Instruction& op) { return Family(op.opcode) == OpFamily::kControl; }

constexpr Shrink kShrinks[] = {
    {[](const Instruction& op) {
       return If(IsEntryRoot(op) && op.Is(Opcode::kTuple) && op.operand_count() > 1,
                 2L * op.operand_count());
     },
     KeepOutputs},
    {[](const Instruction& op) {
       return If(InEntry(op) && !IsEntryRoot(op) && !op.operands.empty());
     },
     ReturnEarly},
    {[](const Instruction& op) { return If(IsControl(op), std::ssize(op.callees)); }, Open},
    {[](const Instruction& op) {
       return If(InEntry(op) && Replaceable(op) && op.shape.is_array() && !op.operands.empty());
     },
     MakeParameter},
    {[](const Instruction& op) { return If(Replaceable(op) && !op.operands.empty(), 2); },
     UseEarlierValue},
    {[](const Instruction& op) { return 3L * op.operand_count(); }, Bypass},
    {[](const Instruction& op) {
       return If(Replaceable(op) && !op.Is(Opcode::kConstant) && !op.Is(Opcode::kTuple), 2);
     },
     MakeConstant},
    {[](const Instruction& op) {
       return If(IsControl(op) && op.shape.is_plain(), op.shape.tuple_size());
     },
     DropResult},
    {[](const Instruction& op) {
       return op.Is(Opcode::kConditional)
                  ? std::ssize(op.callees) * op.operand_shape(1).tuple_size()
                  : 0;
     },
     DropBranchInput},
    {[](const Instruction&) { return 3L; }, Undecorate},
    {[](const Instruction& op) {
       return If(IsEntryRoot(op), 2 + std::ssize(op.parent->module().input_output_aliases));
     },
     SimplifyHeader},
    {[](const Instruction& op) {
       return If(op.shape.is_array() && op.shape.is_plain(), kSmallerSizes * op.shape.rank());
     },
     ShrinkDimension},
};

void DropUnusedParameters(Specimen& specimen) {
  Module& module = specimen.module;
  Computation& entry = *module.entry();
  const Users users(entry);
  const std::vector<bool> pinned = HasControlEdges(entry);
  const auto unused = [&](const Instruction& op) {
    return op.Is(Opcode::kParameter) && users[&op].empty() && !pinned[op.index] &&
           &op != entry.root() &&
           absl::c_none_of(module.input_output_aliases, [&](const Alias& alias) {
             return alias.operand == op.parameter_number;
           });
  };
  IntList kept;
  Leaves inputs;
  int first_leaf = 0;
  for (const Instruction* parameter : entry.parameters()) {
    const int first = std::exchange(first_leaf, first_leaf + parameter->shape.leaf_count());
    if (unused(*parameter)) continue;
    kept.push_back(parameter->parameter_number);
    if (specimen.inputs)
      inputs.insert(inputs.end(), specimen.inputs->begin() + first,
                    specimen.inputs->begin() + first_leaf);
  }
  entry.RemoveIf(unused);
  for (Alias& alias : module.input_output_aliases) alias.operand = PositionOf(kept, alias.operand);
  if (specimen.inputs) specimen.inputs = inputs;
  if (auto& layout = module.declared_entry_layout) {
    for (size_t i = 0; i < kept.size(); ++i) layout->parameters[i] = layout->parameters[kept[i]];
    layout->parameters.resize(kept.size());
  }
}

}  // namespace

absl::Span<const Shrink> AllShrinks() { return kShrinks; }

void Tidy(Specimen& specimen) {
  const Effects effects(specimen.module);
  for (Computation* computation : specimen.module.PostOrder())
    RemoveDeadInstructions(*computation, effects);
  specimen.module.RemoveUnusedComputations();
  DropUnusedParameters(specimen);
}

}  // namespace hlov
