// The term tier. An op is an uninterpreted function, named by its opcode, attributes and logical
// shapes; an op that sees bytes is named by its layouts too. With no equations to assume, such
// terms are equal only if they are identical, so making each term once decides that tier without a
// solver.
//
// When sweeping, each new term is also compared, by the element tier, with the earlier ones that
// have its fingerprint, and gives way to one that is equal. So every query is local, and everything
// built on top stays identical.
#pragma once

#include <deque>

#include "hlov/core/ir/builder.h"
#include "hlov/proofs/values/terms/elements.h"
#include "hlov/proofs/values/terms/fingerprints.h"
#include "hlov/proofs/values/terms/term.h"
#include "hlov/proofs/verdict.h"

namespace hlov {

class TermTable {
 public:
  // When the solver is used: never, when Equal is asked, or also for each new term.
  enum class Solving : uint8_t { kNever, kOnDemand, kSweeping };

  TermTable(const CheckOptions& options, Solving solving);

  // Distinct from every other term, unless it has no elements.
  const Term* NewVariable(const Shape& shape, int argument = -1);
  const Term* Constant(const Literal& value);
  // The same term for the same name and arguments.
  const Term* Opaque(const std::string& name, const Shape& shape, Terms arguments);
  // One term for each leaf of `shape`, which together are a function of the name and arguments.
  // `op`, if given, computes them.
  Terms OpaqueLeaves(const std::string& name, const Shape& shape, Terms arguments,
                     const Instruction* op = nullptr);
  // `arguments` are the operands, and then what the op's callees return for their bound variables.
  Terms Apply(const Instruction& op, const Terms& arguments);
  const Term* Choice(const Instruction& conditional, const Term* selector, const Terms& results);
  // An op that no module holds.
  const Term* Synthesize(Opcode opcode, const Shape& shape, const Terms& arguments,
                         Attributes attributes = {});

  // Never says yes of terms that can differ.
  bool Equal(const Term* a, const Term* b);
  // Asks the solver even if the fingerprints differ, for the sake of a hint.
  bool EqualWithEffort(const Term* a, const Term* b, Nans nans = Nans::kByBits);

  const std::vector<InputHint>& hints() const { return hints_; }
  bool solver_gave_up() const { return unanswered_ > 0; }

 private:
  bool solves() const { return solving_ != Solving::kNever; }
  int Name(const std::string& text) {
    return names_.try_emplace(text, names_.size()).first->second;
  }
  int NameOf(const Instruction& op);
  const Term* Empty(const Shape& shape);
  const Term* Intern(int name, Term term);
  const Term* Sweep(const Term& term);
  std::optional<Terms> Fold(const Instruction& op, const Terms& arguments);
  const Term* Bitcast(const Instruction& op, const Term* operand);
  const Term* Transposed(const Term* operand, const IntList& permutation);
  const Term* Reshaped(const Term* operand, const IntList& dimensions);

  const CheckOptions& options_;
  Solving solving_;
  std::deque<Term> terms_;
  absl::flat_hash_map<std::string, int> names_;
  absl::flat_hash_map<const Instruction*, int> op_names_;
  absl::flat_hash_map<std::pair<int, Terms>, const Term*> interned_;

  Fingerprints fingerprints_;
  absl::flat_hash_map<std::tuple<ElementType, IntList, uint64_t>, Terms> lookalikes_;
  absl::flat_hash_map<std::tuple<const Term*, const Term*, Nans>, bool> compared_;
  std::vector<InputHint> hints_;
  int unanswered_ = 0;

  Module scratch_;
  Builder builder_;
};

// Everything but the operands' values and the callees that decides what an op computes.
std::string FunctionName(const Instruction& op);

}  // namespace hlov
