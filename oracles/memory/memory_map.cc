#include "hlov/oracles/memory/memory_map.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

using Allocation = BufferPlan::Allocation;
using MaybeFault = std::optional<MemoryMap::Fault>;

constexpr int64_t kHostMemorySpace = 5;

template <typename... Parts>
MemoryMap::Fault FaultOf(const Parts&... parts) {
  return {.message = absl::StrCat(parts...)};
}

// Whose memory a block is, as the module's caller sees it.
struct Owner {
  enum class Kind : uint8_t { kConstant, kParameter, kOutput };

  std::string ToString() const {
    switch (kind) {
      case Kind::kConstant: return absl::StrCat("the constant ", position.ToString());
      case Kind::kParameter: return absl::StrCat("the parameter ", position.ToString());
      case Kind::kOutput: return absl::StrCat("output ", position.leaf);
    }
    HLOV_UNREACHABLE();
  }

  Kind kind;
  Position position;
};

// For a constant or a parameter.
bool IsAllocationOf(const Allocation& allocation, const Owner& owner) {
  if (owner.kind == Owner::Kind::kConstant) return allocation.kind == Allocation::Kind::kConstant;
  return allocation.kind == Allocation::Kind::kParameter &&
         allocation.parameter == owner.position.instruction->parameter_number &&
         allocation.parameter_leaf == owner.position.leaf;
}

}  // namespace

// Finds the groups by union-find, places them, and checks the result against the calling
// convention.
class MemoryMap::Builder {
 public:
  Builder(const Module& module, const BufferPlan* plan, MemoryMap& map)
      : module_(module), plan_(plan), map_(map) {}

  MaybeFault Build() {
    FindGroups();
    map_.ranges_.resize(positions_.size());
    if (plan_ == nullptr) {
      PlaceInOwnBlocks();
    } else if (MaybeFault fault = PlaceByPlan()) {
      return fault;
    }
    // So far only the representative of each group has its range.
    for (int number = 0; number < position_count(); ++number) {
      map_.ranges_[number] = map_.ranges_[GroupOf(number)];
    }

    owners_.resize(map_.blocks_.size());
    if (MaybeFault fault = ClaimInputBlocks()) return fault;
    if (MaybeFault fault = ClaimOutputBlocks()) return fault;
    if (plan_ == nullptr) return std::nullopt;
    return CheckAllocations();
  }

 private:
  int position_count() const { return static_cast<int>(positions_.size()); }

  // The number of the group's representative. Halves the path on its way.
  int GroupOf(int number) {
    while (parents_[number] != number) {
      parents_[number] = parents_[parents_[number]];
      number = parents_[number];
    }
    return number;
  }

  void Join(Position a, Position b) {
    const int group_of_b = GroupOf(map_.NumberOf(b));
    parents_[GroupOf(map_.NumberOf(a))] = group_of_b;
  }

  void JoinAllLeaves(Instruction* a, Instruction* b) {
    for (int leaf = 0; leaf < a->shape.leaf_count(); ++leaf) Join({a, leaf}, {b, leaf});
  }

