#include "hlov/core/ir/module.h"

#include <absl/strings/numbers.h>

#include "hlov/core/ir/op_views.h"

namespace hlov {
namespace {

struct SplitName {
  absl::string_view base;
  int64_t suffix = 0;
};

// Splits `add.12` into `add` and 12. Suffixes too long to count up to are part of the base.
SplitName SplitSuffix(absl::string_view name) {
  constexpr size_t kMaxDigits = 14;
  const size_t dot = name.rfind('.');
  if (dot == absl::string_view::npos || dot == 0) return {.base = name};
  const absl::string_view digits = name.substr(dot + 1);
  int64_t suffix = 0;
  if (digits.size() > kMaxDigits || !absl::SimpleAtoi(digits, &suffix)) return {.base = name};
  return {.base = name.substr(0, dot), .suffix = suffix};
}

// Copies the instructions of `from` into the empty `to`, adding each with `add`.
void CopyInstructions(const Computation& from, Computation& to,
                      absl::FunctionRef<Instruction*(Instruction)> add) {
  for (const Instruction* original : from.instructions()) add(*original);
  for (Instruction* copy : to.instructions()) {
    for (Instruction*& operand : copy->operands) operand = to.instructions()[operand->index];
    for (Instruction*& before : copy->control_predecessors) {
      before = to.instructions()[before->index];
    }
  }
  to.set_root(to.instructions()[from.root()->index]);
  to.attributes = from.attributes;
}

// Depth first, with a stack of its own, since the verifier has yet to bound the depth of calls.
std::vector<Computation*> PostOrderFrom(absl::Span<Computation* const> roots) {
  struct Visit {
    Computation* computation;
    bool callees_are_done = false;
  };
  std::vector<Computation*> order;
  absl::flat_hash_set<const Computation*> seen;
  std::vector<Visit> stack;
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) stack.push_back({*root});
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.callees_are_done) {
      order.push_back(visit.computation);
      continue;
    }
    if (!seen.insert(visit.computation).second) continue;
    stack.push_back({.computation = visit.computation, .callees_are_done = true});
    const auto first_callee = std::ssize(stack);
    for (const Instruction* instruction : visit.computation->instructions()) {
      for (Computation* callee : instruction->callees) stack.push_back({callee});
    }
    // So that the first callee is visited first.
    std::reverse(stack.begin() + first_callee, stack.end());
  }
  return order;
}

// The operands and then the control predecessors, as one list. Null past its end.
Instruction* InputAt(const Instruction& op, size_t i) {
  if (i < op.operands.size()) return op.operands[i];
  const size_t predecessor = i - op.operands.size();
  if (predecessor < op.control_predecessors.size()) return op.control_predecessors[predecessor];
  return nullptr;
}

}  // namespace

std::string Position::ToString() const {
  if (!instruction->shape.is_tuple()) return instruction->name;
  return instruction->name + AttributeText(instruction->shape.PathToLeaf(leaf));
}

Instruction* Computation::Find(absl::string_view name) const {
  const auto found =
      absl::c_find_if(instructions_, [&](const Instruction* each) { return each->name == name; });
  return found == instructions_.end() ? nullptr : *found;
}

Instruction* Computation::Add(Instruction instruction) {
  instruction.name =
      module_->NewName(instruction.name.empty() ? instruction.op_name() : instruction.name);
  return AddNamed(std::move(instruction));
}

Instruction* Computation::AddNamed(Instruction instruction) {
  module_->ReserveName(instruction.name);
  instruction.parent = this;
  instruction.index = size();
  Instruction* added =
      storage_.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
  instructions_.push_back(added);
  if (added->Is(Opcode::kParameter)) {
    if (std::ssize(parameters_) <= added->parameter_number) {
      parameters_.resize(added->parameter_number + 1);
    }
    parameters_[added->parameter_number] = added;
  }
  return added;
}

