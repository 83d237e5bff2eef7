#include "hlov/oracles/interpreter/single_element.h"

#include "hlov/core/base/random.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {

bool IsElementByElement(const Instruction& op) {
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert))
    return BitWidth(op.shape.type()) == BitWidth(op.operand_shape(0).type());
  return IsElementwise(op.opcode) || op.Is(Opcode::kIota) ||
         (Family(op.opcode) == OpFamily::kMovement && !op.Is(Opcode::kGather));
}

std::optional<Literal> EvaluateAt(const Instruction& op, IntSpan index, ElementSource source) {
  const Shape scalar = Shape::Scalar(op.shape.type());
  if (op.Is(Opcode::kIota))
    return Converted(Literal::OfInt(ElementType::kS64, index[op[attr::kIotaDimension]]),
                     scalar.type());
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert)) {
    const std::optional<Literal> bits =
        op.Is(Opcode::kBitcast)
            ? source(0, IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index)))
            : source(0, index);
    return bits ? std::optional(bits->Reinterpreted(scalar)) : std::nullopt;
  }
  // A movement needs the values of its start indices only.
  const int first = IsElementwise(op.opcode)             ? 0
                    : op.Is(Opcode::kDynamicSlice)       ? 1
                    : op.Is(Opcode::kDynamicUpdateSlice) ? 2
                                                         : op.operand_count();
  Leaves scalars(first < op.operand_count() ? first : 0);
  for (int i = first; i < op.operand_count(); ++i) {
    std::optional<Literal> element = source(i, index.first(op.operand_shape(i).rank()));
    if (!element) return std::nullopt;
    scalars.push_back(*std::move(element));
  }
  if (IsElementwise(op.opcode)) return EvaluateOneElement(op, scalars);
  const OperandElement from = SourceOf(op, scalars, index);
  return source(from.operand, from.index);
}

Literal SeededElement(ElementType type, uint64_t seed, IntSpan index) {
  uint64_t bits = Mix(seed);
  for (const int64_t coordinate : index) bits = Mix(bits + coordinate);
  Literal element(Shape::Scalar(type));
  const auto real = [](uint64_t from) { return static_cast<double>(from >> 11) * 0x1p-51 - 1; };
  if (IsInexact(type)) {
    element.SetComplex(0, {real(bits), real(Mix(bits))});
  } else {
    // Half of the integers are small, so that comparisons and indices go both ways.
    element.SetInt(0, static_cast<int64_t>(IsPred(type)    ? bits % 2
                                           : bits % 2 == 0 ? bits >> 61
                                                           : Mix(bits)));
  }
  return element;
}

}  // namespace hlov
