#include "hlov/passes/simplify/cse.h"

#include "hlov/passes/decisions.h"
#include "hlov/passes/rewrite.h"

namespace hlov {
namespace {

// Everything but the operands and callees that decides what an instruction computes.
std::string Signature(const Instruction& op) {
  std::string text = absl::StrCat(op.op_name(), " ", op.shape.ToString(), " ",
                                  op.attributes.Signature(), " ", op.parameter_number, " ");
  for (const Literal& literal : op.literals) {
    text.append(reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size());
  }
  return text;
}

// Value numbering, of instructions and of the computations that they call. So two reductions are
// equal even if each has a reducer of its own.
class ValueNumbering {
 public:
  // Equal for instructions of one computation that compute the same.
  std::string KeyOf(const Instruction& op) {
    // An elided constant might be anything.
    const bool is_elided = op.Is(Opcode::kConstant) && !op.has_value();
    const int operation = is_elided ? next_number_++ : Intern(Signature(op));
    std::string key = absl::StrCat(operation);
    for (const Instruction* operand : op.operands) absl::StrAppend(&key, ",", operand->index);
    for (const Computation* callee : op.callees) absl::StrAppend(&key, "@", NumberOf(*callee));
    return key;
  }

 private:
  // Equal for computations that have the same instructions in the same order.
  int NumberOf(const Computation& computation) {
    const auto known = computation_numbers_.find(&computation);
    if (known != computation_numbers_.end()) return known->second;
    std::string text = absl::StrCat(computation.root()->index);
    for (const Instruction* op : computation.instructions()) {
      absl::StrAppend(&text, ";", KeyOf(*op));
    }
    const int number = Intern(std::move(text));
    computation_numbers_[&computation] = number;
    return number;
  }

  int Intern(std::string text) {
    const auto [entry, is_new] = text_numbers_.try_emplace(std::move(text), next_number_);
    if (is_new) ++next_number_;
    return entry->second;
  }

  int next_number_ = 0;
  absl::flat_hash_map<std::string, int> text_numbers_;
  absl::flat_hash_map<const Computation*, int> computation_numbers_;
};

bool MayMerge(const Instruction& op, const Effects& effects) {
  return !effects.In(op) && !op.Is(Opcode::kParameter) && !op.Is(Opcode::kWhile) &&
         !op.Is(Opcode::kOptBarrier);
}

}  // namespace

bool EliminateCommonSubexpressions(Module& module) {
  const Effects effects(module);
  ValueNumbering numbering;
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    const std::vector<bool> has_control_edges = HasControlEdges(*computation);
    absl::flat_hash_map<std::string, Instruction*> first_with_key;
    changed |= Rewrite(*computation, [&](Instruction& op, Builder&) -> Instruction* {
      if (has_control_edges[op.index] || !MayMerge(op, effects)) return nullptr;
      const auto [first, is_new] = first_with_key.try_emplace(numbering.KeyOf(op), &op);
      if (is_new) return nullptr;
      NoteDecision(op.callees.empty() ? decisions::kMergesOps : decisions::kMergesCallers);
      return first->second;
    });
  }
  if (changed) module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlov
