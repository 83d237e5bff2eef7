#include "hlov/proofs/values/terms/symbolic_run.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/core/text/literal_text.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {
namespace {

// Induction runs a body a few times for each level of nesting.
constexpr int64_t kRunsPerInstruction = 100;
constexpr int64_t kLeastBudget = 300'000;
constexpr const char* kOverBudget = "the loops nest too deeply for the budget of the induction";

bool MayNotEnd(const Computation& computation) {
  return absl::c_any_of(computation.instructions(), [](const Instruction* op) {
    return op->Is(Opcode::kWhile) || absl::c_any_of(op->callees, [](const Computation* callee) {
             return MayNotEnd(*callee);
           });
  });
}

bool HoldsAnnotatedLoop(const Instruction& op) {
  return (op.Is(Opcode::kWhile) && !op[attr::kBackendConfig].empty()) ||
         absl::c_any_of(op.callees, [](const Computation* callee) {
           return absl::c_any_of(callee->instructions(), [](const Instruction* inner) {
             return HoldsAnnotatedLoop(*inner);
           });
         });
}

}  // namespace

SymbolicRun::History SymbolicRun::Join(const History& a, const History& b) {
  if (!a || !b || a == b) return a ? a : b;
  if (absl::c_includes(*a, *b)) return a;
  auto both = std::make_shared<std::set<int>>(*b);
  both->insert(a->begin(), a->end());
  return both;
}

Terms SymbolicRun::TermsOf(const Values& values) {
  Terms terms;
  terms.reserve(values.size());
  for (const Value& value : values) terms.push_back(value.term);
  return terms;
}

SymbolicRun::Values SymbolicRun::ValuesOf(const Terms& terms, const History& history) {
  Values values;
  values.reserve(terms.size());
  for (const Term* term : terms) values.push_back({term, history});
  return values;
}

SymbolicRun::Place SymbolicRun::Inside(const Place& place, const Instruction& site, int callee,
                                       History history) {
  Place inside = place;
  inside.history = std::move(history);
  if (place.frame) inside.frame = place.frame->Enter(site, callee, place.original);
  return inside;
}

Terms SymbolicRun::RunConstant(const Instruction& op) {
  Terms leaves;
  for (const Literal& literal : op.literals) leaves.push_back(terms_.Constant(literal));
  if (op.has_value()) return leaves;
  const std::string name = absl::StrCat(FunctionName(op), op.verbatim);
  if (op.verbatim.find("...") == std::string::npos) return terms_.OpaqueLeaves(name, op.shape, {});
  if (!options_.matcher) return terms_.OpaqueLeaves(name, op.shape, {terms_.NewVariable(Shape())});
  options_.matcher->NoteElidedConstant(op);
  return terms_.OpaqueLeaves(absl::StrCat(name, " ", op.name), op.shape, {});
}

bool SymbolicRun::HasEffects(const Instruction& op) {
  return absl::c_any_of(effects_, [&](const Effects& effects) { return effects.In(op); });
}

// Names a computation by its text, for where its meaning cannot be put into terms.
std::string SymbolicRun::StructureOf(const Computation& computation) {
  if (const auto known = structures_.find(&computation); known != structures_.end())
    return known->second;
  std::string text = absl::StrCat(computation.root()->index, computation.attributes.Signature());
  for (const Instruction* op : computation.instructions()) {
    absl::StrAppend(&text, ";", FunctionName(*op), " ", op->parameter_number);
    if (op->has_value()) absl::StrAppend(&text, ValueText(op->shape, op->literals));
    // An elided constant is equal to nothing else.
    if (op->Is(Opcode::kConstant) && !op->has_value())
      absl::StrAppend(&text, " ?", terms_.NewVariable(Shape())->id);
    for (const Instruction* operand : op->operands) absl::StrAppend(&text, " %", operand->index);
    for (const Instruction* earlier : op->control_predecessors)
      absl::StrAppend(&text, " ^", earlier->index);
    for (const Computation* callee : op->callees)
      absl::StrAppend(&text, " @", StructureOf(*callee));
  }
  return structures_[&computation] = absl::StrCat(terms_.Opaque(text, Shape(), {})->id);
}

