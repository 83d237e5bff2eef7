#include "hlov/fuzz/reduce/shrinks.h"

#include "hlov/core/ir/devices.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

bool IsInEntry(const Instruction& op) { return op.parent == op.parent->module().entry(); }
bool IsEntryRoot(const Instruction& op) { return IsInEntry(op) && &op == op.parent->root(); }
bool IsControl(const Instruction& op) { return Family(op.opcode) == OpFamily::kControl; }
bool IsReplaceable(const Instruction& op) {
  return !op.Is(Opcode::kParameter) && op.shape.is_plain();
}

void ReplaceUses(Instruction& op, Instruction* value) {
  Rewrite(*op.parent, [&](Instruction& each, Builder&) { return &each == &op ? value : nullptr; });
}

// A value of any shape that has `number` in every element.
Instruction* Splat(Builder& builder, const Shape& shape, double number) {
  InstructionList leaves;
  for (const Shape& leaf : shape.leaves()) {
    Instruction* value =
        leaf.is_token() ? builder.Op(Opcode::kAfterAll, {}) : builder.Scalar(leaf.type(), number);
    if (leaf.rank() > 0) value = builder.Broadcast(value, leaf);
    leaves.push_back(value);
  }
  return builder.Assemble(shape, leaves);
}

// `kept` lists the old tuple elements that the new result is made of, if it is made of such. Those
// keep their aliases and declared layouts.
void SetResult(Module& module, Instruction* root, IntSpan kept) {
  Aliases aliases;
  for (Alias alias : module.input_output_aliases) {
    if (alias.output_path.empty() || !Contains(kept, alias.output_path[0])) continue;
    alias.output_path[0] = PositionOf(kept, alias.output_path[0]);
    aliases.push_back(std::move(alias));
  }
  module.input_output_aliases = std::move(aliases);
  if (module.declared_entry_layout) {
    Shape& result = module.declared_entry_layout->result;
    std::vector<Shape> elements;
    for (const int64_t i : kept) elements.push_back(result.element(i));
    result = kept.empty() ? root->shape : Shape::Tuple(elements);
  }
  module.entry()->set_root(root);
}

// ---- Keeps one output alone, for each output. Then drops one, for each output.

int64_t CountOutputSubsets(const Instruction& op) {
  if (!IsEntryRoot(op) || !op.Is(Opcode::kTuple) || op.operand_count() < 2) return 0;
  return int64_t{2} * op.operand_count();
}

bool KeepSomeOutputs(Specimen& specimen, Instruction& root, int64_t variant) {
  const int64_t count = root.operand_count();
  const IntList kept =
      variant < count ? IntList{variant} : OtherDimensions(count, {variant - count});
  InstructionList outputs;
  for (const int64_t i : kept) outputs.push_back(root.operand(i));
  SetResult(specimen.module, Builder(*root.parent).Tuple(outputs), kept);
  return true;
}

// ---- Makes an earlier instruction the result.

int64_t CountNewRoots(const Instruction& op) {
  return IsInEntry(op) && !IsEntryRoot(op) && !op.operands.empty() ? 1 : 0;
}

bool MakeRoot(Specimen& specimen, Instruction& op, int64_t) {
  SetResult(specimen.module, &op, /*kept=*/{});
  return true;
}

// ---- Replaces a call or fusion by its callee, a conditional by a branch, or a loop by one trip.

int64_t CountCallees(const Instruction& op) { return IsControl(op) ? std::ssize(op.callees) : 0; }

bool InlineCallee(Specimen&, Instruction& op, int64_t callee) {
  // The first callee of a loop is its condition.
  if (op.Is(Opcode::kWhile) && callee == 0) return false;
  InstructionList arguments = op.operands;
  if (op.Is(Opcode::kConditional)) arguments = {op.operand(callee + 1)};
  Builder builder(*op.parent);
  ReplaceUses(op, Inline(builder, *op.callees[callee], arguments));
  return true;
}

