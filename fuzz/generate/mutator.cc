#include "hlov/fuzz/generate/mutator.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/inputs.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Each gives false, and changes nothing, if it does not apply. The verifier has the last word.
using Edit = bool (*)(Instruction& op, Random& random);

Instruction* EarlierLike(const Instruction& op, const Instruction& like, Random& random) {
  std::vector<Instruction*> fitting;
  for (Instruction* earlier : absl::MakeConstSpan(op.parent->instructions()).first(op.index)) {
    if (earlier != &like && earlier->shape.Compatible(like.shape)) fitting.push_back(earlier);
  }
  return fitting.empty() ? nullptr : random.Choose(fitting);
}

bool RewireOperand(Instruction& op, Random& random) {
  if (op.operands.empty()) return false;
  Instruction*& operand = op.operands[random.Below(op.operand_count())];
  Instruction* other = EarlierLike(op, *operand, random);
  if (other) operand = other;
  return other != nullptr;
}

bool SwapOperands(Instruction& op, Random& random) {
  if (op.operand_count() < 2) return false;
  Instruction*& a = op.operands[random.Below(op.operand_count())];
  Instruction*& b = op.operands[random.Below(op.operand_count())];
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
    if (IsElementwise(info.opcode) && info.opcode != op.opcode &&
        info.operand_count == op.operand_count() &&
        Accepts(info.opcode, op.operand_shape(0).type())) {
      others.push_back(info.opcode);
    }
  }
  if (!others.empty()) op.opcode = random.Choose(others);
  return !others.empty();
}

// Changes that tend to keep the shape of the result.
struct Nudge {
  bool operator()(int64_t& number) const { return number += step, true; }
  bool operator()(bool& flag) const { return flag = !flag, true; }
  bool operator()(IntList& list) const {
    if (list.empty()) return false;
    if (list.size() > 1 && random.OneIn(2)) return random.Shuffle(list), true;
    return (*this)(list[random.Below(std::ssize(list))]);
  }
  bool operator()(Direction& direction) const {
    direction = random.Choose(kDirections);
    return true;
  }
  bool operator()(SliceBounds& bounds) const {
    return Shift(bounds, &SliceDimension::start, &SliceDimension::limit, step);
  }
  bool operator()(Padding& padding) const {
    return Shift(padding, &PaddingDimension::low, &PaddingDimension::high, -step);
  }
  bool operator()(Window& window) const {
    return Shift(window, &WindowDimension::pad_low, &WindowDimension::pad_high, -step);
  }
  template <typename Other>
  bool operator()(Other&) const {
    return false;
  }

  template <typename Dimension>
  bool Shift(std::vector<Dimension>& dimensions, int64_t Dimension::* low,
             int64_t Dimension::* high, int64_t high_step) const {
    if (dimensions.empty()) return false;
    Dimension& dimension = dimensions[random.Below(std::ssize(dimensions))];
    dimension.*low += step;
    dimension.*high += high_step;
    return true;
  }

  Random& random;
  int64_t step;
};

bool ChangeAttribute(Instruction& op, Random& random) {
  if (op.attributes.entries().empty() || Family(op.opcode) == OpFamily::kEffect) return false;
  Attributes::Entry entry = random.Choose(op.attributes.entries());
  const AttributeValue old = entry.value;
  if (!std::visit(Nudge{random, random.Choose({1, -1})}, entry.value) || entry.value == old)
    return false;
  op.attributes.Set(std::move(entry));
  return true;
}

bool ChangeConstant(Instruction& op, Random& random) {
  if (!op.has_value() || !op.shape.is_array() || op.shape.element_count() == 0) return false;
  Literal& value = op.literals[0];
  const int64_t at = random.Below(value.size());
  if (IsInteger(value.type()) && !random.OneIn(4)) {
    value.SetBits(at, value.Bits(at) + random.Choose({1, -1}));
  } else {
    value.CopyElement(
        at, RandomLiteral(Shape::Scalar(value.type()), ValueRange::kWithExtremes, random), 0);
  }
  return true;
}

bool ChangeLayout(Instruction& op, Random& random) {
  // The layouts on either side of a bitcast are the ones that change a value.
  Instruction& changed = op.Is(Opcode::kBitcast) && random.OneIn(2) ? *op.operand(0) : op;
  if (!changed.shape.is_array() || changed.shape.rank() < 2 ||
      (!op.Is(Opcode::kBitcast) && !random.OneIn(8)))
    return false;
  IntList layout = changed.shape.minor_to_major();
  std::swap(layout[0], layout[random.Between(1, std::ssize(layout) - 1)]);
  changed.shape = changed.shape.WithLayout(layout);
  return true;
}

bool SwapBranches(Instruction& op, Random&) {
  if (!op.Is(Opcode::kConditional) || op.callees.front() == op.callees.back()) return false;
  std::swap(op.callees.front(), op.callees.back());
  return true;
}

