#include "hlov/proofs/values/terms/symbolic_run.h"

#include <absl/strings/match.h>

#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/proofs/values/loops/loops.h"
#include "hlov/proofs/values/loops/trip_counts.h"
#include "hlov/proofs/values/terms/function_name.h"
#include "hlov/proofs/values/terms/op_treatment.h"

namespace hlov::symbolic {
namespace {

// Induction executes a body a few times for each level of nesting, and this allows for four levels.
constexpr int64_t kBudgetPerInstruction = 100;
// A small module may nest more deeply than that.
constexpr int64_t kLeastBudget = 300'000;
constexpr const char* kOverBudget = "the loops nest too deeply for the budget of the induction";

bool ContainsLoop(const Computation& computation) {
  for (const Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kWhile)) return true;
    for (const Computation* callee : op->callees) {
      if (ContainsLoop(*callee)) return true;
    }
  }
  return false;
}

bool RunsOnSingleDevice(const Instruction& op) {
  return IsCollective(op.opcode) && IsFullyKnown(op) && op[attr::kBackendConfig].empty() &&
         ResultOnSingleDevice(op).has_value();
}

bool IsOrContainsAnnotatedLoop(const Instruction& op) {
  if (op.Is(Opcode::kWhile) && !op[attr::kBackendConfig].empty()) return true;
  for (const Computation* callee : op.callees) {
    for (const Instruction* inner : callee->instructions()) {
      if (IsOrContainsAnnotatedLoop(*inner)) return true;
    }
  }
  return false;
}

}  // namespace

SymbolicRun::SymbolicRun(TermTable& terms, Options options)
    : terms_(terms),
      options_(options),
      records_(terms),
      loops_(std::make_unique<LoopExecutor>(*this)) {}

SymbolicRun::~SymbolicRun() = default;

ProofStatus SymbolicRun::ProveEquivalent(const Module& original, const Module& result) {
  Prepare({&original, &result});
  const Terms arguments = NewArguments(original);
  Matcher* matcher = options_.matcher;
  Scope scope;
  Context context{
      .side = StepSide::kOriginal, .scope = &scope, .frame = matcher ? &matcher->entry() : nullptr};
  const Terms expected = Execute(*original.entry(), arguments, context);
  context.side = StepSide::kResult;
  Terms actual = Execute(*result.entry(), arguments, context);
  if (is_over_budget()) return ProofStatus::Failure(kOverBudget);

  scope.RequireEffectsMatched();
  if (matcher) actual = matcher->MatchResults(*context.frame, *result.entry(), expected, actual);
  if (!scope.status().is_proved()) return scope.status();

  for (int leaf = 0; leaf < std::ssize(expected); ++leaf) {
    if (terms_.MayStandFor(expected[leaf], actual[leaf], options_.nans_in_outputs)) continue;
    const Position producer = Origin({result.entry()->root(), leaf});
    return ProofStatus::Failure(absl::StrCat("output ", leaf, ", from ",
                                             Describe(*producer.instruction),
                                             ", could not be shown to be the same"));
  }
  return ProofStatus::Success();
}

ProofStatus SymbolicRun::ProveLoopAnnotations(const Module& module) {
  Prepare({&module});
  loops_->set_proves_annotations(true);
  // FindUncheckableClaim reports those that cannot be read.
  slice_claims_ = SliceClaimsOf(module).value_or(SliceClaims());
  Scope scope;
  Execute(*module.entry(), NewArguments(module), {.side = StepSide::kOriginal, .scope = &scope});
  if (is_over_budget()) return ProofStatus::Failure(kOverBudget);
  return scope.status();
}

Terms SymbolicRun::ExecuteAlone(const Module& module) {
  Prepare({&module});
  Scope scratch;
  return Execute(*module.entry(), NewArguments(module), Context::Detached(scratch));
}

void SymbolicRun::Prepare(absl::Span<const Module* const> modules) {
  instruction_budget_ = kLeastBudget;
  for (const Module* module : modules) {
    effects_.emplace_back(*module);
    instruction_budget_ += kBudgetPerInstruction * module->instruction_count();
  }
}

