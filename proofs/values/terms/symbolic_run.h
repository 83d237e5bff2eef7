// Runs modules on terms. The original goes first and leaves records of its loops and effects. The
// result then has to match each of its own loops and effects with one of those.
#pragma once

#include <deque>
#include <set>

#include "hlov/proofs/values/claims.h"
#include "hlov/proofs/values/regions/matcher.h"
#include "hlov/proofs/values/terms/loop_nests.h"
#include "hlov/proofs/values/terms/term_table.h"

namespace hlov {

class SymbolicRun {
 public:
  struct Options {
    // A loop that is seen to end within this many trips is unrolled. Negative for none.
    int unroll = -1;
    // Also prove the original's `known_trip_count` annotations.
    bool prove_annotations = false;
    // Whether the solver may show two slots of a loop equal. Most such guesses are wrong, and
    // refuting them is most of the time for a loop with many slots.
    bool solves_for_slots = true;
    Nans nans_in_results = Nans::kAlike;
    // If set, a comparison succeeds on the assumptions that this collects.
    Matcher* matcher = nullptr;
  };

  SymbolicRun(TermTable& terms, Options options) : terms_(terms), options_(options) {}

  // Both give the first obligation that could not be met, or nothing if all were.
  std::string Compare(const Module& original, const Module& result);
  std::string RunAlone(const Module& module);
  // True if some effect was turned down only because it need not follow all that the original's
  // did.
  bool may_have_lost_order() const { return may_have_lost_order_; }

 private:
  // The numbers of the original's effects that must have happened before a value exists.
  using History = std::shared_ptr<const std::set<int>>;
  struct Value {
    const Term* term;
    History history;
  };
  using Values = std::vector<Value>;
  // The branches that were taken to get here, as (selector, branch, count of branches).
  using Path = std::vector<std::tuple<const Term*, int64_t, int64_t>>;

  // A loop or an effect that the original runs.
  struct Record {
    const Instruction* op;
    Path path;
    Terms arguments;
    Terms results;
    // For effects, loops that have some included.
    int number = -1;
    History history;
    std::string name;
    bool matched = false;
  };

  // One run of the entry, or one trip's run of a condition or body.
  struct Scope {
    Scope* outer = nullptr;
    std::deque<Record> records;
    std::string failure;

    void Fail(std::string why) {
      if (failure.empty()) failure = std::move(why);
    }
  };

  struct Place {
    bool original;
    Scope* scope;
    Path path;
    // What everything here comes after.
    History history;
    // Null where the matcher is not to look.
    Frame* frame = nullptr;
  };

  // Slots of one loop, or of two, that are equal on every trip.
  struct SlotClass {
    std::vector<int> slots;
    const Term* initial;
    // They also keep their initial value.
    bool invariant;
  };
  struct Induction {
    std::vector<SlotClass> classes;
    std::string failure;
  };

  // In symbolic_run.cc.
  static History Join(const History& a, const History& b);
  static Terms TermsOf(const Values& values);
  static Values ValuesOf(const Terms& terms, const History& history = nullptr);
  Values Arguments(const Module& module);
  Place Inside(const Place& place, const Instruction& site, int callee, History history);
  Terms RunConstant(const Instruction& op);
  bool HasEffects(const Instruction& op);
  Values Run(const Computation& computation, absl::Span<const Value> arguments, const Place& place,
             History* all_effects = nullptr);
  Values RunInstruction(const Instruction& op, const Values& operands, const Place& place,
                        History& history);
  Values RunConditional(const Instruction& op, const Values& operands, const Place& place,
                        History& history);
  Terms RunEffect(const Instruction& op, Terms arguments, const Place& place, History& history);
  std::optional<Terms> MeaningOf(const Computation& applied);
  std::string StructureOf(const Computation& computation);
  bool Implies(const Path& path, const Path& other);
  bool MayStandFor(const Instruction& op, const Record& record, const Place& place,
                   const History& history);
  std::vector<Record*> Candidates(const Instruction& op, const Place& place,
                                  bool with_outer_scopes);
  void NoteEffect(Record& record, History& history);
  static void RequireEffectsMatched(Scope& scope);

  // In induction.cc.
  Terms RunLoop(const Instruction& loop, const Terms& initial, const Place& place,
                History& history);
  std::optional<Terms> Unroll(const Instruction& loop, const Terms& initial, const Place& place);
  Terms RecordLoop(const Instruction& loop, const Terms& initial, const Place& place,
                   History& history);
  Terms MatchLoop(const Instruction& loop, const Terms& initial, const Place& place,
                  History& history);
  Terms RunTrips(absl::Span<const Instruction* const> loops, int callee, const Terms& state,
                 const Place& place, Scope& scope);
  Terms EndsOfUnmatchedLoop(const Instruction& loop, const Terms& initial);
  Induction Induct(absl::Span<const Instruction* const> loops, const Terms& initial,
                   const Place& place);
  Induction InductAlone(const Instruction& loop, const Terms& initial, const Place& place);
  void ProveClaims(const Instruction& loop, const Terms& initial, const Induction& alone,
                   Scope& scope);
  bool SlotsEqual(const Term* a, const Term* b);
  std::vector<std::vector<int>> GroupEqual(const std::vector<int>& slots, const Terms& values);
  Terms StateOf(const Induction& induction, size_t slot_count);
  bool ProveCounter(const Instruction& loop, const Terms& initial, const Induction& induction,
                    const CounterClaim& claim);
  bool ProveTripCount(const Instruction& loop, const Terms& initial, const Induction& induction,
                      int64_t count);

  TermTable& terms_;
  Options options_;
  int64_t instructions_run_ = 0;
  int64_t instruction_budget_ = 0;
  int effects_numbered_ = 0;
  bool may_have_lost_order_ = false;
  std::vector<Effects> effects_;
  LoopNests nests_;
  // For deep loops: what holds of one from any state, and the guesses about a pair that last held.
  absl::flat_hash_map<const Instruction*, Induction> summaries_;
  absl::flat_hash_map<std::pair<const Instruction*, const Instruction*>, std::vector<SlotClass>>
      survivors_;
  absl::flat_hash_map<const Computation*, std::optional<Terms>> meanings_;
  absl::flat_hash_map<const Computation*, std::string> structures_;
};

}  // namespace hlov