// Takes the instructions in their present order, and puts before each the inputs that it still
// lacks, depth first. A list that is in order stays as it is.
bool Computation::Sort() {
  enum class State : uint8_t { kUnseen, kOnStack, kPlaced };
  struct Visit {
    Instruction* instruction;
    size_t next_input = 0;
  };
  std::vector<State> states(size(), State::kUnseen);
  std::vector<Instruction*> order;
  order.reserve(size());
  std::vector<Visit> stack;
  const auto push_if_unseen = [&](Instruction* instruction) {
    if (states[instruction->index] != State::kUnseen) return;
    states[instruction->index] = State::kOnStack;
    stack.push_back({instruction});
  };
  for (Instruction* start : instructions_) {
    push_if_unseen(start);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      Instruction* input = InputAt(*visit.instruction, visit.next_input);
      if (input == nullptr) {
        states[visit.instruction->index] = State::kPlaced;
        order.push_back(visit.instruction);
        stack.pop_back();
        continue;
      }
      if (states[input->index] == State::kOnStack) return false;
      ++visit.next_input;
      push_if_unseen(input);
    }
  }
  Reorder(std::move(order));
  return true;
}

void Computation::Reorder(std::vector<Instruction*> order) {
  HLOV_CHECK(order.size() == storage_.size());
  instructions_ = std::move(order);
  for (int i = 0; i < size(); ++i) instructions_[i]->index = i;
}

bool Computation::RemoveIf(absl::FunctionRef<bool(const Instruction&)> doomed) {
  // All are asked first, since the predicate may read what the removal frees.
  std::vector<bool> is_doomed;
  is_doomed.reserve(size());
  for (const Instruction* instruction : instructions_) is_doomed.push_back(doomed(*instruction));
  const auto is_marked = [&](const auto& instruction) { return is_doomed[instruction->index]; };
  std::erase_if(parameters_, is_marked);
  std::erase_if(instructions_, is_marked);
  const bool removed = std::erase_if(storage_, is_marked) > 0;
  for (int i = 0; i < size(); ++i) instructions_[i]->index = i;
  for (int64_t i = 0; i < std::ssize(parameters_); ++i) parameters_[i]->parameter_number = i;
  return removed;
}

Module& Module::operator=(Module&& other) noexcept {
  name = std::move(other.name);
  is_scheduled = other.is_scheduled;
  declared_entry_layout = std::move(other.declared_entry_layout);
  input_output_aliases = std::move(other.input_output_aliases);
  attributes = std::move(other.attributes);
  source_tables = std::move(other.source_tables);
  source_name = std::move(other.source_name);
  is_for_xla_gpu = other.is_for_xla_gpu;
  computations_ = std::move(other.computations_);
  entry_ = other.entry_;
  next_suffix_ = other.next_suffix_;
  for (const auto& computation : computations_) computation->module_ = this;
  return *this;
}

Module Module::Clone() const {
  Module clone(name);
  clone.is_scheduled = is_scheduled;
  clone.declared_entry_layout = declared_entry_layout;
  clone.input_output_aliases = input_output_aliases;
  clone.attributes = attributes;
  clone.source_tables = source_tables;
  clone.source_name = source_name;
  clone.is_for_xla_gpu = is_for_xla_gpu;
  clone.next_suffix_ = next_suffix_;
  absl::flat_hash_map<const Computation*, Computation*> copies;
  for (const auto& original : computations_) {
    copies[original.get()] = clone.AddNamedComputation(original->name());
  }
  for (const auto& original : computations_) {
    Computation& copy = *copies[original.get()];
    CopyInstructions(*original, copy, [&](Instruction instruction) {
      for (Computation*& callee : instruction.callees) callee = copies[callee];
      return copy.AddNamed(std::move(instruction));
    });
  }
  clone.entry_ = copies[entry_];
  return clone;
}

std::vector<Computation*> Module::PostOrder() const { return PostOrderFrom({entry_}); }

