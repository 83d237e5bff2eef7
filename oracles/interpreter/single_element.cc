#include "hlov/oracles/interpreter/single_element.h"

#include "hlov/core/base/random.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {
namespace {

bool IsAnyBitcast(const Instruction& op) {
  return op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert);
}

std::optional<Literal> BitcastAt(const Instruction& op, IntSpan index, ElementSource source) {
  IntList from(index.begin(), index.end());
  if (op.Is(Opcode::kBitcast)) from = IndexAtByte(op.operand_shape(0), ByteOffset(op.shape, index));
  const std::optional<Literal> bits = source(/*operand=*/0, from);
  if (!bits) return std::nullopt;
  return bits->Reinterpreted(Shape::Scalar(op.shape.type()));
}

std::optional<Literal> ElementwiseAt(const Instruction& op, IntSpan index, ElementSource source) {
  Leaves scalars;
  for (int i = 0; i < op.operand_count(); ++i) {
    // A scalar operand stands for every index.
    std::optional<Literal> element = source(i, index.first(op.operand_shape(i).rank()));
    if (!element) return std::nullopt;
    scalars.push_back(*std::move(element));
  }
  return EvaluateOneElement(op, scalars);
}

std::optional<Literal> MovementAt(const Instruction& op, IntSpan index, ElementSource source) {
  bool lacks_a_start = false;
  const auto read_start = [&](int operand, IntSpan at) -> int64_t {
    if (lacks_a_start) return 0;
    const std::optional<Literal> start = source(operand, at);
    lacks_a_start = !start;
    return start ? IndexValue(start->type(), start->Int(0)) : 0;
  };
  const OperandElement from = SourceOf(op, read_start, index);
  if (lacks_a_start) return std::nullopt;
  return source(from.operand, from.index);
}

// In [-1, 3), from the top 53 bits.
double RealFrom(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-51 - 1; }

}  // namespace

bool IsElementByElement(const Instruction& op) {
  if (IsAnyBitcast(op)) return BitWidth(op.shape.type()) == BitWidth(op.operand_shape(0).type());
  if (Family(op.opcode) == OpFamily::kMovement) return !op.Is(Opcode::kGather);
  return IsElementwise(op.opcode) || op.Is(Opcode::kIota);
}

std::optional<Literal> EvaluateAt(const Instruction& op, IntSpan index, ElementSource source) {
  if (op.Is(Opcode::kIota)) {
    const Literal count = Literal::OfInt(ElementType::kS64, index[op[attr::kIotaDimension]]);
    return Converted(count, op.shape.type());
  }
  if (IsAnyBitcast(op)) return BitcastAt(op, index, source);
  if (IsElementwise(op.opcode)) return ElementwiseAt(op, index, source);
  return MovementAt(op, index, source);
}

Literal SeededElement(ElementType type, uint64_t seed, IntSpan index) {
  uint64_t bits = Mix(seed);
  for (const int64_t coordinate : index) bits = Mix(bits + coordinate);
  Literal element(Shape::Scalar(type));
  if (IsInexact(type)) {
    element.SetComplex(0, {RealFrom(bits), RealFrom(Mix(bits))});
  } else if (IsPred(type)) {
    element.SetInt(0, static_cast<int64_t>(bits % 2));
  } else {
    // Half of the integers are below 8, so that comparisons and indices go both ways.
    const bool is_small = bits % 2 == 0;
    element.SetInt(0, static_cast<int64_t>(is_small ? bits >> 61 : Mix(bits)));
  }
  return element;
}

}  // namespace hlov
