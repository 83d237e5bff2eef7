#include "hlov/core/analysis/value_numbering.h"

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

}  // namespace

std::string ValueNumbering::OperationOf(const Instruction& op) {
  // An elided constant might be anything.
  const bool is_elided = op.Is(Opcode::kConstant) && !op.has_value();
  std::string key = absl::StrCat(is_elided ? next_number_++ : Intern(Signature(op)));
  for (const Computation* callee : op.callees) absl::StrAppend(&key, "@", NumberOf(*callee));
  return key;
}

std::string ValueNumbering::KeyOf(const Instruction& op) {
  std::string key = OperationOf(op);
  for (const Instruction* operand : op.operands) absl::StrAppend(&key, ",", operand->index);
  return key;
}

int ValueNumbering::NumberOf(const Computation& computation) {
  const auto known = computation_numbers_.find(&computation);
  if (known != computation_numbers_.end()) return known->second;
  std::string text = absl::StrCat(computation.root()->index);
  for (const Instruction* op : computation.instructions()) absl::StrAppend(&text, ";", KeyOf(*op));
  const int number = Intern(std::move(text));
  computation_numbers_[&computation] = number;
  return number;
}

int ValueNumbering::Intern(std::string text) {
  const auto [entry, is_new] = text_numbers_.try_emplace(std::move(text), next_number_);
  if (is_new) ++next_number_;
  return entry->second;
}

}  // namespace hlov
