#include "hlov/passes/simplify/cse.h"

#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Everything but the operands and callees that decides what an instruction computes.
std::string Signature(const Instruction& op) {
  std::string text = absl::StrCat(op.op_name(), " ", op.shape.ToString(), " ",
                                  op.attributes.Signature(), " ", op.parameter_number, " ");
  for (const Literal& literal : op.literals)
    text.append(reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size());
  return text;
}

class Numbering {
 public:
  // Equal for computations that have the same instructions in the same order.
  int Of(const Computation& computation) {
    if (const auto known = numbers_.find(&computation); known != numbers_.end())
      return known->second;
    std::string text = absl::StrCat(computation.root()->index);
    for (const Instruction* op : computation.instructions()) absl::StrAppend(&text, ";", Key(*op));
    const int number = Intern(std::move(text));
    return numbers_[&computation] = number;
  }

  // Equal for instructions of one computation that compute the same.
  std::string Key(const Instruction& op) {
    // An elided constant might be anything.
    const bool unique = op.Is(Opcode::kConstant) && !op.has_value();
    std::string key = absl::StrCat(Intern(unique ? absl::StrCat(texts_.size()) : Signature(op)));
    for (const Instruction* operand : op.operands) absl::StrAppend(&key, ",", operand->index);
    for (const Computation* callee : op.callees) absl::StrAppend(&key, "@", Of(*callee));
    return key;
  }

 private:
  int Intern(std::string text) {
    return texts_.try_emplace(std::move(text), texts_.size()).first->second;
  }

  absl::flat_hash_map<std::string, int> texts_;
  absl::flat_hash_map<const Computation*, int> numbers_;
};

}  // namespace

bool EliminateCommonSubexpressions(Module& module) {
  const Effects effects(module);
  Numbering numbering;
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    const std::vector<bool> pinned = HasControlEdges(*computation);
    absl::flat_hash_map<std::string, Instruction*> seen;
    changed |= Rewrite(*computation, [&](Instruction& op, Builder&) -> Instruction* {
      if (pinned[op.index] || effects.In(op) || op.Is(Opcode::kParameter) ||
          op.Is(Opcode::kWhile) || op.Is(Opcode::kOptBarrier)) {
        return nullptr;
      }
      return seen.try_emplace(numbering.Key(op), &op).first->second;
    });
  }
  if (changed) module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlov
