#include "hlov/core/codegen/slice_map.h"

#include "hlov/core/analysis/in_place.h"
#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {

absl::StatusOr<SliceMap> SliceMap::Of(const Module& module, const BufferPlan& plan) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  absl::flat_hash_map<std::pair<absl::string_view, int>, const BufferPlan::Slice*> by_name;
  for (const BufferPlan::Slice& slice : plan.slices)
    by_name[{slice.instruction, slice.leaf}] = &slice;
  SliceMap slice_map(module, plan);
  for (ValueId value = 0; value < slice_map.dataflow_.value_count(); ++value) {
    const Position position = slice_map.dataflow_.definition(value);
    const auto found = by_name.find({position.instruction->name, position.leaf});
    if (found == by_name.end()) return Invalid("the plan has no place for ", position.ToString());
    slice_map.slices_.push_back(found->second);
  }
  return slice_map;
}

const BufferPlan::Slice* SliceMap::SliceOf(Position position) const {
  return dataflow_[position] == kNoValue ? nullptr : slices_[dataflow_[position]];
}

ExecutableLayout SliceMap::Layout() const {
  ExecutableLayout layout{.allocations = plan_->allocations};
  for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
    const Position position = dataflow_.definition(value);
    if (!position.instruction->Is(Opcode::kConstant)) continue;
    Bytes bytes(position.shape().byte_size());
    position.instruction->literals[position.leaf].ToMemory(
        position.shape(), reinterpret_cast<std::byte*>(bytes.data()));
    layout.constants.push_back({slices_[value]->allocation, std::move(bytes)});
  }
  const auto add_ports = [&](Instruction* holder, std::vector<ExecutableLayout::Port>& ports) {
    for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
      const BufferPlan::Slice* slice = SliceOf({holder, leaf});
      ports.push_back({holder->shape.leaf(leaf), slice ? slice->allocation : -1});
    }
  };
  for (Instruction* parameter : module_->entry()->parameters())
    add_ports(parameter, layout.arguments);
  add_ports(module_->entry()->root(), layout.results);
  return layout;
}

std::vector<Position> OperandsAndResults(Instruction& op) {
  InstructionList holders = op.operands;
  holders.push_back(&op);
  std::vector<Position> positions;
  for (Instruction* holder : holders) {
    for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf)
      positions.push_back({holder, leaf});
  }
  return positions;
}

std::vector<Position> ZeroedLeaves(Instruction& op) {
  std::vector<Position> leaves;
  if (!op.Is(Opcode::kSend) && !op.Is(Opcode::kRecv)) return leaves;
  for (int leaf = static_cast<int>(Forwarded(op).size()); leaf < op.shape.leaf_count(); ++leaf) {
    if (op.shape.leaf(leaf).byte_size() > 0) leaves.push_back({&op, leaf});
  }
  return leaves;
}

bool TakesWork(const Instruction& op) {
  if (Family(op.opcode) == OpFamily::kEffect)
    return !op.Is(Opcode::kRecv) && !op.Is(Opcode::kSendDone);
  return !OnlyForwards(op) && !op.Is(Opcode::kParameter) && !op.Is(Opcode::kConstant) &&
         op.shape.byte_size() > 0;
}

}  // namespace hlov::codegen
