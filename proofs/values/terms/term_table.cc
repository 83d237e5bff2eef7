#include "hlov/proofs/values/terms/term_table.h"

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/proofs/values/terms/function_name.h"
#include "hlov/proofs/values/terms/op_treatment.h"

namespace hlov {
namespace {

// Folding is for counters, indices and small tables. Its cost must not grow with the arrays.
constexpr int64_t kMaxFoldedElements = 256;
constexpr int64_t kMaxFoldingSteps = 100'000;
// Unequal terms can crowd one bucket, as masks that are nearly always false do.
constexpr size_t kMaxSweepCandidates = 3;
// Each hint costs a run of both modules.
constexpr size_t kMaxHints = 16;
// These two bound the time of a proof that is going to fail. Each query has two entries among the
// answers, and each unanswered one has used up a whole budget.
constexpr size_t kMaxAnswers = 4000;
constexpr int kMaxUnansweredQueries = 8;
// The largest prime below 64, so that the evenly spaced ids of repeated layers use all the bits.
constexpr int kSupportBits = 61;

// A rewrite only ever loses unknowns. Other terms with equal fingerprints have them by chance.
bool HaveNestedSupports(const Term& a, const Term& b) {
  return (a.support & ~b.support) == 0 || (b.support & ~a.support) == 0;
}

bool IsPlainArray(const Shape& shape) { return shape.is_array() && shape.is_plain(); }

bool IsResultOf(const Term& term, Opcode opcode) {
  return term.kind == Term::Kind::kByElement && term.op->Is(opcode);
}

IntList MajorToMinor(const Shape& shape) {
  return {shape.minor_to_major().rbegin(), shape.minor_to_major().rend()};
}

bool IsCheapToInterpret(const Computation* callee) {
  return absl::c_all_of(callee->instructions(), [](const Instruction* op) {
    return IsFullyKnown(*op) && op->callees.empty() && op->verbatim.empty() &&
           op->shape.byte_size() <= kMaxFoldedElements;
  });
}

}  // namespace

TermTable::TermTable(const CheckOptions& options, SolverUse solver_use, FloatModel floats)
    : options_(options),
      solver_use_(solver_use),
      floats_(floats),
      folds_floats_(floats == FloatModel::kBits),
      builder_(*scratch_.AddComputation("synthesized")) {}

int TermTable::SymbolId(const std::string& name) {
  const int next_id = static_cast<int>(symbol_ids_.size());
  return symbol_ids_.try_emplace(name, next_id).first->second;
}

int TermTable::SymbolId(const Instruction& op) {
  const auto [entry, is_new] = op_symbol_ids_.try_emplace(&op);
  if (is_new) entry->second = SymbolId(FunctionName(op));
  return entry->second;
}

const Term* TermTable::EmptyArray(const Shape& shape) {
  if (shape.is_tuple() || !shape.is_plain() || shape.byte_size() != 0) return nullptr;
  return Intern(SymbolId("empty " + shape.ToStringWithoutLayouts()),
                {.kind = Term::Kind::kConstant, .shape = shape, .value = Literal(shape)});
}

const Term* TermTable::Intern(int symbol, Term term) {
  std::pair<int, Terms> key(symbol, term.arguments);
  auto entry = interned_.find(key);
  if (entry == interned_.end())
    entry = interned_.emplace(std::move(key), Add(std::move(term))).first;
  const auto identified = identified_.find(entry->second);
  return identified == identified_.end() ? entry->second : identified->second;
}

const Term* TermTable::Add(Term term) {
  term.id = static_cast<int>(terms_.size());
  term.shape = term.shape.WithRowMajorLayouts();
  if (term.is_unknown()) {
    term.is_ground = false;
    term.support = uint64_t{1} << (term.id % kSupportBits);
  } else {
    term.is_ground = true;
    for (const Term* operand : term.operands()) {
      term.is_ground &= operand->is_ground;
      term.support |= operand->support;
    }
  }
  // A callee's meaning binds its own parameters, and a summary its trip.
  if (!term.written_dimension) {
    for (const Term* operand : term.operands()) term.is_open |= operand->is_open;
  }
  terms_.push_back(std::move(term));
  return Sweep(terms_.back());
}

const Term* TermTable::Sweep(const Term& term) {
  if (solver_use_ < SolverUse::kSweepingNormalForms || !IsPlainArray(term.shape)) return &term;
  const uint64_t fingerprint = fingerprints_.Of(term);
  Terms& bucket = buckets_[{term.shape.type(), term.shape.dimensions(), fingerprint}];
  // A new unknown equals nothing earlier. A constant stays one, for folding and unrolling to see.
  const bool may_be_replaced = !term.is_unknown() && term.kind != Term::Kind::kConstant;
  const size_t candidates = may_be_replaced ? std::min(bucket.size(), kMaxSweepCandidates) : 0;
  for (size_t i = 0; i < candidates; ++i) {
    // The oldest may be the constant or unknown itself. After it, the newest are the likeliest.
    const Term* earlier = i == 0 ? bucket.front() : bucket[bucket.size() - i];
    if (HaveNestedSupports(*earlier, term) &&
        AskSolver(earlier, &term, NanEquality::kByBits, Effort::kQuick))
      return earlier;
  }
  bucket.push_back(&term);
  return &term;
}

bool TermTable::CanAskSolver(const Term& a, const Term& b) const {
  return solver_use_ != SolverUse::kNever && IsPlainArray(a.shape) && a.shape == b.shape;
}

bool TermTable::Equal(const Term* a, const Term* b) {
  if (a == b) return true;
  if (!CanAskSolver(*a, *b)) return false;
  // Fingerprints are of floats as they are.
  const bool may_differ_in_rounding = floats_ == FloatModel::kReals && IsFloat(a->shape.type());
  if (!may_differ_in_rounding && fingerprints_.Of(*a) != fingerprints_.Of(*b)) return false;
  return HaveNestedSupports(*a, *b) && AskSolver(a, b, NanEquality::kByBits, Effort::kQuick);
}

bool TermTable::MayStandFor(const Term* original, const Term* result, NanEquality nans) {
  if (original == result) return true;
  return CanAskSolver(*original, *result) && AskSolver(original, result, nans, Effort::kThorough);
}

bool TermTable::AskSolver(const Term* a, const Term* b, NanEquality nans, Effort effort) {
  if (solver_use_ == SolverUse::kSweepingNormalForms && effort == Effort::kQuick)
    effort = Effort::kNormalForms;
  if (const auto known = answers_.find({a, b, nans, effort}); known != answers_.end())
    return known->second;

  ElementComparison comparison;
  const bool has_budget =
      answers_.size() < kMaxAnswers && unanswered_queries_ < kMaxUnansweredQueries;
  if (has_budget)
    comparison =
        CompareElements(*a, *b, {.floats = floats_, .nans = nans, .effort = effort}, options_);
  switch (comparison.outcome) {
    case ElementComparison::Outcome::kEqual: break;
    case ElementComparison::Outcome::kOutOfBudget: ++unanswered_queries_; break;
    case ElementComparison::Outcome::kMayDiffer:
      if (hints_.size() == kMaxHints) hints_.erase(hints_.begin());
      hints_.push_back(std::move(comparison.hint));
      break;
  }
  const bool is_equal = comparison.outcome == ElementComparison::Outcome::kEqual;
  answers_[{a, b, nans, effort}] = is_equal;
  // A thorough comparison has a direction.
  if (effort != Effort::kThorough) answers_[{b, a, nans, effort}] = is_equal;
  return is_equal;
}

const Term* TermTable::NewVariable(const Shape& shape, std::optional<int> entry_argument) {
  if (const Term* empty = EmptyArray(shape)) return empty;
  return Add({.kind = Term::Kind::kVariable, .shape = shape, .entry_argument = entry_argument});
}

const Term* TermTable::Parameter(int number, const Shape& shape) {
  if (const Term* empty = EmptyArray(shape)) return empty;
  return Intern(
      SymbolId(absl::StrCat("parameter ", number, shape.ToString())),
      {.kind = Term::Kind::kVariable, .shape = shape, .parameter = number, .is_open = true});
}

const Term* TermTable::NewTripVariable(int64_t trip_count) {
  return Add({.kind = Term::Kind::kVariable,
              .shape = Shape::Scalar(ElementType::kS64),
              .trip_count = trip_count,
              .is_open = true});
}

const Term* TermTable::NewOpenVariable(const Shape& shape) {
  if (const Term* empty = EmptyArray(shape)) return empty;
  return Add({.kind = Term::Kind::kVariable, .shape = shape, .is_open = true});
}

const Term* TermTable::OneWindowOf(const Term& scatter, const Term* target, const Term* window) {
  Term term = scatter;
  term.arguments[0] = target;
  term.only_window = window;
  term.is_open = true;
  term.support = window->support;
  return Add(std::move(term));
}

const Term* TermTable::WrittenByRows(const Term* initial, const Term* next, const Term* trip,
                                     int64_t dimension) {
  return Add({.kind = Term::Kind::kComposite,
              .shape = initial->shape,
              .arguments = {initial, next, trip},
              .written_dimension = dimension});
}

const Term* TermTable::Constant(const Literal& value) {
  if (value.size() > kMaxFoldedElements && value.IsSplat())
    return Synthesize(Opcode::kBroadcast, value.shape(), {Constant(value.ScalarAt(0))});
  if (const Term* empty = EmptyArray(value.shape())) return empty;
  const absl::string_view bits(reinterpret_cast<const char*>(value.bytes().data()),
                               value.bytes().size());
  return Intern(SymbolId(absl::StrCat("constant ", value.shape().ToStringWithoutLayouts(), bits)),
                {.kind = Term::Kind::kConstant, .shape = value.shape(), .value = value});
}

const Term* TermTable::Symbol(const std::string& name, const Shape& shape) {
  if (const Term* empty = EmptyArray(shape)) return empty;
  return Intern(SymbolId(name), {.kind = Term::Kind::kUninterpreted, .shape = shape});
}

Terms TermTable::ApplyFunction(const std::string& name, const Shape& shape, Terms arguments,
                               const Instruction* op, Term::Kind kind) {
  if (const Term* empty = EmptyArray(shape)) return {empty};
  return LeavesOf(ApplyToWhole(name, shape, std::move(arguments), op, kind), shape);
}

const Term* TermTable::ApplyToWhole(const std::string& name, const Shape& shape, Terms arguments,
                                    const Instruction* op, Term::Kind kind) {
  return Intern(SymbolId(name), {.kind = kind,
                                 .shape = shape.is_tuple() ? Shape() : shape,
                                 .arguments = std::move(arguments),
                                 .op = op});
}

Terms TermTable::LeavesOf(const Term* whole, const Shape& shape) {
  if (const Term* empty = EmptyArray(shape)) return {empty};
  if (!shape.is_tuple()) return {whole};
  Terms leaves;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    if (const Term* empty = EmptyArray(shape.leaf(leaf))) {
      leaves.push_back(empty);
      continue;
    }
    const Term projection{
        .kind = whole->kind, .shape = shape.leaf(leaf), .arguments = {whole}, .leaf = leaf};
    leaves.push_back(Intern(SymbolId(absl::StrCat("leaf ", leaf)), projection));
  }
  return leaves;
}