  void JoinWithCallees(Instruction& op) {
    const bool is_loop = op.Is(Opcode::kWhile);
    if (is_loop) JoinAllLeaves(&op, op.operand(0));
    for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
      for (Instruction* parameter : op.callees[i]->parameters()) {
        JoinAllLeaves(parameter, ArgumentFor(op, i, parameter->parameter_number));
      }
      const bool is_condition = is_loop && i == 0;
      if (is_condition) continue;
      Instruction* root = op.callees[i]->root();
      for (int leaf = 0; leaf < root->shape.leaf_count(); ++leaf)
        Join({&op, FirstLeafFromCallee(op) + leaf}, {root, leaf});
    }
  }

  void JoinWhatMustShare(Instruction& op) {
    const std::vector<Position> sources = ForwardedLeaves(op);
    for (int leaf = 0; leaf < std::ssize(sources); ++leaf) Join({&op, leaf}, sources[leaf]);
    for (int leaf = 0; IsStart(op) && leaf < op.shape.leaf_count(); ++leaf) {
      if (const std::optional<Position> operand = CarriedOperand(op, leaf))
        Join({&op, leaf}, *operand);
    }
    for (const Overwrite& overwrite : Overwrites(op)) Join({&op, overwrite.leaf}, overwrite.target);
    if (RunsCalleesInMemory(op)) JoinWithCallees(op);
  }

  void FindGroups() {
    const std::vector<const Computation*> computations = ComputationsRunInMemory(module_);
    for (const Computation* computation : computations) {
      for (Instruction* op : computation->instructions()) {
        map_.first_numbers_[op] = position_count();
        for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) positions_.push_back({op, leaf});
      }
    }
    parents_.resize(positions_.size());
    absl::c_iota(parents_, 0);
    for (const Computation* computation : computations) {
      for (Instruction* op : computation->instructions()) JoinWhatMustShare(*op);
    }
    for (const Donation& donation : module_.donations()) {
      Join({module_.entry()->root(), donation.output_leaf}, donation.parameter);
    }
  }

  void PlaceInOwnBlocks() {
    for (int number = 0; number < position_count(); ++number) {
      if (GroupOf(number) != number) continue;
      const int64_t size = positions_[number].shape().stored_bytes();
      map_.ranges_[number] = ByteRange{.block = static_cast<int>(map_.blocks_.size()), .end = size};
      map_.blocks_.push_back({.size = size});
    }
  }

  MaybeFault PlaceByPlan() {
    for (const Allocation& allocation : plan_->allocations) {
      map_.blocks_.push_back({.size = allocation.size});
    }
    absl::flat_hash_map<absl::string_view, Instruction*> by_name;
    for (const Position& position : positions_) {
      Instruction* op = position.instruction;
      const Instruction* first_of_name = by_name.emplace(op->name, op).first->second;
      if (first_of_name != op) {
        return FaultOf("a plan cannot tell apart two instructions named ", op->name);
      }
    }

    // XLA's plans also list the values of applied computations, such as reducers and comparators.
    std::vector<const BufferPlan::Slice*> applied_slices;
    placed_by_.resize(positions_.size());
    for (const BufferPlan::Slice& slice : plan_->slices) {
      const auto named = by_name.find(slice.instruction);
      if (named == by_name.end()) {
        applied_slices.push_back(&slice);
      } else if (slice.leaf < named->second->shape.leaf_count()) {
        if (MaybeFault fault = PlaceBySlice({named->second, slice.leaf}, slice)) return fault;
      }
    }

    if (MaybeFault fault = FindUnplacedPosition()) return fault;
    for (const BufferPlan::Slice* slice : applied_slices) {
      if (MaybeFault fault = CheckAppliedSlice(*slice)) return fault;
    }
    return std::nullopt;
  }

  // A slice for one position places its whole group.
  MaybeFault PlaceBySlice(Position position, const BufferPlan::Slice& slice) {
    const int64_t size = position.shape().stored_bytes();
    if (size == 0) return std::nullopt;
    const ByteRange range{
        .block = slice.allocation, .begin = slice.offset, .end = slice.offset + size};
    const bool block_exists = range.block >= 0 && range.block < std::ssize(map_.blocks_);
    const bool fits = block_exists && range.begin >= 0 &&
                      range.end <= map_.blocks_[range.block].size && size <= slice.size;
    if (!fits) {
      return FaultOf(position.ToString(), " needs ", range.ToString(),
                     ", which the plan does not have");
    }
    const int64_t alignment = ByteWidth(ComponentType(position.shape().type()));
    if (range.begin % alignment != 0) {
      return FaultOf(position.ToString(), " is not aligned at ", range.ToString());
    }

    const int64_t wanted = position.shape().memory_space();
    const int64_t given = plan_->allocations[range.block].memory_space;
    // A plan may put a value into special memory of the device without its layout saying so.
    if (wanted != given && (wanted != 0 || given == kHostMemorySpace)) {
      return FaultOf(position.ToString(), " belongs in memory space ", wanted, ", but ",
                     range.ToString(), " are in space ", given);
    }
    const int group = GroupOf(map_.NumberOf(position));
    std::optional<ByteRange>& placed = map_.ranges_[group];
    if (placed && *placed != range) {
      return FaultOf(position.ToString(), " must share a buffer with ",
                     placed_by_[group].ToString(), ", but they have ", range.ToString(), " and ",
                     placed->ToString());
    }
    placed = range;
    placed_by_[group] = position;
    return std::nullopt;
  }

  MaybeFault FindUnplacedPosition() {
    for (int number = 0; number < position_count(); ++number) {
      const Position& position = positions_[number];
      if (map_.ranges_[GroupOf(number)] || position.shape().stored_bytes() == 0) continue;
      return Fault{.message = absl::StrCat("the plan has no place for ", position.ToString()),
                   .is_missing_slice = true};
    }
    return std::nullopt;
  }

  // The schedule does not say when such a value is written, so it can share with none that runs in
  // memory.
  MaybeFault CheckAppliedSlice(const BufferPlan::Slice& slice) const {
    if (plan_->allocations[slice.allocation].kind == Allocation::Kind::kConstant) {
      return std::nullopt;
    }
    const ByteRange range{
        .block = slice.allocation, .begin = slice.offset, .end = slice.offset + slice.size};
    for (int group = 0; group < position_count(); ++group) {
      const std::optional<ByteRange>& placed = map_.ranges_[group];
      if (placed && placed->Overlaps(range)) {
        return FaultOf(slice.instruction, ", of an applied computation, lies on ",
                       placed_by_[group].ToString());
      }
    }
    return std::nullopt;
  }

  // Constants and the entry's parameters own their blocks, which are read-only unless donated.
  MaybeFault ClaimInputBlocks() {
    absl::flat_hash_map<Position, int> donated_to;
    for (const Donation& donation : module_.donations()) {
      donated_to[donation.parameter] = donation.output_leaf;
    }
    for (const Position& position : positions_) {
      const Instruction& op = *position.instruction;
      const bool is_constant = op.Is(Opcode::kConstant);
      const bool is_argument = op.Is(Opcode::kParameter) && op.parent == module_.entry();
      if (!is_constant && !is_argument) continue;
      const ByteRange range = map_[position];
      if (range.empty()) continue;

      const Owner owner{.kind = is_constant ? Owner::Kind::kConstant : Owner::Kind::kParameter,
                        .position = position};
      owners_[range.block] = owner;
      if (donated_to.contains(position)) {
        outputs_with_donor_.insert(donated_to.at(position));
      } else {
        map_.blocks_[range.block].read_only = owner.ToString();
      }
      if (plan_ == nullptr) continue;
      if (range.begin != 0 || !IsAllocationOf(plan_->allocations[range.block], owner)) {
        return FaultOf(owner.ToString(), " is not in its own allocation");
      }
    }
    return std::nullopt;
  }

  // An output needs a block that has no owner, or takes over that of its donor.
  MaybeFault ClaimOutputBlocks() {
    Instruction* root = module_.entry()->root();
    for (int leaf = 0; leaf < root->shape.leaf_count(); ++leaf) {
      const Owner output{.kind = Owner::Kind::kOutput, .position = {root, leaf}};
      const ByteRange range = map_[output.position];
      if (range.empty()) continue;

      const std::optional<std::string>& read_only = map_.blocks_[range.block].read_only;
      if (read_only) return FaultOf(output.ToString(), " shares its buffer with ", *read_only);
      std::optional<Owner>& owner = owners_[range.block];
      if (owner) {
        const bool is_donor =
            owner->kind == Owner::Kind::kParameter && outputs_with_donor_.contains(leaf);
        if (!is_donor) {
          return FaultOf(output.ToString(), " shares its buffer with ", owner->ToString());
        }
      }
      if (plan_ != nullptr && (range.begin != 0 || !plan_->allocations[range.block].live_out)) {
        return FaultOf(output.ToString(),
                       " is not at the start of an allocation that outlives the run");
      }
      owner = output;
    }
    return std::nullopt;
  }

  // The runtime gives an allocation its memory by its kind, whatever slices lie in it.
  MaybeFault CheckAllocations() {
    absl::flat_hash_set<Position> allocated_parameters;
    for (size_t number = 0; number < plan_->allocations.size(); ++number) {
      const Allocation& allocation = plan_->allocations[number];
      std::optional<std::string>& read_only = map_.blocks_[number].read_only;
      if (allocation.kind == Allocation::Kind::kConstant && !read_only) {
        read_only = "the allocation of a constant";
      }
      if (allocation.kind != Allocation::Kind::kParameter) continue;
      if (allocation.parameter_leaf < 0) {
        read_only = "the table of a tuple parameter";
        continue;
      }

      const std::vector<Instruction*>& parameters = module_.entry()->parameters();
      const bool exists =
          allocation.parameter < std::ssize(parameters) &&
          allocation.parameter_leaf < parameters[allocation.parameter]->shape.leaf_count();
      if (!exists) return FaultOf("allocation ", number, " is for a parameter that does not exist");
      const Position parameter{parameters[allocation.parameter], allocation.parameter_leaf};
      const bool is_first = allocated_parameters.insert(parameter).second;
      if (!is_first) return FaultOf("the parameter ", parameter.ToString(), " has two allocations");
      if (allocation.size > parameter.shape().stored_bytes()) {
        return FaultOf("allocation ", number, " has ", allocation.size,
                       " bytes, but the caller gives ", parameter.shape().stored_bytes(), " for ",
                       parameter.ToString());
      }
    }
    return std::nullopt;
  }

  const Module& module_;
  const BufferPlan* plan_;
  MemoryMap& map_;
  // By number.
  std::vector<Position> positions_;
  std::vector<int> parents_;
  // By group: the position whose slice placed it.
  std::vector<Position> placed_by_;
  // By block.
  std::vector<std::optional<Owner>> owners_;
  absl::flat_hash_set<int> outputs_with_donor_;
};

std::string ByteRange::ToString() const {
  return absl::StrCat("bytes [", begin, ", ", end, ") of buffer ", block);
}

MemoryMap::MemoryMap(const Module& module, const BufferPlan* plan) {
  fault_ = Builder(module, plan, *this).Build();
}

ByteRange MemoryMap::operator[](Position position) const {
  ByteRange range = ranges_[NumberOf(position)].value_or(ByteRange{});
  range.end = range.begin + position.shape().stored_bytes();
  return range;
}

}  // namespace hlov
