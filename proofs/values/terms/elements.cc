#include "hlov/proofs/values/terms/elements.h"

#include "hlov/proofs/solver/symbolic_index.h"
#include "hlov/proofs/values/terms/element_ops.h"

namespace hlov {
namespace {

using z3::expr;
using TermSet = absl::flat_hash_set<const Term*>;

// Past this many expansions a term is left uninterpreted. This also bounds the recursion.
constexpr int kMaxExpansions = 600;
// A constant becomes a chain of if-then-else, one for each element. A larger one is uninterpreted.
constexpr int64_t kMaxTabulatedElements = 256;

// True if an element of the term can be put in terms of elements of its arguments.
bool IsExpandable(const Term& term) {
  return term.kind == Term::Kind::kByElement || term.kind == Term::Kind::kChoice;
}

// The root and the terms nearest below it, breadth first.
TermSet NearestSubterms(const Term& root) {
  Terms queue = {&root};
  TermSet seen = {&root};
  for (size_t next = 0; next < queue.size(); ++next) {
    if (next == kMaxExpansions) break;
    if (!IsExpandable(*queue[next])) continue;
    for (const Term* argument : queue[next]->arguments) {
      if (seen.insert(argument).second) queue.push_back(argument);
    }
  }
  return seen;
}

// The subterms that both sides share, other than ground ones, whose values a rewrite may rely on.
TermSet CutPoints(const Term& a, const Term& b) {
  const TermSet below_b = NearestSubterms(b);
  TermSet shared;
  for (const Term* term : NearestSubterms(a)) {
    if (below_b.contains(term) && !term->is_ground) shared.insert(term);
  }
  return shared;
}

// Turns elements of terms into Z3 expressions, for one query.
class ElementEncoder {
 public:
  // The cut points are left uninterpreted.
  ElementEncoder(Query& query, const TermSet& cut_points)
      : query_(query), cut_points_(cut_points) {}

  // True if a term was left uninterpreted though it could have been expanded.
  bool has_abstracted() const { return has_abstracted_; }

  expr ElementAt(const Term& term, const SymbolicIndex& index) {
    std::vector<unsigned> key = {static_cast<unsigned>(term.id)};
    for (const expr& coordinate : index) key.push_back(coordinate.id());
    if (const auto known = encoded_.find(key); known != encoded_.end())
      return known->second.element;
    const expr element = Encode(term, index);
    encoded_.try_emplace(std::move(key), Encoded{.element = element, .index = index});
    return element;
  }

  // After the query has found a model, in which the terms differ at `index`.
  InputHint HintFromModel(const SymbolicIndex& index) const {
    InputHint hint{.index = IndexInModel(index)};
    for (const ArgumentRead& read : argument_reads_) {
      hint.elements.push_back(
          {.argument = *read.argument->entry_argument,
           .index = IndexInModel(read.index),
           .value = LiteralOf(query_.ValueOf(read.element), read.argument->shape.type())});
    }
    return hint;
  }

 private:
  struct Encoded {
    expr element;
    // Z3 reuses the ids of expressions that have died, so this keeps those in the key alive.
    SymbolicIndex index;
  };
  struct ArgumentRead {
    const Term* argument;
    SymbolicIndex index;
    expr element;
  };

  // A read in an arm that is not taken may be anywhere. Users of a hint skip what is out of bounds.
  IntList IndexInModel(const SymbolicIndex& index) const {
    constexpr int64_t kOutOfBounds = -1;
    IntList coordinates;
    for (const expr& coordinate : index) {
      int64_t value = 0;
      const bool fits = query_.ValueOf(coordinate).is_numeral_i64(value);
      coordinates.push_back(fits ? value : kOutOfBounds);
    }
    return coordinates;
  }

  expr Encode(const Term& term, const SymbolicIndex& index) {
    if (term.kind == Term::Kind::kConstant) return EncodeConstant(term, index);
    if (!IsExpandable(term)) return EncodeUnknown(term, index);
    if (cut_points_.contains(&term) || expansions_ == kMaxExpansions) {
      has_abstracted_ = true;
      return EncodeUnknown(term, index);
    }
    ++expansions_;
    return term.kind == Term::Kind::kChoice ? EncodeChoice(term, index) : EncodeOp(term, index);
  }

  // An uninterpreted function from indices to the values of `type`.
  expr FunctionOfIndex(const std::string& name, const SymbolicIndex& index, ElementType type) {
    z3::context& context = query_.context();
    if (!IsPred(type)) return Uninterpreted(name, index, context.bv_sort(BitWidth(type)));
    return z3::zext(Uninterpreted(name, index, context.bv_sort(1)), kPredBits - 1);
  }

  expr EncodeUnknown(const Term& term, const SymbolicIndex& index) {
    const expr element = FunctionOfIndex(absl::StrCat("array", term.id), index, term.shape.type());
    if (term.entry_argument)
      argument_reads_.push_back({.argument = &term, .index = index, .element = element});
    return element;
  }

  expr EncodeConstant(const Term& term, const SymbolicIndex& index) {
    const Literal& value = term.value;
    z3::context& context = query_.context();
    if (value.IsSplat()) return NumeralOf(context, value, 0);

    const expr offset = OffsetOf(query_, term.shape, index).simplify();
    int64_t known_offset = 0;
    const bool is_offset_known = offset.is_numeral_i64(known_offset);
    if (is_offset_known && known_offset >= 0 && known_offset < value.size())
      return NumeralOf(context, value, known_offset);

    if (value.size() > kMaxTabulatedElements) return EncodeUnknown(term, index);
    expr element = NumeralOf(context, value, 0);
    for (int64_t i = 1; i < value.size(); ++i)
      element = z3::ite(offset == query_.Int(i), NumeralOf(context, value, i), element);
    return element;
  }

