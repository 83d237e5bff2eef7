#pragma once

#include <optional>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// What the prover takes floats to be.
enum class FloatModel : uint8_t { kBits, kReals };

// The value of one array, as an expression over unknowns. Terms have no layouts. They are
// hash-consed by a TermTable, so two values are known to be equal if they are the same pointer.
struct Term {
  enum class Kind : uint8_t {
    // An argument of the entry, or some other array about which nothing is known.
    kVariable,
    kConstant,
    // `op` on `arguments`, where each element of the result can be put in terms of theirs.
    kByElement,
    // The result of a conditional: arguments[0] selects one of the other arguments.
    kChoice,
    // A function of whole `arguments`, where an element of the result has a formula that may
    // read any number of theirs: a fold, a gather, a sort, or a loop that has been summarized.
    kComposite,
    // An uninterpreted function of `arguments`.
    kUninterpreted,
  };

  // True if nothing is known about single elements.
  bool is_unknown() const { return kind == Kind::kVariable || kind == Kind::kUninterpreted; }
  // True if an element takes a fixed number of reads, at indices that no array decides.
  bool is_by_element() const { return kind == Kind::kByElement || kind == Kind::kChoice; }
  // Leaves out the meanings of callees, which follow the operands.
  absl::Span<const Term* const> operands() const;

  // Terms are numbered as they are made, so arguments have smaller ids than their users.
  int id = 0;
  Kind kind = Kind::kVariable;
  Shape shape;
  std::vector<const Term*> arguments;
  // An uninterpreted term has one too, if running it on the leading arguments gives its value.
  const Instruction* op = nullptr;
  // If set, the term is this leaf of the tuple that its one argument stands for.
  std::optional<int> leaf;
  // For a constant.
  Literal value;
  // No unknown occurs in it.
  bool is_ground = false;
  // The unknowns that its elements are made from, each hashed to one bit.
  uint64_t support = 0;
  // For an argument of the entry, its place among the leaves of all parameters.
  std::optional<int> entry_argument;

  // For a parameter of a reducer or the like, its number.
  std::optional<int> parameter;
  // For an s64 variable that numbers the trips of a loop: it is in [0, trip_count).
  std::optional<int64_t> trip_count;
  // It depends on a variable that another term will bind, and so cannot stay opaque in that one.
  bool is_open = false;

  // For a scatter that applies only one of its windows, the variable that numbers that window.
  const Term* only_window = nullptr;
  // For the result of a loop whose trip t writes the elements at t in this dimension. The arguments
  // are the initial array, the array after trip t, and the variable t.
  std::optional<int64_t> written_dimension;
};

inline absl::Span<const Term* const> Term::operands() const {
  if (!op || op->Is(Opcode::kConditional) || op->Is(Opcode::kRng)) return arguments;
  size_t count = 0;
  for (const Instruction* operand : op->operands) count += operand->shape.leaf_count();
  return absl::MakeConstSpan(arguments).first(count);
}

// True if swapping the operands never changes the result.
inline bool IsCommutative(Opcode opcode, ElementType type) {
  using enum Opcode;
  // Complex numbers can tie without having the same bits.
  if (opcode == kMaximum || opcode == kMinimum) return !IsComplex(type);
  return opcode == kAdd || opcode == kMultiply || opcode == kAnd || opcode == kOr || opcode == kXor;
}

using Terms = std::vector<const Term*>;

// Part of an input on which two terms differ in the solver's model. The solver sees much of the
// arithmetic as uninterpreted, so this is worth a run, but is no counterexample yet.
struct InputHint {
  struct ArgumentElement {
    int argument;
    IntList index;
    Literal value;
  };
  std::vector<ArgumentElement> elements;
  // The element of the two terms that differs.
  IntList index;
};

}  // namespace hlov
