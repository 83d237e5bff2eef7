#include "hlov/core/codegen/slice_map.h"

#include "hlov/core/ir/verifier.h"

namespace hlov::codegen {

absl::StatusOr<SliceMap> SliceMap::Create(const Module& module, const BufferPlan& plan) {
  HLOV_RETURN_IF_ERROR(VerifyRunnableInBuffers(module));
  absl::flat_hash_map<std::pair<absl::string_view, int>, const BufferPlan::Slice*> by_name;
  for (const BufferPlan::Slice& slice : plan.slices) {
    by_name[{slice.instruction, slice.leaf}] = &slice;
  }
  SliceMap map(module, plan);
  for (ValueId value = 0; value < map.dataflow_.value_count(); ++value) {
    const Position position = map.dataflow_.definition(value);
    const auto found = by_name.find({position.instruction->name, position.leaf});
    if (found == by_name.end()) return Invalid("the plan has no place for ", position.ToString());
    map.slices_.push_back(found->second);
  }
  return map;
}

const BufferPlan::Slice* SliceMap::SliceOf(Position position) const {
  const ValueId value = dataflow_[position];
  return value == kNoValue ? nullptr : slices_[value];
}

bool SliceMap::IsTemporary(const BufferPlan::Slice& slice) const {
  return plan_->allocations[slice.allocation].kind == BufferPlan::Allocation::Kind::kTemporary;
}

void SliceMap::AppendPorts(Instruction* holder, std::vector<ExecutableLayout::Port>& ports) const {
  for (int leaf = 0; leaf < holder->shape.leaf_count(); ++leaf) {
    ExecutableLayout::Port port{.shape = holder->shape.leaf(leaf)};
    if (const BufferPlan::Slice* slice = SliceOf({holder, leaf})) {
      port.allocation = slice->allocation;
    }
    ports.push_back(std::move(port));
  }
}

ExecutableLayout SliceMap::MakeExecutableLayout() const {
  ExecutableLayout layout{.allocations = plan_->allocations,
                          .devices = HeaderCounts(*module_).total(),
                          .padded = PaddedEntry::Of(*module_)};
  for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
    const Position position = dataflow_.definition(value);
    if (!position.instruction->Is(Opcode::kConstant)) continue;
    const Literal& literal = position.instruction->literals[position.leaf];
    Bytes bytes(position.shape().byte_size());
    literal.ToMemory(position.shape(), reinterpret_cast<std::byte*>(bytes.data()));
    layout.constants.push_back(
        {.allocation = slices_[value]->allocation, .bytes = std::move(bytes)});
  }
  const Computation& entry = *module_->entry();
  for (Instruction* parameter : entry.parameters()) AppendPorts(parameter, layout.arguments);
  AppendPorts(entry.root(), layout.results);
  return layout;
}

}  // namespace hlov::codegen
