#include "hlov/fuzz/generate/mutator.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Each gives false if it does not apply to this instruction. It need not keep the module valid,
// since the verifier has the last word.
using Edit = bool (*)(Instruction& op, Random& random);

template <typename Items>
auto& ChooseInPlace(Items& items, Random& random) {
  return items[random.Below(std::ssize(items))];
}

bool RewireOperand(Instruction& op, Random& random) {
  if (op.operands.empty()) return false;
  Instruction*& operand = ChooseInPlace(op.operands, random);
  std::vector<Instruction*> others;
  for (Instruction* earlier : absl::MakeConstSpan(op.parent->instructions()).first(op.index)) {
    if (earlier != operand && earlier->shape.Compatible(operand->shape)) others.push_back(earlier);
  }
  if (others.empty()) return false;
  operand = random.Choose(others);
  return true;
}

bool SwapOperands(Instruction& op, Random& random) {
  if (op.operand_count() < 2) return false;
  Instruction*& a = ChooseInPlace(op.operands, random);
  Instruction*& b = ChooseInPlace(op.operands, random);
  if (a == b || !a->shape.Compatible(b->shape)) return false;
  std::swap(a, b);
  return true;
}

bool ChangeOpcode(Instruction& op, Random& random) {
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kReshape)) {
    op.opcode = op.Is(Opcode::kBitcast) ? Opcode::kReshape : Opcode::kBitcast;
    return true;
  }
  if (!IsElementwise(op.opcode) || op.Is(Opcode::kCompare)) return false;
  std::vector<Opcode> others;
  for (const OpInfo& info : kOps) {
    if (!IsElementwise(info.opcode) || info.opcode == op.opcode) continue;
    if (info.operand_count != op.operand_count()) continue;
    if (Accepts(info.opcode, op.operand_shape(0).type())) others.push_back(info.opcode);
  }
  if (others.empty()) return false;
  op.opcode = random.Choose(others);
  return true;
}

// Visits an attribute's value, and changes it in a way that tends to keep the shape of the result.
struct Nudge {
  Random& random;
  // 1 or -1.
  int64_t step;

  void operator()(int64_t& number) const { number += step; }
  void operator()(bool& flag) const { flag = !flag; }
  void operator()(Direction& direction) const { direction = random.Choose(kDirections); }
  void operator()(IntList& list) const {
    if (list.empty()) return;
    if (list.size() > 1 && random.OneIn(2)) {
      random.Shuffle(list);
    } else {
      ChooseInPlace(list, random) += step;
    }
  }
  void operator()(SliceBounds& bounds) const {
    if (bounds.empty()) return;
    SliceDimension& dimension = ChooseInPlace(bounds, random);
    dimension.start += step;
    dimension.limit += step;
  }
  void operator()(Padding& padding) const {
    if (padding.empty()) return;
    PaddingDimension& dimension = ChooseInPlace(padding, random);
    dimension.low += step;
    dimension.high -= step;
  }
  void operator()(Window& window) const {
    if (window.empty()) return;
    WindowDimension& dimension = ChooseInPlace(window, random);
    dimension.pad_low += step;
    dimension.pad_high -= step;
  }
  // Values of other types stay as they are.
  template <typename Other>
  void operator()(Other&) const {}
};

// Makes two numbers of a collective's groups or pairs change places.
bool SwapDevices(Instruction& op, Random& random) {
  if (!IsCollective(op.opcode)) return false;
  const auto key = op.attributes.Find(attr::kSourceTargetPairs) ? attr::kSourceTargetPairs
                                                                : attr::kReplicaGroups;
  std::vector<IntList> groups = op[key].groups.value_or(std::vector<IntList>());
  if (groups.empty() || groups[0].empty()) return false;
  int64_t& first = ChooseInPlace(ChooseInPlace(groups, random), random);
  int64_t& second = ChooseInPlace(ChooseInPlace(groups, random), random);
  if (first == second) return false;
  std::swap(first, second);
  op.attributes.Set({key, {.groups = groups}});
  return true;
}

bool ChangeConstant(Instruction& op, Random& random) {
  if (!op.has_value() || !op.shape.is_array() || op.shape.element_count() == 0) return false;
  Literal& value = op.literals[0];
  const int64_t at = random.Below(value.size());
  if (IsInteger(value.type()) && !random.OneIn(4)) {
    value.SetBits(at, value.Bits(at) + random.Choose({1, -1}));
  } else {
    const Literal scalar =
        RandomLiteral(Shape::Scalar(value.type()), ValueRange::kWithExtremes, random);
    value.CopyElement(at, scalar, 0);
  }
  return true;
}

