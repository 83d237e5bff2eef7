#include "hlov/core/analysis/in_place.h"

#include "hlov/core/analysis/access_pattern.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// Within a fused computation, looks through tuples, get-tuple-elements and bitcasts.
Position Beneath(Position position) {
  while (position.instruction->Is(Opcode::kTuple) || position.instruction->Is(Opcode::kBitcast) ||
         position.instruction->Is(Opcode::kGetTupleElement)) {
    position = Forwarded(*position.instruction)[position.leaf].In(*position.instruction);
  }
  return position;
}

struct FusedUpdate {
  const Instruction* update;
  OperandLeaf target;
};

std::optional<FusedUpdate> FindFusedUpdate(const Instruction& fusion, int leaf) {
  const Position result = Beneath({fusion.callee()->root(), leaf});
  if (!IsUpdate(*result.instruction)) return std::nullopt;
  const Position target = Beneath({result.instruction->operand(result.leaf), 0});
  if (!target.instruction->Is(Opcode::kParameter)) return std::nullopt;
  return FusedUpdate{result.instruction,
                     {static_cast<int>(target.instruction->parameter_number), target.leaf}};
}

}  // namespace

bool OnlyForwards(const Instruction& op) {
  if (op.Is(Opcode::kCopy)) return op.shape.is_tuple();
  return Info(op.opcode).storage == Storage::kForwards;
}

std::vector<OperandLeaf> Forwarded(const Instruction& op) {
  std::vector<OperandLeaf> sources;
  if (op.Is(Opcode::kGetTupleElement)) {
    const int first = op.operand_shape(0).first_leaf(op[attr::kIndex]);
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) sources.push_back({0, first + leaf});
  } else if ((OnlyForwards(op) && !op.Is(Opcode::kAfterAll)) || op.Is(Opcode::kSend)) {
    for (int operand = 0; operand < (op.Is(Opcode::kTuple) ? op.operand_count() : 1); ++operand) {
      for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf)
        sources.push_back({operand, leaf});
    }
  }
  return sources;
}

std::vector<InPlaceUpdate> InPlaceUpdates(const Instruction& op) {
  std::vector<InPlaceUpdate> updates;
  if (IsUpdate(op)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) updates.push_back({leaf, {leaf, 0}});
  } else if (op.Is(Opcode::kRecvDone)) {
    for (int leaf = 0; leaf < op.shape.element(0).leaf_count(); ++leaf)
      updates.push_back({leaf, {0, leaf}});
  } else if (op.Is(Opcode::kFusion)) {
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      if (const auto fused = FindFusedUpdate(op, leaf)) updates.push_back({leaf, fused->target});
    }
  }
  for (const LeafAlias& alias : DeclaredAliases(op)) {
    if (!UpdateBehind(op, alias.output_leaf)) {
      updates.push_back({alias.output_leaf, {alias.operand, alias.operand_leaf}});
    }
  }
  return updates;
}

const Instruction* UpdateBehind(const Instruction& op, int leaf) {
  if (IsUpdate(op)) return &op;
  const auto fused = op.Is(Opcode::kFusion) ? FindFusedUpdate(op, leaf) : std::nullopt;
  return fused ? fused->update : nullptr;
}

bool CanWriteOver(const Instruction& op, int leaf, absl::Span<const OperandLeaf> holders) {
  if (op.Is(Opcode::kSort)) {
    return holders.size() == 1 && holders[0].operand == leaf &&
           SameElementOrder(op.operand_shape(leaf), op.shape.leaf(leaf));
  }
  if (Info(op.opcode).storage == Storage::kStaged) {
    return absl::c_all_of(holders, [&](const OperandLeaf& holder) {
      return absl::c_any_of(InPlaceUpdates(op), [&](const InPlaceUpdate& update) {
        return update.leaf == leaf && update.target == holder;
      });
    });
  }
  const std::vector<AccessPattern> patterns = OperandAccessPatterns(op, leaf);
  return absl::c_all_of(holders, [&](const OperandLeaf& holder) {
    return patterns[holder.operand].ReadsOnlyWhatItWrites(holder.In(op).shape());
  });
}

}  // namespace hlov
