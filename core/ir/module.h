// Modules, computations and instructions.
//
// Instructions do not know their users: an edit touches only what it changes, and whoever needs
// users builds a table of them. Side tables are vectors over Instruction::index.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"
#include "hlov/core/ir/attributes.h"
#include "hlov/core/ir/literal.h"
#include "hlov/core/ir/opcode.h"

namespace hlov {

class Computation;
class Module;
struct Instruction;

using InstructionList = absl::InlinedVector<Instruction*, 2>;

struct Instruction {
  // What every walk over a module reads comes first, and so shares a cache line or two.
  Opcode opcode = Opcode::kOpaque;
  // Both are kept up to date by the computation.
  int index = 0;
  Computation* parent = nullptr;

  Shape shape;
  InstructionList operands;
  InstructionList control_predecessors;
  Attributes attributes;
  // while: condition, body. conditional: the branches, true first. select-and-scatter: in that
  // order.
  std::vector<Computation*> callees;
  // Unique in its computation.
  std::string name;

  int64_t parameter_number = 0;
  // A constant's value; empty if it was elided or has a foreign type.
  Leaves literals;
  // What hlov keeps only as text: an opaque op's name, or the value of a constant without literals.
  std::string verbatim;
  // The attribute under which a custom call or an opaque op listed its callees.
  std::string callee_attribute;

  // Where the parser found it, or zero.
  int line = 0;
  int column = 0;

  bool Is(Opcode other) const { return opcode == other; }
  absl::string_view op_name() const { return Is(Opcode::kOpaque) ? verbatim : Info(opcode).name; }
  Instruction* operand(int64_t i) const { return operands[i]; }
  const Shape& operand_shape(int64_t i) const { return operands[i]->shape; }
  int operand_count() const { return static_cast<int>(operands.size()); }
  Computation* callee() const { return callees[0]; }
  Computation* condition() const { return callees[0]; }
  Computation* body() const { return callees[1]; }
  bool has_value() const { return Is(Opcode::kConstant) && verbatim.empty(); }
  template <typename T>
  const T& operator[](AttributeKey<T> key) const {
    return attributes[key];
  }
};

// One leaf of one instruction's result.
struct Position {
  Instruction* instruction = nullptr;
  int leaf = 0;

  const Shape& shape() const { return instruction->shape.leaf(leaf); }
  // `name` for an array, `name{1,0}` for part of a tuple.
  std::string ToString() const;
  bool operator==(const Position&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Position& position) {
    return H::combine(std::move(state), position.instruction, position.leaf);
  }
};

// Between edits, every instruction is listed after its operands and control predecessors. In a
// scheduled module that order is the schedule.
class Computation {
 public:
  Computation(Module& module, std::string name) : module_(&module), name_(std::move(name)) {}

  Module& module() const { return *module_; }
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }
  const std::vector<Instruction*>& instructions() const { return instructions_; }
  int size() const { return static_cast<int>(instructions_.size()); }
  Instruction* root() const { return root_; }
  void set_root(Instruction* root) { root_ = root; }
  // By number.
  const std::vector<Instruction*>& parameters() const { return parameters_; }
  Instruction* parameter(int64_t number) const { return parameters_[number]; }
  Instruction* Find(absl::string_view name) const;

  // Appends an instruction under a new name made from its name, or from its opcode.
  Instruction* Add(Instruction instruction);
  // Appends an instruction under the name that it has.
  Instruction* AddNamed(Instruction instruction);
  // Restores the order after edits, moving as little as it can. False if there is a cycle.
  bool Sort();
  void Reorder(std::vector<Instruction*> order);
  // Nothing that stays may refer to what goes. Later parameters take over the numbers freed.
  bool RemoveIf(absl::FunctionRef<bool(const Instruction&)> doomed);

  // Text such as `execution_thread="host"`, from after the closing brace.
  Attributes attributes;

 private:
  friend class Module;

  Module* module_;
  std::string name_;
  std::vector<std::unique_ptr<Instruction>> storage_;
  std::vector<Instruction*> instructions_;
  std::vector<Instruction*> parameters_;
  Instruction* root_ = nullptr;
};

// The layouts in which a caller passes arguments and receives results. Any may be unset.
struct EntryLayout {
  std::vector<Shape> parameters;
  Shape result;
};

// A leaf of the entry's result that reuses the memory of a leaf of one of its parameters.
struct Donation {
  int output_leaf;
  Position parameter;
};

class Module {
 public:
  explicit Module(std::string name = "module") : name(std::move(name)) {}
  Module(Module&& other) noexcept { *this = std::move(other); }
  Module& operator=(Module&& other) noexcept;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() = default;

  Module Clone() const;

  const std::vector<std::unique_ptr<Computation>>& computations() const { return computations_; }
  Computation* entry() const { return entry_; }
  void set_entry(Computation* entry) { entry_ = entry; }
  // The computations that the entry reaches, callees before callers.
  std::vector<Computation*> PostOrder() const;
  // The same order over all computations.
  std::vector<Computation*> PostOrderWithUnused() const;
  int64_t instruction_count() const;

  // Adds a computation under a new name made from `base`.
  Computation* AddComputation(absl::string_view base);
  Computation* AddNamedComputation(std::string name);
  // The copy has new names and calls the same computations as the original.
  Computation* CloneComputation(const Computation& original);
  bool RemoveUnusedComputations();

  // `base` with a numeric suffix that no name in the module has.
  std::string NewName(absl::string_view base);
  void ReserveName(absl::string_view name);

  // From the header if it has one, or else from the entry's parameters and root.
  EntryLayout entry_layout() const;
  std::vector<Donation> donations() const;

  std::string name;
  bool is_scheduled = false;
  std::optional<EntryLayout> declared_entry_layout;
  Aliases input_output_aliases;
  // Header attributes that hlov does not interpret.
  Attributes attributes;
  // The tables of source locations that follow the header, as text.
  std::string source_tables;
  // The file that the module came from, for messages.
  std::string source_name;
  // XLA's GPU kernels are to run it, which can share more buffers than others. Its text does not
  // say so, but the file names of a dump do.
  bool is_for_xla_gpu = false;

 private:
  std::vector<std::unique_ptr<Computation>> computations_;
  Computation* entry_ = nullptr;
  int64_t next_suffix_ = 1;
};

// Asks of each instruction that the entry reaches.
bool AnyInstruction(const Module& module, absl::FunctionRef<bool(const Instruction&)> predicate);

// For each instruction of a computation, those that have it as an operand, in order and once each.
class Users {
 public:
  explicit Users(const Computation& computation);
  const InstructionList& operator[](const Instruction* instruction) const {
    return users_[instruction->index];
  }

 private:
  std::vector<InstructionList> users_;
};

// Which instructions have side effects, their own or a callee's. Any opaque op counts.
class Effects {
 public:
  explicit Effects(const Module& module);
  bool In(const Instruction& instruction) const;
  bool In(const Computation& computation) const { return effectful_.contains(&computation); }

 private:
  absl::flat_hash_set<const Computation*> effectful_;
};

}  // namespace hlov