  // A true pred takes the first of two branches. An integer out of range takes the last branch.
  expr EncodeChoice(const Term& term, const SymbolicIndex& index) {
    const Term& selector_term = *term.arguments[0];
    const absl::Span<const Term* const> branches = absl::MakeConstSpan(term.arguments).subspan(1);
    const expr selector = ElementAt(selector_term, {});
    expr chosen = ElementAt(*branches.back(), index);
    for (int branch = static_cast<int>(branches.size()) - 2; branch >= 0; --branch) {
      const expr is_taken = IsPred(selector_term.shape.type()) ? selector != 0 : selector == branch;
      chosen = z3::ite(is_taken, ElementAt(*branches[branch], index), chosen);
    }
    return chosen;
  }

  expr EncodeOp(const Term& term, const SymbolicIndex& index) {
    const Instruction& op = *term.op;
    if (op.Is(Opcode::kBitcastConvert)) return ElementAt(*term.arguments[0], index);
    if (op.Is(Opcode::kIota)) {
      // Z3 is slow to convert an integer to bits, so only the dependence on one coordinate is kept.
      const expr& coordinate = index[op[attr::kIotaDimension]];
      return FunctionOfIndex(absl::StrCat("iota.", Name(op.shape.type())), {coordinate},
                             op.shape.type());
    }
    if (!IsElementwise(op.opcode)) return EncodeMovement(term, index);
    std::vector<expr> operands;
    for (const Term* argument : term.arguments) {
      // A scalar beside arrays, as the bounds of a clamp may be, is broadcast.
      const bool is_scalar = argument->shape.rank() == 0;
      operands.push_back(ElementAt(*argument, is_scalar ? SymbolicIndex{} : index));
    }
    return EncodeElementwise(query_, op, operands);
  }

  expr EncodeMovement(const Term& term, const SymbolicIndex& index) {
    const auto start_of = [&](int operand, int64_t last) {
      return EncodeStartIndex(*term.arguments[operand], last);
    };
    // Exactly one source holds, so the first needs no condition.
    std::optional<expr> element;
    for (const SymbolicSource& source : SymbolicSources(query_, *term.op, index, start_of)) {
      const expr value = ElementAt(*term.arguments[source.operand], source.index);
      element = element ? z3::ite(source.when, value, *element) : value;
    }
    HLOV_CHECK(element);
    return *element;
  }

  // Of a start index that is no constant, Z3 knows only that it is in [0, last], and that equal
  // bits clamp to equal integers.
  expr EncodeStartIndex(const Term& start, int64_t last) {
    const ElementType type = start.shape.type();
    const expr bits = ElementAt(start, {});
    if (bits.is_numeral()) return query_.Int(ClampedStart(LiteralOf(bits, type), last));
    const expr clamped = Uninterpreted(absl::StrCat("start.", Name(type), ".", last), {bits},
                                       query_.context().int_sort());
    query_.Assume(clamped >= 0 && clamped <= query_.Int(last));
    return clamped;
  }

  Query& query_;
  const TermSet& cut_points_;
  int expansions_ = 0;
  bool has_abstracted_ = false;
  // By the id of the term, and then those of the coordinates.
  absl::flat_hash_map<std::vector<unsigned>, Encoded> encoded_;
  std::vector<ArgumentRead> argument_reads_;
};

// None if the terms may differ only for lack of what the cut points hide.
std::optional<ElementComparison> CompareAbove(const TermSet& cut_points, const Term& a,
                                              const Term& b, NanEquality nans,
                                              const CheckOptions& options) {
  using Outcome = ElementComparison::Outcome;
  Query query(options);
  ElementEncoder encoder(query, cut_points);
  const SymbolicIndex index = AnyIndex(query, a.shape.dimensions());
  const expr left = encoder.ElementAt(a, index);
  const expr right = encoder.ElementAt(b, index);
  const expr differ =
      nans == NanEquality::kAllAlike ? !SameValue(a.shape.type(), left, right) : left != right;
  switch (query.Check(differ)) {
    case Query::Answer::kUnsatisfiable: return ElementComparison{.outcome = Outcome::kEqual};
    case Query::Answer::kUnknown: return ElementComparison{.outcome = Outcome::kOutOfBudget};
    case Query::Answer::kSatisfiable: break;
  }
  if (!cut_points.empty() && encoder.has_abstracted()) return std::nullopt;
  return ElementComparison{.outcome = Outcome::kMayDiffer, .hint = encoder.HintFromModel(index)};
}

}  // namespace

ElementComparison CompareElements(const Term& a, const Term& b, NanEquality nans,
                                  const CheckOptions& options) {
  if (a.shape.element_count() == 0) return {.outcome = ElementComparison::Outcome::kEqual};
  // What both sides are built from rarely needs to be looked into, so the first try does not.
  std::optional<ElementComparison> comparison = CompareAbove(CutPoints(a, b), a, b, nans, options);
  if (!comparison) comparison = CompareAbove(/*cut_points=*/{}, a, b, nans, options);
  return *std::move(comparison);
}

}  // namespace hlov
