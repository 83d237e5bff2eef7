#include "hlov/core/codegen/ir_element.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::codegen {

IrElements Concatenated(IrElements first, const IrElements& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

llvm::Type* RegisterType(llvm::IRBuilderBase& builder, ElementType type) {
  const ElementType part = ComponentType(type);
  if (part == ElementType::kPred) return builder.getInt1Ty();
  if (part == ElementType::kF32) return builder.getFloatTy();
  if (part == ElementType::kF64) return builder.getDoubleTy();
  return builder.getIntNTy(BitWidth(part));
}

IrElement ConstantElement(llvm::IRBuilderBase& builder, const Literal& literal) {
  const bool is_complex = IsComplex(literal.type());
  const ElementType part_type = ComponentType(literal.type());
  const Literal parts =
      literal.ScalarAt(0).Reinterpreted(Shape::Array(part_type, {is_complex ? 2 : 1}));
  llvm::Type* type = RegisterType(builder, part_type);
  const auto part = [&](int64_t i) {
    return builder.CreateBitCast(builder.getIntN(type->getScalarSizeInBits(), parts.Bits(i)), type);
  };
  return {.value = part(0), .imaginary = is_complex ? part(1) : nullptr};
}

void SplatAlike(llvm::IRBuilderBase& builder, IrElement& x, IrElement& y) {
  llvm::Value** const parts[] = {&x.value, &x.imaginary, &y.value, &y.imaginary};
  const llvm::Value* widest = x.value;
  for (llvm::Value** part : parts) {
    if (*part && IsVector(*part)) widest = *part;
  }
  for (llvm::Value** part : parts) {
    if (*part) *part = SplatLike(builder, *part, widest);
  }
}

IrElement Select(llvm::IRBuilderBase& builder, llvm::Value* condition, const IrElement& if_true,
                 const IrElement& if_false) {
  if (!condition) return if_true;
  const auto select = [&](llvm::Value* yes, llvm::Value* no) {
    yes = SplatLike(builder, yes, no);
    yes = SplatLike(builder, yes, condition);
    no = SplatLike(builder, no, yes);
    return builder.CreateSelect(condition, yes, no);
  };
  IrElement selected{.value = select(if_true.value, if_false.value)};
  if (if_true.imaginary) selected.imaginary = select(if_true.imaginary, if_false.imaginary);
  return selected;
}

llvm::Value* NewStackSlot(llvm::IRBuilderBase& builder, llvm::Type* type) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

ElementVariable::ElementVariable(llvm::IRBuilderBase& builder, ElementType type, int lanes)
    : builder_(&builder), type_(RegisterType(builder, type)) {
  if (lanes > 1) type_ = llvm::FixedVectorType::get(type_, lanes);
  slot_ = NewStackSlot(builder, type_);
  if (IsComplex(type)) imaginary_slot_ = NewStackSlot(builder, type_);
}

IrElement ElementVariable::Get() const {
  IrElement element{.value = builder_->CreateLoad(type_, slot_)};
  if (imaginary_slot_) element.imaginary = builder_->CreateLoad(type_, imaginary_slot_);
  return element;
}

void ElementVariable::Set(const IrElement& element) const {
  const llvm::Value* like = llvm::PoisonValue::get(type_);
  builder_->CreateStore(SplatLike(*builder_, element.value, like), slot_);
  if (imaginary_slot_)
    builder_->CreateStore(SplatLike(*builder_, element.imaginary, like), imaginary_slot_);
}

Accumulators::Accumulators(llvm::IRBuilderBase& builder, absl::Span<const ElementType> types,
                           int lanes) {
  for (const ElementType type : types) variables_.emplace_back(builder, type, lanes);
}

IrElements Accumulators::Get() const {
  IrElements elements;
  for (const ElementVariable& variable : variables_) elements.push_back(variable.Get());
  return elements;
}

void Accumulators::Set(const IrElements& elements) const {
  for (size_t i = 0; i < variables_.size(); ++i) variables_[i].Set(elements[i]);
}

}  // namespace hlov::codegen
