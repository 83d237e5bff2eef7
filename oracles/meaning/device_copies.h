// The parts of device_unrolling.h that build one computation: values that each device has, and the
// instructions that they share.
#pragma once

#include "hlov/core/ir/builder.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/text/device_text.h"

namespace hlov {

// One leaf of a value, by device number. Null for a device that does not run the computation.
using DeviceArray = std::vector<Instruction*>;
// By leaf.
using DeviceValue = std::vector<DeviceArray>;

// Writes the copies of one instruction after another.
class CopyWriter : public Builder {
 public:
  // Of `device_count` devices, those in `devices` run this computation.
  CopyWriter(Module& module, absl::string_view name, IntList devices, int64_t device_count);

  const IntList& devices() const { return devices_; }
  DeviceArray OnNoDevice() const { return DeviceArray(device_count_); }
  DeviceArray OnAllDevices(Instruction* array) const;
  bool IsShared(const DeviceArray& array) const;

  // What a copy is made of. Devices with the same inputs share it.
  struct Inputs {
    InstructionList arrays;
    IntList numbers;
  };
  // Calls `make` once for each distinct set of inputs, and takes its value apart. What that adds is
  // named after `source`, and for which device it is.
  DeviceValue ForEachDevice(const Instruction& source, absl::FunctionRef<Inputs(int64_t)> inputs_of,
                            absl::FunctionRef<Instruction*(const Inputs&)> make);

  // Names what has been added since the last call.
  void NameAfter(const Instruction& source, std::optional<int64_t> device = std::nullopt);

  // A constant that comes from a device's id. Equal ones are one instruction.
  Instruction* KnownValue(const Literal& value);
  bool IsKnownValue(const Instruction* array) const { return is_known_value_.contains(array); }

  // Each device's tile of an array.
  DeviceArray Cut(const Instruction& source, const DeviceArray& whole, const Tiling& tiling);
  // The whole array, of each tile as the first device that holds it has it.
  Instruction* Join(const DeviceArray& tiles, const Tiling& tiling);
  absl::StatusOr<DeviceValue> Exchange(const Instruction& op, const Collective& collective,
                                       const DeviceValue& operands);

 private:
  IntList devices_;
  int64_t device_count_;
  int named_count_ = 0;
  absl::flat_hash_map<std::string, int> uses_of_name_;
  absl::flat_hash_map<std::string, Instruction*> known_values_;
  absl::flat_hash_set<const Instruction*> is_known_value_;
};

// For each leaf of a value, the devices that share it. Each such class takes one slot of the tuple
// in which the value enters or leaves a computation.
class Slots {
 public:
  Slots(const DeviceValue& value, IntList devices);

  // Splits the classes in which this value differs, and says whether there were any.
  bool Refine(const DeviceValue& value);

  // `shape` is that of the value on one device.
  Shape TupleShape(const Shape& shape) const;
  Instruction* Pack(CopyWriter& writer, const DeviceValue& value) const;
  DeviceValue Unpack(CopyWriter& writer, Instruction* tuple) const;

 private:
  IntList devices_;
  // By leaf and device number: the first device of its class.
  std::vector<IntList> leaders_;
};

}  // namespace hlov
