#include "hlov/core/codegen/ir_array.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>

#include <numeric>

namespace hlov::codegen {
namespace {

using llvm::Value;

// Up to this stride, one wide load and a shuffle beat a gather.
constexpr int64_t kMaxShuffledStride = 4;

// A complex element is two accesses. Any other has only a real part.
enum class Part : uint8_t { kReal, kImaginary };

// Lane i is at `first + i * stride`.
struct StridedLanes {
  Affine first;
  int64_t stride = 0;
};

// None if the offset depends on a vector other than the lane numbers, such as a gather's indices.
std::optional<StridedLanes> AsStrided(const Affine& offset) {
  StridedLanes lanes{.first = offset};
  lanes.first.terms.clear();
  for (const Affine::Term& term : offset.terms) {
    if (!term.atom->per_lane) {
      lanes.first.terms.push_back(term);
      continue;
    }
    const bool is_lane_number = term.atom->value == nullptr;
    if (!is_lane_number) return std::nullopt;
    lanes.stride = term.factor;
  }
  return lanes;
}

// An element of fewer than eight bits takes a byte, and so does a pred.
llvm::Type* MemoryType(llvm::IRBuilderBase& builder, ElementType type) {
  return ByteWidth(type) == 1 ? builder.getInt8Ty() : RegisterType(builder, type);
}

// An index past the mask's lanes picks false. LLVM 19 turns a shuffle of the bits themselves, for
// AVX2, into one whose unused lanes are undefined, and then drops the mask from the access.
Value* ShuffleMask(llvm::IRBuilderBase& b, Value* mask, llvm::ArrayRef<int> lanes) {
  Value* words = b.CreateSExt(mask, mask->getType()->getWithNewBitWidth(32));
  return b.CreateIsNeg(
      b.CreateShuffleVector(words, llvm::Constant::getNullValue(words->getType()), lanes));
}

// One load or store. Offsets count in units of the type in memory.
class Access {
 public:
  Access(LoopNest& nest, const IrArray& array, const GuardedIndex& index, Part part)
      : nest_(nest),
        b_(nest.builder()),
        array_(array),
        type_(MemoryType(b_, array.shape.type())),
        align_(type_->getScalarSizeInBits() / 8),
        offset_(
            Linearize(index.coordinates, array.shape.dimensions(), array.shape.minor_to_major())) {
    if (IsComplex(array.shape.type())) offset_ = offset_ * 2 + (part == Part::kImaginary ? 1 : 0);
    Value* guard = index.guard.value;
    if (index.guard.forbids_reads && !(offset_.per_lane() && IsVector(guard))) {
      branch_condition_ = guard;
      guard = nullptr;
    }
    if (offset_.per_lane()) {
      mask_ = And(b_, nest.scopes().mask(), guard);
      strided_ = AsStrided(offset_);
    }
  }

  Value* Load() {
    if (!branch_condition_) return LoadUnconditionally();
    llvm::Type* type = offset_.per_lane() ? VectorType(lanes()) : type_;
    Value* slot = NewStackSlot(b_, type);
    b_.CreateStore(llvm::Constant::getNullValue(type), slot);
    Value* any_lane = branch_condition_;
    if (IsVector(any_lane)) any_lane = b_.CreateOrReduce(any_lane);
    nest_.If(any_lane, [&] { b_.CreateStore(LoadUnconditionally(), slot); });
    return b_.CreateLoad(type, slot);
  }

  void Store(Value* value) {
    if (ByteWidth(array_.shape.type()) == 1) value = b_.CreateZExt(value, TypeLike(value, type_));
    if (!offset_.per_lane()) {
      b_.CreateAlignedStore(value, Address(offset_), align_);
      return;
    }
    if (!IsVector(value)) value = b_.CreateVectorSplat(lanes(), value);
    if (!strided_ || strided_->stride != 1) {
      b_.CreateMaskedScatter(value, Address(offset_), align_, mask_);
    } else if (mask_) {
      b_.CreateMaskedStore(value, Address(strided_->first), align_, mask_);
    } else {
      b_.CreateAlignedStore(value, Address(strided_->first), AlignmentAt(strided_->first));
    }
  }

