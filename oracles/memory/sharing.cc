#include "hlov/oracles/memory/sharing.h"

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

// The operand leaf that one leaf of a tuple, get-tuple-element or bitcast is.
std::optional<Position> Unwrap(Position position) {
  const Instruction& op = *position.instruction;
  if (op.Is(Opcode::kBitcast)) return Position{op.operand(0), 0};
  if (op.Is(Opcode::kGetTupleElement)) {
    return Position{op.operand(0),
                    op.operand_shape(0).first_leaf(op[attr::kIndex]) + position.leaf};
  }
  if (!op.Is(Opcode::kTuple)) return std::nullopt;
  const int64_t element = op.shape.PathToLeaf(position.leaf)[0];
  return Position{op.operand(element), position.leaf - op.shape.first_leaf(element)};
}

bool RunsALoop(const Instruction& op) {
  if (op.Is(Opcode::kWhile)) return true;
  return RunsCalleesInMemory(op) && absl::c_any_of(op.callees, [](const Computation* callee) {
           return absl::c_any_of(callee->instructions(),
                                 [](const Instruction* inner) { return RunsALoop(*inner); });
         });
}

// The update that makes a leaf of a fusion, and the leaf of one of its parameters that it updates.
// Both are followed through nested fusions.
std::optional<std::pair<const Instruction*, Position>> FusedUpdate(const Instruction& fusion,
                                                                   int leaf) {
  const auto [update, result] = Origin({fusion.callee()->root(), leaf});
  std::optional<std::pair<const Instruction*, Position>> found;
  if (update->Is(Opcode::kDynamicUpdateSlice) || update->Is(Opcode::kScatter)) {
    found = {update, Origin({update->operand(result), 0})};
  } else if (const auto inner =
                 update->Is(Opcode::kFusion) ? FusedUpdate(*update, result) : std::nullopt) {
    const auto [parameter, part] = inner->second;
    found = {nullptr, Origin({update->operand(parameter->parameter_number), part})};
  }
  return found && found->second.instruction->Is(Opcode::kParameter) ? found : std::nullopt;
}

void AddFusedOverwrites(const Instruction& fusion, std::vector<Overwrite>& overwrites) {
  for (int leaf = 0; leaf < fusion.shape.leaf_count(); ++leaf) {
    const auto found = FusedUpdate(fusion, leaf);
    if (!found) continue;
    const auto [update, target] = *found;
    const auto operand = static_cast<int>(target.instruction->parameter_number);
    overwrites.push_back(
        {leaf, operand, {fusion.operand(operand), target.leaf}, update, /*is_nested=*/!update});
  }
}

}  // namespace

Position Origin(Position position) {
  while (const std::optional<Position> inner = Unwrap(position)) position = *inner;
  return position;
}

std::vector<Position> ForwardedLeaves(const Instruction& op) {
  std::vector<Position> sources;
  const auto forward = [&](Instruction* operand, int first, int count) {
    for (int leaf = first; leaf < first + count; ++leaf) sources.push_back({operand, leaf});
  };
  if (op.Is(Opcode::kTuple)) {
    for (Instruction* element : op.operands) forward(element, 0, element->shape.leaf_count());
  } else if (op.Is(Opcode::kGetTupleElement)) {
    forward(op.operand(0), op.operand_shape(0).first_leaf(op[attr::kIndex]), op.shape.leaf_count());
  } else if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kOptBarrier) ||
             op.Is(Opcode::kAddDependency) || op.Is(Opcode::kSend) ||
             (op.Is(Opcode::kCopy) && op.shape.is_tuple())) {
    forward(op.operand(0), 0, op.operand_shape(0).leaf_count());
  }
  return sources;
}

