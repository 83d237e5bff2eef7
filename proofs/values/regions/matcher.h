// Guesses where the two modules of a step come back together after each change.
//
// An instruction that keeps its name and its op is taken to have kept its operands' values. Where
// their terms differ, the matcher notes a guess that they are equal, and the symbolic run goes on
// with the original's term, so that everything downstream is identical again:
//
//   before                     after
//   q = divide(x, two)         p = multiply(x, half)
//   t = tanh(q)                t = tanh(p)              guess: q = p
//   ROOT r = dot(t, w)         ROOT r = dot(t, w)       the same terms
//
// The results of the entry and of paired loops are matched likewise. If every guess is true, the
// modules are equal by congruence. Names never decide a verdict: each guess is checked afterwards.
#pragma once

#include <map>

#include "hlov/oracles/compare/probed_module.h"
#include "hlov/proofs/values/terms/term_table.h"

namespace hlov {

// The module before a step, or the one after it.
enum class StepSide : uint8_t { kOriginal, kResult };

// One use of a computation of the original, and of what stands for it in the result. Frames form
// the tree of calls, in which the two sides meet by the names of their call sites.
class MatchFrame {
 public:
  // For the result, null if the original has no call site of that name.
  MatchFrame* Enter(const Instruction& site, int callee, StepSide side);
  // For an instruction of the original.
  void NoteOperands(const Instruction& op, Terms operands);
  bool HasExecuted(const Instruction& op) const;

  const CallPath& path() const { return path_; }

 private:
  friend class Matcher;

  struct ExecutedOp {
    const Instruction* op;
    Terms operands;
  };

  CallPath path_;
  // The path as text, to which an instruction's name is added to name a guess.
  std::string name_;
  // The same without the number of the callee, so that a loop's condition and body share it. None
  // for the entry.
  std::optional<std::string> site_name_;
  // By the name of the site and the number of the callee.
  std::map<std::pair<std::string, int>, std::unique_ptr<MatchFrame>> callees_;
  // By name, from the original's latest run.
  absl::flat_hash_map<absl::string_view, ExecutedOp> executed_;
};

// That two terms are equal.
struct Guess {
  const Term* before;
  const Term* after;
  const MatchFrame* frame;
  // The value in the result.
  Position position;
  // Names the guess from one run to the next, so that it can be rejected. None for the entry's
  // results, which must be equal in any case.
  std::optional<std::string> name;
};

class Matcher {
 public:
  // `rejected` names guesses that are not to be made, so that their regions grow by their users.
  Matcher(TermTable& terms, const absl::flat_hash_set<std::string>& rejected)
      : terms_(terms), rejected_(rejected) {}

  MatchFrame& entry() { return entry_; }

  // Both are for the result, and give the terms to go on with.
  Terms MatchOperands(const MatchFrame& frame, const Instruction& op, Terms operands);
  Terms MatchResults(const MatchFrame& frame, const Computation& computation, const Terms& expected,
                     Terms actual);

  // For the condition or the body of a loop. False once the results of a trip have differed: the
  // whole loop is then part of a region.
  bool MayLookInto(const MatchFrame& loop_part) const;

  void NoteResults(const MatchFrame* frame, StepSide side, Instruction& op, const Terms& results);
  // `loop` is the term for its whole final state.
  void NoteUnmatchedLoop(const Term& loop) { unmatched_loops_.push_back(&loop); }
  void NoteElidedConstant(const Instruction& constant) { elided_constant_ = &constant; }

  // To forget what was noted in an attempt that is given up.
  struct Checkpoint {
    size_t guesses = 0;
    size_t occurrences = 0;
    size_t unmatched_loops = 0;
  };
  Checkpoint checkpoint() const;
  void RollBack(const Checkpoint& checkpoint);

  // A place where the original holds a term.
  struct Occurrence {
    const Term* term;
    const MatchFrame* frame;
    Position position;
  };
  const std::vector<Guess>& guesses() const { return guesses_; }
  const std::vector<Occurrence>& occurrences() const { return occurrences_; }
  bool IsInResult(const Term* term) const { return in_result_.contains(term); }
  // Loops of the result that stand for none of the original, and so may not end.
  const Terms& unmatched_loops() const { return unmatched_loops_; }
  // If set, constants without values were taken to be equal by their names.
  const Instruction* elided_constant() const { return elided_constant_; }

 private:
  bool IsRejected(const std::optional<std::string>& name) const;
  // Gives the term to go on with.
  const Term* Assume(Guess guess);

  TermTable& terms_;
  const absl::flat_hash_set<std::string>& rejected_;
  MatchFrame entry_;
  std::vector<Guess> guesses_;
  std::vector<Occurrence> occurrences_;
  absl::flat_hash_set<const Term*> in_result_;
  Terms unmatched_loops_;
  const Instruction* elided_constant_ = nullptr;
};

}  // namespace hlov
