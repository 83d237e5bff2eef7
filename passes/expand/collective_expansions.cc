// On one device a collective is its operands, or zeros. On several, the runtime moves bytes and
// reduces nothing, so a reduction gathers what it needs and combines that in generated code.
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/passes/expand/expansions.h"
#include "hlov/passes/expand/expression.h"

namespace hlov {
namespace {

Instruction* ExpandOnSingleDevice(const Instruction& op, SingleDeviceResult result,
                                  Builder& builder) {
  InstructionList leaves;
  for (Instruction* operand : op.operands) {
    for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
      leaves.push_back(builder.Leaf(operand, leaf));
    }
  }
  if (result == SingleDeviceResult::kZeros) {
    // A device's id has no operands. Tokens still pass through.
    leaves.resize(op.shape.leaf_count());
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const Shape& shape = op.shape.leaf(leaf);
      if (!shape.is_array()) continue;
      leaves[leaf] =
          builder.Broadcast(builder.Constant(Literal(Shape::Scalar(shape.type()))), shape);
    }
  }
  return builder.Assemble(op.shape, leaves);
}

// Each operand with a row for each member, in the order in which a reduction takes them.
Instruction* GatherRows(const Instruction& op, const Collective& collective, Builder& builder) {
  std::vector<IntList> groups = collective.groups;
  for (IntList& group : groups) absl::c_sort(group);
  InstructionList rows;
  std::vector<Shape> shapes;
  for (Instruction* operand : op.operands) {
    const IntList& sizes = operand->shape.dimensions();
    rows.push_back(builder.Reshape(operand, Concat({1}, sizes)));
    shapes.push_back(Shape::Array(operand->shape.type(), Concat({std::ssize(groups[0])}, sizes)));
  }
  Instruction* gather =
      builder.Op(Opcode::kAllGather, shapes.size() == 1 ? shapes[0] : Shape::Tuple(shapes), rows,
                 {{attr::kChannelId, op.attributes.GetOr(attr::kChannelId, 1)},
                  {attr::kReplicaGroups, {.groups = groups}},
                  {attr::kDimensions, {0}},
                  {attr::kUseGlobalDeviceIds, true}});
  gather->control_predecessors = op.control_predecessors;
  // A deadlock is reported by these.
  gather->name = op.parent->module().NewName(op.name + "_gather");
  gather->line = op.line;
  gather->column = op.column;
  return gather;
}

// Where this device's piece of an operand starts, along the dimension that is scattered.
Instruction* OwnStart(const Collective& collective, int operand, DeviceCounts counts,
                      Builder& builder) {
  Literal starts(Shape::Array(ElementType::kU32, {counts.replicas, counts.partitions}));
  for (int64_t device = 0; device < counts.total(); ++device)
    starts.SetInt(device, collective.PieceStart(device, operand)[collective.dimension]);
  const InstructionList operands = {builder.Constant(starts), builder.Op(Opcode::kReplicaId, {}),
                                    builder.Op(Opcode::kPartitionId, {})};
  return builder.Reshape(
      builder.Op(Opcode::kDynamicSlice, operands, {{attr::kDynamicSliceSizes, {1, 1}}}), {});
}

Instruction* ExpandReduction(const Instruction& op, Builder& builder) {
  const DeviceCounts counts = HeaderCounts(op.parent->module());
  const absl::StatusOr<Collective> collective = Collective::Of(op, counts);
  if (!collective.ok() || op.operands.empty()) return nullptr;
  const int64_t members = std::ssize(collective->groups[0]);
  if (members * std::ssize(collective->groups) != counts.total()) return nullptr;
  const auto has_that_size = [&](const IntList& group) { return std::ssize(group) == members; };
  if (!absl::c_all_of(collective->groups, has_that_size)) return nullptr;

  Instruction* gathered = GatherRows(op, *collective, builder);
  InstructionList results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
    const IntList& sizes = op.shape.leaf(leaf).dimensions();
    InstructionList slicing(2 + sizes.size(), builder.Scalar(ElementType::kU32, 0));
    slicing[0] = builder.Leaf(gathered, leaf);
    if (op.Is(Opcode::kReduceScatter))
      slicing[2 + collective->dimension] = OwnStart(*collective, leaf, counts, builder);
    Instruction* total = nullptr;
    for (int64_t member = 0; member < members; ++member) {
      slicing[1] = builder.Constant(Literal::OfInt(ElementType::kU32, member));
      Instruction* row = builder.Op(Opcode::kDynamicSlice, slicing,
                                    {{attr::kDynamicSliceSizes, Concat({1}, sizes)}});
      row = builder.Reshape(row, sizes);
      total = !total ? row
                     : builder.Op(Opcode::kMap, {total, row},
                                  {{attr::kDimensions, Sequence(std::ssize(sizes))}}, op.callees);
    }
    results.push_back(total);
  }
  return builder.Assemble(op.shape, results);
}

}  // namespace

Instruction* ExpandCollective(const Instruction& op, Builder& builder) {
  if (const std::optional<SingleDeviceResult> result = ResultOnSingleDevice(op))
    return ExpandOnSingleDevice(op, *result, builder);
  return op.callees.empty() ? nullptr : ExpandReduction(op, builder);
}

}  // namespace hlov