std::vector<Overwrite> Overwrites(const Instruction& op) {
  std::vector<Overwrite> overwrites;
  if (op.Is(Opcode::kDynamicUpdateSlice) || op.Is(Opcode::kScatter)) {
    for (int i = 0; i < op.shape.leaf_count(); ++i)
      overwrites.push_back({i, i, {op.operand(i), 0}, &op});
  } else if (op.Is(Opcode::kRecvDone)) {
    for (int i = 0; i < op.shape.element(0).leaf_count(); ++i)
      overwrites.push_back({i, 0, {op.operand(0), i}});
  } else if (op.Is(Opcode::kFusion)) {
    AddFusedOverwrites(op, overwrites);
  }
  for (const LeafAlias& alias : DeclaredAliases(op)) {
    const Position target{op.operand(alias.operand), alias.operand_leaf};
    if (absl::c_none_of(overwrites, [&](const Overwrite& each) {
          return each.leaf == alias.output_leaf && each.target == target;
        })) {
      overwrites.push_back({alias.output_leaf, alias.operand, target});
    }
  }
  return overwrites;
}

bool RunsCalleesInMemory(const Instruction& op) {
  return op.Is(Opcode::kWhile) || op.Is(Opcode::kConditional) || op.Is(Opcode::kCall);
}

std::vector<const Computation*> ComputationsRunInMemory(const Module& module) {
  std::vector<const Computation*> order = {module.entry()};
  absl::flat_hash_set<const Computation*> seen;
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Instruction* op : order[next]->instructions()) {
      for (const Computation* callee : op->callees) {
        if (RunsCalleesInMemory(*op) && seen.insert(callee).second) order.push_back(callee);
      }
    }
  }
  return order;
}

std::vector<bool> LiveInstructions(const Computation& computation, const Effects& effects) {
  std::vector<bool> live(computation.size());
  for (int i = computation.size() - 1; i >= 0; --i) {
    const Instruction* op = computation.instructions()[i];
    if (op == computation.root() || effects.In(*op) || RunsALoop(*op)) live[i] = true;
    if (!live[i]) continue;
    for (const Instruction* operand : op->operands) live[operand->index] = true;
  }
  return live;
}

std::string ByteRange::ToString() const {
  return absl::StrCat("bytes [", begin, ", ", end, ") of buffer ", block);
}

MemoryMap::MemoryMap(const Module& module, const BufferPlan* plan) {
  const std::vector<const Computation*> computations = ComputationsRunInMemory(module);
  for (const Computation* computation : computations) {
    for (Instruction* op : computation->instructions()) {
      first_number_[op] = static_cast<int>(positions_.size());
      for (int leaf = 0; leaf < op->shape.leaf_count(); ++leaf) positions_.push_back({op, leaf});
    }
  }
  parents_.resize(positions_.size());
  absl::c_iota(parents_, 0);
  for (const Computation* computation : computations) {
    for (Instruction* op : computation->instructions()) JoinWhatMustShare(*op);
  }
  for (const Donation& donation : module.donations()) {
    Join({module.entry()->root(), donation.output_leaf}, donation.parameter);
  }
  starts_.resize(positions_.size());
  plan ? PlaceByPlan(*plan) : PlaceInOwnBlocks();
  for (int number = 0; number < std::ssize(positions_); ++number)
    starts_[number] = starts_[Group(number)];
  if (!fault_) CheckEntry(module, plan);
  if (!fault_ && plan) CheckAllocations(module, *plan);
}

ByteRange MemoryMap::operator[](Position position) const {
  ByteRange range = starts_[Number(position)].value_or(ByteRange{});
  range.end = range.begin + position.shape().byte_size();
  return range;
}

void MemoryMap::Fail(std::string fault) {
  if (!fault_) fault_ = Fault{.message = std::move(fault)};
}

int MemoryMap::Group(int number) {
  while (parents_[number] != number) number = parents_[number] = parents_[parents_[number]];
  return number;
}

void MemoryMap::Join(Position a, Position b) { parents_[Group(Number(a))] = Group(Number(b)); }

