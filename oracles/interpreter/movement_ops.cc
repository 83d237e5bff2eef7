#include "hlov/oracles/interpreter/movement_ops.h"

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {
namespace {

constexpr int kNibbleBits = 4;
constexpr uint64_t kNibbleMask = 0xf;

// A Literal keeps each four-bit element in a byte of its own.
int NibblesPerByte(ElementType type) { return BitWidth(type) < 8 ? 1 : 2; }

Shape BytesOf(const Shape& shape) { return Shape::Array(ElementType::kU8, {shape.byte_size()}); }

}  // namespace

Literal EvaluateMovement(const Instruction& op, absl::Span<const Literal> operands) {
  Literal result(op.shape);
  int64_t next = 0;
  ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
    const OperandElement source = SourceOf(op, operands, index);
    const IntList& sizes = op.operand_shape(source.operand).dimensions();
    result.CopyElement(next, operands[source.operand], RowMajorOffset(source.index, sizes));
    ++next;
  });
  return result;
}

Literal EvaluateBitcast(const Instruction& op, const Literal& operand) {
  std::vector<std::byte> memory(op.shape.byte_size());
  operand.ToMemory(op.operand_shape(0), memory.data());
  return Literal::FromMemory(op.shape, memory.data());
}

Literal EvaluateBitcastConvert(const Instruction& op, const Literal& operand) {
  const int from_per_byte = NibblesPerByte(operand.type());
  const int to_per_byte = NibblesPerByte(op.shape.type());
  const bool fills_whole_bytes = from_per_byte == 2 && to_per_byte == 2;
  if (fills_whole_bytes) return operand.Reinterpreted(op.shape);

  const Literal from = operand.Reinterpreted(BytesOf(operand.shape()));
  Literal to(BytesOf(op.shape));
  for (int64_t i = 0; i < to.size() * to_per_byte; ++i) {
    const int64_t from_shift = kNibbleBits * (i % from_per_byte);
    const int64_t to_shift = kNibbleBits * (i % to_per_byte);
    const uint64_t nibble = (from.Bits(i / from_per_byte) >> from_shift) & kNibbleMask;
    const int64_t byte = i / to_per_byte;
    to.SetBits(byte, to.Bits(byte) | (nibble << to_shift));
  }
  return to.Reinterpreted(op.shape);
}

Literal EvaluateIota(const Instruction& op) {
  const int64_t dimension = op[attr::kIotaDimension];
  Literal counts(op.shape.WithType(ElementType::kS64));
  int64_t next = 0;
  ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
    counts.SetInt(next, index[dimension]);
    ++next;
  });
  return Converted(counts, op.shape.type());
}

}  // namespace hlov
