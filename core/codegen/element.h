// Elements in registers, and moving them to and from memory.
#pragma once

#include "hlov/core/codegen/loop_nest.h"
#include "hlov/core/ir/literal.h"

namespace hlov::codegen {

// One element, or one for each lane. A pred is an i1, and a float narrower than f32 is its bits in
// an integer. Complex numbers are never in vectors.
struct Element {
  llvm::Value* value = nullptr;
  llvm::Value* imaginary = nullptr;
};
using Elements = absl::InlinedVector<Element, 2>;

struct ArrayRef {
  llvm::Value* address = nullptr;
  Shape shape;
  // Of the address, if more is known than that elements are aligned.
  int64_t alignment = 1;
};

// The register type of an element, or of one part of a complex one.
llvm::Type* RegisterType(llvm::IRBuilderBase& builder, ElementType type);
Element ConstantElement(llvm::IRBuilderBase& builder, const Literal& literal, int64_t i);

// `condition` may be null, for true.
Element Select(LoopNest& nest, llvm::Value* condition, const Element& if_true,
               const Element& if_false);

// Both touch only the lanes that are in use.
Element Load(LoopNest& nest, const ArrayRef& array, const Index& index);
void Store(LoopNest& nest, const ArrayRef& array, const Index& index, const Element& element);

// Holds an element across the iterations of a loop.
class Variable {
 public:
  Variable(LoopNest& nest, ElementType type, int lanes);

  Element Get() const;
  void Set(const Element& element) const;

 private:
  LoopNest* nest_;
  llvm::Type* type_;
  Element addresses_;
};

}  // namespace hlov::codegen
