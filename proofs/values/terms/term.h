#pragma once

#include <vector>

#include "hlov/core/ir/module.h"

namespace hlov {

// The value of one array, as a function of unknowns. Terms know no layouts. A TermTable makes each
// term once, so two values are known to be equal exactly when they are the same object.
struct Term {
  enum class Kind : uint8_t {
    // An argument, or some other array about which nothing is known.
    kVariable,
    kConstant,
    // `op` on `arguments`, where each element of the result can be put in terms of theirs.
    kElementByElement,
    // The branch result that arguments[0] selects from the others.
    kChoice,
    // An uninterpreted function of `arguments`.
    kOpaque,
  };

  int id = 0;
  Kind kind = Kind::kVariable;
  Shape shape;
  std::vector<const Term*> arguments;
  // An opaque term has one too, if running it on the leading arguments gives the term's value.
  const Instruction* op = nullptr;
  // If set, the term is this leaf of the tuple that its one argument stands for.
  std::optional<int> leaf;
  Literal value;
  // No variable occurs in it.
  bool closed = false;
  // One bit for each unknown that its elements are made from. Several unknowns may have the same
  // bit.
  uint64_t unknowns = 0;
  // For an argument of the entry, the number of its leaf.
  int argument = -1;
};

using Terms = std::vector<const Term*>;

// Part of an input on which, as far as the solver can tell, two terms differ.
struct InputHint {
  struct Element {
    int argument;
    IntList index;
    Literal value;
  };
  std::vector<Element> elements;
  // Where they differ.
  IntList index;
};

}  // namespace hlov