  // For the real part of complex lanes that are neighbours. Says whether they are.
  bool StoreInterleaved(const IrElement& element) {
    if (!strided_ || strided_->stride != 2) return false;
    Value* like = llvm::PoisonValue::get(VectorType(lanes()));
    Value* both = b_.CreateShuffleVector(SplatLike(b_, element.value, like),
                                         SplatLike(b_, element.imaginary, like),
                                         llvm::createInterleaveMask(lanes(), /*NumVecs=*/2));
    if (mask_) {
      Value* mask = ShuffleMask(b_, mask_, llvm::createReplicatedMask(2, lanes()));
      b_.CreateMaskedStore(both, Address(strided_->first), align_, mask);
    } else {
      b_.CreateAlignedStore(both, Address(strided_->first), align_);
    }
    return true;
  }

 private:
  int lanes() const { return nest_.scopes().lanes(); }
  llvm::Type* VectorType(int width) const { return llvm::FixedVectorType::get(type_, width); }

  Value* Address(const Affine& offset) {
    return b_.CreateGEP(type_, array_.address, nest_.indices().ValueOf(offset));
  }

  llvm::Align AlignmentAt(const Affine& offset) const {
    int64_t elements = offset.constant;
    for (const Affine::Term& term : offset.terms) elements = std::gcd(elements, term.factor);
    const int64_t bytes = elements * static_cast<int64_t>(align_.value());
    return std::max(align_, llvm::Align(std::gcd(array_.alignment, bytes)));
  }

  Value* LoadUnconditionally() {
    if (!offset_.per_lane()) return LoadScalar();
    if (!strided_ && !mask_) {
      if (Value* picked = LoadKnownPattern()) return picked;
    }
    if (!strided_ || std::abs(strided_->stride) > kMaxShuffledStride) return Gather();
    if (strided_->stride != 1) return LoadAndShuffle(*strided_);
    if (mask_ && array_.prefetch_bytes != 0) {
      Value* ahead =
          b_.CreateConstGEP1_64(b_.getInt8Ty(), Address(strided_->first), array_.prefetch_bytes);
      Prefetch(b_, ahead, lanes() * static_cast<int64_t>(align_.value()), CacheLevel::kFirst);
    }
    return LoadContiguous(strided_->first, lanes(), mask_);
  }

  Value* LoadScalar() {
    Value* offset = nest_.indices().ValueOf(offset_);
    if (offset_.guarded) {
      // A scalar load has no mask, and a guard that lets no lane through leaves it unbounded.
      const uint64_t last = array_.shape.byte_size() / align_.value() - 1;
      offset = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, offset, b_.getInt64(last));
    }
    return b_.CreateAlignedLoad(type_, b_.CreateGEP(type_, array_.address, offset), align_);
  }

  Value* Gather() {
    llvm::Type* type = VectorType(lanes());
    return b_.CreateMaskedGather(type, Address(offset_), align_, mask_,
                                 llvm::Constant::getNullValue(type));
  }

  Value* LoadContiguous(const Affine& first, int width, Value* mask) {
    llvm::Type* type = VectorType(width);
    Value* address = Address(first);
    if (!mask) return b_.CreateAlignedLoad(type, address, AlignmentAt(first));
    return b_.CreateMaskedLoad(type, address, align_, mask, llvm::Constant::getNullValue(type));
  }

  // Loads one run of memory that covers all lanes, masked to the lanes' own elements. With four
  // lanes and a stride of -2, they are at 6, 4, 2 and 0 in a run of eight.
  Value* LoadAndShuffle(const StridedLanes& strided) {
    const int width = lanes() * static_cast<int>(std::abs(strided.stride));
    const int64_t run_start = std::min<int64_t>(0, strided.stride * (lanes() - 1));
    const int no_lane = lanes();
    llvm::SmallVector<int> lane_at(width, no_lane);
    llvm::SmallVector<int> position_of(lanes());
    for (int lane = 0; lane < lanes(); ++lane) {
      position_of[lane] = static_cast<int>(lane * strided.stride - run_start);
      lane_at[position_of[lane]] = lane;
    }
    llvm::Type* mask_type = llvm::FixedVectorType::get(b_.getInt1Ty(), lanes());
    Value* active = mask_ ? mask_ : llvm::Constant::getAllOnesValue(mask_type);
    Value* run_mask = ShuffleMask(b_, active, lane_at);
    Value* run = LoadContiguous(strided.first + run_start, width, run_mask);
    return b_.CreateShuffleVector(run, position_of);
  }

