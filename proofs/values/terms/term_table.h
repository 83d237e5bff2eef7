// Makes terms, and decides whether two are equal.
//
// Guarantee: two terms that are the same pointer, or that Equal accepts, have the same elements for
// all values of their variables. The converse does not hold, so "not equal" means "not shown".
//
// Hash-consing. An op is a function symbol (function_name.h) applied to terms, and each application
// is made once. With no equations to assume, uninterpreted terms are equal only if they are
// identical, so this alone decides the steps that only move ops around, as fusion and CSE do.
//
// Sweeping, as in the SAT sweeping of circuits. Each new term is simulated on seeded inputs
// (fingerprints.h). If an earlier term has the same fingerprint, Z3 is asked whether the two are
// equal (elements.h), and if they are, the earlier one is returned in its place. For s32 x:
//
//   original                   result
//   a = add(x, x)              b = shift-left(x, 1)     same fingerprint, Z3 agrees: b is a
//   r = dot(a, w)              s = dot(b, w)            dot(a, w) again: s is r, with no query
//
// So each query is about one small change, and an op that Z3 cannot look into, as the dot here,
// does not stand in the way.
#pragma once

#include <deque>

#include "hlov/core/ir/builder.h"
#include "hlov/proofs/values/terms/elements.h"
#include "hlov/proofs/values/terms/fingerprints.h"
#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

enum class SolverUse : uint8_t {
  // Hash-consing alone. Constants are not folded either.
  kNever,
  // When Equal is called.
  kOnDemand,
  // Also for each new term.
  kSweeping,
};

class TermTable {
 public:
  TermTable(const CheckOptions& options, SolverUse solver_use);

  // Distinct from every other term, unless it has no elements.
  const Term* NewVariable(const Shape& shape, std::optional<int> entry_argument = std::nullopt);
  // A term of no particular value that is distinct from every other. As an argument, it makes a
  // function's result distinct too.
  const Term* NewNonce() { return NewVariable(Shape()); }
  const Term* Constant(const Literal& value);
  // An uninterpreted constant: the same term for the same name.
  const Term* Symbol(const std::string& name, const Shape& shape);
  // An uninterpreted function of the arguments, with one term for each leaf of `shape`. `op`, if
  // given, computes it.
  Terms ApplyFunction(const std::string& name, const Shape& shape, Terms arguments,
                      const Instruction* op = nullptr);
  // `arguments` are the operands, and then what the op's callees return for their bound variables.
  Terms Apply(const Instruction& op, const Terms& arguments);
  // `results` has one term for each branch.
  const Term* Choice(const Instruction& conditional, const Term* selector, const Terms& results);
  // Applies an op that no module holds.
  const Term* Synthesize(Opcode opcode, const Shape& shape, const Terms& arguments,
                         Attributes attributes = {});

  // Asks the solver only if the fingerprints leave hope.
  bool Equal(const Term* a, const Term* b);
  // Asks it in any case, so that a failure leaves a hint.
  bool EqualBySolver(const Term* a, const Term* b, NanEquality nans = NanEquality::kByBits);

  // From the latest queries that found a difference, oldest first.
  const std::vector<InputHint>& hints() const { return hints_; }
  bool solver_gave_up() const { return unanswered_queries_ > 0; }

 private:
  // Numbers the function symbols.
  int SymbolId(const std::string& name);
  int SymbolId(const Instruction& op);

  // The one term for arrays of this shape if they have no bytes, as tokens do, and otherwise null.
  const Term* EmptyArray(const Shape& shape);
  const Term* Intern(int symbol, Term term);
  const Term* Add(Term term);
  // An earlier term that is equal to the new one, or else the new one.
  const Term* Sweep(const Term& term);
  bool CanAskSolver(const Term& a, const Term& b) const;

  std::optional<Terms> FoldConstants(const Instruction& op, const Terms& arguments);
  const Term* ApplyByElement(const Instruction& op, const Terms& arguments);
  const Term* Bitcast(const Instruction& op, const Term* operand);
  const Term* Transposed(const Term* operand, const IntList& permutation);
  const Term* Reshaped(const Term* operand, const IntList& dimensions);

  const CheckOptions& options_;
  SolverUse solver_use_;
  // By id.
  std::deque<Term> terms_;
  absl::flat_hash_map<std::string, int> symbol_ids_;
  absl::flat_hash_map<const Instruction*, int> op_symbol_ids_;
  // By symbol and arguments.
  absl::flat_hash_map<std::pair<int, Terms>, const Term*> interned_;

  Fingerprints fingerprints_;
  // Terms that may be equal, oldest first, by type, dimensions and fingerprint.
  absl::flat_hash_map<std::tuple<ElementType, IntList, uint64_t>, Terms> buckets_;
  absl::flat_hash_map<std::tuple<const Term*, const Term*, NanEquality>, bool> answers_;
  std::vector<InputHint> hints_;
  int unanswered_queries_ = 0;

  // Holds the synthesized ops.
  Module scratch_;
  Builder builder_;
};

}  // namespace hlov
