#include "hlov/proofs/values/regions/region.h"

#include "hlov/core/ir/builder.h"
#include "hlov/core/text/printer.h"
#include "hlov/oracles/compare/observation.h"

namespace hlov {
namespace {

// By growth: how many terms may be taken in that the step did not change, and how far below the
// change those that both sides use may lie.
constexpr int kUnchangedTermsTaken[kMaxGrowth + 1] = {24, 64, 160, 400};
constexpr int kDepthBelowChange[kMaxGrowth + 1] = {0, 2, 8, 400};
// A larger constant that both sides use is an input, so that regions which differ in it are one.
constexpr int64_t kMaxSharedConstant = 64;

constexpr int kBeforeSide = 1;
constexpr int kAfterSide = 2;
constexpr int kBothSides = kBeforeSide | kAfterSide;

bool CanBeComputed(const Term& term) {
  if (term.leaf) return CanBeComputed(*term.arguments[0]);
  if (term.kind == Term::Kind::kConstant) return true;
  if (!term.op || !term.op->shape.is_plain()) return false;
  return !term.op->Is(Opcode::kCustomCall) || IsTopKCall(*term.op) ||
         CustomCallTarget(*term.op) == kScrambleTarget;
}

// One element takes a fixed number of reads.
bool IsCheap(const Term& term) {
  return term.kind != Term::Kind::kOpaque || (term.op && term.op->Is(Opcode::kGather));
}

// Leaves out the meanings of callees, which follow the operands.
absl::Span<const Term* const> OperandsOf(const Term& term) {
  if (!term.op || term.op->Is(Opcode::kConditional)) return term.arguments;
  size_t count = 0;
  for (const Instruction* operand : term.op->operands) count += operand->shape.leaf_count();
  return absl::MakeConstSpan(term.arguments).first(count);
}

}  // namespace

// Decides which terms are inside a region.
class RegionCutter::Border {
 public:
  Border(const RegionCutter& cutter, const Guess& guess, int growth)
      : cutter_(cutter),
        guess_(guess),
        growth_(growth),
        unchanged_left_(kUnchangedTermsTaken[growth]) {
    Reach(guess.before, kBeforeSide, 0);
    Reach(guess.after, kAfterSide, 0);
    while (!waiting_.empty()) {
      const Waiting next = waiting_.begin()->second;
      waiting_.erase(waiting_.begin());
      const bool is_new = !cutter_.sightings_.contains(next.term);
      const bool is_changed = is_new || IsReplaced(next);
      // No value of the original could be given for a new term.
      if (!CanBeComputed(*next.term) || !(is_changed || TakesUnchanged(next))) continue;
      if (IsLargeSharedConstant(next)) continue;
      inside_.insert(next.term);
      for (const Term* operand : Operands(*next.term))
        Reach(operand, next.sides, is_changed ? next.depth : next.depth + 1);
    }
  }

  bool IsInside(const Term* term) const { return inside_.contains(term); }

  // A new operand gives way to the term that another guess equates it with. That guess is about a
  // smaller term, so the guesses do not rest on each other in a circle.
  Terms Operands(const Term& term) const {
    Terms operands;
    const bool is_new = !cutter_.sightings_.contains(&term);
    for (const Term* operand : OperandsOf(term)) {
      const auto stand_in = cutter_.stand_ins_.find(operand);
      const bool gives_way = is_new && stand_in != cutter_.stand_ins_.end() &&
                             operand->id < guess_.after->id && stand_in->second->id < term.id;
      operands.push_back(gives_way ? stand_in->second : operand);
    }
    return operands;
  }

 private:
  struct Waiting {
    const Term* term;
    int sides;
    // How many unchanged terms lie between it and the top.
    int depth;
  };

  void Reach(const Term* term, int sides, int depth) {
    Waiting& waiting = waiting_.try_emplace(term->id, Waiting{term, 0, depth}).first->second;
    waiting.sides |= sides;
    waiting.depth = std::min(waiting.depth, depth);
  }

  bool IsReplaced(const Waiting& each) const {
    return each.sides == kBeforeSide && each.depth == 0 &&
           (each.term == guess_.before || !cutter_.matcher_.IsInResult(each.term));
  }

  bool IsLargeSharedConstant(const Waiting& each) const {
    return each.term->kind == Term::Kind::kConstant && each.sides == kBothSides && growth_ == 0 &&
           each.term->value.size() > kMaxSharedConstant && cutter_.sightings_.contains(each.term);
  }

  // A term that only one side reaches may lead to an input of the other.
  bool TakesUnchanged(const Waiting& each) {
    const Term& term = *each.term;
    if (term.kind == Term::Kind::kConstant) return true;
    const bool is_wanted =
        each.sides == kBothSides
            ? term.closed || (IsCheap(term) && each.depth < kDepthBelowChange[growth_])
            : IsCheap(term) || each.depth < growth_;
    if (!is_wanted || unchanged_left_ == 0) return false;
    --unchanged_left_;
    return true;
  }

