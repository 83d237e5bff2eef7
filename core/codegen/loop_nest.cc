#include "hlov/core/codegen/loop_nest.h"

#include <llvm/IR/IRBuilder.h>

#include <utility>

#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {

llvm::BasicBlock* LoopNest::NewBlock() {
  return llvm::BasicBlock::Create(builder_.getContext(), "",
                                  builder_.GetInsertBlock()->getParent());
}

void LoopNest::If(llvm::Value* condition, absl::FunctionRef<void()> emit) {
  if (!condition) {
    emit();
    return;
  }
  llvm::BasicBlock* taken = NewBlock();
  llvm::BasicBlock* before = scopes_.EmitInner(taken, emit);
  llvm::BasicBlock* after = NewBlock();
  builder_.CreateBr(after);
  builder_.SetInsertPoint(before);
  builder_.CreateCondBr(condition, taken, after);
  builder_.SetInsertPoint(after);
}

void LoopNest::For(int64_t count, Body emit) {
  if (count > 0) ForRange(builder_.getInt64(0), builder_.getInt64(count), count, emit);
}

// The range is not empty, so the test is at the bottom.
void LoopNest::ForRange(llvm::Value* begin, llvm::Value* end, int64_t limit, Body emit) {
  if (limit == 1) {
    emit(0);
    return;
  }
  llvm::BasicBlock* header = NewBlock();
  llvm::PHINode* induction = nullptr;
  const double earlier_trips = std::exchange(trips_, 0);
  llvm::BasicBlock* preheader = scopes_.EmitInner(header, [&] {
    induction = builder_.CreatePHI(builder_.getInt64Ty(), /*NumReservedValues=*/2);
    emit(indices_.FromValue(induction, limit - 1));
  });
  trips_ = earlier_trips + static_cast<double>(limit) * std::max(trips_, 1.0);
  llvm::BasicBlock* latch = builder_.GetInsertBlock();
  llvm::BasicBlock* exit = NewBlock();
  llvm::Value* next = builder_.CreateNSWAdd(induction, builder_.getInt64(1));
  induction->addIncoming(begin, preheader);
  induction->addIncoming(next, latch);
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), header, exit);
  builder_.SetInsertPoint(preheader);
  builder_.CreateBr(header);
  builder_.SetInsertPoint(exit);
}

void LoopNest::InLanes(const Affine& vector, int lanes, int64_t size, Body emit) {
  if (lanes == 1) {
    emit(vector);
    return;
  }
  const int64_t full_vectors = size / lanes;
  const bool has_both_kinds = full_vectors > 0 && size % lanes != 0 && !vector.is_constant();
  if (tails_ == TailStrategy::kMaskEveryVector || !has_both_kinds) {
    // The lanes need a scope of their own, out of which uniform values are hoisted as scalars.
    If(builder_.getTrue(), [&] { EmitVector(vector, lanes, size, emit); });
    return;
  }
  llvm::Value* is_full =
      builder_.CreateICmpULT(indices_.ValueOf(vector), builder_.getInt64(full_vectors));
  If(is_full, [&] { EmitVector(vector, lanes, full_vectors * lanes, emit); });
  // `vector` stays symbolic, or the coordinate in a tail of one element would fold to a constant
  // and cease to be per lane.
  If(builder_.CreateNot(is_full), [&] { EmitVector(vector, lanes, size, emit); });
}

void LoopNest::EmitVector(const Affine& vector, int lanes, int64_t size, Body emit) {
  const Affine first = vector * lanes;
  llvm::Value* mask = nullptr;
  if (size % lanes != 0) {
    const Affine remaining = size - first;
    llvm::Value* active = builder_.CreateBinaryIntrinsic(
        llvm::Intrinsic::umin, indices_.ValueOf(remaining), builder_.getInt64(lanes));
    if (remaining.is_constant()) active = builder_.getInt64(remaining.constant);
    mask = FirstLanesMask(builder_, active, lanes);
  }
  scopes_.SetLanes(lanes, mask);
  const Affine lane = indices_.LaneNumber(std::min<int64_t>(lanes, size) - 1);
  emit((first + lane).Within(0, size - 1));
}

void LoopNest::ForEach(IntSpan sizes, const LoopOrder& order, IndexedBody emit) {
  ForEach(sizes, order, Coordinates(sizes.size()), emit);
}

void LoopNest::ForEach(IntSpan sizes, const LoopOrder& order, Coordinates base, IndexedBody emit) {
  if (Contains(Pick(sizes, order.dimensions), 0)) return;
  EmitLoops(sizes, order, /*level=*/0, base, emit);
}

void LoopNest::EmitLoops(IntSpan sizes, const LoopOrder& order, size_t level,
                         Coordinates& coordinates, IndexedBody emit) {
  if (level == order.dimensions.size()) {
    emit(coordinates);
    return;
  }
  const int64_t dimension = order.dimensions[level];
  const bool is_innermost = level + 1 == order.dimensions.size();
  const int lanes = is_innermost ? order.lanes : 1;
  const auto emit_trip = [&](const Affine& trip) {
    InLanes(trip, lanes, sizes[dimension], [&](const Affine& coordinate) {
      coordinates[dimension] = coordinate;
      EmitLoops(sizes, order, level + 1, coordinates, emit);
    });
  };
  const int64_t trips = CeilDiv(sizes[dimension], lanes);
  if (order.unroll) {
    for (int64_t trip = 0; trip < trips; ++trip) emit_trip(trip);
  } else {
    For(trips, emit_trip);
  }
}

}  // namespace hlov::codegen
