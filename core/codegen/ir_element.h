// Elements of arrays as LLVM values.
#pragma once

#include <absl/container/inlined_vector.h>

#include "hlov/core/codegen/lanes.h"
#include "hlov/core/ir/literal.h"

namespace hlov::codegen {

// One element, or one for each lane. A pred is an i1, and a float narrower than f32 is its bits in
// an integer. One part of a complex number may be a scalar beside a vector.
struct IrElement {
  llvm::Value* value = nullptr;
  // Null unless it is complex.
  llvm::Value* imaginary = nullptr;
};
// One for each array of a variadic op, or for each parameter of a computation.
using IrElements = absl::InlinedVector<IrElement, 2>;

IrElements Concatenated(IrElements first, const IrElements& second);

// The register type of an element, or of one part of a complex one.
llvm::Type* RegisterType(llvm::IRBuilderBase& builder, ElementType type);
// The first element of the literal.
IrElement ConstantElement(llvm::IRBuilderBase& builder, const Literal& literal);

// Makes every part of both a vector, if any is one.
void SplatAlike(llvm::IRBuilderBase& builder, IrElement& x, IrElement& y);

// A null condition is true.
IrElement Select(llvm::IRBuilderBase& builder, llvm::Value* condition, const IrElement& if_true,
                 const IrElement& if_false);

// An alloca in the entry block of the current function, which LLVM's SROA turns into registers.
llvm::Value* NewStackSlot(llvm::IRBuilderBase& builder, llvm::Type* type);

// Carries an element from one iteration of a loop to the next. It becomes a phi.
class ElementVariable {
 public:
  ElementVariable(llvm::IRBuilderBase& builder, ElementType type, int lanes = 1);

  IrElement Get() const;
  // A scalar goes to all lanes.
  void Set(const IrElement& element) const;

 private:
  llvm::IRBuilderBase* builder_;
  llvm::Type* type_;
  llvm::Value* slot_ = nullptr;
  llvm::Value* imaginary_slot_ = nullptr;
};

// One variable for each array of a fold.
class Accumulators {
 public:
  Accumulators(llvm::IRBuilderBase& builder, absl::Span<const ElementType> types, int lanes = 1);

  size_t size() const { return variables_.size(); }
  const ElementVariable& operator[](size_t array) const { return variables_[array]; }
  IrElements Get() const;
  void Set(const IrElements& elements) const;

 private:
  absl::InlinedVector<ElementVariable, 2> variables_;
};

}  // namespace hlov::codegen