// The layouts on either side of a bitcast are the ones that change a value, so others rarely get a
// turn.
bool ChangeLayout(Instruction& op, Random& random) {
  const bool is_bitcast = op.Is(Opcode::kBitcast);
  Instruction& changed = is_bitcast && random.OneIn(2) ? *op.operand(0) : op;
  if (!changed.shape.is_array() || changed.shape.rank() < 2) return false;
  if (!is_bitcast && !random.OneIn(8)) return false;
  IntList layout = changed.shape.minor_to_major();
  const int64_t other = random.Between(1, std::ssize(layout) - 1);
  std::swap(layout[0], layout[other]);
  changed.shape = changed.shape.WithLayout(layout);
  return true;
}

bool SwapBranches(Instruction& op, Random&) {
  if (!op.Is(Opcode::kConditional) || op.callees.front() == op.callees.back()) return false;
  std::swap(op.callees.front(), op.callees.back());
  return true;
}

bool DropControlEdge(Instruction& op, Random& random) {
  auto& edges = op.control_predecessors;
  if (edges.empty()) return false;
  edges.erase(edges.begin() + random.Below(std::ssize(edges)));
  return true;
}

bool AddControlEdge(Instruction& op, Random& random) {
  if (op.index == 0 || op.Is(Opcode::kParameter) || !random.OneIn(8)) return false;
  op.control_predecessors.push_back(op.parent->instructions()[random.Below(op.index)]);
  return true;
}

bool DropCopy(Instruction& op, Random&) {
  if (!op.Is(Opcode::kCopy) || op.shape != op.operand_shape(0)) return false;
  return Rewrite(*op.parent, [&](Instruction& each, Builder&) {
    return &each == &op ? op.operand(0) : nullptr;
  });
}

// Sorting then brings the op's operands along.
bool ScheduleEarlier(Instruction& op, Random& random) {
  if (!op.parent->module().is_scheduled || op.index == 0) return false;
  std::vector<Instruction*> order = op.parent->instructions();
  const int64_t position = random.Below(op.index);
  order.erase(order.begin() + op.index);
  order.insert(order.begin() + position, &op);
  op.parent->Reorder(std::move(order));
  return op.parent->Sort();
}

// Writes part of an operand back over it, one place further on.
bool InsertUpdate(Instruction& op, Random& random) {
  if (op.operands.empty()) return false;
  Instruction* target = random.Choose(op.operands);
  if (!target->shape.is_array() || target->shape.element_count() < 2) return false;
  if (!random.OneIn(2)) return false;
  IntList sizes;
  for (const int64_t size : target->shape.dimensions()) sizes.push_back(random.Between(1, size));

  Builder builder(*op.parent);
  Instruction* one = builder.Scalar(ElementType::kS32, 1);
  Instruction* part = builder.Slice(target, /*starts=*/IntList(sizes.size()), sizes);
  InstructionList operands = {target, part};
  operands.insert(operands.end(), sizes.size(), one);
  Instruction* updated = builder.Op(Opcode::kDynamicUpdateSlice, operands);
  *absl::c_find(op.operands, target) = updated;
  return op.parent->Sort();
}

struct Mutation {
  // Completes "... for INSTRUCTION".
  const char* name;
  Edit edit;
  bool changes_values = false;
  bool changes_sharing = false;

  bool IsIn(MutationScope scope) const {
    return scope == MutationScope::kSharing ? changes_sharing : changes_values;
  }
};

constexpr Mutation kMutations[] = {
    {.name = "another operand",
     .edit = RewireOperand,
     .changes_values = true,
     .changes_sharing = true},
    {.name = "swapped operands",
     .edit = SwapOperands,
     .changes_values = true,
     .changes_sharing = true},
    {.name = "another opcode", .edit = ChangeOpcode, .changes_values = true},
    {.name = "another attribute",
     .edit = ChangeAttribute,
     .changes_values = true,
     .changes_sharing = true},
    {.name = "other devices", .edit = SwapDevices, .changes_values = true},
    {.name = "another constant", .edit = ChangeConstant, .changes_values = true},
    {.name = "another layout", .edit = ChangeLayout, .changes_values = true},
    {.name = "swapped branches", .edit = SwapBranches, .changes_values = true},
    {.name = "a control edge less",
     .edit = DropControlEdge,
     .changes_values = true,
     .changes_sharing = true},
    {.name = "a control edge more", .edit = AddControlEdge, .changes_values = true},
    {.name = "no copy", .edit = DropCopy, .changes_sharing = true},
    {.name = "an earlier place", .edit = ScheduleEarlier, .changes_sharing = true},
    {.name = "an update in place",
     .edit = InsertUpdate,
     .changes_values = true,
     .changes_sharing = true},
};