const Term* TermTable::Choice(const Instruction& conditional, const Term* selector,
                              const Terms& results) {
  const bool branches_agree = absl::c_count(results, results[0]) == std::ssize(results);
  if (branches_agree) return results[0];
  Terms arguments = {selector};
  absl::c_copy(results, std::back_inserter(arguments));
  const Shape& shape = results[0]->shape;
  return Intern(SymbolId("choice"),
                {.kind = shape.is_plain() ? Term::Kind::kChoice : Term::Kind::kUninterpreted,
                 .shape = shape,
                 .arguments = std::move(arguments),
                 .op = &conditional});
}

const Term* TermTable::Synthesize(Opcode opcode, const Shape& shape, const Terms& arguments,
                                  Attributes attributes) {
  InstructionList operands;
  for (const Term* argument : arguments) operands.push_back(builder_.Parameter(argument->shape));
  const Instruction* op =
      builder_.Op(opcode, shape.WithRowMajorLayouts(), operands, std::move(attributes));
  HLOV_CHECK(builder_.status().ok());
  return Apply(*op, arguments)[0];
}

Terms TermTable::Apply(const Instruction& op, const Terms& arguments) {
  if (const Term* empty = EmptyArray(op.shape)) return {empty};
  if (solver_use_ != SolverUse::kNever) {
    if (std::optional<Terms> folded = FoldConstants(op, arguments)) return *std::move(folded);
  }
  const OpTreatment treatment = TreatmentOf(op);
  if (treatment == OpTreatment::kByElement) return {ApplyByElement(op, arguments)};
  const bool has_formula = treatment == OpTreatment::kByFormula;
  Terms results = ApplyFunction(absl::StrCat("op ", SymbolId(op)), op.shape, arguments, &op,
                                has_formula ? Term::Kind::kComposite : Term::Kind::kUninterpreted);
  // Sweeping may have put another term in its place.
  const Instruction* made_by = results.size() == 1 ? results[0]->op : nullptr;
  if (has_formula && made_by == &op && op.Is(Opcode::kScatter)) scatters_.push_back(results[0]);
  return results;
}

