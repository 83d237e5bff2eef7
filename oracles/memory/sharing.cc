#include "hlov/oracles/memory/sharing.h"

#include <optional>

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"

namespace hlov {
namespace {

// The checkers' own list: the compiler reads this from a column of the op table.
bool UpdatesInPlace(const Instruction& op) {
  return op.Is(Opcode::kDynamicUpdateSlice) || op.Is(Opcode::kScatter);
}

// One step of Origin.
std::optional<Position> Unwrap(Position position) {
  const Instruction& op = *position.instruction;
  if (op.Is(Opcode::kBitcast)) return Position{op.operand(0), 0};
  if (op.Is(Opcode::kGetTupleElement)) {
    const int first = op.operand_shape(0).first_leaf(op[attr::kIndex]);
    return Position{op.operand(0), first + position.leaf};
  }
  if (op.Is(Opcode::kTuple)) {
    const int64_t element = op.shape.PathToLeaf(position.leaf)[0];
    return Position{op.operand(element), position.leaf - op.shape.first_leaf(element)};
  }
  return std::nullopt;
}

bool RunsALoop(const Instruction& op) {
  if (op.Is(Opcode::kWhile)) return true;
  if (!RunsCalleesInMemory(op)) return false;
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (RunsALoop(*inner)) return true;
    }
  }
  return false;
}

// A fusion overwrites an operand if a leaf of its root is an update of that operand's parameter.
std::optional<Overwrite> FusedOverwrite(const Instruction& fusion, int leaf) {
  const Position result = Origin({fusion.callee()->root(), leaf});
  const Instruction& producer = *result.instruction;
  const bool is_nested = producer.Is(Opcode::kFusion);
  Position updated;
  if (UpdatesInPlace(producer)) {
    updated = {producer.operand(result.leaf), 0};
  } else if (is_nested) {
    const std::optional<Overwrite> inner = FusedOverwrite(producer, result.leaf);
    if (!inner) return std::nullopt;
    updated = inner->target;
  } else {
    return std::nullopt;
  }

  const Position source = Origin(updated);
  if (!source.instruction->Is(Opcode::kParameter)) return std::nullopt;
  const auto operand = static_cast<int>(source.instruction->parameter_number);
  return Overwrite{.leaf = leaf,
                   .operand = operand,
                   .target = {fusion.operand(operand), source.leaf},
                   .update = is_nested ? nullptr : &producer,
                   .is_nested = is_nested};
}

}  // namespace

Position Origin(Position position) {
  while (true) {
    const std::optional<Position> source = Unwrap(position);
    if (!source) return position;
    position = *source;
  }
}

std::vector<Position> ForwardedLeaves(const Instruction& op) {
  std::vector<Position> sources;
  const auto forward = [&](Instruction* operand, int first, int count) {
    for (int leaf = first; leaf < first + count; ++leaf) sources.push_back({operand, leaf});
  };
  const auto forward_whole = [&](Instruction* operand) {
    forward(operand, /*first=*/0, operand->shape.leaf_count());
  };
  // A copy of a tuple is shallow.
  const bool forwards_first_operand = op.Is(Opcode::kBitcast) || op.Is(Opcode::kOptBarrier) ||
                                      op.Is(Opcode::kAddDependency) || op.Is(Opcode::kSend) ||
                                      op.Is(Opcode::kAsyncUpdate) ||
                                      (op.Is(Opcode::kCopy) && op.shape.is_tuple());
  if (forwards_first_operand) {
    forward_whole(op.operand(0));
  } else if (op.Is(Opcode::kTuple)) {
    for (Instruction* element : op.operands) forward_whole(element);
  } else if (op.Is(Opcode::kGetTupleElement)) {
    forward(op.operand(0), op.operand_shape(0).first_leaf(op[attr::kIndex]), op.shape.leaf_count());
  } else if (IsDone(op)) {
    forward(op.operand(0), InFlight(op).first_result_leaf, op.shape.leaf_count());
  }
  return sources;
}

std::optional<Position> CarriedOperand(const Instruction& op, int leaf) {
  if (!IsStart(op)) return std::nullopt;
  const InFlight parts(op);
  if (!parts.is_operand(leaf)) return std::nullopt;
  leaf -= parts.first_operand_leaf;
  for (Instruction* operand : op.operands) {
    if (leaf < operand->shape.leaf_count()) return Position{operand, leaf};
    leaf -= operand->shape.leaf_count();
  }
  HLOV_UNREACHABLE();
}

