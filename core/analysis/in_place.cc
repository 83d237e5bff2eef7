#include "hlov/core/analysis/in_place.h"

#include "hlov/core/analysis/access_pattern.h"
#include "hlov/core/analysis/stages.h"
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

struct FusedUpdate {
  const Instruction* update = nullptr;
  // Among the operands of the fusion.
  OperandLeaf target;
};

// A leaf of a fusion is written in place if it is an update whose target is a parameter.
std::optional<FusedUpdate> FindFusedUpdate(const Instruction& fusion, int leaf) {
  const Position result = SourceOfBytes({fusion.callee()->root(), leaf});
  const Instruction& update = *result.instruction;
  if (!IsUpdate(update)) return std::nullopt;
  const Position target = SourceOfBytes({.instruction = update.operand(result.leaf), .leaf = 0});
  if (!target.instruction->Is(Opcode::kParameter)) return std::nullopt;
  const auto operand = static_cast<int>(target.instruction->parameter_number);
  return FusedUpdate{.update = &update, .target = {.operand = operand, .leaf = target.leaf}};
}

// How many of the first operands the op forwards whole.
int WhollyForwardedOperands(const Instruction& op) {
  if (op.Is(Opcode::kTuple)) return op.operand_count();
  if (IsStart(op)) return InFlight(op).operand_leaves > 0 ? op.operand_count() : 0;
  // Its token is a new one.
  if (op.Is(Opcode::kAfterAll)) return 0;
  return OnlyForwards(op) || op.Is(Opcode::kSend) ? 1 : 0;
}

// Some ops start from a copy of one operand, which they then work on in the result's buffer.
std::optional<int> OperandWorkedOn(const Instruction& op, int leaf) {
  if (op.Is(Opcode::kSort)) return leaf;
  if (op.Is(Opcode::kCholesky)) return 0;
  if (op.Is(Opcode::kTriangularSolve)) return 1;
  return std::nullopt;
}

bool IsTargetOf(const Instruction& op, int leaf, OperandLeaf operand) {
  return absl::c_any_of(InPlaceUpdates(op), [&](const InPlaceUpdate& update) {
    return update.leaf == leaf && update.target == operand;
  });
}

}  // namespace

const Shape& UpdateDataShape(const Instruction& update) {
  return update.Is(Opcode::kScatter) ? update.operands.back()->shape : update.operand_shape(1);
}

bool OnlyForwards(const Instruction& op) {
  if (op.Is(Opcode::kCopy)) return op.shape.is_tuple();
  return Info(op.opcode).storage == Storage::kForwards;
}

std::vector<OperandLeaf> Forwarded(const Instruction& op) {
  std::vector<OperandLeaf> sources;
  if (op.Is(Opcode::kGetTupleElement)) {
    const int first = op.operand_shape(0).first_leaf(op[attr::kIndex]);
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
      sources.push_back({.operand = 0, .leaf = first + leaf});
    return sources;
  }
  const int count = WhollyForwardedOperands(op);
  for (int operand = 0; operand < count; ++operand) {
    for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf)
      sources.push_back({operand, leaf});
  }
  return sources;
}

int FirstForwardedLeaf(const Instruction& op) {
  return IsStart(op) ? InFlight(op).first_operand_leaf : 0;
}

bool PassesBytesOn(const Instruction& op) {
  return op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement) || op.Is(Opcode::kBitcast);
}

Position SourceOfBytes(Position position) {
  while (PassesBytesOn(*position.instruction)) {
    const Instruction& op = *position.instruction;
    position = Forwarded(op)[position.leaf].In(op);
  }
  return position;
}

std::vector<InPlaceUpdate> InPlaceUpdates(const Instruction& op) {
  std::vector<InPlaceUpdate> updates;
  if (IsDone(op)) {
    // As a recv-done does, it fills the buffers that its start set aside.
    const int first = InFlight(op).first_result_leaf;
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
      updates.push_back({.leaf = leaf, .target = {.operand = 0, .leaf = first + leaf}});
  } else if (IsUpdate(op) || op.Is(Opcode::kAllReduceStart)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
      updates.push_back({.leaf = leaf, .target = {.operand = leaf, .leaf = 0}});
  } else if (op.Is(Opcode::kRecvDone)) {
    // The data arrives in the buffers that the recv set aside.
    for (int leaf = 0; leaf < op.shape.element(0).leaf_count(); ++leaf)
      updates.push_back({.leaf = leaf, .target = {.operand = 0, .leaf = leaf}});
  } else if (op.Is(Opcode::kFusion)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const std::optional<FusedUpdate> fused = FindFusedUpdate(op, leaf);
      if (fused) updates.push_back({.leaf = leaf, .target = fused->target});
    }
  }
  for (const LeafAlias& alias : DeclaredAliases(op)) {
    const bool is_listed = UpdateBehind(op, alias.output_leaf) != nullptr;
    if (is_listed) continue;
    updates.push_back({.leaf = alias.output_leaf,
                       .target = {.operand = alias.operand, .leaf = alias.operand_leaf}});
  }
  return updates;
}

const Instruction* UpdateBehind(const Instruction& op, int leaf) {
  if (IsUpdate(op)) return &op;
  if (!op.Is(Opcode::kFusion)) return nullptr;
  const std::optional<FusedUpdate> fused = FindFusedUpdate(op, leaf);
  return fused ? fused->update : nullptr;
}

bool CanWriteOver(const Instruction& op, int leaf, absl::Span<const OperandLeaf> holders) {
  if (const std::optional<int> operand = OperandWorkedOn(op, leaf)) {
    return holders.size() == 1 && holders[0].operand == *operand &&
           SameElementOrder(op.operand_shape(*operand), op.shape.leaf(leaf));
  }
  if (IsStaged(op)) {
    return absl::c_all_of(
        holders, [&](OperandLeaf holder) { return StagesCanWriteOver(op, leaf, holder.operand); });
  }
  if (Info(op.opcode).storage == Storage::kStaged) {
    return absl::c_all_of(holders,
                          [&](OperandLeaf holder) { return IsTargetOf(op, leaf, holder); });
  }
  const std::vector<AccessPattern> patterns = OperandAccessPatterns(op, leaf);
  return absl::c_all_of(holders, [&](OperandLeaf holder) {
    return patterns[holder.operand].ReadsOnlyWhatItWrites(holder.In(op).shape());
  });
}

}  // namespace hlov
