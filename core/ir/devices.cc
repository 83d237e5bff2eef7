#include "hlov/core/ir/devices.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

constexpr absl::string_view kReplicaCount = "replica_count";
constexpr absl::string_view kPartitionCount = "num_partitions";

// Zero if it is no number.
int64_t CountInHeader(const Module& module, absl::string_view name) {
  const AttributeValue* value = module.attributes.Find(name);
  if (!value) return 1;
  int64_t count = 0;
  return absl::SimpleAtoi(AttributeText(*value), &count) ? count : 0;
}

bool HasSharding(const Instruction& op) {
  return op.attributes.Find("sharding") != nullptr || IsShardingMarker(op);
}

}  // namespace

DeviceCounts HeaderCounts(const Module& module) {
  return {.replicas = CountInHeader(module, kReplicaCount),
          .partitions = CountInHeader(module, kPartitionCount)};
}

void SetHeaderCounts(Module& module, DeviceCounts counts) {
  for (const auto& [name, count] :
       {std::pair(kReplicaCount, counts.replicas), std::pair(kPartitionCount, counts.partitions)}) {
    module.attributes.Erase(name);
    if (count != 1) module.attributes.Set({std::string(name), absl::StrCat(count)});
  }
}

absl::Status VerifyHeaderCounts(const Module& module) {
  const DeviceCounts counts = HeaderCounts(module);
  if (counts.replicas < 1 || counts.partitions < 1)
    return Invalid(kReplicaCount, " and ", kPartitionCount, " must be positive numbers");
  if (counts.replicas > kMaxDevices / counts.partitions)
    return OverLimit("the header asks for more than ", kMaxDevices, " devices");
  return absl::OkStatus();
}

bool HasShardMap(const Module& module) {
  return AnyInstruction(
      module, [](const Instruction& op) { return EntersShardMap(op) || LeavesShardMap(op); });
}

bool IsGlobal(const Module& module) {
  if (HasShardMap(module)) return true;
  const DeviceCounts counts = HeaderCounts(module);
  if (counts.replicas > 1 || counts.partitions == 1) return false;
  if (absl::StrContains(module.entry()->name(), "_spmd")) return false;
  const auto is_collective = [](const Instruction& op) {
    return IsCollective(op.opcode) || ExchangesData(op);
  };
  return AnyInstruction(module, HasSharding) && !AnyInstruction(module, is_collective);
}

int64_t RunCount(const Module& module) {
  const int64_t devices = HeaderCounts(module).total();
  return devices == 1 || IsGlobal(module) ? 1 : devices;
}

int64_t DeviceId(const Instruction& op, int64_t device, DeviceCounts counts) {
  return op.Is(Opcode::kReplicaId) ? device / counts.partitions : device % counts.partitions;
}

Shape WithDeviceAxis(const Shape& shape, int64_t devices) {
  if (devices == 1) return shape;
  return shape.MapLeaves([&](const Shape& leaf, int) {
    return leaf.is_token() ? leaf : Shape::Array(leaf.type(), Concat({devices}, leaf.dimensions()));
  });
}

Shape ArgumentShapes(const Module& module) {
  return WithDeviceAxis(Shape::Tuple(module.entry_layout().parameters), RunCount(module));
}

absl::Status CheckRowsAreStatic(const Module& module) {
  if (RunCount(module) == 1) return absl::OkStatus();
  const EntryLayout layout = module.entry_layout();
  const auto is_static = [](const Shape& leaf) { return leaf.extras().size_kinds.empty(); };
  if (absl::c_all_of(Shape::Tuple(layout.parameters).leaves(), is_static) &&
      absl::c_all_of(layout.result.leaves(), is_static))
    return absl::OkStatus();
  return Unsupported("arguments and results of dynamic size need a module for one device");
}

Leaves RowsOfDevice(absl::Span<const Literal> arrays, int64_t device) {
  Leaves rows;
  for (const Literal& array : arrays) {
    if (array.shape().is_token()) {
      rows.push_back(array);
      continue;
    }
    const Shape row = Shape::Array(array.type(), IntSpan(array.shape().dimensions()).subspan(1));
    rows.push_back(Literal::FromMemory(row, array.bytes().data() + device * row.byte_size()));
  }
  return rows;
}

Leaves StackRows(absl::Span<const Leaves> by_device) {
  Leaves arrays;
  for (size_t leaf = 0; leaf < by_device[0].size(); ++leaf) {
    const Shape& row = by_device[0][leaf].shape();
    Literal& array = arrays.emplace_back(WithDeviceAxis(row, std::ssize(by_device)));
    std::byte* next = array.mutable_data();
    for (const Leaves& rows : by_device) next = absl::c_copy(rows[leaf].bytes(), next);
  }
  return arrays;
}

}  // namespace hlov
