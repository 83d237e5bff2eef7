// Proves two modules equivalent by symbolic execution.
//
// Guarantee: if ProveEquivalent succeeds, then on every input on which the original ends, the
// result ends too, with the same outputs, and with the same effects in an order that the original
// allows.
//
// Both entries are executed on the same variables, the original first. Each array gets a term
// (term_table.h), by the rule that op_treatment.h names for its op. There are three obligations:
//
//   - Outputs. The terms of the two roots are equal, leaf by leaf.
//   - Effects. Each effect of the result matches one of the original's, and none is left over
//     (records.h). What an effect returns is a new variable, which its match then gets too.
//   - Loops. Each loop of the result is unrolled, or runs in lockstep with one of the original's
//     (loops/loops.h). That gives terms for its final state, and shows that it ends.
//
// An obligation that cannot be met is noted in the current Scope, and execution goes on with new
// variables for the values in question.
#pragma once

#include <memory>

#include "hlov/proofs/values/claims.h"
#include "hlov/proofs/values/terms/records.h"

namespace hlov::symbolic {

class LoopExecutor;

class SymbolicRun {
 public:
  struct Options {
    // If set, a loop that is seen to end within this many trips is unrolled.
    std::optional<int> max_unrolled_trips;
    // Whether the solver may be asked if two slots of a loop are equal. Most such candidates are
    // false, and refuting them is most of the time for a loop with many slots.
    bool asks_solver_about_slots = true;
    // Whether loops are also related by their counters (loops/loops.h). Not with a matcher.
    bool counts_trips = false;
    NanEquality nans_in_outputs = NanEquality::kAllAlike;
    // If set, a proof holds only if the guesses that this collects are true.
    Matcher* matcher = nullptr;
  };

  SymbolicRun(TermTable& terms, Options options);
  ~SymbolicRun();

  // Call one of these, once.
  ProofStatus ProveEquivalent(const Module& original, const Module& result);
  // Proves what each backend_config claims of a loop's trips and counter, or of a slice's start.
  ProofStatus ProveLoopAnnotations(const Module& module);
  // The terms of the results, with no obligation.
  Terms ExecuteAlone(const Module& module);

  bool may_have_lost_order() const { return records_.may_have_lost_order(); }

  // The rest is for the code that handles loops.

  // The leaves of the root, given those of the parameters.
  Terms Execute(const Computation& computation, absl::Span<const Term* const> arguments,
                const Context& context);
  // A name that two computations share only if they have the same instructions in the same order.
  std::string StructuralName(const Computation& computation);
  // A collective on a single device has none. A call or loop with an unknown attribute may have
  // any.
  bool HasEffects(const Instruction& op);
  // From then on Execute gives new variables, and the whole proof fails.
  bool is_over_budget() const { return instructions_executed_ > instruction_budget_; }

  TermTable& terms() { return terms_; }
  RecordBook& records() { return records_; }
  const SliceClaims& slice_claims() const { return slice_claims_; }
  const Options& options() const { return options_; }

 private:
  struct Value {
    const Term* term;
    // The effects that must have happened before it exists.
    EffectSet preceding;
  };
  using Values = std::vector<Value>;

  static Terms TermsOf(const Values& values);
  static Values ValuesOf(absl::Span<const Term* const> terms, const EffectSet& preceding);

  void Prepare(absl::Span<const Module* const> modules);
  Terms NewArguments(const Module& module);

  // If `all_effects` is given, it gains every effect that the computation has or follows.
  Values ExecuteComputation(const Computation& computation, absl::Span<const Value> arguments,
                            const Context& context, EffectSet* all_effects = nullptr);
  Values OperandsOf(const Instruction& op, const std::vector<Values>& values,
                    const Context& context);

  // In each of these, `preceding` comes in as the effects that the op follows, and goes out with
  // the op's own added.
  Values ExecuteOp(const Instruction& op, const Values& operands, const Context& context,
                   EffectSet& preceding);
  Values ExecuteConditional(const Instruction& op, const Values& operands, const Context& context,
                            EffectSet& preceding);
  Terms ExecuteFunction(const Instruction& op, const Terms& operands, const Context& context,
                        EffectSet& preceding);
  Terms ExecuteEffect(const Instruction& op, const Terms& operands, const Context& context,
                      EffectSet& preceding);

  std::optional<int64_t> WordsDrawnBy(const Instruction& op) const;
  Terms ExecuteOnSingleDevice(const Instruction& collective, Terms operands);
  Terms ExecuteConstant(const Instruction& op);
  Terms NewEffectResults(const Instruction& op, const Terms& operands);
  std::optional<Terms> MeaningOf(const Computation& applied);
  std::optional<Terms> ExecuteOnBoundVariables(const Computation& applied);

  TermTable& terms_;
  const Options options_;
  RecordBook records_;
  // Empty unless annotations are being proved.
  SliceClaims slice_claims_;
  std::unique_ptr<LoopExecutor> loops_;
  int64_t instructions_executed_ = 0;
  int64_t instruction_budget_ = 0;
  // One for each module.
  std::vector<Effects> effects_;
  absl::flat_hash_map<const Computation*, bool> has_effects_;
  absl::flat_hash_map<const Computation*, std::optional<Terms>> meanings_;
  absl::flat_hash_map<const Computation*, std::string> structural_names_;
};

}  // namespace hlov::symbolic
