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

// One use of a computation of the original, and of what stands for it in the result.
class Frame {
 public:
  // For the result, null if the original has no call site of that name.
  Frame* Enter(const Instruction& site, int callee, bool original);
  void NoteOperands(const Instruction& op, Terms operands);

  const CallPath& path() const { return path_; }

 private:
  friend class Matcher;

  CallPath path_;
  std::string name_;
  // The same for all callees of the site.
  std::string site_name_;
  std::map<std::pair<std::string, int>, std::unique_ptr<Frame>> callees_;
  // By name, from the original's latest run.
  absl::flat_hash_map<absl::string_view, std::pair<const Instruction*, Terms>> operands_;
};

struct Guess {
  const Term* before;
  const Term* after;
  const Frame* frame;
  // The value in the result.
  Position position;
  // Names the guess from one run to the next.
  std::string name;
};

class Matcher {
 public:
  // `rejected` names guesses that are not to be made, so that their regions grow by their users.
  Matcher(TermTable& terms, const absl::flat_hash_set<std::string>& rejected)
      : terms_(terms), rejected_(rejected) {}

  Frame& entry() { return entry_; }

  // Both give the terms to go on with.
  Terms MatchOperands(const Frame& frame, const Instruction& op, Terms operands);
  Terms MatchResults(const Frame& frame, const Computation& computation, const Terms& expected,
                     Terms actual);

  // False once the results of a trip have differed. The whole loop is then part of a region.
  bool MayLookInto(const Frame& trip) const;

  void NoteResults(const Frame* frame, bool original, Instruction& op, const Terms& results);
  void NoteUnmatchedLoop(const Instruction& loop) { unmatched_loops_.push_back(&loop); }
  void NoteElidedConstant(const Instruction& constant) { elided_constant_ = &constant; }

  // To forget what was noted in an attempt that is given up.
  struct Mark {
    size_t guesses = 0;
    size_t sightings = 0;
    size_t unmatched_loops = 0;
  };
  Mark mark() const { return {guesses_.size(), sightings_.size(), unmatched_loops_.size()}; }
  void RollBack(const Mark& mark);

  // Where the original holds a term.
  struct Sighting {
    const Term* term;
    const Frame* frame;
    Position position;
  };
  const std::vector<Guess>& guesses() const { return guesses_; }
  const std::vector<Sighting>& sightings() const { return sightings_; }
  bool IsInResult(const Term* term) const { return in_result_.contains(term); }
  // Loops of the result that stand for none of the original, and so may not end.
  const std::vector<const Instruction*>& unmatched_loops() const { return unmatched_loops_; }
  // If set, constants without values were taken to be equal by their names.
  const Instruction* elided_constant() const { return elided_constant_; }

 private:
  const Term* Assume(Guess guess);

  TermTable& terms_;
  const absl::flat_hash_set<std::string>& rejected_;
  Frame entry_;
  std::vector<Guess> guesses_;
  std::vector<Sighting> sightings_;
  absl::flat_hash_set<const Term*> in_result_;
  std::vector<const Instruction*> unmatched_loops_;
  const Instruction* elided_constant_ = nullptr;
};

}  // namespace hlov