Terms SymbolicRun::NewArguments(const Module& module) {
  Terms arguments;
  for (const Instruction* parameter : module.entry()->parameters()) {
    for (const Shape& leaf : parameter->shape.leaves()) {
      const int number = static_cast<int>(arguments.size());
      arguments.push_back(terms_.NewVariable(leaf, number));
    }
  }
  return arguments;
}

Terms SymbolicRun::TermsOf(const Values& values) {
  Terms terms;
  terms.reserve(values.size());
  for (const Value& value : values) terms.push_back(value.term);
  return terms;
}

SymbolicRun::Values SymbolicRun::ValuesOf(absl::Span<const Term* const> terms,
                                          const EffectSet& preceding) {
  Values values;
  values.reserve(terms.size());
  for (const Term* term : terms) values.push_back({.term = term, .preceding = preceding});
  return values;
}

bool SymbolicRun::HasEffects(const Instruction& op) {
  const auto is_effect = [&](const Effects& effects) { return effects.In(op); };
  if (Family(op.opcode) == OpFamily::kEffect && !RunsOnSingleDevice(op) &&
      absl::c_any_of(effects_, is_effect))
    return true;
  if (Family(op.opcode) == OpFamily::kControl && TreatmentOf(op) == OpTreatment::kEffect)
    return true;
  for (const Computation* callee : op.callees) {
    if (!has_effects_.contains(callee)) {
      const bool has_some = absl::c_any_of(
          callee->instructions(), [&](const Instruction* inner) { return HasEffects(*inner); });
      has_effects_[callee] = has_some;
    }
    if (has_effects_[callee]) return true;
  }
  return false;
}

Terms SymbolicRun::Execute(const Computation& computation, absl::Span<const Term* const> arguments,
                           const Context& context) {
  return TermsOf(ExecuteComputation(computation, ValuesOf(arguments, EffectSet()), context));
}

SymbolicRun::Values SymbolicRun::ExecuteComputation(const Computation& computation,
                                                    absl::Span<const Value> arguments,
                                                    const Context& context,
                                                    EffectSet* all_effects) {
  instructions_executed_ += computation.size();
  if (is_over_budget()) {
    context.scope->Fail(kOverBudget);
    Values unknown;
    for (const Shape& leaf : computation.root()->shape.leaves())
      unknown.push_back({.term = terms_.NewVariable(leaf)});
    return unknown;
  }

  // For each instruction, its leaves, and the effects that have happened once it has run.
  std::vector<Values> values(computation.size());
  std::vector<EffectSet> effects_after(computation.size(), context.preceding_effects);
  for (const Instruction* parameter : computation.parameters()) {
    const int leaves = parameter->shape.leaf_count();
    values[parameter->index].assign(arguments.begin(), arguments.begin() + leaves);
    arguments.remove_prefix(leaves);
  }
  for (Instruction* op : computation.instructions()) {
    Values& results = values[op->index];
    EffectSet& preceding = effects_after[op->index];
    for (const Instruction* earlier : op->control_predecessors)
      preceding.Add(effects_after[earlier->index]);

    if (op->Is(Opcode::kParameter)) {
      for (Value& value : results) value.preceding.Add(preceding);
      for (const Value& value : results) preceding.Add(value.preceding);
    } else {
      results = ExecuteOp(*op, OperandsOf(*op, values, context), context, preceding);
      if (all_effects) all_effects->Add(preceding);
    }
    if (options_.matcher)
      options_.matcher->NoteResults(context.frame, context.side, *op, TermsOf(results));
  }
  return std::move(values[computation.root()->index]);
}

// The leaves that the op reads. In the result, the matcher may replace them by the original's.
SymbolicRun::Values SymbolicRun::OperandsOf(const Instruction& op,
                                            const std::vector<Values>& values,
                                            const Context& context) {
  Values operands;
  if (op.Is(Opcode::kGetTupleElement)) {
    for (const Position& source : ForwardedLeaves(op))
      operands.push_back(values[source.instruction->index][source.leaf]);
  } else {
    for (const Instruction* operand : op.operands)
      absl::c_copy(values[operand->index], std::back_inserter(operands));
  }
  if (!context.frame) return operands;

  if (context.side == StepSide::kOriginal) {
    context.frame->NoteOperands(op, TermsOf(operands));
  } else {
    const Terms matched = options_.matcher->MatchOperands(*context.frame, op, TermsOf(operands));
    for (size_t i = 0; i < operands.size(); ++i) operands[i].term = matched[i];
  }
  return operands;
}

