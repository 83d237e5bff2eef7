// Plants small programs that are written as HLO text in a generated computation.
#include "hlov/core/text/parser.h"
#include "hlov/fuzz/generate/ops.h"
#include "hlov/fuzz/generate/rewrite_pairs.h"
#include "hlov/fuzz/trial/exactness.h"

namespace hlov::generator {
namespace {

Computation* Import(const Computation& foreign, Module& module);

// Copies a computation of another module, and gives its result.
Instruction* CopyInto(Builder& b, const Computation& foreign, const InstructionList& arguments) {
  InstructionList copies;
  for (const Instruction* op : foreign.instructions()) {
    if (op->Is(Opcode::kParameter)) {
      copies.push_back(arguments[op->parameter_number]);
      continue;
    }
    Instruction copy = *op;
    copy.name.clear();
    for (Instruction*& operand : copy.operands) operand = copies[operand->index];
    for (Computation*& callee : copy.callees) callee = Import(*callee, b.computation().module());
    // A tuple has the layouts of its operands, which may be arguments.
    const bool is_tuple = op->Is(Opcode::kTuple);
    copies.push_back(is_tuple ? b.Tuple(copy.operands) : b.computation().Add(std::move(copy)));
  }
  return copies[foreign.root()->index];
}

Computation* Import(const Computation& foreign, Module& module) {
  Builder b(*module.AddComputation(foreign.name()));
  InstructionList parameters;
  for (const Instruction* parameter : foreign.parameters())
    parameters.push_back(b.Parameter(parameter->shape));
  b.computation().set_root(CopyInto(b, foreign, parameters));
  return &b.computation();
}

// With a NaN among its keys, a sort by `<` has no one right result.
void SortInTotalOrder(const Computation& computation) {
  for (const Instruction* op : computation.instructions()) {
    if (!op->Is(Opcode::kSort) || !IsFloat(op->operand_shape(0).type())) continue;
    op->callee()->root()->attributes.Set({attr::kComparisonType, ComparisonType::kTotalOrder});
  }
}

// Empty if the one that was drawn does not suit the profile.
std::string DrawFragmentText(RandomBuilder& b) {
  const bool is_large = b.profile.has_large_arrays();
  IntList sizes(3);
  for (int64_t& size : sizes) size = b.random.Between(2, is_large ? 14 : 4);
  ElementType type = b.AnyType();
  if (!IsIeeeFloat(type)) type = ElementType::kS32;
  if (IsFloat(type) && !b.profile.whole_numbers && !b.random.OneIn(3))
    return InstantiateFragment(b.random.Choose(ModelFragments()), type, sizes);
  const RewritePair pair = b.random.Choose(RewritePairs());
  if (!IsStatedFor(pair, type)) return "";
  const PairText text = Instantiate(pair, type, sizes);
  return b.random.OneIn(3) ? text.after : text.before;
}

}  // namespace

void AddFragment(RandomBuilder& b) {
  const std::string text = DrawFragmentText(b);
  if (text.empty()) return;
  const absl::StatusOr<Module> fragment = ParseModule(text, /*file=*/"");
  HLOV_CHECK(fragment.ok());
  if (b.profile.whole_numbers && !MayBeExact(*fragment)) return;
  // Some make a hundred trips or more, which would multiply with those of a loop around them.
  if (b.depth > 0 && HasOp(*fragment, Opcode::kWhile)) return;
  SortInTotalOrder(*fragment->entry());
  InstructionList arguments;
  for (const Instruction* parameter : fragment->entry()->parameters())
    arguments.push_back(b.ArrayOf(parameter->shape));
  b.Offer(CopyInto(b, *fragment->entry(), arguments));
}

}  // namespace hlov::generator
