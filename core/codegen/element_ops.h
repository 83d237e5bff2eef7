// Arithmetic on elements. Any operand may be a scalar beside vectors.
#pragma once

#include "hlov/core/codegen/element.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::codegen {

class ElementOps {
 public:
  // With `strict_float`, every result has the bits that the interpreter gives.
  ElementOps(LoopNest& nest, bool strict_float, bool inline_complex);

  Element Elementwise(const Instruction& op, Elements operands);
  // A unary or binary op that has no attributes. Unary ones ignore `b`.
  Element Arithmetic(Opcode opcode, ElementType type, Element a, Element b);
  Element Convert(const Element& from, ElementType from_type, ElementType to_type);

  // As an integer of the type's width, and back.
  llvm::Value* ToBits(const Element& element, ElementType type);
  Element FromBits(llvm::Value* bits, ElementType type);

 private:
  // As a float or double.
  llvm::Value* Decode(llvm::Value* value, ElementType type);
  // Rounds a float or double to any float type, once.
  llvm::Value* Encode(llvm::Value* value, ElementType type);
  llvm::Value* IntegerToFloat(llvm::Value* value, ElementType from_type, ElementType to_type);
  llvm::Value* FloatToInteger(llvm::Value* value, ElementType to_type);
  llvm::Value* Integer(Opcode opcode, ElementType type, llvm::Value* a, llvm::Value* b);
  llvm::Value* IntegerPower(ElementType type, llvm::Value* base, llvm::Value* exponent);
  Element Complex(Opcode opcode, ElementType type, const Element& a, const Element& b);
  llvm::Value* Compare(Direction direction, bool total_order, ElementType type, const Element& a,
                       const Element& b);
  llvm::Value* ReducePrecision(const Instruction& op, ElementType type, llvm::Value* value);

  LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  bool strict_float_;
  bool inline_complex_;
};

}  // namespace hlov::codegen