SymbolicRun::Values SymbolicRun::ExecuteOp(const Instruction& op, const Values& operands,
                                           const Context& context, EffectSet& preceding) {
  const EffectSet by_control_edges = preceding;
  for (const Value& operand : operands) preceding.Add(operand.preceding);

  if (const auto claim = slice_claims_.find(&op); claim != slice_claims_.end()) {
    const bool is_due =
        claim->second.stride ? context.trip != nullptr : loops_->proves_annotations();
    if (is_due && !ProveSliceClaim(op, TermsOf(operands), claim->second, context.trip, terms_))
      context.scope->Fail(
          absl::StrCat(Describe(op), " could not be shown to start where it claims"));
  }

  Terms results;
  switch (TreatmentOf(op)) {
    case OpTreatment::kForwarded: {
      // Taking a tuple apart orders nothing after its other elements.
      Values forwarded = operands;
      for (Value& value : forwarded) value.preceding.Add(by_control_edges);
      return forwarded;
    }
    case OpTreatment::kInlined: {
      // Without effects, each result follows only the operands that it is made from. With them,
      // the call is one step in the order.
      const bool has_effects = HasEffects(op);
      const Context inside =
          context.ForCallee(op, /*callee=*/0, has_effects ? preceding : by_control_edges);
      if (!has_effects) return ExecuteComputation(*op.callee(), operands, inside);
      results = TermsOf(ExecuteComputation(*op.callee(), operands, inside, &preceding));
      break;
    }
    case OpTreatment::kChoice: return ExecuteConditional(op, operands, context, preceding);
    case OpTreatment::kConstant: results = ExecuteConstant(op); break;
    case OpTreatment::kBarrier:
      results = TermsOf(operands);
      results.resize(op.shape.leaf_count());
      break;
    case OpTreatment::kInduction:
      results = loops_->Execute(op, TermsOf(operands), context, preceding);
      break;
    case OpTreatment::kByElement:
    case OpTreatment::kByFormula:
    case OpTreatment::kFunction:
    case OpTreatment::kFunctionOrEffect:
      results = ExecuteFunction(op, TermsOf(operands), context, preceding);
      break;
    case OpTreatment::kEffect:
      if (RunsOnSingleDevice(op) && !HasEffects(op)) {
        results = ExecuteOnSingleDevice(op, TermsOf(operands));
      } else if (op.Is(Opcode::kRng) && WordsDrawnBy(op)) {
        // The effect is to fetch the generator's state. The numbers are a function of that.
        Terms arguments = TermsOf(operands);
        arguments.push_back(ExecuteEffect(op, /*operands=*/{}, context, preceding)[0]);
        results = terms_.ApplyFunction(FunctionName(op), op.shape, arguments, &op,
                                       Term::Kind::kComposite);
      } else {
        results = ExecuteEffect(op, TermsOf(operands), context, preceding);
      }
      break;
  }
  return ValuesOf(results, preceding);
}

// For an op whose only effect is to advance the generator of a single device, by how much.
std::optional<int64_t> SymbolicRun::WordsDrawnBy(const Instruction& op) const {
  // No region can hold the function from the state to the numbers, so there an rng is all effect.
  if (options_.matcher) return std::nullopt;
  if (!op.Is(Opcode::kRng) && !op.Is(Opcode::kRngState)) return std::nullopt;
  if (!IsFullyKnown(op) || !op[attr::kBackendConfig].empty()) return std::nullopt;
  if (HeaderCounts(op.parent->module()).total() != 1) return std::nullopt;
  return op.Is(Opcode::kRng) ? RandomWordsFor(op) : op[attr::kDelta];
}