std::vector<Computation*> Module::PostOrderWithUnused() const {
  std::vector<Computation*> all;
  all.reserve(computations_.size());
  for (const auto& computation : computations_) all.push_back(computation.get());
  return PostOrderFrom(all);
}

int64_t Module::instruction_count() const {
  int64_t count = 0;
  for (const auto& computation : computations_) count += computation->size();
  return count;
}

Computation* Module::AddComputation(absl::string_view base) {
  return AddNamedComputation(NewName(base));
}

Computation* Module::AddNamedComputation(std::string name) {
  ReserveName(name);
  return computations_.emplace_back(std::make_unique<Computation>(*this, std::move(name))).get();
}

Computation* Module::CloneComputation(const Computation& original) {
  Computation* copy = AddComputation(original.name());
  CopyInstructions(original, *copy,
                   [&](Instruction instruction) { return copy->Add(std::move(instruction)); });
  return copy;
}

bool Module::RemoveUnusedComputations() {
  const std::vector<Computation*> order = PostOrder();
  const absl::flat_hash_set<const Computation*> used(order.begin(), order.end());
  return std::erase_if(computations_,
                       [&](const auto& each) { return !used.contains(each.get()); }) > 0;
}

std::string Module::NewName(absl::string_view base) {
  return absl::StrCat(SplitSuffix(base).base, ".", next_suffix_++);
}

void Module::ReserveName(absl::string_view name) {
  next_suffix_ = std::max(next_suffix_, SplitSuffix(name).suffix + 1);
}

EntryLayout Module::entry_layout() const {
  if (declared_entry_layout) return *declared_entry_layout;
  EntryLayout layout{.result = entry_->root()->shape};
  for (const Instruction* parameter : entry_->parameters()) {
    layout.parameters.push_back(parameter->shape);
  }
  return layout;
}

std::vector<Donation> Module::donations() const {
  std::vector<Donation> donations;
  for (const Alias& alias : input_output_aliases) {
    Instruction* parameter = entry_->parameter(alias.operand);
    const auto output = entry_->root()->shape.AtPath(alias.output_path);
    const auto input = parameter->shape.AtPath(alias.operand_path);
    HLOV_CHECK(output && input);
    const auto& [shape, first_output_leaf] = *output;
    const int first_input_leaf = input->second;
    for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
      donations.push_back({.output_leaf = first_output_leaf + leaf,
                           .parameter = {parameter, first_input_leaf + leaf}});
    }
  }
  return donations;
}

bool AnyInstruction(const Module& module, absl::FunctionRef<bool(const Instruction&)> predicate) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      if (predicate(*op)) return true;
    }
  }
  return false;
}

Users::Users(const Computation& computation) : users_(computation.size()) {
  for (Instruction* user : computation.instructions()) {
    for (const Instruction* operand : user->operands) {
      InstructionList& list = users_[operand->index];
      if (list.empty() || list.back() != user) list.push_back(user);
    }
  }
}

Effects::Effects(const Module& module) {
  // Most modules have no effects, and one scan shows that.
  const auto has_effects = [&](const auto& computation) {
    return absl::c_any_of(computation->instructions(),
                          [&](const Instruction* each) { return In(*each); });
  };
  if (absl::c_none_of(module.computations(), has_effects)) return;
  for (const Computation* computation : module.PostOrderWithUnused()) {
    if (has_effects(computation)) effectful_.insert(computation);
  }
}

bool Effects::In(const Instruction& instruction) const {
  if (!effectful_.empty() &&
      absl::c_any_of(instruction.callees, [&](const Computation* each) { return In(*each); })) {
    return true;
  }
  if (instruction.Is(Opcode::kCustomCall)) {
    return instruction[attr::kCustomCallHasSideEffect] && !IsShardingMarker(instruction);
  }
  return Family(instruction.opcode) == OpFamily::kEffect;
}

}  // namespace hlov