void MemoryMap::JoinWhatMustShare(Instruction& op) {
  int leaf = 0;
  for (const Position& source : ForwardedLeaves(op)) Join({&op, leaf++}, source);
  for (const Overwrite& overwrite : Overwrites(op)) Join({&op, overwrite.leaf}, overwrite.target);
  if (!RunsCalleesInMemory(op)) return;
  const auto join_leaves = [&](Instruction* a, Instruction* b) {
    for (int i = 0; i < a->shape.leaf_count(); ++i) Join({a, i}, {b, i});
  };
  if (op.Is(Opcode::kWhile)) join_leaves(&op, op.operand(0));
  for (int64_t i = 0; i < std::ssize(op.callees); ++i) {
    for (Instruction* parameter : op.callees[i]->parameters()) {
      join_leaves(parameter, ArgumentFor(op, i, parameter->parameter_number));
    }
    if (!op.Is(Opcode::kWhile) || i == 1) join_leaves(&op, op.callees[i]->root());
  }
}

void MemoryMap::PlaceInOwnBlocks() {
  for (int number = 0; number < std::ssize(positions_); ++number) {
    if (Group(number) != number) continue;
    starts_[number] = ByteRange{static_cast<int>(blocks_.size())};
    blocks_.push_back({positions_[number].shape().byte_size()});
  }
}

void MemoryMap::PlaceByPlan(const BufferPlan& plan) {
  for (const BufferPlan::Allocation& allocation : plan.allocations)
    blocks_.push_back({allocation.size});
  absl::flat_hash_map<absl::string_view, Instruction*> named;
  for (const Position& position : positions_) {
    if (named.emplace(position.instruction->name, position.instruction).first->second !=
        position.instruction) {
      return Fail(absl::StrCat("a plan cannot tell apart two instructions named ",
                               position.instruction->name));
    }
  }
  // The values of reducers and comparators, which XLA also lists.
  std::vector<const BufferPlan::Slice*> private_slices;
  std::vector<Position> placed_by(positions_.size());
  for (const BufferPlan::Slice& slice : plan.slices) {
    const auto found = named.find(slice.instruction);
    if (found == named.end()) private_slices.push_back(&slice);
    if (found == named.end() || slice.leaf >= found->second->shape.leaf_count()) continue;
    const Position position{found->second, slice.leaf};
    const int64_t size = position.shape().byte_size();
    if (size == 0) continue;
    const ByteRange range{slice.allocation, slice.offset, slice.offset + size};
    if (range.block < 0 || range.block >= std::ssize(blocks_) || range.begin < 0 ||
        range.end > blocks_[range.block].size || slice.size < size) {
      return Fail(absl::StrCat(position.ToString(), " needs ", range.ToString(),
                               ", which the plan does not have"));
    }
    if (range.begin % ByteWidth(ComponentType(position.shape().type())) != 0) {
      return Fail(absl::StrCat(position.ToString(), " is not aligned at ", range.ToString()));
    }
    const int group = Group(Number(position));
    if (starts_[group] && *starts_[group] != range) {
      return Fail(absl::StrCat(position.ToString(), " must share a buffer with ",
                               placed_by[group].ToString(), ", but they have ", range.ToString(),
                               " and ", starts_[group]->ToString()));
    }
    starts_[group] = range;
    placed_by[group] = position;
  }
  for (int number = 0; number < std::ssize(positions_); ++number) {
    if (!starts_[Group(number)] && positions_[number].shape().byte_size() > 0) {
      Fail(absl::StrCat("the plan has no place for ", positions_[number].ToString()));
      fault_->is_missing_slice = true;
      return;
    }
  }
  // When such a value is written is not part of the schedule, so it can share with none that is.
  for (const BufferPlan::Slice* slice : private_slices) {
    if (plan.allocations[slice->allocation].kind == BufferPlan::Allocation::Kind::kConstant)
      continue;
    const ByteRange range{slice->allocation, slice->offset, slice->offset + slice->size};
    for (int group = 0; group < std::ssize(positions_); ++group) {
      if (starts_[group] && starts_[group]->Overlaps(range))
        return Fail(absl::StrCat(slice->instruction, ", of an applied computation, lies on ",
                                 placed_by[group].ToString()));
    }
  }
}

