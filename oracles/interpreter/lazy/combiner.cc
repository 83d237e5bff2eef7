#include "hlov/oracles/interpreter/lazy/combiner.h"

#include "hlov/oracles/interpreter/single_element.h"

namespace hlov {

Combiner::Combiner(const Computation& computation, Arithmetic arithmetic, Function general)
    : arithmetic_(arithmetic), general_(std::move(general)) {
  Slots arguments;
  for (size_t i = 0; i < computation.parameters().size(); ++i) arguments.push_back(NewSlot({}));
  results_ = Translate(computation, arguments);
  const Instruction& root = *computation.root();
  if (IsElementwise(root.opcode) && computation.parameters().size() == 2 &&
      absl::c_is_permutation(root.operands, computation.parameters())) {
    only_opcode_ = root.opcode;
  }
}

int Combiner::NewSlot(const LazyElement& value) {
  slots_.push_back(value);
  return static_cast<int>(slots_.size()) - 1;
}

std::optional<Combiner::Slots> Combiner::Translate(const Computation& computation,
                                                   Slots arguments) {
  std::vector<Slots> values(computation.size());
  for (const Instruction* parameter : computation.parameters()) {
    const auto end = arguments.begin() + parameter->shape.leaf_count();
    values[parameter->index].assign(arguments.begin(), end);
    arguments.erase(arguments.begin(), end);
  }
  for (const Instruction* op : computation.instructions()) {
    const auto is_scalar = [](const Shape& leaf) { return leaf.is_scalar() && leaf.is_plain(); };
    if (!absl::c_all_of(op->shape.leaves(), is_scalar) || !op->attributes.AllKnown())
      return std::nullopt;
    Slots operands;
    for (const Instruction* operand : op->operands)
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    Slots& value = values[op->index];
    const bool reinterprets = op->Is(Opcode::kBitcast) || op->Is(Opcode::kBitcastConvert);
    if (IsElementwise(op->opcode) || (reinterprets && IsElementByElement(*op))) {
      value = {NewSlot({})};
      steps_.push_back({ElementOp(*op, arithmetic_), operands, value[0]});
    } else if (op->has_value()) {
      for (const Literal& leaf : op->literals)
        value.push_back(NewSlot(ConstantElement(leaf, 0, arithmetic_)));
    } else if (op->Is(Opcode::kTuple) || op->Is(Opcode::kCopy)) {
      value = operands;
    } else if (op->Is(Opcode::kGetTupleElement)) {
      const auto first = operands.begin() + op->operand_shape(0).first_leaf((*op)[attr::kIndex]);
      value.assign(first, first + op->shape.leaf_count());
    } else if (op->Is(Opcode::kCall) || op->Is(Opcode::kFusion)) {
      const std::optional<Slots> results = Translate(*op->callee(), operands);
      if (!results) return std::nullopt;
      value = *results;
    } else if (!op->Is(Opcode::kParameter)) {
      return std::nullopt;
    }
  }
  return values[computation.root()->index];
}

LazyElements Combiner::operator()(absl::Span<const LazyElement> arguments) {
  if (!results_) return general_(arguments);
  absl::c_copy(arguments, slots_.begin());
  for (const Step& step : steps_) {
    LazyElements operands;
    for (const int slot : step.operands) operands.push_back(slots_[slot]);
    slots_[step.result] = step.op(operands);
  }
  LazyElements results;
  for (const int slot : *results_) results.push_back(slots_[slot]);
  return results;
}

LazyElements Combiner::operator()(const LazyElements& left, const LazyElements& right) {
  LazyElements both = left;
  both.insert(both.end(), right.begin(), right.end());
  return (*this)(both);
}

}  // namespace hlov
