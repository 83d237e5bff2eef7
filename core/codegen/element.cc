#include "hlov/core/codegen/element.h"

#include <llvm/IR/IRBuilder.h>

#include <numeric>

#include "hlov/core/base/status.h"

namespace hlov::codegen {
namespace {

// Up to this stride, one wide load and a shuffle beat a gather.
constexpr int64_t kMaxShuffledStride = 4;

// The lanes of one load or store, in units of the type in memory.
class Access {
 public:
  Access(LoopNest& nest, const IrArray& array, const GuardedIndex& index, int part)
      : nest_(nest),
        b_(nest.builder()),
        array_(array),
        type_(ByteWidth(array.shape.type()) == 1 ? b_.getInt8Ty()
                                                 : RegisterType(b_, array.shape.type())),
        align_(type_->getScalarSizeInBits() / 8),
        offset_(nest.Linearize(index.coordinates, array.shape.dimensions(),
                               array.shape.minor_to_major())) {
    if (IsComplex(array.shape.type())) offset_ = offset_ * 2 + part;
    llvm::Value* guard = index.guard.value;
    if (index.guard.forbids_reads && !(offset_.per_lane() && guard->getType()->isVectorTy()))
      needed_ = std::exchange(guard, nullptr);
    if (!offset_.per_lane()) return;
    mask_ = nest.And(nest.mask(), guard);
    first_ = offset_;
    first_.terms.clear();
    for (const Affine::Term& term : offset_.terms) {
      if (!term.atom->per_lane) {
        first_.terms.push_back(term);
      } else if (term.atom->value) {
        irregular_ = true;
      } else {
        stride_ = term.factor;
      }
    }
  }

  llvm::Value* Load() {
    if (!needed_) return LoadLanes();
    llvm::Type* type =
        offset_.per_lane() ? llvm::FixedVectorType::get(type_, nest_.lanes()) : type_;
    llvm::Value* loaded = nest_.NewVariable(type);
    b_.CreateStore(llvm::Constant::getNullValue(type), loaded);
    nest_.If(needed_->getType()->isVectorTy() ? b_.CreateOrReduce(needed_) : needed_,
             [&] { b_.CreateStore(LoadLanes(), loaded); });
    return b_.CreateLoad(type, loaded);
  }

  void Store(llvm::Value* value) {
    if (ByteWidth(array_.shape.type()) == 1)
      value = b_.CreateZExt(value, value->getType()->getWithNewBitWidth(8));
    if (!offset_.per_lane()) {
      b_.CreateAlignedStore(value, Address(offset_), align_);
      return;
    }
    if (!value->getType()->isVectorTy()) value = b_.CreateVectorSplat(nest_.lanes(), value);
    if (irregular_ || stride_ != 1) {
      b_.CreateMaskedScatter(value, Address(offset_), align_, mask_);
    } else if (mask_) {
      b_.CreateMaskedStore(value, Address(first_), align_, mask_);
    } else {
      b_.CreateAlignedStore(value, Address(first_), AlignmentAt(first_));
    }
  }

 private:
  llvm::Value* LoadLanes() {
    if (!offset_.per_lane()) return b_.CreateAlignedLoad(type_, SafeAddress(), align_);
    const int lanes = nest_.lanes();
    if (irregular_ || std::abs(stride_) > kMaxShuffledStride) {
      llvm::Type* type = llvm::FixedVectorType::get(type_, lanes);
      return b_.CreateMaskedGather(type, Address(offset_), align_, mask_,
                                   llvm::Constant::getNullValue(type));
    }
    // One run of memory that covers all lanes, of which only the lanes' own elements are read.
    const int width = lanes * static_cast<int>(std::abs(stride_));
    const int64_t start = std::min<int64_t>(0, stride_ * (lanes - 1));
    llvm::SmallVector<int> places;
    llvm::SmallVector<int> lane_at(width, lanes);
    for (int lane = 0; lane < lanes; ++lane)
      lane_at[places.emplace_back(lane * stride_ - start)] = lane;
    llvm::Value* mask = mask_;
    if (stride_ != 1) {
      llvm::Type* flags = llvm::FixedVectorType::get(b_.getInt1Ty(), lanes);
      mask = b_.CreateShuffleVector(mask ? mask : llvm::Constant::getAllOnesValue(flags),
                                    llvm::Constant::getNullValue(flags), lane_at);
    }
    llvm::Type* type = llvm::FixedVectorType::get(type_, width);
    llvm::Value* address = Address(first_ + start);
    llvm::Value* run = mask ? static_cast<llvm::Value*>(b_.CreateMaskedLoad(
                                  type, address, align_, mask, llvm::Constant::getNullValue(type)))
                            : b_.CreateAlignedLoad(type, address, AlignmentAt(first_ + start));
    return stride_ == 1 ? run : b_.CreateShuffleVector(run, places);
  }