Terms SymbolicRun::ExecuteOnSingleDevice(const Instruction& collective, Terms operands) {
  operands.resize(collective.shape.leaf_count());
  if (ResultOnSingleDevice(collective) == SingleDeviceResult::kOperands) return operands;
  for (int leaf = 0; leaf < collective.shape.leaf_count(); ++leaf) {
    const Shape& shape = collective.shape.leaf(leaf);
    if (shape.is_array())
      operands[leaf] = terms_.Synthesize(Opcode::kBroadcast, shape,
                                         {terms_.Constant(Literal(Shape::Scalar(shape.type())))});
  }
  return operands;
}

Terms SymbolicRun::ExecuteConstant(const Instruction& op) {
  if (op.has_value()) {
    Terms leaves;
    for (const Literal& literal : op.literals) leaves.push_back(terms_.Constant(literal));
    return leaves;
  }
  // A constant of a type that hlov cannot hold is named by its text.
  const std::string name = absl::StrCat(FunctionName(op), op.verbatim);
  const bool is_elided = absl::StrContains(op.verbatim, "...");
  if (!is_elided) return terms_.ApplyFunction(name, op.shape, {});
  // One whose value the dump left out is equal to nothing else.
  if (!options_.matcher) return terms_.ApplyFunction(name, op.shape, {terms_.NewNonce()});
  // The matcher takes it to equal its namesake, and the verdict is then no better than `tested`.
  options_.matcher->NoteElidedConstant(op);
  return terms_.ApplyFunction(absl::StrCat(name, " ", op.name), op.shape, {});
}

SymbolicRun::Values SymbolicRun::ExecuteConditional(const Instruction& op, const Values& operands,
                                                    const Context& context, EffectSet& preceding) {
  const Term* selector = operands[0].term;
  const int branch_count = static_cast<int>(op.callees.size());
  std::optional<int64_t> known_branch;
  if (selector->kind == Term::Kind::kConstant) known_branch = BranchTaken(op, selector->value);

  const EffectSet before_branches = preceding;
  // For each leaf of the result, what each executed branch gives.
  std::vector<Terms> alternatives(op.shape.leaf_count());
  absl::Span<const Value> remaining = absl::MakeConstSpan(operands).subspan(1);
  for (int branch = 0; branch < branch_count; ++branch) {
    const int leaves = op.operand_shape(1 + branch).leaf_count();
    const absl::Span<const Value> arguments = remaining.first(leaves);
    remaining.remove_prefix(leaves);
    if (known_branch && branch != *known_branch) continue;

    Context inside = context.ForCallee(op, branch, before_branches);
    if (!known_branch && branch_count > 1)
      inside.path.push_back({.selector = selector, .branch = branch, .branch_count = branch_count});
    const Values results = ExecuteComputation(*op.callees[branch], arguments, inside, &preceding);
    for (size_t leaf = 0; leaf < results.size(); ++leaf)
      alternatives[leaf].push_back(results[leaf].term);
  }
  Terms results;
  for (const Terms& each : alternatives) results.push_back(terms_.Choice(op, selector, each));
  return ValuesOf(results, preceding);
}

// The meanings of the op's callees become further arguments, so a reduce equals another whose
// reducer is written differently but gives the same term.
Terms SymbolicRun::ExecuteFunction(const Instruction& op, const Terms& operands,
                                   const Context& context, EffectSet& preceding) {
  if (HasEffects(op)) return ExecuteEffect(op, operands, context, preceding);
  if (op.callees.empty()) return terms_.Apply(op, operands);
  Terms arguments = operands;
  for (const Computation* callee : op.callees) {
    const std::optional<Terms> meaning = MeaningOf(*callee);
    if (!meaning) return ExecuteEffect(op, operands, context, preceding);
    absl::c_copy(*meaning, std::back_inserter(arguments));
  }
  return terms_.Apply(op, arguments);
}

