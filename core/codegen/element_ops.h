// Arithmetic on elements. Any operand may be a scalar beside vectors.
#pragma once

#include "hlov/core/codegen/element.h"
#include "hlov/core/ir/op_views.h"

namespace hlov::codegen {

struct EmitOptions {
  // No FMA, no approximations, and float sums in the interpreter's order.
  bool strict_float = false;
  // How many f32 fit in a vector register. With 1, nothing is vectorized.
  int vector_lanes = 1;
  // Complex functions are written out in real ones, since a GPU cannot call the runtime.
  bool inline_complex = false;
  // The widest vectors that glibc's libmvec may be called with, or zero.
  int math_vector_bytes = 0;
};

class ElementOps {
 public:
  ElementOps(LoopNest& nest, const EmitOptions& options);

  IrElement Elementwise(const Instruction& op, IrElements operands);
  // A unary or binary op that has no attributes. Unary ones ignore `b`.
  IrElement Arithmetic(Opcode opcode, ElementType type, IrElement a, IrElement b);
  IrElement Convert(const IrElement& from, ElementType from_type, ElementType to_type);
  // For the arrays of a variadic fold, each with its own type.
  IrElements AddEach(absl::Span<const ElementType> types, const IrElements& a, const IrElements& b);
  IrElements ConvertEach(const IrElements& from, absl::Span<const ElementType> from_types,
                         absl::Span<const ElementType> to_types);

  // As an integer of the type's width, and back.
  llvm::Value* ToBits(const IrElement& element, ElementType type);
  IrElement FromBits(llvm::Value* bits, ElementType type);

 private:
  // As a float or double.
  llvm::Value* Decode(llvm::Value* value, ElementType type);
  // Rounds a float or double to any float type, once.
  llvm::Value* Encode(llvm::Value* value, ElementType type);
  llvm::Value* IntegerToFloat(llvm::Value* value, ElementType from_type, ElementType to_type);
  llvm::Value* FloatToInteger(llvm::Value* value, ElementType to_type);
  llvm::Value* Integer(Opcode opcode, ElementType type, llvm::Value* a, llvm::Value* b);
  llvm::Value* IntegerPower(ElementType type, llvm::Value* base, llvm::Value* exponent);
  IrElement Complex(Opcode opcode, ElementType type, const IrElement& a, const IrElement& b);
  llvm::Value* Compare(Direction direction, bool total_order, ElementType type, const IrElement& a,
                       const IrElement& b);
  llvm::Value* ReducePrecision(const Instruction& op, ElementType type, llvm::Value* value);

  LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  EmitOptions options_;
};

}  // namespace hlov::codegen