// What a reducer or the like returns for bound variables. A computation has no free variables, so
// all of them can use the same ones.
std::optional<Terms> SymbolicRun::MeaningOf(const Computation& applied) {
  if (const auto known = meanings_.find(&applied); known != meanings_.end()) return known->second;
  if (MayNotEnd(applied) || absl::c_any_of(applied.instructions(), [&](const Instruction* op) {
        return HasEffects(*op);
      })) {
    return meanings_[&applied] = std::nullopt;
  }
  Terms bound;
  for (const Instruction* parameter : applied.parameters()) {
    for (const Shape& leaf : parameter->shape.leaves()) {
      bound.push_back(
          terms_.Opaque(absl::StrCat("bound ", bound.size(), leaf.ToString()), leaf, {}));
    }
  }
  Scope scope;
  const Terms results = TermsOf(Run(applied, ValuesOf(bound), {/*original=*/true, &scope}));
  return meanings_[&applied] =
             scope.records.empty() && scope.failure.empty() ? std::optional(results) : std::nullopt;
}

bool SymbolicRun::Implies(const Path& path, const Path& other) {
  return absl::c_all_of(other, [&](const auto& wanted) {
    return absl::c_any_of(path, [&](const auto& given) {
      return std::get<1>(given) == std::get<1>(wanted) &&
             std::get<2>(given) == std::get<2>(wanted) &&
             terms_.Equal(std::get<0>(given), std::get<0>(wanted));
    });
  });
}

// A loop may run wherever the original's did. An effect must run exactly there, and after at least
// the same effects.
bool SymbolicRun::MayStandFor(const Instruction& op, const Record& record, const Place& place,
                              const History& history) {
  if (!Implies(place.path, record.path)) return false;
  if (record.number < 0) return true;
  if (record.matched || !Implies(record.path, place.path)) return false;
  const bool in_order = !record.history || (history && absl::c_includes(*history, *record.history));
  if (!in_order && record.op->name == op.name) may_have_lost_order_ = true;
  return in_order;
}

// Names only decide which match is tried first.
std::vector<SymbolicRun::Record*> SymbolicRun::Candidates(const Instruction& op, const Place& place,
                                                          bool with_outer_scopes) {
  std::vector<Record*> candidates;
  for (Scope* scope = place.scope; scope; scope = with_outer_scopes ? scope->outer : nullptr) {
    for (Record& record : scope->records) {
      if (record.op->opcode == op.opcode) candidates.push_back(&record);
    }
  }
  const auto rest = std::stable_partition(candidates.begin(), candidates.end(),
                                          [&](const Record* each) { return !each->matched; });
  std::stable_partition(candidates.begin(), rest,
                        [&](const Record* each) { return each->op->name == op.name; });
  return candidates;
}

void SymbolicRun::NoteEffect(Record& record, History& history) {
  if (record.number < 0) {
    record.number = effects_numbered_++;
    record.history = history;
  }
  history = Join(history, std::make_shared<std::set<int>>(std::set{record.number}));
}

void SymbolicRun::RequireEffectsMatched(Scope& scope) {
  for (const Record& record : scope.records) {
    if (record.number >= 0 && !record.matched)
      scope.Fail(absl::StrCat("nothing stands for the effect of ", Describe(*record.op)));
  }
}

// Also for ops that cannot be looked into and may not end: they must be kept exactly as they are.
Terms SymbolicRun::RunEffect(const Instruction& op, Terms arguments, const Place& place,
                             History& history) {
  if (options_.prove_annotations && HoldsAnnotatedLoop(op))
    place.scope->Fail(absl::StrCat("trips inside ", Describe(op), " cannot be counted"));
  std::string name = FunctionName(op);
  for (const Computation* callee : op.callees) absl::StrAppend(&name, " @", StructureOf(*callee));
  const auto results = [&] {
    Terms leaves;
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      const bool forwards = op.Is(Opcode::kSend) && leaf < op.operand_shape(0).leaf_count();
      leaves.push_back(forwards ? arguments[leaf] : terms_.NewVariable(op.shape.leaf(leaf)));
    }
    return leaves;
  };
  if (place.original) {
    Record& record = place.scope->records.emplace_back(
        Record{&op, place.path, arguments, results(), -1, nullptr, std::move(name)});
    NoteEffect(record, history);
    return record.results;
  }
  for (Record* record : Candidates(op, place, /*with_outer_scopes=*/false)) {
    if (record->name != name || !MayStandFor(op, *record, place, history) ||
        !absl::c_equal(record->arguments, arguments,
                       [&](const Term* a, const Term* b) { return terms_.Equal(a, b); })) {
      continue;
    }
    record->matched = true;
    NoteEffect(*record, history);
    return record->results;
  }
  place.scope->Fail(absl::StrCat(
      "no effect of the original has the operands and the place in the order of ", Describe(op)));
  return results();
}