std::vector<Overwrite> Overwrites(const Instruction& op) {
  std::vector<Overwrite> overwrites;
  if (UpdatesInPlace(op)) {
    for (int i = 0; i < op.shape.leaf_count(); ++i) {
      overwrites.push_back({.leaf = i, .operand = i, .target = {op.operand(i), 0}, .update = &op});
    }
  } else if (op.Is(Opcode::kAllReduceStart)) {
    for (int i = 0; i < op.operand_count(); ++i) {
      for (int leaf = 0; leaf < op.operand_shape(i).leaf_count(); ++leaf) {
        const auto result = static_cast<int>(overwrites.size());
        overwrites.push_back({.leaf = result, .operand = i, .target = {op.operand(i), leaf}});
      }
    }
  } else if (op.Is(Opcode::kRecvDone)) {
    // The data arrives in the buffers that the recv set aside.
    for (int i = 0; i < op.shape.element(0).leaf_count(); ++i) {
      overwrites.push_back({.leaf = i, .operand = 0, .target = {op.operand(0), i}});
    }
  } else if (op.Is(Opcode::kFusion)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const std::optional<Overwrite> fused = FusedOverwrite(op, leaf);
      if (fused) overwrites.push_back(*fused);
    }
  }

  for (const LeafAlias& alias : DeclaredAliases(op)) {
    const Overwrite declared{.leaf = alias.output_leaf,
                             .operand = alias.operand,
                             .target = {op.operand(alias.operand), alias.operand_leaf}};
    const bool is_known = absl::c_any_of(overwrites, [&](const Overwrite& each) {
      return each.leaf == declared.leaf && each.target == declared.target;
    });
    if (!is_known) overwrites.push_back(declared);
  }
  return overwrites;
}

int FirstLeafFromCallee(const Instruction& op) {
  return IsStart(op) ? InFlight(op).first_result_leaf : 0;
}

bool RunsCalleesInMemory(const Instruction& op) {
  return op.Is(Opcode::kWhile) || op.Is(Opcode::kConditional) || op.Is(Opcode::kCall) ||
         op.Is(Opcode::kAsyncStart);
}

bool TouchesNoBytes(const Instruction& op, const Effects& effects) {
  if (IsAsync(op.opcode)) return !IsStart(op);
  return std::ssize(ForwardedLeaves(op)) == op.shape.leaf_count() && !effects.In(op);
}

absl::Status CheckSharingIsKnown(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      const bool permutes_in_place =
          IsAsync(op->opcode) && op->attributes.Find(attr::kSliceSizes.name);
      if (op->Is(Opcode::kOpaque) || permutes_in_place)
        return Unsupported("hlov does not know how ", Describe(*op), " uses buffers");
      if (!op->shape.is_plain_or_bounded())
        return Unsupported("hlov does not know the bytes of ", op->shape.ToString());
      if (IsAsync(op->opcode) && !(IsStart(*op) ? DoneOf(*op) : StartOf(*op)))
        return Unsupported("the other half of ", Describe(*op), " is not beside it");
    }
  }
  return absl::OkStatus();
}

std::vector<const Computation*> ComputationsRunInMemory(const Module& module) {
  std::vector<const Computation*> order = {module.entry()};
  absl::flat_hash_set<const Computation*> seen;
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Instruction* op : order[next]->instructions()) {
      if (!RunsCalleesInMemory(*op)) continue;
      for (const Computation* callee : op->callees) {
        const bool is_new = seen.insert(callee).second;
        if (is_new) order.push_back(callee);
      }
    }
  }
  return order;
}

std::vector<bool> LiveInstructions(const Computation& computation, const Effects& effects) {
  std::vector<bool> live(computation.size());
  for (int i = computation.size() - 1; i >= 0; --i) {
    const Instruction* op = computation.instructions()[i];
    if (op == computation.root() || effects.In(*op) || RunsALoop(*op)) live[i] = true;
    if (!live[i]) continue;
    for (const Instruction* operand : op->operands) live[operand->index] = true;
  }
  return live;
}

}  // namespace hlov