// ---- Replaces an array of the entry by a new parameter.

int64_t CountNewParameters(const Instruction& op) {
  // The op may be inside the shard_map, and a parameter is outside.
  if (HasShardMap(op.parent->module())) return 0;
  return IsInEntry(op) && IsReplaceable(op) && op.shape.is_array() && !op.operands.empty() ? 1 : 0;
}

bool ReplaceByParameter(Specimen& specimen, Instruction& op, int64_t) {
  Random random(op.index);
  if (specimen.inputs)
    specimen.inputs->push_back(RandomLiteral(WithDeviceAxis(op.shape, RunCount(specimen.module)),
                                             ValueRange::kModerate, random));
  std::optional<EntryLayout>& layout = specimen.module.declared_entry_layout;
  if (layout) layout->parameters.push_back(op.shape);
  ReplaceUses(op, Builder(*op.parent).Parameter(op.shape, "argument"));
  return true;
}

// ---- Replaces a value by the first or second of its shape in the computation. Those are the
// likeliest to be what comes in, which leaves everything in between dead.

int64_t CountEarlierValues(const Instruction& op) {
  return IsReplaceable(op) && !op.operands.empty() ? 2 : 0;
}

bool ReplaceByEarlierValue(Specimen&, Instruction& op, int64_t variant) {
  int64_t passed = 0;
  for (Instruction* earlier : absl::MakeConstSpan(op.parent->instructions()).first(op.index)) {
    if (!earlier->shape.Compatible(op.shape)) continue;
    if (passed == variant) {
      ReplaceUses(op, earlier);
      return true;
    }
    ++passed;
  }
  return false;
}

// ---- Replaces a value by one of its operands, or by the first or second operand of that.

constexpr int64_t kBypassesPerOperand = 3;

int64_t CountBypasses(const Instruction& op) { return kBypassesPerOperand * op.operand_count(); }

bool Bypass(Specimen&, Instruction& op, int64_t variant) {
  Instruction* value = op.operand(variant / kBypassesPerOperand);
  const int64_t further = variant % kBypassesPerOperand;
  if (further > value->operand_count()) return false;
  if (further > 0) {
    value = value->operand(further - 1);
  } else if (op.Is(Opcode::kGetTupleElement) && value->Is(Opcode::kTuple)) {
    value = value->operand(op[attr::kIndex]);
  }
  if (!value->shape.Compatible(op.shape)) return false;
  ReplaceUses(op, value);
  return true;
}

// ---- Replaces a value by zeros, or by ones.

int64_t CountConstants(const Instruction& op) {
  return IsReplaceable(op) && !op.Is(Opcode::kConstant) && !op.Is(Opcode::kTuple) ? 2 : 0;
}

bool ReplaceByConstant(Specimen&, Instruction& op, int64_t number) {
  Builder builder(*op.parent);
  ReplaceUses(op, Splat(builder, op.shape, static_cast<double>(number)));
  return true;
}

// ---- Drops a slot from a loop's state, or from the result of a conditional, call or fusion.

// Takes the slot out of the instruction's shape. Whoever read it gets ones instead. False if
// anything uses the tuple as a whole.
bool RemoveSlotFromUses(Instruction& tuple, int64_t slot) {
  Computation& computation = *tuple.parent;
  if (&tuple == computation.root()) return false;
  const Users users(computation);
  for (const Instruction* user : users[&tuple]) {
    if (!user->Is(Opcode::kGetTupleElement)) return false;
  }
  std::vector<Shape> elements = tuple.shape.elements();
  elements.erase(elements.begin() + slot);
  tuple.shape = Shape::Tuple(elements);
  Rewrite(computation, [&](Instruction& op, Builder& builder) -> Instruction* {
    if (!op.Is(Opcode::kGetTupleElement) || op.operand(0) != &tuple) return nullptr;
    const int64_t index = op[attr::kIndex];
    if (index == slot) return Splat(builder, op.shape, 1);
    if (index > slot) op.attributes.Set({attr::kIndex, index - 1});
    return nullptr;
  });
  return true;
}

