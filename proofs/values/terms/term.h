#pragma once

#include <optional>
#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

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
    // An uninterpreted function of `arguments`.
    kUninterpreted,
  };

  // True if nothing is known about single elements.
  bool is_unknown() const { return kind == Kind::kVariable || kind == Kind::kUninterpreted; }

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
};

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