void DropTripCounts(Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (Instruction* op : computation->instructions()) {
      if (op->Is(Opcode::kWhile)) SetAnnotatedTripCount(*op, std::nullopt);
    }
  }
}

std::vector<Instruction*> MutableInstructions(const Module& module, MutationScope scope) {
  // Reducers, comparators and whatever they call.
  absl::flat_hash_set<const Computation*> applied_to_elements;
  std::vector<Computation*> callers_first = module.PostOrder();
  absl::c_reverse(callers_first);
  std::vector<Instruction*> instructions;
  for (const Computation* computation : callers_first) {
    const bool is_spared =
        scope == MutationScope::kProgram && applied_to_elements.contains(computation);
    for (Instruction* op : computation->instructions()) {
      if (is_spared || Family(op->opcode) != OpFamily::kControl)
        applied_to_elements.insert(op->callees.begin(), op->callees.end());
      if (!is_spared) instructions.push_back(op);
    }
  }
  return instructions;
}

// At the first instruction, in a random order, that it applies to.
std::optional<std::string> Apply(const Mutation& mutation, Module& module, MutationScope scope,
                                 Random& random) {
  std::vector<Instruction*> candidates = MutableInstructions(module, scope);
  random.Shuffle(candidates);
  for (Instruction* op : candidates) {
    // The edit may delete the instruction.
    std::string description =
        absl::StrCat(mutation.name, " for ", op->name, " in ", op->parent->name());
    if (mutation.edit(*op, random)) return description;
  }
  return std::nullopt;
}

// A slice whose place has room for `size` bytes, unless a few tries find none.
BufferPlan::Slice DrawDestination(const BufferPlan& plan, int64_t size, Random& random) {
  constexpr int kMaxRetries = 4;
  BufferPlan::Slice destination = random.Choose(plan.slices);
  for (int retry = 0; retry < kMaxRetries; ++retry) {
    if (destination.offset + size <= plan.allocations[destination.allocation].size) break;
    destination = random.Choose(plan.slices);
  }
  return destination;
}

bool StartAtSameByte(const BufferPlan::Slice& a, const BufferPlan::Slice& b) {
  return a.allocation == b.allocation && a.offset == b.offset;
}

}  // namespace

bool ChangeAttribute(Instruction& op, Random& random) {
  if (op.attributes.entries().empty() || Family(op.opcode) == OpFamily::kEffect) return false;
  Attributes::Entry entry = random.Choose(op.attributes.entries());
  const AttributeValue old = entry.value;
  const Nudge nudge{.random = random, .step = random.Choose({1, -1})};
  std::visit(nudge, entry.value);
  if (entry.value == old) return false;
  op.attributes.Set(std::move(entry));
  return true;
}

std::optional<std::string> Mutate(Module& module, MutationScope scope, Random& random) {
  constexpr int kMaxTries = 30;
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Mutation mutation = random.Choose(kMutations);
    if (!mutation.IsIn(scope)) continue;
    Module mutant = module.Clone();
    if (scope == MutationScope::kProgram) DropTripCounts(mutant);
    std::optional<std::string> description = Apply(mutation, mutant, scope, random);
    if (!description || !Verify(mutant).ok()) continue;
    module = std::move(mutant);
    return description;
  }
  return std::nullopt;
}

std::optional<std::string> MutatePlan(BufferPlan& plan, Random& random) {
  if (plan.slices.empty()) return std::nullopt;
  const BufferPlan::Slice moved = random.Choose(plan.slices);
  BufferPlan::Slice destination = DrawDestination(plan, moved.size, random);
  // A partial overlap.
  if (random.OneIn(4)) destination.offset += random.Choose({4, 8, -8, 16});
  if (StartAtSameByte(destination, moved)) return std::nullopt;

  // Moving one value alone parts it from those that must share its buffer.
  const bool moves_alone = random.OneIn(3);
  for (BufferPlan::Slice& slice : plan.slices) {
    const bool is_same_value = slice.instruction == moved.instruction && slice.leaf == moved.leaf;
    const bool moves = moves_alone ? is_same_value : StartAtSameByte(slice, moved);
    if (!moves) continue;
    slice.allocation = destination.allocation;
    slice.offset = destination.offset;
  }
  return absl::StrCat(moved.instruction, moves_alone ? "" : " and its like", " at offset ",
                      destination.offset, " of allocation ", destination.allocation);
}

}  // namespace hlov
