// Reads the groups and pairs of a collective, for devices.h.
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/shape_rules/shape_rules.h"

namespace hlov {
namespace {

// What the numbers in a collective's groups or pairs stand for.
enum class Numbering : uint8_t {
  // Each partition has these groups of its own.
  kReplicas,
  // Each replica has these groups of its own.
  kPartitions,
  kReplicasWithAllPartitions,
  kDevices,
};

Numbering NumberingOf(const Instruction& op, Opcode opcode) {
  if (!op.attributes.Find(attr::kChannelId)) return Numbering::kReplicas;
  const bool may_use_global_ids = opcode == Opcode::kAllGather || opcode == Opcode::kAllReduce ||
                                  opcode == Opcode::kReduceScatter;
  if (!may_use_global_ids) return Numbering::kPartitions;
  return op[attr::kUseGlobalDeviceIds] ? Numbering::kDevices
                                       : Numbering::kReplicasWithAllPartitions;
}

int64_t CountOfNumbers(Numbering numbering, DeviceCounts counts) {
  if (numbering == Numbering::kDevices) return counts.total();
  return numbering == Numbering::kPartitions ? counts.partitions : counts.replicas;
}

// The lists of devices that one list of numbers stands for.
std::vector<IntList> DevicesIn(IntSpan numbers, Numbering numbering, DeviceCounts counts) {
  std::vector<IntList> lists(1);
  if (numbering == Numbering::kReplicas) lists.resize(counts.partitions);
  if (numbering == Numbering::kPartitions) lists.resize(counts.replicas);
  for (int64_t i = 0; i < std::ssize(lists); ++i) {
    for (const int64_t number : numbers) {
      switch (numbering) {
        case Numbering::kReplicas: lists[i].push_back(number * counts.partitions + i); break;
        case Numbering::kPartitions: lists[i].push_back(i * counts.partitions + number); break;
        case Numbering::kDevices: lists[i].push_back(number); break;
        case Numbering::kReplicasWithAllPartitions:
          for (int64_t partition = 0; partition < counts.partitions; ++partition)
            lists[i].push_back(number * counts.partitions + partition);
          break;
      }
    }
  }
  return lists;
}

// The groups or the pairs, as devices.
absl::StatusOr<std::vector<IntList>> ReadLists(const Instruction& op, Opcode opcode,
                                               DeviceCounts counts) {
  const bool has_pairs = opcode == Opcode::kCollectivePermute;
  const DeviceGroups& written = has_pairs ? op[attr::kSourceTargetPairs] : op[attr::kReplicaGroups];
  if (!written.groups) return Unsupported("hlov cannot read the groups ", written.text);
  const Numbering numbering = NumberingOf(op, opcode);
  const int64_t limit = CountOfNumbers(numbering, counts);
  std::vector<IntList> numbers = *written.groups;
  if (numbers.empty() && !has_pairs) numbers.push_back(Sequence(limit));

  std::vector<IntList> lists;
  for (const IntList& list : numbers) {
    HLOV_REQUIRE(has_pairs ? list.size() == 2 : !list.empty(), AttributeText(list), " is no ",
                 has_pairs ? "pair" : "group");
    for (const int64_t number : list) {
      // Many a module leaves its counts to whoever compiles it.
      if (number >= limit) {
        return Unsupported(
            "it names ", numbering == Numbering::kPartitions ? "partition" : "device", " ", number,
            ", but the header's replica_count and num_partitions allow ", "for only ", limit);
      }
      HLOV_REQUIRE(number >= 0, "it names the device ", number);
    }
    absl::c_move(DevicesIn(list, numbering, counts), std::back_inserter(lists));
  }
  return lists;
}

// Devices that a chain of pairs joins must meet, and no others.
absl::Status SetPairs(absl::Span<const IntList> pairs, Collective& collective) {
  const int64_t devices = std::ssize(collective.senders);
  IntList receivers(devices, -1);
  for (const IntList& pair : pairs) {
    HLOV_REQUIRE(receivers[pair[0]] < 0 && collective.senders[pair[1]] < 0,
                 "two pairs have the same source or the same target");
    receivers[pair[0]] = pair[1];
    collective.senders[pair[1]] = pair[0];
  }
  for (int64_t device = 0; device < devices; ++device) {
    if (collective.group_of_device[device] >= 0) continue;
    IntList chain = {device};
    collective.group_of_device[device] = std::ssize(collective.groups);
    for (size_t next = 0; next < chain.size(); ++next) {
      for (const int64_t peer : {receivers[chain[next]], collective.senders[chain[next]]}) {
        if (peer < 0 || collective.group_of_device[peer] >= 0) continue;
        collective.group_of_device[peer] = std::ssize(collective.groups);
        chain.push_back(peer);
      }
    }
    collective.groups.push_back(std::move(chain));
  }
  return absl::OkStatus();
}

absl::Status SetGroups(std::vector<IntList> groups, Collective& collective) {
  const bool is_broadcast = collective.opcode == Opcode::kCollectiveBroadcast;
  collective.groups = std::move(groups);
  for (int64_t number = 0; number < std::ssize(collective.groups); ++number) {
    const IntList& group = collective.groups[number];
    for (const int64_t device : group) {
      HLOV_REQUIRE(collective.group_of_device[device] < 0, "its groups name a device twice");
      collective.group_of_device[device] = number;
      if (is_broadcast) collective.senders[device] = group[0];
    }
  }
  for (int64_t device = 0; device < std::ssize(collective.group_of_device); ++device) {
    if (collective.group_of_device[device] >= 0) continue;
    HLOV_REQUIRE(is_broadcast, "its groups leave out device ", device);
    collective.group_of_device[device] = std::ssize(collective.groups);
    collective.groups.push_back({device});
  }
  return absl::OkStatus();
}

bool Splits(const Collective& collective) {
  return collective.dimension >= 0 && collective.opcode != Opcode::kAllGather;
}

absl::Status CheckShapes(const Collective& collective, const IntList& group, const Shape& result) {
  const int64_t members = std::ssize(group);
  const int64_t dimension = collective.dimension;
  const Shape& operands = collective.operands;
  HLOV_REQUIRE(result.leaf_count() == operands.leaf_count(), "it needs a result for each operand");
  const bool trades_operands = collective.opcode == Opcode::kAllToAll && dimension < 0;
  HLOV_REQUIRE(!trades_operands || operands.leaf_count() == members,
               "it needs an operand for each of the ", members, " devices of a group");
  for (int leaf = 0; leaf < result.leaf_count(); ++leaf) {
    const Shape& operand = operands.leaf(leaf);
    HLOV_REQUIRE(!trades_operands || operand.Compatible(operands.leaf(0)),
                 "its operands must have one shape");
    HLOV_REQUIRE(dimension < operand.rank(), "operand ", leaf, " has no dimension ", dimension);
    HLOV_REQUIRE(!Splits(collective) || operand.dimension(dimension) % members == 0, "dimension ",
                 dimension, " cannot be split among ", members, " devices");
    IntList sizes = collective.PieceShape(group[0], leaf).dimensions();
    if (dimension >= 0 && !collective.reduces())
      sizes[dimension] = shape_rules::Saturate(__int128{sizes[dimension]} * members);
    HLOV_REQUIRE(result.leaf(leaf).dimensions() == sizes, "in groups of ", members, ", result ",
                 leaf, " must have the sizes ", AttributeText(sizes));
    if (result.leaf(leaf).type() != operand.type())
      return Unsupported("hlov cannot run a collective that changes the type of its operand");
  }
  return absl::OkStatus();
}

absl::Status CheckForm(const Instruction& op, const Collective& collective) {
  for (const Attributes::Entry& entry : op.attributes.entries()) {
    const bool is_harmless = IsHarmlessToRun(entry.name) || entry.name == "constrain_layout";
    // With these, a permute writes parts of further operands.
    if (!is_harmless || entry.name == attr::kSliceSizes.name)
      return Unsupported("hlov cannot run a collective with the attribute ", entry.name);
  }
  for (const Shape& operand : collective.operands.elements()) {
    if (!operand.is_array() || !operand.is_plain())
      return Unsupported("hlov cannot run a collective on ", operand.ToString());
    if (collective.reduces() && !shape_rules::CheckCombiner(*op.callee(), {operand.type()}).ok())
      return Unsupported("hlov cannot reduce ", operand.ToString(), " with ", op.callee()->name());
  }
  const bool needs_dimension =
      collective.opcode == Opcode::kAllGather || collective.opcode == Opcode::kReduceScatter;
  const bool may_have_dimension = needs_dimension || collective.opcode == Opcode::kAllToAll;
  const IntList& dimensions = op[attr::kDimensions];
  HLOV_REQUIRE(dimensions.empty()
                   ? !needs_dimension
                   : may_have_dimension && dimensions.size() == 1 && dimensions[0] >= 0,
               "it cannot have the dimensions ", AttributeText(dimensions));
  return absl::OkStatus();
}

}  // namespace

bool ExchangesData(const Instruction& op) {
  const Opcode opcode = IsStart(op) ? PairOf(op.opcode).synchronous : op.opcode;
  return IsCollective(opcode) && opcode != Opcode::kReplicaId && opcode != Opcode::kPartitionId;
}

absl::StatusOr<Collective> Collective::Of(const Instruction& op, DeviceCounts counts) {
  Collective collective{.opcode = IsStart(op) ? PairOf(op.opcode).synchronous : op.opcode,
                        .operands = Shape::Tuple(OperandShapes(op)),
                        .group_of_device = IntList(counts.total(), -1),
                        .senders = IntList(counts.total(), -1)};
  HLOV_RETURN_IF_ERROR(CheckForm(op, collective));
  if (!op[attr::kDimensions].empty()) collective.dimension = op[attr::kDimensions][0];
  HLOV_ASSIGN_OR_RETURN(std::vector<IntList> lists, ReadLists(op, collective.opcode, counts));
  HLOV_RETURN_IF_ERROR(collective.opcode == Opcode::kCollectivePermute
                           ? SetPairs(lists, collective)
                           : SetGroups(std::move(lists), collective));
  const Shape result = IsStart(op) ? InFlight(op).result : op.shape;
  for (const IntList& group : collective.groups)
    HLOV_RETURN_IF_ERROR(CheckShapes(collective, group, result));
  return collective;
}

std::vector<Collective::Source> Collective::SourcesOf(int64_t device, int leaf) const {
  if (opcode == Opcode::kCollectivePermute || opcode == Opcode::kCollectiveBroadcast) {
    if (senders[device] < 0) return {};
    return {{.device = senders[device], .operand = leaf}};
  }
  IntList members = GroupOf(device);
  if (opcode == Opcode::kAllToAll && dimension < 0)
    return {{.device = members[leaf], .operand = static_cast<int>(PositionOf(members, device))}};
  if (reduces()) absl::c_sort(members);
  std::vector<Source> sources;
  for (const int64_t member : members) sources.push_back({.device = member, .operand = leaf});
  return sources;
}

Shape Collective::PieceShape(int64_t device, int operand) const {
  IntList sizes = operands.leaf(operand).dimensions();
  if (Splits(*this)) sizes[dimension] /= std::ssize(GroupOf(device));
  return Shape::Array(operands.leaf(operand).type(), sizes);
}

IntList Collective::PieceStart(int64_t device, int operand) const {
  const Shape piece = PieceShape(device, operand);
  IntList start(piece.rank());
  if (Splits(*this))
    start[dimension] = PositionOf(GroupOf(device), device) * piece.dimension(dimension);
  return start;
}

std::string Collective::Kind() const {
  const std::string along = dimension < 0 ? "" : absl::StrCat(" along ", dimension);
  return absl::StrCat(Info(opcode).name, " of ", operands.ToStringWithoutLayouts(), along);
}

}  // namespace hlov