std::optional<Terms> TermTable::FoldConstants(const Instruction& op, const Terms& arguments) {
  const bool works_on_arrays = Info(op.opcode).operand_kinds != kAnything;
  if (!works_on_arrays || !IsFullyKnown(op)) return std::nullopt;
  if (!folds_floats_ && IsFloat(op.shape.leaf(0).type())) return std::nullopt;
  Leaves operands;
  for (int i = 0; i < op.operand_count(); ++i) {
    if (arguments[i]->kind != Term::Kind::kConstant) return std::nullopt;
    operands.push_back(arguments[i]->value);
  }
  // A result no larger than a constant that is already in memory costs about as much as that did.
  int64_t max_elements = kMaxFoldedElements;
  if (!operands.empty()) max_elements = std::max(max_elements, operands[0].size());
  if (op.shape.leaf(0).element_count() > max_elements) return std::nullopt;
  if (!absl::c_all_of(op.callees, IsCheapToInterpret)) return std::nullopt;

  Evaluator evaluator({.max_steps = kMaxFoldingSteps});
  const Leaves values = evaluator.Evaluate(op, operands);
  if (!evaluator.status().ok() || evaluator.unspecified()) return std::nullopt;
  Terms results;
  for (const Literal& value : values) results.push_back(Constant(value));
  return results;
}

