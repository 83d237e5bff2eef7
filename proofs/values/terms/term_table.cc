#include "hlov/proofs/values/terms/term_table.h"

#include <absl/strings/match.h>

#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/single_element.h"
#include "hlov/proofs/values/header.h"
#include "hlov/proofs/values/terms/element_ops.h"

namespace hlov {
namespace {

constexpr int64_t kMaxFoldedElements = 256;
constexpr int64_t kMaxFoldingSteps = 100'000;
constexpr size_t kMaxLookalikesTried = 3;
constexpr size_t kMaxHints = 16;
constexpr size_t kMaxQueries = 4000;
// Each of these has used up a whole budget.
constexpr int kMaxUnanswered = 8;

bool IsPlain(const Instruction& op) {
  return op.shape.is_plain() && op.attributes.AllKnown() &&
         absl::c_all_of(op.operands,
                        [](const Instruction* each) { return each->shape.is_plain(); });
}

// A rewrite only ever loses unknowns. Other terms that look alike do so by chance.
bool Related(const Term& a, const Term& b) {
  return (a.unknowns & ~b.unknowns) == 0 || (b.unknowns & ~a.unknowns) == 0;
}

IntList MajorToMinor(const Shape& shape) {
  return {shape.minor_to_major().rbegin(), shape.minor_to_major().rend()};
}

// What an op that leaves its device does depends on where it runs, and on how many devices there
// are.
std::string PlacementOf(const Instruction& op) {
  const Module& module = op.parent->module();
  const bool uses_mesh =
      op.Is(Opcode::kCustomCall) && absl::StartsWith(CustomCallTarget(op), "xla.sdy.");
  const bool is_alone = DeviceCounts(module) == DeviceCounts(Module()) && !uses_mesh;
  std::string text = DeviceCounts(module);
  for (const char* name : {"frontend_attributes", "sharding"}) {
    const AttributeValue* value = op.attributes.Find(name);
    // On one device, every sharding is the same.
    if (value && !(is_alone && name == absl::string_view("sharding")))
      absl::StrAppend(&text, " ", AttributeText(*value));
  }
  const AttributeValue* meshes = module.attributes.Find("frontend_attributes");
  return uses_mesh && meshes ? text + AttributeText(*meshes) : text;
}

}  // namespace

std::string FunctionName(const Instruction& op) {
  const bool custom = op.Is(Opcode::kCustomCall);
  const bool sees_bytes = op.Is(Opcode::kBitcast) || op.Is(Opcode::kOpaque) || !IsPlain(op);
  const auto text = [&](const Shape& shape) {
    if (!sees_bytes && !custom) return shape.ToStringWithoutLayouts();
    return shape
        .MapLeaves([](const Shape& leaf, int) { return leaf.WithLayout(leaf.minor_to_major()); })
        .ToString();
  };
  Attributes attributes = op.attributes;
  // The host is handed logical values, whatever this says.
  attributes.Erase(attr::kOutfeedShape.name);
  std::string name = absl::StrCat(op.op_name(), " ", attributes.Signature(), " ",
                                  text(custom ? CustomCallResultShape(op) : op.shape));
  // A reducer of the same meaning that is not seen to be a sum rounds at each step.
  if (IsNarrowSum(op)) name += " in f32";
  if (Family(op.opcode) == OpFamily::kEffect) name += PlacementOf(op);
  for (int i = 0; i < op.operand_count(); ++i)
    absl::StrAppend(&name, " ", text(custom ? CustomCallOperandShape(op, i) : op.operand_shape(i)));
  return name;
}

TermTable::TermTable(const CheckOptions& options, Solving solving)
    : options_(options), solving_(solving), builder_(*scratch_.AddComputation("synthesized")) {}

int TermTable::NameOf(const Instruction& op) {
  const auto [known, is_new] = op_names_.try_emplace(&op);
  if (is_new) known->second = Name(FunctionName(op));
  return known->second;
}

const Term* TermTable::Empty(const Shape& shape) {
  const bool empty = !shape.is_tuple() && shape.is_plain() && shape.byte_size() == 0;
  return empty ? Intern(Name("empty " + shape.ToStringWithoutLayouts()),
                        {.kind = Term::Kind::kConstant, .shape = shape, .value = Literal(shape)})
               : nullptr;
}

const Term* TermTable::Intern(int name, Term term) {
  const auto key = std::pair(name, term.arguments);
  if (const auto known = interned_.find(key); known != interned_.end()) return known->second;
  term.id = static_cast<int>(terms_.size());
  term.shape = term.shape.WithRowMajorLayouts();
  term.closed =
      term.kind != Term::Kind::kVariable && term.kind != Term::Kind::kOpaque &&
      absl::c_all_of(term.arguments, [](const Term* argument) { return argument->closed; });
  for (const Term* argument : term.arguments) term.unknowns |= argument->unknowns;
  if (term.kind == Term::Kind::kVariable || term.kind == Term::Kind::kOpaque)
    term.unknowns = uint64_t{1} << term.id % 61;
  const Term* made = Sweep(terms_.emplace_back(std::move(term)));
  return interned_[key] = made;
}

const Term* TermTable::Sweep(const Term& term) {
  if (solving_ != Solving::kSweeping || !term.shape.is_array() || !term.shape.is_plain())
    return &term;
  Terms& lookalikes =
      lookalikes_[{term.shape.type(), term.shape.dimensions(), fingerprints_.Of(term)}];
  if (term.kind != Term::Kind::kVariable && term.kind != Term::Kind::kOpaque) {
    // A constant gives way to none, since folding and unrolling look for constants.
    for (size_t tried = 0; tried < std::min(lookalikes.size(), kMaxLookalikesTried) &&
                           term.kind != Term::Kind::kConstant;
         ++tried) {
      // The first may be the constant or unknown itself; after it, the newest are the likeliest.
      const Term* earlier = lookalikes[tried == 0 ? 0 : lookalikes.size() - tried];
      if (Related(*earlier, term) && EqualWithEffort(earlier, &term)) return earlier;
    }
  }
  lookalikes.push_back(&term);
  return &term;
}

bool TermTable::Equal(const Term* a, const Term* b) {
  if (a == b) return true;
  return solves() && a->shape.is_array() && a->shape.is_plain() && a->shape == b->shape &&
         fingerprints_.Of(*a) == fingerprints_.Of(*b) && Related(*a, *b) && EqualWithEffort(a, b);
}

bool TermTable::EqualWithEffort(const Term* a, const Term* b, Nans nans) {
  if (a == b) return true;
  if (!solves() || !a->shape.is_array() || !a->shape.is_plain() || a->shape != b->shape)
    return false;
  if (const auto known = compared_.find({a, b, nans}); known != compared_.end())
    return known->second;
  ElementComparison comparison = compared_.size() < kMaxQueries && unanswered_ < kMaxUnanswered
                                     ? CompareElements(*a, *b, nans, options_)
                                     : ElementComparison{.out_of_budget = true};
  unanswered_ += comparison.out_of_budget ? 1 : 0;
  if (comparison.hint) {
    if (hints_.size() == kMaxHints) hints_.erase(hints_.begin());
    hints_.push_back(*std::move(comparison.hint));
  }
  return compared_[{a, b, nans}] = compared_[{b, a, nans}] = comparison.equal;
}

const Term* TermTable::NewVariable(const Shape& shape, int argument) {
  if (const Term* empty = Empty(shape)) return empty;
  return Intern(-1 - static_cast<int>(terms_.size()), {.shape = shape, .argument = argument});
}

const Term* TermTable::Constant(const Literal& value) {
  if (value.size() > kMaxFoldedElements && value.IsSplat()) {
    return Synthesize(Opcode::kBroadcast, value.shape(), {Constant(value.ScalarAt(0))});
  }
  if (const Term* empty = Empty(value.shape())) return empty;
  const absl::string_view bits(reinterpret_cast<const char*>(value.bytes().data()),
                               value.bytes().size());
  return Intern(Name(absl::StrCat("constant ", value.shape().ToStringWithoutLayouts(), bits)),
                {.kind = Term::Kind::kConstant, .shape = value.shape(), .value = value});
}

const Term* TermTable::Opaque(const std::string& name, const Shape& shape, Terms arguments) {
  if (const Term* empty = Empty(shape)) return empty;
  return Intern(Name(name),
                {.kind = Term::Kind::kOpaque, .shape = shape, .arguments = std::move(arguments)});
}

Terms TermTable::OpaqueLeaves(const std::string& name, const Shape& shape, Terms arguments,
                              const Instruction* op) {
  if (const Term* empty = Empty(shape)) return {empty};
  const Term* whole = Intern(Name(name), {.kind = Term::Kind::kOpaque,
                                          .shape = shape.is_tuple() ? Shape() : shape,
                                          .arguments = std::move(arguments),
                                          .op = op});
  if (!shape.is_tuple()) return {whole};
  Terms leaves;
  for (int leaf = 0; leaf < shape.leaf_count(); ++leaf) {
    const Term* empty = Empty(shape.leaf(leaf));
    const Term part{
        .kind = Term::Kind::kOpaque, .shape = shape.leaf(leaf), .arguments = {whole}, .leaf = leaf};
    leaves.push_back(empty ? empty : Intern(Name(absl::StrCat("leaf ", leaf)), part));
  }
  return leaves;
}

const Term* TermTable::Choice(const Instruction& conditional, const Term* selector,
                              const Terms& results) {
  if (absl::c_count(results, results[0]) == std::ssize(results)) return results[0];
  Terms arguments = {selector};
  absl::c_copy(results, std::back_inserter(arguments));
  const Term::Kind kind = results[0]->shape.is_plain() ? Term::Kind::kChoice : Term::Kind::kOpaque;
  return Intern(Name("choice"), {.kind = kind,
                                 .shape = results[0]->shape,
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

const Term* TermTable::Transposed(const Term* operand, const IntList& permutation) {
  if (absl::c_is_sorted(permutation)) return operand;
  return Synthesize(
      Opcode::kTranspose,
      Shape::Array(operand->shape.type(), Pick(operand->shape.dimensions(), permutation)),
      {operand}, {{attr::kDimensions, permutation}});
}

const Term* TermTable::Reshaped(const Term* operand, const IntList& dimensions) {
  if (operand->shape.dimensions() == dimensions) return operand;
  return Synthesize(Opcode::kReshape, Shape::Array(operand->shape.type(), dimensions), {operand});
}

// A bitcast lists the operand's elements in memory order, and reads the result's back in that
// order.
const Term* TermTable::Bitcast(const Instruction& op, const Term* operand) {
  const Term* in_memory = Transposed(operand, MajorToMinor(op.operand_shape(0)));
  const Term* regrouped = Reshaped(in_memory, Pick(op.shape.dimensions(), MajorToMinor(op.shape)));
  const Term* result = Transposed(regrouped, InversePermutation(MajorToMinor(op.shape)));
  return op.shape.type() == operand->shape.type()
             ? result
             : Synthesize(Opcode::kBitcastConvert, op.shape, {result});
}

std::optional<Terms> TermTable::Fold(const Instruction& op, const Terms& arguments) {
  Leaves operands;
  for (int i = 0; i < op.operand_count(); ++i) {
    if (arguments[i]->kind != Term::Kind::kConstant) return std::nullopt;
    operands.push_back(arguments[i]->value);
  }
  const int64_t limit = std::max(kMaxFoldedElements, operands.empty() ? 0 : operands[0].size());
  const auto runnable = [](const Computation* callee) {
    return absl::c_all_of(callee->instructions(), [](const Instruction* inner) {
      return IsPlain(*inner) && inner->callees.empty() &&
             inner->shape.byte_size() <= kMaxFoldedElements && inner->verbatim.empty();
    });
  };
  if (op.shape.leaf(0).element_count() > limit || !absl::c_all_of(op.callees, runnable))
    return std::nullopt;
  Evaluator evaluator({.max_steps = kMaxFoldingSteps});
  const Leaves values = evaluator.Evaluate(op, operands);
  if (!evaluator.status().ok() || evaluator.unspecified()) return std::nullopt;
  Terms results;
  for (const Literal& value : values) results.push_back(Constant(value));
  return results;
}

Terms TermTable::Apply(const Instruction& op, const Terms& arguments) {
  if (const Term* empty = Empty(op.shape)) return {empty};
  const bool known = IsPlain(op) && Info(op.opcode).operand_kinds != kAnything;
  if (known && solves()) {
    if (std::optional<Terms> folded = Fold(op, arguments)) return *std::move(folded);
  }
  // An integer and a pred of one width have different sets of values.
  if (!known || !IsElementByElement(op) ||
      (op.Is(Opcode::kBitcast) && IsPred(arguments[0]->shape.type()) != IsPred(op.shape.type()))) {
    return OpaqueLeaves(absl::StrCat(NameOf(op)), op.shape, arguments, &op);
  }
  if (op.Is(Opcode::kBitcast)) return {Bitcast(op, arguments[0])};
  const Term* input = arguments.empty() ? nullptr : arguments[0];
  const bool repeats =
      input && input->kind == Term::Kind::kElementByElement && input->op->opcode == op.opcode;
  if (op.Is(Opcode::kReshape) && (repeats || input->shape.Compatible(op.shape))) {
    return {Reshaped(repeats ? input->arguments[0] : input, op.shape.dimensions())};
  }
  if (op.Is(Opcode::kTranspose) && (repeats || absl::c_is_sorted(op[attr::kDimensions]))) {
    return {repeats ? Transposed(input->arguments[0],
                                 Pick((*input->op)[attr::kDimensions], op[attr::kDimensions]))
                    : input};
  }
  Term term{
      .kind = Term::Kind::kElementByElement, .shape = op.shape, .arguments = arguments, .op = &op};
  if (Commutes(op.opcode, op.shape.type()) && arguments[0]->id > arguments[1]->id)
    absl::c_reverse(term.arguments);
  return {Intern(NameOf(op), std::move(term))};
}

}  // namespace hlov