  const RegionCutter& cutter_;
  const Guess& guess_;
  int growth_;
  int unchanged_left_;
  // By id, newest first.
  std::map<int, Waiting, std::greater<>> waiting_;
  absl::flat_hash_set<const Term*> inside_;
};

// Writes one side of a region as a module.
class RegionCutter::Writer {
 public:
  Writer(Module& module, RegionNames names)
      : module_(module), builder_(*module.AddNamedComputation("region")), names_(names) {
    module.set_entry(&builder_.computation());
  }

  void AddInput(const Term* term, const Instruction* source) {
    Instruction* parameter = builder_.Parameter(term->shape);
    if (source) Adopt(*source, *parameter);
    values_[term] = parameter;
  }

  // `order` lists the terms inside, operands first.
  void Write(const Terms& order, const Border& border, const Term* root) {
    for (const Term* term : order) {
      InstructionList operands;
      for (const Term* operand : border.Operands(*term)) operands.push_back(values_.at(operand));
      values_[term] = WriteTerm(*term, operands);
    }
    builder_.computation().set_root(values_.at(root));
  }

 private:
  void Adopt(const Instruction& source, Instruction& op) {
    if (names_ == RegionNames::kCanonical) return;
    const Module& origin = source.parent->module();
    if (module_.source_tables.empty()) module_.source_tables = origin.source_tables;
    if (!source[attr::kMetadata].empty() && module_.source_tables == origin.source_tables)
      op.attributes.Set({attr::kMetadata, source[attr::kMetadata]});
    if (op.parent->Find(source.name)) return;
    op.name = source.name;
    module_.ReserveName(op.name);
  }

  static Attributes WithoutAnnotations(const Instruction& op) {
    Attributes attributes;
    for (const Attributes::Entry& entry : op.attributes.entries()) {
      if (!IsAnnotation(entry.name)) attributes.Set(entry);
    }
    if (op.Is(Opcode::kWhile) || op.Is(Opcode::kFusion))
      attributes.Erase(attr::kBackendConfig.name);
    return attributes;
  }

  Computation* Import(const Computation& original) {
    if (const auto known = imported_.find(&original); known != imported_.end())
      return known->second;
    Computation* copy = module_.AddComputation("callee");
    for (const Instruction* op : original.instructions()) {
      Instruction moved = *op;
      moved.name.clear();
      moved.attributes = WithoutAnnotations(*op);
      moved.control_predecessors.clear();
      for (Instruction*& operand : moved.operands) operand = copy->instructions()[operand->index];
      for (Computation*& callee : moved.callees) callee = Import(*callee);
      Adopt(*op, *copy->Add(std::move(moved)));
    }
    copy->set_root(copy->instructions()[original.root()->index]);
    return imported_[&original] = copy;
  }

  // The selector comes first, and then what each branch gives.
  Instruction* WriteChoice(const InstructionList& operands) {
    Instruction* selector = operands[0];
    Instruction* chosen = operands.back();
    for (int branch = static_cast<int>(operands.size()) - 3; branch >= 0; --branch) {
      Instruction* taken = selector;
      if (!IsPred(selector->shape.type()))
        taken =
            builder_.Compare(Direction::kEq, selector, builder_.Scalar(ElementType::kS32, branch));
      taken = builder_.Broadcast(taken, chosen->shape.WithType(ElementType::kPred));
      chosen = builder_.Op(Opcode::kSelect, {taken, operands[branch + 1], chosen});
    }
    return chosen;
  }

  Instruction* WriteTerm(const Term& term, const InstructionList& leaves) {
    if (term.leaf) return builder_.Leaf(leaves[0], *term.leaf);
    if (term.shape.is_token()) return builder_.Op(Opcode::kAfterAll, {});
    if (term.kind == Term::Kind::kConstant)
      return builder_.Constant(term.value.Reinterpreted(term.shape));
    const Instruction& op = *term.op;
    if (op.Is(Opcode::kConditional)) return WriteChoice(leaves);
    InstructionList operands;
    absl::Span<Instruction* const> rest = leaves;
    for (const Instruction* operand : op.operands) {
      operands.push_back(
          builder_.Assemble(operand->shape, rest.first(operand->shape.leaf_count())));
      rest.remove_prefix(operand->shape.leaf_count());
    }
    const bool sees_bytes = op.Is(Opcode::kBitcast) || op.Is(Opcode::kCustomCall);
    if (op.Is(Opcode::kBitcast))
      operands[0] = builder_.Op(Opcode::kCopy, op.operand_shape(0), operands);
    std::vector<Computation*> callees;
    for (const Computation* callee : op.callees) callees.push_back(Import(*callee));
    Instruction* written =
        builder_.Op(op.opcode, sees_bytes ? op.shape : op.shape.WithRowMajorLayouts(), operands,
                    WithoutAnnotations(op), callees);
    written->callee_attribute = op.callee_attribute;
    Adopt(op, *written);
    return written;
  }

