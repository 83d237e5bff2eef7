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
// (fingerprints.h). If an earlier term has the same fingerprint, their elements are
// compared (elements.h), and if they are equal, the earlier one is returned in its place. For s32
// x:
//
//   original                   result
//   a = add(x, x)              b = shift-left(x, 1)     same fingerprint, and equal: b is a
//   r = dot(a, w)              s = dot(b, w)            dot(a, w) again: s is r, with no query
//
// So each query is about one small change, and what lies between two changes costs nothing.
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
  // For that and for each new term, but by normal forms alone. Z3 is asked only by MayStandFor.
  kSweepingNormalForms,
  // The same with Z3.
  kSweeping,
};

class TermTable {
 public:
  TermTable(const CheckOptions& options, SolverUse solver_use,
            FloatModel floats = FloatModel::kBits);

  FloatModel floats() const { return floats_; }
  // For terms that may be compared as reals later. A folded constant no longer says how far it may
  // be rounded.
  void StopFoldingFloats() { folds_floats_ = false; }

  // Distinct from every other term, unless it has no elements.
  const Term* NewVariable(const Shape& shape, std::optional<int> entry_argument = std::nullopt);
  // A term of no particular value that is distinct from every other. As an argument, it makes a
  // function's result distinct too.
  const Term* NewNonce() { return NewVariable(Shape()); }
  // Of a reducer or the like. A computation has no free variables, so all can share these.
  const Term* Parameter(int number, const Shape& shape);
  // The number of any one trip of a loop, as an s64.
  const Term* NewTripVariable(int64_t trip_count);
  // A variable that WrittenByRows must not depend on.
  const Term* NewOpenVariable(const Shape& shape);
  const Term* Constant(const Literal& value);
  // An uninterpreted constant: the same term for the same name.
  const Term* Symbol(const std::string& name, const Shape& shape);
  // An uninterpreted function of the arguments, with one term for each leaf of `shape`. `op`, if
  // given, computes it.
  Terms ApplyFunction(const std::string& name, const Shape& shape, Terms arguments,
                      const Instruction* op = nullptr,
                      Term::Kind kind = Term::Kind::kUninterpreted);
  // The same in two steps. A tuple is one term, which is taken apart.
  const Term* ApplyToWhole(const std::string& name, const Shape& shape, Terms arguments,
                           const Instruction* op = nullptr,
                           Term::Kind kind = Term::Kind::kUninterpreted);
  Terms LeavesOf(const Term* whole, const Shape& shape);
  // `arguments` are the operands, and then what the op's callees return for their bound variables.
  Terms Apply(const Instruction& op, const Terms& arguments);
  // `results` has one term for each branch.
  const Term* Choice(const Instruction& conditional, const Term* selector, const Terms& results);
  // Applies an op that no module holds.
  const Term* Synthesize(Opcode opcode, const Shape& shape, const Terms& arguments,
                         Attributes attributes = {});
  const Term* Reshaped(const Term* operand, const IntList& dimensions);

  // The scatters of one array that have been applied so far.
  const Terms& scatters() const { return scatters_; }
  // Such a scatter into another target, with only the window that has this number.
  const Term* OneWindowOf(const Term& scatter, const Term* target, const Term* window);
  // What is left of `initial` after a loop whose trip t changes only the elements at t in this
  // dimension, to those of `next`.
  const Term* WrittenByRows(const Term* initial, const Term* next, const Term* trip,
                            int64_t dimension);
  // From now on, whatever would give `derived` gives `known`. The caller has proved them equal.
  void Identify(const Term* derived, const Term* known) { identified_[derived] = known; }

  // Asks the solver only if the fingerprints leave hope.
  bool Equal(const Term* a, const Term* b);
  // Tries everything, so that a failure leaves a hint. `result` may lack a promise that `original`
  // makes, such as `unique_indices`.
  bool MayStandFor(const Term* original, const Term* result,
                   NanEquality nans = NanEquality::kByBits);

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
  bool AskSolver(const Term* a, const Term* b, NanEquality nans, Effort effort);
  bool CanAskSolver(const Term& a, const Term& b) const;

  std::optional<Terms> FoldConstants(const Instruction& op, const Terms& arguments);
  const Term* ApplyByElement(const Instruction& op, const Terms& arguments);
  const Term* Bitcast(const Instruction& op, const Term* operand);
  const Term* Transposed(const Term* operand, const IntList& permutation);

  const CheckOptions& options_;
  SolverUse solver_use_;
  FloatModel floats_;
  bool folds_floats_;
  // By id.
  std::deque<Term> terms_;
  absl::flat_hash_map<std::string, int> symbol_ids_;
  absl::flat_hash_map<const Instruction*, int> op_symbol_ids_;
  // By symbol and arguments.
  absl::flat_hash_map<std::pair<int, Terms>, const Term*> interned_;
  absl::flat_hash_map<const Term*, const Term*> identified_;
  Terms scatters_;

  Fingerprints fingerprints_;
  // Terms that may be equal, oldest first, by type, dimensions and fingerprint.
  absl::flat_hash_map<std::tuple<ElementType, IntList, uint64_t>, Terms> buckets_;
  absl::flat_hash_map<std::tuple<const Term*, const Term*, NanEquality, Effort>, bool> answers_;
  std::vector<InputHint> hints_;
  int unanswered_queries_ = 0;

  // Holds the synthesized ops.
  Module scratch_;
  Builder builder_;
};

}  // namespace hlov