bool DropControlEdge(Instruction& op, Random& random) {
  if (op.control_predecessors.empty()) return false;
  op.control_predecessors.erase(op.control_predecessors.begin() +
                                random.Below(std::ssize(op.control_predecessors)));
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

bool MoveEarlier(Instruction& op, Random& random) {
  if (!op.parent->module().is_scheduled || op.index == 0) return false;
  std::vector<Instruction*> order = op.parent->instructions();
  std::rotate(order.begin() + random.Below(op.index), order.begin() + op.index,
              order.begin() + op.index + 1);
  op.parent->Reorder(std::move(order));
  return op.parent->Sort();
}

// Writes part of an operand back over it, one place further on.
bool InsertUpdate(Instruction& op, Random& random) {
  Instruction* target = op.operands.empty() ? nullptr : random.Choose(op.operands);
  if (!target || !target->shape.is_array() || target->shape.element_count() < 2 || !random.OneIn(2))
    return false;
  Builder builder(*op.parent);
  IntList sizes;
  for (const int64_t size : target->shape.dimensions()) sizes.push_back(random.Between(1, size));
  InstructionList operands(2 + sizes.size(), builder.Scalar(ElementType::kS32, 1));
  operands[0] = target;
  operands[1] = builder.Slice(target, IntList(sizes.size()), sizes);
  *absl::c_find(op.operands, target) = builder.Op(Opcode::kDynamicUpdateSlice, operands);
  return op.parent->Sort();
}

struct Mutation {
  const char* name;
  Edit edit;
  bool changes_values;
  bool changes_sharing;
};

constexpr Mutation kMutations[] = {
    {"another operand", RewireOperand, true, true},
    {"swapped operands", SwapOperands, true, true},
    {"another opcode", ChangeOpcode, true, false},
    {"another attribute", ChangeAttribute, true, true},
    {"another constant", ChangeConstant, true, false},
    {"another layout", ChangeLayout, true, false},
    {"swapped branches", SwapBranches, true, false},
    {"a control edge less", DropControlEdge, true, true},
    {"a control edge more", AddControlEdge, true, false},
    {"no copy", DropCopy, false, true},
    {"an earlier place", MoveEarlier, false, true},
    {"an update in place", InsertUpdate, true, true},
};

std::vector<Instruction*> Sites(const Module& module, MutationScope scope) {
  absl::flat_hash_set<const Computation*> applied;
  std::vector<Instruction*> sites;
  const std::vector<Computation*> order = module.PostOrder();
  for (auto computation = order.rbegin(); computation != order.rend(); ++computation) {
    const bool spared = scope == MutationScope::kProgram && applied.contains(*computation);
    for (Instruction* op : (*computation)->instructions()) {
      if (spared || Family(op->opcode) != OpFamily::kControl)
        applied.insert(op->callees.begin(), op->callees.end());
      if (scope == MutationScope::kProgram && op->Is(Opcode::kWhile))
        op->attributes.Erase(attr::kBackendConfig.name);
      if (!spared) sites.push_back(op);
    }
  }
  return sites;
}

}  // namespace

std::string Mutate(Module& module, MutationScope scope, Random& random) {
  constexpr int kMaxTries = 30;
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const Mutation mutation = random.Choose(kMutations);
    if (!(scope == MutationScope::kSharing ? mutation.changes_sharing : mutation.changes_values))
      continue;
    Module mutant = module.Clone();
    std::vector<Instruction*> sites = Sites(mutant, scope);
    random.Shuffle(sites);
    for (Instruction* op : sites) {
      const std::string what =
          absl::StrCat(mutation.name, " for ", op->name, " in ", op->parent->name());
      if (!mutation.edit(*op, random)) continue;
      if (!Verify(mutant).ok()) break;
      module = std::move(mutant);
      return what;
    }
  }
  return "";
}

std::string MutatePlan(BufferPlan& plan, Random& random) {
  if (plan.slices.empty()) return "";
  const BufferPlan::Slice moved = random.Choose(plan.slices);
  BufferPlan::Slice place = random.Choose(plan.slices);
  for (int tries = 0;
       tries < 4 && plan.allocations[place.allocation].size < place.offset + moved.size; ++tries)
    place = random.Choose(plan.slices);
  if (random.OneIn(4)) place.offset += random.Choose({4, 8, -8, 16});
  if (place.allocation == moved.allocation && place.offset == moved.offset) return "";
  const bool alone = random.OneIn(3);
  for (BufferPlan::Slice& slice : plan.slices) {
    const bool chosen = alone
                            ? slice.instruction == moved.instruction && slice.leaf == moved.leaf
                            : slice.allocation == moved.allocation && slice.offset == moved.offset;
    if (chosen)
      std::tie(slice.allocation, slice.offset) = std::pair(place.allocation, place.offset);
  }
  return absl::StrCat(moved.instruction, alone ? "" : " and its like", " at offset ", place.offset,
                      " of allocation ", place.allocation);
}

}  // namespace hlov