  Module& module_;
  Builder builder_;
  RegionNames names_;
  absl::flat_hash_map<const Term*, Instruction*> values_;
  absl::flat_hash_map<const Computation*, Computation*> imported_;
};

RegionCutter::RegionCutter(const Matcher& matcher) : matcher_(matcher) {
  for (const Matcher::Sighting& sighting : matcher.sightings())
    sightings_[sighting.term].push_back(&sighting);
  for (const Guess& guess : matcher.guesses()) {
    if (!sightings_.contains(guess.after)) stand_ins_.try_emplace(guess.after, guess.before);
  }
}

// The innermost of the computations around the frame that has the term, or else any that has it.
const Matcher::Sighting* RegionCutter::FindInOriginal(const Term* term, const Frame& frame) const {
  const auto found = sightings_.find(term);
  if (found == sightings_.end()) return nullptr;
  const auto closeness = [&](const Matcher::Sighting* sighting) -> int64_t {
    const CallPath& path = sighting->frame->path();
    const bool surrounds = path.size() <= frame.path().size() &&
                           std::equal(path.begin(), path.end(), frame.path().begin());
    return surrounds ? std::ssize(path) : -std::ssize(path);
  };
  return *absl::c_max_element(found->second,
                              [&](auto* a, auto* b) { return closeness(a) < closeness(b); });
}

Region RegionCutter::Cut(const Guess& guess, int growth, RegionNames names) const {
  const Border border(*this, guess, growth);
  // Depth first, so that the order depends on the structure alone.
  Terms inputs;
  const auto list_inside = [&](const Term* root) {
    Terms order;
    absl::flat_hash_set<const Term*> seen;
    std::vector<std::pair<const Term*, bool>> stack = {{root, false}};
    while (!stack.empty()) {
      const auto [term, has_operands_listed] = stack.back();
      stack.pop_back();
      if (has_operands_listed) order.push_back(term);
      if (has_operands_listed || !seen.insert(term).second) continue;
      if (!border.IsInside(term)) {
        if (!absl::c_linear_search(inputs, term)) inputs.push_back(term);
        continue;
      }
      stack.emplace_back(term, true);
      const Terms operands = border.Operands(*term);
      for (auto each = operands.rbegin(); each != operands.rend(); ++each)
        stack.emplace_back(*each, false);
    }
    return order;
  };
  const Terms before_order = list_inside(guess.before);
  const Terms after_order = list_inside(guess.after);

  const auto modules = std::make_shared<RegionPair>(Module("before"), Module("after"));
  Region region{modules, Probe{guess.frame->path()}};
  Writer before(modules->before, names);
  Writer after(modules->after, names);
  for (const Term* input : inputs) {
    const Matcher::Sighting* source = FindInOriginal(input, *guess.frame);
    if (!source) region.border.reset();
    if (region.border) region.border->values.push_back({source->frame->path(), source->position});
    region.arguments.push_back(input->argument);
    before.AddInput(input, source ? source->position.instruction : nullptr);
    after.AddInput(input, source ? source->position.instruction : nullptr);
  }
  before.Write(before_order, border, guess.before);
  after.Write(after_order, border, guess.after);
  for (const Term* term : after_order) {
    if (term->op && term->op->Is(Opcode::kWhile)) region.loops.push_back(term->op);
  }
  return region;
}

std::string BriefText(const Instruction& op) {
  constexpr size_t kMaxLength = 200;
  Instruction brief = op;
  brief.attributes.Erase(attr::kMetadata.name);
  brief.shape = op.shape.WithoutLayouts();
  const std::string line = InstructionText(brief);
  return line.size() > kMaxLength ? line.substr(0, kMaxLength) + "..." : line;
}

std::string RegionText(const RegionPair& region) {
  constexpr int kMaxLines = 10;
  std::string text;
  for (const Module* side : {&region.before, &region.after}) {
    absl::StrAppend(&text, "\n  ", side->name, ":");
    const Computation& entry = *side->entry();
    const int first_op = static_cast<int>(entry.parameters().size());
    const int first = std::max(first_op, entry.size() - kMaxLines);
    if (first > first_op)
      absl::StrAppend(&text, "\n    (", first - first_op, " more instructions)");
    if (entry.root()->index < first) absl::StrAppend(&text, "\n    ", entry.root()->name);
    for (int i = first; i < entry.size(); ++i)
      absl::StrAppend(&text, "\n    ", BriefText(*entry.instructions()[i]));
  }
  return text;
}

}  // namespace hlov
