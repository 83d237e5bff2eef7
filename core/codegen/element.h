// Elements in registers, and moving them to and from memory.
#pragma once

#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/ir/literal.h"

namespace hlov::codegen {

// One element, or one for each lane. A pred is an i1, and a float narrower than f32 is its bits in
// an integer. Complex numbers are never in vectors.
struct IrElement {
  llvm::Value* value = nullptr;
  llvm::Value* imaginary = nullptr;
};
using IrElements = absl::InlinedVector<IrElement, 2>;

struct IrArray {
  llvm::Value* address = nullptr;
  Shape shape;
  // Of the address, if more is known than that elements are aligned.
  int64_t alignment = 1;
};

// The register type of an element, or of one part of a complex one.
llvm::Type* RegisterType(llvm::IRBuilderBase& builder, ElementType type);
IrElement ConstantElement(llvm::IRBuilderBase& builder, const Literal& literal, int64_t i);

// `condition` may be null, for true.
IrElement Select(LoopNest& nest, llvm::Value* condition, const IrElement& if_true,
                 const IrElement& if_false);

// Both touch only the lanes that are in use.
IrElement Load(LoopNest& nest, const IrArray& array, const GuardedIndex& index);
void Store(LoopNest& nest, const IrArray& array, const GuardedIndex& index,
           const IrElement& element);

// Holds an element across the iterations of a loop.
class ElementVariable {
 public:
  ElementVariable(LoopNest& nest, ElementType type, int lanes);

  IrElement Get() const;
  void Set(const IrElement& element) const;

 private:
  LoopNest* nest_;
  llvm::Type* type_;
  IrElement addresses_;
};

}  // namespace hlov::codegen