  // For lanes at known places in a short run, such as 0, 0, 1, 1 for a broadcast. Otherwise null.
  Value* LoadKnownPattern() {
    Affine first = offset_.constant;
    Affine pattern;
    for (const Affine::Term& term : offset_.terms) {
      const Value* value = term.atom->value;
      if (term.atom->per_lane && value && !llvm::isa<llvm::Constant>(value)) return nullptr;
      Affine& part = term.atom->per_lane ? pattern : first;
      part = part + Affine(term.atom) * term.factor;
    }
    const auto* numbers = llvm::cast<llvm::Constant>(nest_.indices().ValueOf(pattern));
    IntList places;
    for (int lane = 0; lane < lanes(); ++lane)
      places.push_back(numbers->getAggregateElement(lane)->getUniqueInteger().getSExtValue());
    const int64_t lowest = *absl::c_min_element(places);
    const int64_t length = *absl::c_max_element(places) - lowest + 1;
    if (length > kMaxShuffledStride * lanes()) return nullptr;

    const int width = static_cast<int>(llvm::PowerOf2Ceil(length));
    Value* mask = length == width ? nullptr : FirstLanesMask(b_, b_.getInt64(length), width);
    llvm::SmallVector<int> picked;
    for (const int64_t place : places) picked.push_back(static_cast<int>(place - lowest));
    return b_.CreateShuffleVector(LoadContiguous(first + lowest, width, mask), picked);
  }

  LoopNest& nest_;
  llvm::IRBuilderBase& b_;
  const IrArray& array_;
  llvm::Type* type_;
  llvm::Align align_;
  Affine offset_;
  // These two are only for an offset that differs between lanes.
  std::optional<StridedLanes> strided_;
  Value* mask_ = nullptr;
  // A guard that forbids reads and cannot be a mask, so that the load needs a branch around it.
  Value* branch_condition_ = nullptr;
};

}  // namespace

void Prefetch(llvm::IRBuilderBase& b, Value* address, int64_t bytes, CacheLevel level) {
  constexpr int64_t kLineBytes = 64;
  constexpr int kForReading = 0;
  constexpr int kAsData = 1;
  const int locality = level == CacheLevel::kFirst ? 3 : 2;
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes) {
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                      {b.CreateConstGEP1_64(b.getInt8Ty(), address, offset),
                       b.getInt32(kForReading), b.getInt32(locality), b.getInt32(kAsData)});
  }
}

IrElement Load(LoopNest& nest, const IrArray& array, const GuardedIndex& index) {
  llvm::IRBuilderBase& b = nest.builder();
  const ElementType type = array.shape.type();
  IrElement element{.value = Access(nest, array, index, Part::kReal).Load()};
  if (IsComplex(type)) {
    element.imaginary = Access(nest, array, index, Part::kImaginary).Load();
  } else if (IsPred(type)) {
    element.value = b.CreateIsNotNull(element.value);
  } else if (BitWidth(type) < 8) {
    element.value = b.CreateTrunc(element.value, TypeLike(element.value, RegisterType(b, type)));
  }
  return element;
}

void Store(LoopNest& nest, const IrArray& array, const GuardedIndex& index,
           const IrElement& element) {
  Access real(nest, array, index, Part::kReal);
  if (element.imaginary && real.StoreInterleaved(element)) return;
  real.Store(element.value);
  if (element.imaginary) Access(nest, array, index, Part::kImaginary).Store(element.imaginary);
}

}  // namespace hlov::codegen