  llvm::Value* Address(const Affine& offset) {
    return b_.CreateGEP(type_, array_.address, nest_.ValueOf(offset));
  }

  llvm::Align AlignmentAt(const Affine& offset) const {
    int64_t elements = offset.constant;
    for (const Affine::Term& term : offset.terms) elements = std::gcd(elements, term.factor);
    return std::max(align_, llvm::Align(std::gcd(array_.alignment,
                                                 elements * static_cast<int64_t>(align_.value()))));
  }

  // A scalar load has no mask, and a guard that lets no lane through leaves its offset unbounded.
  llvm::Value* SafeAddress() {
    if (!offset_.guarded) return Address(offset_);
    const uint64_t last = array_.shape.byte_size() / align_.value() - 1;
    return b_.CreateGEP(
        type_, array_.address,
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, nest_.ValueOf(offset_), b_.getInt64(last)));
  }

  LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  const IrArray& array_;
  llvm::Type* type_;
  llvm::Align align_;
  Affine offset_;
  // Unless the lanes are irregular, lane i is at `first_ + i * stride_`.
  Affine first_;
  int64_t stride_ = 0;
  bool irregular_ = false;
  llvm::Value* mask_ = nullptr;
  // A condition for the whole load, where a mask cannot stand for it.
  llvm::Value* needed_ = nullptr;
};

}  // namespace

llvm::Type* RegisterType(llvm::IRBuilderBase& builder, ElementType type) {
  switch (ComponentType(type)) {
    case ElementType::kPred: return builder.getInt1Ty();
    case ElementType::kF32: return builder.getFloatTy();
    case ElementType::kF64: return builder.getDoubleTy();
    default: return builder.getIntNTy(BitWidth(type));
  }
}

IrElement ConstantElement(llvm::IRBuilderBase& builder, const Literal& literal, int64_t i) {
  const ElementType type = ComponentType(literal.type());
  const Literal parts =
      literal.ScalarAt(i).Reinterpreted(Shape::Array(type, {IsComplex(literal.type()) ? 2 : 1}));
  const auto part = [&](int64_t which) {
    return builder.CreateBitCast(
        builder.getIntN(IsPred(type) ? 1 : BitWidth(type), parts.Bits(which)),
        RegisterType(builder, type));
  };
  return {part(0), parts.size() == 2 ? part(1) : nullptr};
}

IrElement Select(LoopNest& nest, llvm::Value* condition, const IrElement& if_true,
                 const IrElement& if_false) {
  if (!condition) return if_true;
  const auto select = [&](llvm::Value* a, llvm::Value* b) {
    a = nest.Widen(nest.Widen(a, b), condition);
    return nest.builder().CreateSelect(condition, a, nest.Widen(b, a));
  };
  return {select(if_true.value, if_false.value),
          if_true.imaginary ? select(if_true.imaginary, if_false.imaginary) : nullptr};
}

IrElement Load(LoopNest& nest, const IrArray& array, const GuardedIndex& index) {
  IrElement element{Access(nest, array, index, 0).Load()};
  if (IsComplex(array.shape.type())) element.imaginary = Access(nest, array, index, 1).Load();
  if (IsPred(array.shape.type())) element.value = nest.builder().CreateIsNotNull(element.value);
  if (const int bits = BitWidth(array.shape.type()); bits < 8)
    element.value = nest.builder().CreateTrunc(element.value,
                                               element.value->getType()->getWithNewBitWidth(bits));
  return element;
}

void Store(LoopNest& nest, const IrArray& array, const GuardedIndex& index,
           const IrElement& element) {
  Access(nest, array, index, 0).Store(element.value);
  if (element.imaginary) Access(nest, array, index, 1).Store(element.imaginary);
}

ElementVariable::ElementVariable(LoopNest& nest, ElementType type, int lanes)
    : nest_(&nest), type_(RegisterType(nest.builder(), type)) {
  if (lanes > 1) type_ = llvm::FixedVectorType::get(type_, lanes);
  addresses_ = {nest.NewVariable(type_), IsComplex(type) ? nest.NewVariable(type_) : nullptr};
}

IrElement ElementVariable::Get() const {
  const auto get = [&](llvm::Value* address) {
    return address ? nest_->builder().CreateLoad(type_, address) : nullptr;
  };
  return {get(addresses_.value), get(addresses_.imaginary)};
}

void ElementVariable::Set(const IrElement& element) const {
  nest_->builder().CreateStore(nest_->Widen(element.value, llvm::PoisonValue::get(type_)),
                               addresses_.value);
  if (addresses_.imaginary) nest_->builder().CreateStore(element.imaginary, addresses_.imaginary);
}

}  // namespace hlov::codegen