// Also for an op that cannot be looked into and may not end, which must be kept exactly as it is.
Terms SymbolicRun::ExecuteEffect(const Instruction& op, const Terms& operands,
                                 const Context& context, EffectSet& preceding) {
  Scope& scope = *context.scope;
  if (loops_->proves_annotations() && IsOrContainsAnnotatedLoop(op))
    scope.Fail(absl::StrCat("trips inside ", Describe(op), " cannot be counted"));
  const std::optional<int64_t> words = WordsDrawnBy(op);
  std::string signature = words ? absl::StrCat("draw ", *words) : FunctionName(op);
  for (const Computation* callee : op.callees)
    absl::StrAppend(&signature, " @", StructuralName(*callee));

  if (context.side == StepSide::kOriginal) {
    scope.records().push_back({.op = &op,
                               .path = context.path,
                               .arguments = operands,
                               .results = NewEffectResults(op, operands),
                               .signature = std::move(signature)});
    Record& record = scope.records().back();
    records_.AddEffect(record, preceding);
    return record.results;
  }

  const auto are_equal = [&](const Term* a, const Term* b) { return terms_.Equal(a, b); };
  for (Record* record : RecordBook::Candidates(op, scope, RecordBook::Reach::kOwnScope)) {
    if (record->signature != signature) continue;
    if (!records_.IsPlacedLike(*record, op, context.path, preceding)) continue;
    if (!absl::c_equal(record->arguments, operands, are_equal)) continue;
    RecordBook::Match(*record, preceding);
    return record->results;
  }
  scope.Fail(absl::StrCat(
      "no effect of the original has the operands and the place in the order of ", Describe(op)));
  return NewEffectResults(op, operands);
}

// An effect may return anything, except that a send's result begins with the data that it sends.
Terms SymbolicRun::NewEffectResults(const Instruction& op, const Terms& operands) {
  if (WordsDrawnBy(op)) return {terms_.NewVariable(Shape::Array(ElementType::kU64, {2}))};
  const int forwarded = op.Is(Opcode::kSend) ? op.operand_shape(0).leaf_count() : 0;
  Terms results;
  for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf)
    results.push_back(leaf < forwarded ? operands[leaf] : terms_.NewVariable(op.shape.leaf(leaf)));
  return results;
}

// What a reducer, a comparator or the like returns for its bound variables. None if it has effects
// or may not end.
std::optional<Terms> SymbolicRun::MeaningOf(const Computation& applied) {
  if (const auto known = meanings_.find(&applied); known != meanings_.end()) return known->second;
  std::optional<Terms> meaning = ExecuteOnBoundVariables(applied);
  meanings_[&applied] = meaning;
  return meaning;
}

std::optional<Terms> SymbolicRun::ExecuteOnBoundVariables(const Computation& applied) {
  const auto has_effects = [&](const Instruction* op) { return HasEffects(*op); };
  if (ContainsLoop(applied) || absl::c_any_of(applied.instructions(), has_effects))
    return std::nullopt;
  // A computation has no free variables, so all of them can use the same bound ones.
  Terms bound;
  for (const Instruction* parameter : applied.parameters()) {
    for (const Shape& leaf : parameter->shape.leaves())
      bound.push_back(terms_.Parameter(static_cast<int>(bound.size()), leaf));
  }
  Scope scratch;
  Terms results = Execute(applied, bound, Context::Detached(scratch));
  if (!scratch.records().empty() || !scratch.status().is_proved()) return std::nullopt;
  return results;
}

std::string SymbolicRun::StructuralName(const Computation& computation) {
  if (const auto known = structural_names_.find(&computation); known != structural_names_.end())
    return known->second;
  std::string text = absl::StrCat(computation.root()->index, computation.attributes.Signature());
  for (const Instruction* op : computation.instructions()) {
    absl::StrAppend(&text, ";", FunctionName(*op), " ", op->parameter_number);
    if (op->has_value()) {
      absl::StrAppend(&text, ValueText(op->shape, op->literals));
    } else if (op->Is(Opcode::kConstant)) {
      // A constant without a value is equal to nothing else.
      absl::StrAppend(&text, " ?", terms_.NewNonce()->id);
    }
    for (const Instruction* operand : op->operands) absl::StrAppend(&text, " %", operand->index);
    for (const Instruction* earlier : op->control_predecessors)
      absl::StrAppend(&text, " ^", earlier->index);
    for (const Computation* callee : op->callees)
      absl::StrAppend(&text, " @", StructuralName(*callee));
  }
  // The table numbers the texts, which keeps the names of the callers short.
  std::string name = absl::StrCat(terms_.Symbol(text, Shape())->id);
  structural_names_[&computation] = name;
  return name;
}

}  // namespace hlov::symbolic
