#include "hlov/core/codegen/bitcasts.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/arithmetic/conversions.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

Value* OperandBits(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index) {
  const IrElement element = emitter.EmitOperand(op, 0, index);
  return ToBits(emitter.nest().builder(), element, op.operand_shape(0).type());
}

Value* PartOfWideElement(ElementEmitter& emitter, const Instruction& op,
                         const GuardedIndex& index) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const int wide_bits = BitWidth(op.operand_shape(0).type());
  const int part_bits = BitWidth(op.shape.type());
  const Coordinates source(index.coordinates.begin(), index.coordinates.end() - 1);
  Value* whole = OperandBits(emitter, op, index.WithCoordinates(source));
  Value* shift = emitter.nest().indices().ValueOf(index.coordinates.back() * part_bits);
  // In a lane that is switched off, the shift could be too large and give poison.
  shift = b.CreateAnd(shift, wide_bits - 1);
  shift = b.CreateZExtOrTrunc(shift, TypeLike(shift, b.getIntNTy(wide_bits)));
  shift = SplatLike(b, shift, whole);
  whole = SplatLike(b, whole, shift);
  Value* part = b.CreateLShr(whole, shift);
  return b.CreateTrunc(part, TypeLike(part, b.getIntNTy(part_bits)));
}

Value* JoinedNarrowElements(ElementEmitter& emitter, const Instruction& op,
                            const GuardedIndex& index) {
  llvm::IRBuilderBase& b = emitter.nest().builder();
  const int part_bits = BitWidth(op.operand_shape(0).type());
  const int wide_bits = BitWidth(op.shape.type());
  Coordinates source = index.coordinates;
  source.emplace_back();
  Value* whole = b.getIntN(wide_bits, 0);
  for (int64_t i = 0; i < wide_bits / part_bits; ++i) {
    source.back() = i;
    Value* part = OperandBits(emitter, op, index.WithCoordinates(source));
    part = b.CreateZExt(part, TypeLike(part, b.getIntNTy(wide_bits)));
    part = b.CreateShl(part, i * part_bits);
    whole = SplatLike(b, whole, part);
    part = SplatLike(b, part, whole);
    whole = b.CreateOr(whole, part);
  }
  return whole;
}

}  // namespace

IrElement EmitBitcast(ElementEmitter& emitter, const Instruction& op, const GuardedIndex& index) {
  const ElementType from = op.operand_shape(0).type();
  const IrElement element = emitter.movement().Move(op, index);
  if (from == op.shape.type()) return element;
  llvm::IRBuilderBase& b = emitter.nest().builder();
  return FromBits(b, ToBits(b, element, from), op.shape.type());
}

IrElement EmitBitcastConvert(ElementEmitter& emitter, const Instruction& op,
                             const GuardedIndex& index) {
  const int from_bits = BitWidth(op.operand_shape(0).type());
  const int to_bits = BitWidth(op.shape.type());
  Value* bits = nullptr;
  if (from_bits == to_bits) {
    bits = OperandBits(emitter, op, index);
  } else if (from_bits > to_bits) {
    bits = PartOfWideElement(emitter, op, index);
  } else {
    bits = JoinedNarrowElements(emitter, op, index);
  }
  return FromBits(emitter.nest().builder(), bits, op.shape.type());
}

}  // namespace hlov::codegen
