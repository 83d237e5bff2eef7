// What the symbolic run of the original leaves behind for the run of the result.
//
// Two things cannot be judged from terms alone: a loop may not end, and an effect must happen. So
// the original leaves a record of each. Every loop and effect of the result must match a record,
// and every record of an effect must be matched exactly once.
#pragma once

#include <deque>
#include <memory>
#include <set>

#include "hlov/proofs/values/regions/matcher.h"
#include "hlov/proofs/values/terms/term_table.h"

namespace hlov::symbolic {

// A set of the original's effects, by number: those that must have happened before some point.
// Copies share their storage, since nearly all values have the set of an operand.
class EffectSet {
 public:
  EffectSet() = default;
  explicit EffectSet(int effect);

  bool Includes(const EffectSet& other) const;
  void Add(const EffectSet& other);

 private:
  // Null if there are none.
  std::shared_ptr<const std::set<int>> effects_;
};

// That a conditional took one branch.
struct BranchChoice {
  const Term* selector;
  int64_t branch;
  // An index out of range takes the last branch, so a branch's number means nothing without this.
  int64_t branch_count;
};
// All that must hold for execution to get to some point.
using PathCondition = std::vector<BranchChoice>;

// A loop or an effect that the original runs.
struct Record {
  bool has_effects() const { return effect_number.has_value(); }

  const Instruction* op;
  PathCondition path;
  // For a loop, its initial and final states.
  Terms arguments;
  Terms results;
  // Set for an op that is matched as a whole, by this text. None for a loop that is matched by
  // induction.
  std::optional<std::string> signature;
  // Set for an effect, and for a loop that has some.
  std::optional<int> effect_number;
  EffectSet preceding_effects;
  bool is_matched = false;
};

// The records of one run of the entry, or of one symbolic trip through a condition or a body.
class Scope {
 public:
  // The original is known to have run the records of `outer` whenever it runs this scope.
  explicit Scope(Scope* outer = nullptr) : outer_(outer) {}

  Scope* outer() const { return outer_; }
  std::deque<Record>& records() { return records_; }

  // Notes an obligation that could not be met. The run goes on, and the first reason is kept.
  void Fail(std::string reason);
  // Call when the result has run too.
  void RequireEffectsMatched();
  // Success if no obligation has failed.
  ProofStatus status() const;

 private:
  Scope* outer_;
  std::deque<Record> records_;
  std::optional<std::string> first_failure_;
};

// Where a computation is being executed.
struct Context {
  // For an execution on the side, whose records and failures stay in `scratch`. It runs as the
  // original does, since the original has nothing to match.
  static Context Detached(Scope& scratch) {
    return {.side = StepSide::kOriginal, .scope = &scratch};
  }

  // The context of a callee of `site`, all of whose instructions come after `preceding`.
  Context ForCallee(const Instruction& site, int callee, EffectSet preceding) const;

  StepSide side;
  Scope* scope;
  PathCondition path;
  // What every instruction here comes after.
  EffectSet preceding_effects;
  // Null where the region matcher is not to look.
  MatchFrame* frame = nullptr;
  // The number of the trip of the innermost loop, where the claims of its slices are to be proved.
  const Term* trip = nullptr;
};

// Numbers the original's effects, and finds the records that an op of the result may match.
class RecordBook {
 public:
  explicit RecordBook(TermTable& terms) : terms_(terms) {}

  // Marks a new record as an effect that comes after `preceding`, and then adds it to that set.
  void AddEffect(Record& record, EffectSet& preceding);
  // Marks the record as matched. If it is an effect, adds it to `preceding`.
  static void Match(Record& record, EffectSet& preceding);

  enum class Reach : uint8_t { kOwnScope, kOuterScopesToo };
  // The records with the op's opcode, the likeliest first. Names decide only this order.
  static std::vector<Record*> Candidates(const Instruction& op, Scope& scope, Reach reach);

  // Whether `op` runs at a place where it may stand for the record. A loop without effects may run
  // wherever the original's did, any number of times. An effect must run exactly where the
  // original's did, once, and after at least the same effects.
  bool IsPlacedLike(const Record& record, const Instruction& op, const PathCondition& path,
                    const EffectSet& preceding);

  // True if an effect was turned down only because it need not follow all that its namesake did.
  bool may_have_lost_order() const { return may_have_lost_order_; }

 private:
  bool Implies(const PathCondition& premise, const PathCondition& conclusion);

  TermTable& terms_;
  int effect_count_ = 0;
  bool may_have_lost_order_ = false;
};

}  // namespace hlov::symbolic