SymbolicRun::Values SymbolicRun::RunConditional(const Instruction& op, const Values& operands,
                                                const Place& place, History& history) {
  const Term* selector = operands[0].term;
  const bool decided = selector->kind == Term::Kind::kConstant;
  std::vector<Terms> returned(op.shape.leaf_count());
  const History before = history;
  absl::Span<const Value> rest = absl::MakeConstSpan(operands).subspan(1);
  for (int64_t i = 0; i < std::ssize(op.callees);
       rest.remove_prefix(op.operand_shape(++i).leaf_count())) {
    if (decided && i != BranchTaken(op, selector->value)) continue;
    Place inside = Inside(place, op, static_cast<int>(i), before);
    if (!decided && op.callees.size() > 1)
      inside.path.emplace_back(selector, i, std::ssize(op.callees));
    const Values results = Run(*op.callees[i], rest, inside, &history);
    for (size_t leaf = 0; leaf < results.size(); ++leaf)
      returned[leaf].push_back(results[leaf].term);
  }
  Values results;
  for (const Terms& choices : returned)
    results.push_back({terms_.Choice(op, selector, choices), history});
  return results;
}

// `history` comes in as what the op follows, and goes out as what follows from its having run.
SymbolicRun::Values SymbolicRun::RunInstruction(const Instruction& op, const Values& operands,
                                                const Place& place, History& history) {
  const History ordered_after = history;
  for (const Value& operand : operands) history = Join(history, operand.history);
  const bool understood = op.attributes.AllKnown();
  if (understood && op.Is(Opcode::kConditional))
    return RunConditional(op, operands, place, history);
  if (understood && (op.Is(Opcode::kCall) || op.Is(Opcode::kFusion))) {
    if (!HasEffects(op)) return Run(*op.callee(), operands, Inside(place, op, 0, ordered_after));
    const Values results = Run(*op.callee(), operands, Inside(place, op, 0, history), &history);
    return ValuesOf(TermsOf(results), history);
  }
  if (understood &&
      (op.Is(Opcode::kTuple) || op.Is(Opcode::kGetTupleElement) || op.Is(Opcode::kCopy))) {
    // Taking a tuple apart orders nothing after its other elements.
    Values results = operands;
    for (Value& value : results) value.history = Join(value.history, ordered_after);
    return results;
  }

  Terms arguments = TermsOf(operands);
  Terms results;
  if (op.Is(Opcode::kConstant)) {
    results = RunConstant(op);
  } else if (IsShardingMarker(op) ||
             (understood && (op.Is(Opcode::kOptBarrier) || op.Is(Opcode::kAddDependency)))) {
    results.assign(arguments.begin(), arguments.begin() + op.shape.leaf_count());
  } else if (understood && op.Is(Opcode::kWhile)) {
    results = RunLoop(op, arguments, place, history);
  } else {
    bool pure = !HasEffects(op) && Family(op.opcode) != OpFamily::kControl;
    for (const Computation* callee : op.callees) {
      const std::optional<Terms> meaning = pure ? MeaningOf(*callee) : std::nullopt;
      pure = meaning.has_value();
      if (pure) absl::c_copy(*meaning, std::back_inserter(arguments));
    }
    results = pure ? terms_.Apply(op, arguments) : RunEffect(op, TermsOf(operands), place, history);
  }
  return ValuesOf(results, history);
}