// The runtime gives an allocation its memory by what its header says.
void MemoryMap::CheckAllocations(const Module& module, const BufferPlan& plan) {
  using Kind = BufferPlan::Allocation::Kind;
  absl::flat_hash_set<std::pair<int64_t, int>> parameters;
  for (size_t number = 0; number < plan.allocations.size(); ++number) {
    const BufferPlan::Allocation& allocation = plan.allocations[number];
    std::optional<std::string>& read_only = blocks_[number].read_only;
    if (allocation.kind == Kind::kConstant && !read_only)
      read_only = "the allocation of a constant";
    if (allocation.kind != Kind::kParameter) continue;
    if (allocation.parameter_leaf < 0) {
      read_only = "the table of a tuple parameter";
      continue;
    }
    const std::vector<Instruction*>& all = module.entry()->parameters();
    if (allocation.parameter >= std::ssize(all) ||
        allocation.parameter_leaf >= all[allocation.parameter]->shape.leaf_count())
      return Fail(absl::StrCat("allocation ", number, " is for a parameter that does not exist"));
    const Position parameter{all[allocation.parameter], allocation.parameter_leaf};
    if (!parameters.emplace(allocation.parameter, allocation.parameter_leaf).second)
      return Fail(absl::StrCat("the parameter ", parameter.ToString(), " has two allocations"));
    if (allocation.size > parameter.shape().byte_size()) {
      return Fail(absl::StrCat("allocation ", number, " has ", allocation.size,
                               " bytes, but the caller gives ", parameter.shape().byte_size(),
                               " for ", parameter.ToString()));
    }
  }
}

void MemoryMap::CheckEntry(const Module& module, const BufferPlan* plan) {
  using Kind = BufferPlan::Allocation::Kind;
  absl::flat_hash_map<Position, int> donated_to;
  for (const Donation& donation : module.donations())
    donated_to[donation.parameter] = donation.output_leaf;
  // Each block has one owner at most: a constant, a parameter, or an output and its donor.
  std::vector<std::string> owners(blocks_.size());
  absl::flat_hash_map<int, int> donated_blocks;
  for (const Position& position : positions_) {
    const Instruction& op = *position.instruction;
    const bool constant = op.Is(Opcode::kConstant);
    const ByteRange range = (*this)[position];
    if (range.empty() || !(constant || (op.Is(Opcode::kParameter) && op.parent == module.entry())))
      continue;
    owners[range.block] = (constant ? "the constant " : "the parameter ") + position.ToString();
    if (donated_to.contains(position)) {
      donated_blocks[donated_to[position]] = range.block;
    } else {
      blocks_[range.block].read_only = owners[range.block];
    }
    if (!plan) continue;
    const BufferPlan::Allocation& allocation = plan->allocations[range.block];
    if (range.begin != 0 || allocation.kind != (constant ? Kind::kConstant : Kind::kParameter) ||
        (!constant && (allocation.parameter != op.parameter_number ||
                       allocation.parameter_leaf != position.leaf))) {
      return Fail(absl::StrCat(owners[range.block], " is not in its own allocation"));
    }
  }
  for (int leaf = 0; leaf < module.entry()->root()->shape.leaf_count(); ++leaf) {
    const ByteRange range = (*this)[{module.entry()->root(), leaf}];
    if (range.empty()) continue;
    std::string& owner = owners[range.block];
    const bool donated = donated_blocks.contains(leaf) && !blocks_[range.block].read_only &&
                         !owner.starts_with("output");
    if (!owner.empty() && !donated) {
      const std::optional<std::string>& read_only = blocks_[range.block].read_only;
      return Fail(
          absl::StrCat("output ", leaf, " shares its buffer with ", read_only.value_or(owner)));
    }
    if (plan && (range.begin != 0 || !plan->allocations[range.block].live_out)) {
      return Fail(absl::StrCat("output ", leaf,
                               " is not at the start of an allocation that outlives the run"));
    }
    owner = absl::StrCat("output ", leaf);
  }
}

}  // namespace hlov
