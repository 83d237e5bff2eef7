// How many devices run a module, and what their collectives exchange.
//
// A device is numbered `replica * partitions + partition`.
#pragma once

#include "hlov/core/ir/module.h"

namespace hlov {

struct DeviceCounts {
  int64_t total() const { return replicas * partitions; }
  bool operator==(const DeviceCounts&) const = default;

  int64_t replicas = 1;
  int64_t partitions = 1;
};

// From `replica_count` and `num_partitions`, which the verifier has checked.
DeviceCounts HeaderCounts(const Module& module);
void SetHeaderCounts(Module& module, DeviceCounts counts);
absl::Status VerifyHeaderCounts(const Module& module);

bool HasShardMap(const Module& module);

// True for a module that XLA has yet to partition. It means one computation on whole arrays, and
// the header only says over how many devices that will be spread.
//
// No attribute tells the two apart, so this goes by what XLA leaves: a module is global if it has a
// shard_map, or if it has shardings, no collective, and no `_spmd` in the name of its entry.
bool IsGlobal(const Module& module);

// How many runs of the module there are: one if it is global, and otherwise one for each device.
int64_t RunCount(const Module& module);

// With several runs, each array that the caller gives or gets has a leading axis, of one row for
// each device.
Shape WithDeviceAxis(const Shape& shape, int64_t devices);
// The entry's parameters as the caller gives them, in a tuple.
Shape ArgumentShapes(const Module& module);
// The rows of one array cannot differ in size.
absl::Status CheckRowsAreStatic(const Module& module);
Leaves RowsOfDevice(absl::Span<const Literal> arrays, int64_t device);
Leaves StackRows(absl::Span<const Leaves> by_device);

// One collective as plain data: of which operands, on which devices, each result is made.
//
// With the group {2, 0}, and x the operand, device 2 is the first member and device 0 the second:
//
//   all-gather       both get concatenate(x on 2, x on 0)
//   all-reduce       both get x on 0, reduced with x on 2
//   reduce-scatter   device 0 gets the second half of that
//   all-to-all       device 0 gets concatenate(second half of x on 2, second half of x on 0)
struct Collective {
  struct Source {
    int64_t device;
    int operand;
  };

  // For any collective but the two ids, and for a start of one. Unsupported if hlov does not know
  // its form, and invalid if its groups or shapes do not fit that many devices.
  static absl::StatusOr<Collective> Of(const Instruction& op, DeviceCounts counts);

  // The devices that must all come to the op with this one.
  const IntList& GroupOf(int64_t device) const { return groups[group_of_device[device]]; }
  // What a leaf of the result is made of, in order. It is zeros if that is nothing. Reductions take
  // their sources by device number, however the group lists them.
  std::vector<Source> SourcesOf(int64_t device, int leaf) const;
  bool reduces() const { return opcode == Opcode::kAllReduce || opcode == Opcode::kReduceScatter; }
  // The part of each source that the device takes.
  Shape PieceShape(int64_t device, int operand) const;
  IntList PieceStart(int64_t device, int operand) const;
  // Collectives meet if this is the same, such as `all-reduce of (f32[4])`.
  std::string Kind() const;

  // Never that of a start.
  Opcode opcode = Opcode::kAllGather;
  // A tuple of arrays.
  Shape operands;
  std::vector<IntList> groups;
  IntList group_of_device;
  // For a permute or a broadcast, by device: whose operands it gets, or -1.
  IntList senders;
  // Along which pieces are cut and joined, or -1.
  int64_t dimension = -1;
};

// What a replica-id or a partition-id gives on that device.
int64_t DeviceId(const Instruction& op, int64_t device, DeviceCounts counts);

// True for an op that Collective describes.
bool ExchangesData(const Instruction& op);

}  // namespace hlov