Instruction* TupleWithoutSlot(Instruction* tuple, int64_t slot) {
  Builder builder(*tuple->parent);
  InstructionList elements;
  for (const int64_t i : OtherDimensions(tuple->shape.tuple_size(), {slot}))
    elements.push_back(builder.Element(tuple, i));
  return builder.Tuple(elements);
}

int64_t CountResultSlots(const Instruction& op) {
  return IsControl(op) && op.shape.is_plain() ? op.shape.tuple_size() : 0;
}

bool DropResultSlot(Specimen& specimen, Instruction& op, int64_t slot) {
  const bool is_loop = op.Is(Opcode::kWhile);
  for (Computation*& callee : op.callees) {
    // Other instructions may call it too.
    callee = specimen.module.CloneComputation(*callee);
    const bool is_condition = is_loop && callee != op.body();
    if (!is_condition) callee->set_root(TupleWithoutSlot(callee->root(), slot));
    if (!callee->Sort()) return false;
    if (is_loop && !RemoveSlotFromUses(*callee->parameter(0), slot)) return false;
  }
  if (is_loop) op.operands[0] = TupleWithoutSlot(op.operand(0), slot);
  if (!op.parent->Sort()) return false;
  return RemoveSlotFromUses(op, slot);
}

// ---- Drops a slot from what one branch of a conditional takes.

int64_t CountBranchSlots(const Instruction& op) {
  if (!op.Is(Opcode::kConditional)) return 0;
  return std::ssize(op.callees) * op.operand_shape(1).tuple_size();
}

bool DropBranchSlot(Specimen& specimen, Instruction& op, int64_t variant) {
  const int64_t branch = variant % std::ssize(op.callees);
  const int64_t slot = variant / std::ssize(op.callees);
  Instruction*& argument = op.operands[branch + 1];
  if (slot >= argument->shape.tuple_size()) return false;
  argument = TupleWithoutSlot(argument, slot);
  op.callees[branch] = specimen.module.CloneComputation(*op.callees[branch]);
  return RemoveSlotFromUses(*op.callees[branch]->parameter(0), slot);
}

// ---- Drops something that an instruction can do without.

enum Decoration { kControlEdges, kLayouts, kAnnotations, kDecorationCount };

int64_t CountDecorations(const Instruction&) { return kDecorationCount; }

bool DropDecoration(Specimen&, Instruction& op, int64_t decoration) {
  if (decoration == kControlEdges) op.control_predecessors.clear();
  if (decoration == kLayouts) op.shape = op.shape.WithRowMajorLayouts();
  if (decoration == kAnnotations) {
    op.attributes.Erase(attr::kMetadata.name);
    op.attributes.Erase(attr::kBackendConfig.name);
  }
  return true;
}

// ---- Drops a part of the module's header. It is tried once, at the entry's root.

enum HeaderPart { kEntryLayout, kSourceTables, kFirstAlias };

int64_t CountHeaderParts(const Instruction& op) {
  if (!IsEntryRoot(op)) return 0;
  return kFirstAlias + std::ssize(op.parent->module().input_output_aliases);
}

bool DropHeaderPart(Specimen& specimen, Instruction&, int64_t part) {
  Module& module = specimen.module;
  if (part == kEntryLayout) module.declared_entry_layout.reset();
  if (part == kSourceTables) module.source_tables.clear();
  if (part >= kFirstAlias)
    module.input_output_aliases.erase(module.input_output_aliases.begin() + (part - kFirstAlias));
  return true;
}

// ---- Makes one of the op's dimensions 1, 2, or half of what it was. Every dimension of the same
// size in the module goes with it, which keeps most shapes in agreement without inferring any.

struct Resizing {
  int64_t from;
  int64_t to;

  IntList Of(IntList sizes) const {
    absl::c_replace(sizes, from, to);
    return sizes;
  }

