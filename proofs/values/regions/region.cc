#include "hlov/proofs/values/regions/region.h"

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov {
namespace {

struct GrowthLimits {
  // How many terms may be taken in that the step did not change.
  int unchanged_terms;
  // How far below the change such a term may lie, if both sides use it.
  int shared_depth;
};
// From nothing that both sides share, which makes equal layers give equal regions, to all that can
// still be tested quickly.
constexpr GrowthLimits kGrowthLimits[kMaxGrowth + 1] = {
    {.unchanged_terms = 24, .shared_depth = 0},
    {.unchanged_terms = 64, .shared_depth = 2},
    {.unchanged_terms = 160, .shared_depth = 8},
    {.unchanged_terms = 400, .shared_depth = 400}};
// A larger constant that both sides use is an input, so that regions which differ in it are one.
constexpr int64_t kMaxSharedConstant = 64;

bool CanBeComputed(const Term& term) {
  if (term.leaf) return CanBeComputed(*term.arguments[0]);
  if (term.kind == Term::Kind::kConstant) return true;
  if (!term.op || !term.op->shape.is_plain()) return false;
  if (!term.op->Is(Opcode::kCustomCall)) return true;
  return IsTopKCall(*term.op) || CustomCallTarget(*term.op) == kScrambleTarget;
}

// One element takes a fixed number of reads.
bool IsCheap(const Term& term) {
  const bool is_function =
      term.kind == Term::Kind::kUninterpreted || term.kind == Term::Kind::kComposite;
  return !is_function || (term.op && term.op->Is(Opcode::kGather));
}

}  // namespace

// The terms inside one region. All that they use and that is not inside is an input.
class RegionCutter::Interior {
 public:
  Interior(const RegionCutter& cutter, const Guess& guess, int growth)
      : cutter_(cutter),
        guess_(guess),
        growth_(growth),
        unchanged_left_(kGrowthLimits[growth].unchanged_terms) {
    Reach({.term = guess.before, .from_before = true});
    Reach({.term = guess.after, .from_after = true});
    while (!worklist_.empty()) {
      const Reached newest = worklist_.begin()->second;
      worklist_.erase(worklist_.begin());
      Visit(newest);
    }
  }

  // A new operand gives way to the term that another guess equates it with. That guess is about a
  // smaller term, so the guesses do not rest on each other in a circle.
  Terms OperandsOf(const Term& term) const {
    const bool is_new = !cutter_.IsInOriginal(&term);
    Terms operands;
    for (const Term* operand : term.operands()) {
      const auto stand_in = cutter_.stand_ins_.find(operand);
      const bool gives_way = is_new && stand_in != cutter_.stand_ins_.end() &&
                             operand->id < guess_.after->id && stand_in->second->id < term.id;
      operands.push_back(gives_way ? stand_in->second : operand);
    }
    return operands;
  }

  // The terms inside that `root` uses, operands first. Adds the inputs that it meets to `inputs`.
  // The walk is depth first, so both orders depend on the structure alone.
  Terms PostOrder(const Term* root, Terms& inputs) const {
    struct Step {
      const Term* term;
      bool has_listed_operands = false;
    };
    Terms order;
    absl::flat_hash_set<const Term*> seen;
    std::vector<Step> stack = {{.term = root}};
    while (!stack.empty()) {
      const Step step = stack.back();
      stack.pop_back();
      if (step.has_listed_operands) {
        order.push_back(step.term);
        continue;
      }
      if (!seen.insert(step.term).second) continue;
      if (!inside_.contains(step.term)) {
        if (!absl::c_linear_search(inputs, step.term)) inputs.push_back(step.term);
        continue;
      }
      stack.push_back({.term = step.term, .has_listed_operands = true});
      const Terms operands = OperandsOf(*step.term);
      for (auto operand = operands.rbegin(); operand != operands.rend(); ++operand)
        stack.push_back({.term = *operand});
    }
    return order;
  }

 private:
  struct Reached {
    bool is_shared() const { return from_before && from_after; }

    const Term* term;
    // Which sides of the guess lead to it.
    bool from_before = false;
    bool from_after = false;
    // The fewest unchanged terms between it and the top.
    int depth = 0;
  };

  void Reach(const Reached& reached) {
    Reached& entry = worklist_.try_emplace(reached.term->id, reached).first->second;
    entry.from_before |= reached.from_before;
    entry.from_after |= reached.from_after;
    entry.depth = std::min(entry.depth, reached.depth);
  }

  void Visit(const Reached& reached) {
    const Term& term = *reached.term;
    if (!CanBeComputed(term) || IsLargeSharedConstant(reached)) return;
    // A new term must be inside, since the original has no value to give for it.
    const bool is_changed = !cutter_.IsInOriginal(&term) || IsReplaced(reached);
    if (!is_changed && term.kind != Term::Kind::kConstant) {
      if (unchanged_left_ == 0 || !IsWorthTaking(reached)) return;
      --unchanged_left_;
    }
    inside_.insert(&term);
    for (const Term* operand : OperandsOf(term)) {
      Reach({.term = operand,
             .from_before = reached.from_before,
             .from_after = reached.from_after,
             .depth = is_changed ? reached.depth : reached.depth + 1});
    }
  }

  // True for a term of the original that the step has done away with.
  bool IsReplaced(const Reached& reached) const {
    if (reached.from_after || reached.depth > 0) return false;
    return reached.term == guess_.before || !cutter_.matcher_.IsInResult(reached.term);
  }

  bool IsLargeSharedConstant(const Reached& reached) const {
    const Term& term = *reached.term;
    return growth_ == 0 && reached.is_shared() && term.kind == Term::Kind::kConstant &&
           term.value.size() > kMaxSharedConstant && cutter_.IsInOriginal(&term);
  }

  // For a term that the step did not change.
  bool IsWorthTaking(const Reached& reached) const {
    const Term& term = *reached.term;
    // One that only one side reaches may lead to an input of the other.
    if (!reached.is_shared()) return IsCheap(term) || reached.depth < growth_;
    return term.is_ground || (IsCheap(term) && reached.depth < kGrowthLimits[growth_].shared_depth);
  }

  const RegionCutter& cutter_;
  const Guess& guess_;
  const int growth_;
  int unchanged_left_;
  // By id, newest first.
  std::map<int, Reached, std::greater<>> worklist_;
  absl::flat_hash_set<const Term*> inside_;
};

RegionCutter::RegionCutter(const Matcher& matcher) : matcher_(matcher) {
  for (const Matcher::Occurrence& occurrence : matcher.occurrences())
    occurrences_[occurrence.term].push_back(&occurrence);
  for (const Guess& guess : matcher.guesses()) {
    if (!IsInOriginal(guess.after)) stand_ins_.try_emplace(guess.after, guess.before);
  }
}

// The innermost of the computations around the frame that has the term, or else the outermost of
// the others.
const Matcher::Occurrence* RegionCutter::FindInOriginal(const Term* term,
                                                        const MatchFrame& frame) const {
  const auto found = occurrences_.find(term);
  if (found == occurrences_.end()) return nullptr;
  const auto closeness = [&](const Matcher::Occurrence* occurrence) -> int64_t {
    const CallPath& path = occurrence->frame->path();
    const bool surrounds = path.size() <= frame.path().size() &&
                           std::equal(path.begin(), path.end(), frame.path().begin());
    return surrounds ? std::ssize(path) : -std::ssize(path);
  };
  return *absl::c_max_element(found->second,
                              [&](auto* a, auto* b) { return closeness(a) < closeness(b); });
}

Region RegionCutter::Cut(const Guess& guess, int growth, RegionNames names) const {
  const Interior interior(*this, guess, growth);
  Terms inputs;
  const Terms before_terms = interior.PostOrder(guess.before, inputs);
  const Terms after_terms = interior.PostOrder(guess.after, inputs);

  const auto modules = std::make_shared<RegionPair>(Module("before"), Module("after"));
  Region region{.modules = modules, .border = Probe{guess.frame->path()}};
  RegionWriter before(modules->before, names);
  RegionWriter after(modules->after, names);
  for (const Term* input : inputs) {
    const Matcher::Occurrence* source = FindInOriginal(input, *guess.frame);
    if (!source) region.border.reset();
    if (region.border) region.border->values.push_back({source->frame->path(), source->position});
    region.entry_arguments.push_back(input->entry_argument);
    const Instruction* producer = source ? source->position.instruction : nullptr;
    before.AddInput(*input, producer);
    after.AddInput(*input, producer);
  }

  for (const Term* term : before_terms) before.AddTerm(*term, interior.OperandsOf(*term));
  before.SetRoot(*guess.before);
  for (const Term* term : after_terms) {
    after.AddTerm(*term, interior.OperandsOf(*term));
    if (term->op && term->op->Is(Opcode::kWhile)) region.loops.push_back(term);
  }
  after.SetRoot(*guess.after);
  return region;
}

}  // namespace hlov