SymbolicRun::Values SymbolicRun::Run(const Computation& computation,
                                     absl::Span<const Value> arguments, const Place& place,
                                     History* all_effects) {
  if ((instructions_run_ += computation.size()) > instruction_budget_) {
    place.scope->Fail(kOverBudget);
    Values unknown;
    for (const Shape& leaf : computation.root()->shape.leaves())
      unknown.push_back({terms_.NewVariable(leaf)});
    return unknown;
  }
  Matcher* matcher = options_.matcher;
  std::vector<Values> values(computation.size());
  std::vector<History> histories(computation.size(), place.history);
  for (const Instruction* parameter : computation.parameters()) {
    values[parameter->index].assign(arguments.begin(),
                                    arguments.begin() + parameter->shape.leaf_count());
    arguments.remove_prefix(parameter->shape.leaf_count());
  }
  for (Instruction* op : computation.instructions()) {
    History& history = histories[op->index];
    for (const Instruction* earlier : op->control_predecessors)
      history = Join(history, histories[earlier->index]);
    if (op->Is(Opcode::kParameter)) {
      for (Value& value : values[op->index]) value.history = Join(value.history, history);
      for (const Value& value : values[op->index]) history = Join(history, value.history);
      if (matcher)
        matcher->NoteResults(place.frame, place.original, *op, TermsOf(values[op->index]));
      continue;
    }
    Values operands;
    if (op->Is(Opcode::kGetTupleElement)) {
      for (const Position& source : ForwardedLeaves(*op))
        operands.push_back(values[source.instruction->index][source.leaf]);
    } else {
      for (const Instruction* operand : op->operands)
        absl::c_copy(values[operand->index], std::back_inserter(operands));
    }
    if (place.frame && place.original) place.frame->NoteOperands(*op, TermsOf(operands));
    if (place.frame && !place.original) {
      const Terms matched = matcher->MatchOperands(*place.frame, *op, TermsOf(operands));
      for (size_t i = 0; i < operands.size(); ++i) operands[i].term = matched[i];
    }
    values[op->index] = RunInstruction(*op, operands, place, history);
    if (matcher) matcher->NoteResults(place.frame, place.original, *op, TermsOf(values[op->index]));
    if (all_effects) *all_effects = Join(*all_effects, history);
  }
  return std::move(values[computation.root()->index]);
}

SymbolicRun::Values SymbolicRun::Arguments(const Module& module) {
  Values arguments;
  for (const Instruction* parameter : module.entry()->parameters()) {
    for (const Shape& leaf : parameter->shape.leaves())
      arguments.push_back({terms_.NewVariable(leaf, static_cast<int>(arguments.size()))});
  }
  return arguments;
}

std::string SymbolicRun::RunAlone(const Module& module) {
  effects_ = {Effects(module)};
  instruction_budget_ = kLeastBudget + kRunsPerInstruction * module.instruction_count();
  Scope scope;
  Run(*module.entry(), Arguments(module), {/*original=*/true, &scope});
  return instructions_run_ > instruction_budget_ ? kOverBudget : scope.failure;
}

std::string SymbolicRun::Compare(const Module& original, const Module& result) {
  effects_ = {Effects(original), Effects(result)};
  instruction_budget_ = kLeastBudget + kRunsPerInstruction * (original.instruction_count() +
                                                              result.instruction_count());
  const Values arguments = Arguments(original);
  Scope scope;
  Matcher* matcher = options_.matcher;
  Place place{.original = true, .scope = &scope, .frame = matcher ? &matcher->entry() : nullptr};
  const Terms expected = TermsOf(Run(*original.entry(), arguments, place));
  place.original = false;
  Terms actual = TermsOf(Run(*result.entry(), arguments, place));
  if (instructions_run_ > instruction_budget_) return kOverBudget;
  RequireEffectsMatched(scope);
  if (matcher) actual = matcher->MatchResults(*place.frame, *result.entry(), expected, actual);
  for (int leaf = 0; leaf < std::ssize(expected) && scope.failure.empty(); ++leaf) {
    if (terms_.EqualWithEffort(expected[leaf], actual[leaf], options_.nans_in_results)) continue;
    scope.Fail(absl::StrCat("output ", leaf, ", from ",
                            Describe(*Origin({result.entry()->root(), leaf}).instruction),
                            ", could not be shown to be the same"));
  }
  return scope.failure;
}

}  // namespace hlov
