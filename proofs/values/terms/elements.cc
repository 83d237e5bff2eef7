#include "hlov/proofs/values/terms/elements.h"

#include "hlov/proofs/solver/symbolic_index.h"
#include "hlov/proofs/values/terms/element_ops.h"

namespace hlov {
namespace {

using z3::expr;
using TermSet = absl::flat_hash_set<const Term*>;

// Past this many expansions a term is left uninterpreted. This also bounds the recursion.
constexpr int kMaxExpansions = 600;
constexpr int64_t kMaxTabulatedElements = 256;

bool Expands(const Term& term) {
  return term.kind == Term::Kind::kElementByElement || term.kind == Term::Kind::kChoice;
}

// The terms nearest below `root`.
TermSet Near(const Term& root) {
  Terms queue = {&root};
  TermSet seen = {&root};
  for (size_t next = 0; next < queue.size() && next < kMaxExpansions; ++next) {
    if (!Expands(*queue[next])) continue;
    for (const Term* argument : queue[next]->arguments) {
      if (seen.insert(argument).second) queue.push_back(argument);
    }
  }
  return seen;
}

// Leaving a term uninterpreted only adds behaviours, so it never makes a false claim provable.
class Encoder {
 public:
  Encoder(Query& query, const TermSet& cuts) : query_(query), cuts_(cuts) {}

  bool abstracted() const { return abstracted_; }

  expr At(const Term& term, const SymbolicIndex& index) {
    std::vector<unsigned> key = {static_cast<unsigned>(term.id)};
    for (const expr& coordinate : index) key.push_back(coordinate.id());
    if (const auto known = known_.find(key); known != known_.end()) return known->second.first;
    const bool expands = Expands(term) && !cuts_.contains(&term) && ++expansions_ <= kMaxExpansions;
    abstracted_ |= Expands(term) && !expands;
    const expr element = term.kind == Term::Kind::kConstant ? Constant(term, index)
                         : expands                          ? Expand(term, index)
                                                            : Unknown(term, index);
    // The index is kept so that the ids in the key stay its own.
    return known_.try_emplace(std::move(key), element, index).first->second.first;
  }

  InputHint Hint(const SymbolicIndex& index) const {
    const auto concrete = [&](const SymbolicIndex& symbolic) {
      IntList coordinates;
      for (const expr& coordinate : symbolic) {
        int64_t value = -1;
        query_.ValueOf(coordinate).is_numeral_i64(value);
        coordinates.push_back(value);
      }
      return coordinates;
    };
    InputHint hint{.index = concrete(index)};
    for (const auto& [term, at, value] : inputs_) {
      hint.elements.push_back(
          {term->argument, concrete(at), LiteralOf(query_.ValueOf(value), term->shape.type())});
    }
    return hint;
  }

 private:
  expr Function(const std::string& name, const SymbolicIndex& index, ElementType type) {
    z3::context& context = query_.context();
    if (!IsPred(type)) return Uninterpreted(name, index, context.bv_sort(BitWidth(type)));
    return z3::zext(Uninterpreted(name, index, context.bv_sort(1)), 7);
  }

  expr Unknown(const Term& term, const SymbolicIndex& index) {
    const expr element = Function(absl::StrCat("array", term.id), index, term.shape.type());
    if (term.argument >= 0) inputs_.emplace_back(&term, index, element);
    return element;
  }

  expr Constant(const Term& term, const SymbolicIndex& index) {
    const Literal& value = term.value;
    if (value.IsSplat()) return NumeralOf(query_.context(), value, 0);
    const expr offset = OffsetOf(query_, term.shape, index).simplify();
    if (int64_t at = 0; offset.is_numeral_i64(at) && at >= 0 && at < value.size())
      return NumeralOf(query_.context(), value, at);
    if (value.size() > kMaxTabulatedElements) return Unknown(term, index);
    expr element = NumeralOf(query_.context(), value, 0);
    for (int64_t i = 1; i < value.size(); ++i)
      element = z3::ite(offset == query_.Int(i), NumeralOf(query_.context(), value, i), element);
    return element;
  }

  expr Start(const Term& start, int64_t last) {
    const ElementType type = start.shape.type();
    const expr bits = At(start, {});
    if (bits.is_numeral()) return query_.Int(ClampedStart(LiteralOf(bits, type), last));
    const expr clamped = Uninterpreted(absl::StrCat("start.", Name(type), ".", last), {bits},
                                       query_.context().int_sort());
    query_.Assume(clamped >= 0 && clamped <= query_.Int(last));
    return clamped;
  }

  expr Expand(const Term& term, const SymbolicIndex& index) {
    const Terms& arguments = term.arguments;
    if (term.kind == Term::Kind::kChoice) {
      const expr selector = At(*arguments[0], {});
      expr chosen = At(*arguments.back(), index);
      for (int branch = static_cast<int>(arguments.size()) - 3; branch >= 0; --branch) {
        chosen = z3::ite(IsPred(arguments[0]->shape.type()) ? selector != 0 : selector == branch,
                         At(*arguments[branch + 1], index), chosen);
      }
      return chosen;
    }
    const Instruction& op = *term.op;
    if (op.Is(Opcode::kBitcastConvert)) return At(*arguments[0], index);
    if (op.Is(Opcode::kIota)) {
      return Function(absl::StrCat("iota.", Name(op.shape.type())),
                      {index[op[attr::kIotaDimension]]}, op.shape.type());
    }
    if (IsElementwise(op.opcode)) {
      std::vector<expr> operands;
      for (const Term* argument : arguments)
        operands.push_back(At(*argument, argument->shape.rank() == 0 ? SymbolicIndex{} : index));
      return EncodeElementwise(query_, op, operands);
    }
    std::optional<expr> element;
    for (const SymbolicSource& source : SymbolicSources(
             query_, op, index,
             [&](int operand, int64_t last) { return Start(*arguments[operand], last); })) {
      const expr value = At(*arguments[source.operand], source.index);
      element = element ? z3::ite(source.when, value, *element) : value;
    }
    HLOV_CHECK(element);
    return *element;
  }

  Query& query_;
  const TermSet& cuts_;
  int expansions_ = 0;
  bool abstracted_ = false;
  absl::flat_hash_map<std::vector<unsigned>, std::pair<expr, SymbolicIndex>> known_;
  std::vector<std::tuple<const Term*, SymbolicIndex, expr>> inputs_;
};

}  // namespace

ElementComparison CompareElements(const Term& a, const Term& b, Nans nans,
                                  const CheckOptions& options) {
  if (a.shape.element_count() == 0) return {.equal = true};
  // What both sides are built from rarely needs to be looked into, so the first try does not.
  TermSet cuts;
  const TermSet near_b = Near(b);
  for (const Term* term : Near(a)) {
    if (near_b.contains(term) && !term->closed) cuts.insert(term);
  }
  while (true) {
    Query query(options);
    Encoder encoder(query, cuts);
    const SymbolicIndex index = AnyIndex(query, a.shape.dimensions());
    const expr left = encoder.At(a, index);
    const expr right = encoder.At(b, index);
    const Query::Answer differs = query.Possible(
        nans == Nans::kAlike ? !SameValue(a.shape.type(), left, right) : left != right);
    if (differs != Query::Answer::kYes)
      return {.equal = differs == Query::Answer::kNo,
              .out_of_budget = differs == Query::Answer::kUnknown};
    if (cuts.empty() || !encoder.abstracted()) return {.hint = encoder.Hint(index)};
    cuts.clear();
  }
}

}  // namespace hlov