// Puts the term in a normal form, so that layout assignment can be proved without a solver: there
// are no bitcasts, chains of reshapes or of transposes collapse, and commuting operands are sorted.
const Term* TermTable::ApplyByElement(const Instruction& op, const Terms& arguments) {
  if (op.Is(Opcode::kBitcast)) return Bitcast(op, arguments[0]);
  if (op.Is(Opcode::kReshape)) {
    const Term* operand = arguments[0];
    if (IsResultOf(*operand, Opcode::kReshape))
      return Reshaped(operand->arguments[0], op.shape.dimensions());
    if (operand->shape.Compatible(op.shape)) return operand;
  }
  if (op.Is(Opcode::kTranspose)) {
    const Term* operand = arguments[0];
    const IntList& permutation = op[attr::kDimensions];
    if (IsResultOf(*operand, Opcode::kTranspose)) {
      const IntList& earlier = (*operand->op)[attr::kDimensions];
      return Transposed(operand->arguments[0], Pick(earlier, permutation));
    }
    if (absl::c_is_sorted(permutation)) return operand;
  }
  Term term{.kind = Term::Kind::kByElement, .shape = op.shape, .arguments = arguments, .op = &op};
  if (IsCommutative(op.opcode, op.shape.type()) && arguments[0]->id > arguments[1]->id)
    absl::c_reverse(term.arguments);
  return Intern(SymbolId(op), std::move(term));
}

// A bitcast lists the operand's elements in memory order, and reads the result's back in that
// order.
const Term* TermTable::Bitcast(const Instruction& op, const Term* operand) {
  const IntList result_order = MajorToMinor(op.shape);
  const Term* in_memory = Transposed(operand, MajorToMinor(op.operand_shape(0)));
  const Term* regrouped = Reshaped(in_memory, Pick(op.shape.dimensions(), result_order));
  const Term* result = Transposed(regrouped, InversePermutation(result_order));
  if (op.shape.type() == operand->shape.type()) return result;
  return Synthesize(Opcode::kBitcastConvert, op.shape, {result});
}

const Term* TermTable::Transposed(const Term* operand, const IntList& permutation) {
  if (absl::c_is_sorted(permutation)) return operand;
  const Shape shape =
      Shape::Array(operand->shape.type(), Pick(operand->shape.dimensions(), permutation));
  return Synthesize(Opcode::kTranspose, shape, {operand}, {{attr::kDimensions, permutation}});
}

const Term* TermTable::Reshaped(const Term* operand, const IntList& dimensions) {
  if (operand->shape.dimensions() == dimensions) return operand;
  return Synthesize(Opcode::kReshape, Shape::Array(operand->shape.type(), dimensions), {operand});
}

}  // namespace hlov