  Shape Of(const Shape& shape) const {
    return shape.MapLeaves([&](const Shape& leaf, int) {
      std::optional<IntList> layout;
      if (leaf.has_layout()) layout = leaf.minor_to_major();
      return Shape::Array(leaf.type(), Of(leaf.dimensions()), layout, leaf.extras());
    });
  }

  // Keeps the corner at the origin.
  Literal Of(const Literal& value) const {
    Literal cropped(Of(value.shape()));
    if (!cropped.shape().is_array()) return cropped;
    int64_t next = 0;
    ForEachIndex(cropped.shape().dimensions(), [&](const IntList& index) {
      cropped.CopyElement(next, value, RowMajorOffset(index, value.shape().dimensions()));
      ++next;
    });
    return cropped;
  }
};

// After its shape and its operand's have changed.
void RefitSliceBounds(Instruction& slice) {
  SliceBounds bounds = slice[attr::kSlice];
  if (bounds.empty()) return;
  for (int64_t d = 0; d < std::ssize(bounds); ++d) {
    const int64_t span =
        std::max<int64_t>(0, (slice.shape.dimension(d) - 1) * bounds[d].stride + 1);
    bounds[d].start = std::min(bounds[d].start, slice.operand_shape(0).dimension(d) - span);
    bounds[d].limit = bounds[d].start + span;
  }
  slice.attributes.Set({attr::kSlice, bounds});
}

void Resize(Instruction& op, const Resizing& resized) {
  op.shape = resized.Of(op.shape);
  for (Literal& value : op.literals) value = resized.Of(value);
  for (const auto key : {attr::kDynamicSliceSizes, attr::kSliceSizes}) {
    if (op.attributes.Find(key)) op.attributes.Set({key, resized.Of(op[key])});
  }
  if (op.attributes.Find(attr::kOutfeedShape))
    op.attributes.Set({attr::kOutfeedShape, resized.Of(op[attr::kOutfeedShape])});
  if (op.Is(Opcode::kSlice)) RefitSliceBounds(op);
}

constexpr int64_t kSizesPerDimension = 3;

int64_t CountSmallerDimensions(const Instruction& op) {
  return op.shape.is_array() && op.shape.is_plain() ? kSizesPerDimension * op.shape.rank() : 0;
}

bool ShrinkDimension(Specimen& specimen, Instruction& op, int64_t variant) {
  const int64_t size = op.shape.dimension(variant / kSizesPerDimension);
  const int64_t smaller_sizes[kSizesPerDimension] = {1, 2, size / 2};
  const Resizing resized{.from = size, .to = smaller_sizes[variant % kSizesPerDimension]};
  if (resized.to >= resized.from || resized.to == 0) return false;
  for (const auto& computation : specimen.module.computations()) {
    for (Instruction* each : computation->instructions()) Resize(*each, resized);
  }
  if (specimen.inputs) {
    for (Literal& input : *specimen.inputs) input = resized.Of(input);
  }
  std::optional<EntryLayout>& layout = specimen.module.declared_entry_layout;
  if (layout) {
    for (Shape& parameter : layout->parameters) parameter = resized.Of(parameter);
    layout->result = resized.Of(layout->result);
  }
  return true;
}

constexpr Shrink kShrinks[] = {
    {CountOutputSubsets, KeepSomeOutputs},
    {CountNewRoots, MakeRoot},
    {CountCallees, InlineCallee},
    {CountNewParameters, ReplaceByParameter},
    {CountEarlierValues, ReplaceByEarlierValue},
    {CountBypasses, Bypass},
    {CountConstants, ReplaceByConstant},
    {CountResultSlots, DropResultSlot},
    {CountBranchSlots, DropBranchSlot},
    {CountDecorations, DropDecoration},
    {CountHeaderParts, DropHeaderPart},
    {CountSmallerDimensions, ShrinkDimension},
};

}  // namespace

absl::Span<const Shrink> AllShrinks() { return kShrinks; }

}  // namespace hlov
