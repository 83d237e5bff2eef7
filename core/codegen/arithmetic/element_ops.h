// Elementwise ops on elements of any type. Any operand may be a scalar beside vectors.
//
// An op with attributes or mixed types is done here. The others are passed on by type, to
// integer_math.h, float_math.h or complex_math.h, each of which names every elementwise op.
#pragma once

#include "hlov/core/codegen/ir_element.h"
#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/kernel/emit_options.h"

namespace hlov::codegen {

// A signed integer whose order is the total order of the floats.
llvm::Value* TotalOrderKey(llvm::IRBuilderBase& builder, llvm::Value* value, ElementType type);

class ElementOps {
 public:
  ElementOps(LoopNest& nest, const EmitOptions& options)
      : nest_(nest), b_(nest.builder()), options_(options) {}

  IrElement Elementwise(const Instruction& op, const IrElements& operands);
  // A unary or binary op that has no attributes. Unary ones ignore `y`.
  IrElement Arithmetic(Opcode opcode, ElementType type, const IrElement& x, const IrElement& y);
  // For the arrays of a variadic sum, each with its own type.
  IrElements AddEach(absl::Span<const ElementType> types, const IrElements& x, const IrElements& y);

 private:
  llvm::Value* RealArithmetic(Opcode opcode, ElementType type, llvm::Value* x, llvm::Value* y);
  IrElement ComplexArithmetic(Opcode opcode, ElementType type, const IrElement& x,
                              const IrElement& y);

  LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  EmitOptions options_;
};

}  // namespace hlov::codegen
