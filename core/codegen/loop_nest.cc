#include "hlov/core/codegen/loop_nest.h"

#include <llvm/IR/IRBuilder.h>

namespace hlov::codegen {

int GuardedIndex::depth() const {
  int depth = guard.depth;
  for (const Affine& coordinate : coordinates) depth = std::max(depth, coordinate.depth());
  return depth;
}

GuardedIndex GuardedIndex::With(Coordinates others) const {
  const bool guarded = absl::c_any_of(others, [](const Affine& each) { return each.guarded; });
  return {std::move(others), guarded || guard.forbids_reads ? guard : Guard{}};
}

LoopNest::LoopNest(llvm::IRBuilderBase& builder) : builder_(builder) {
  scopes_.push_back({0, nullptr, 1, nullptr});
}

llvm::BasicBlock* LoopNest::NewBlock() {
  return llvm::BasicBlock::Create(builder_.getContext(), "",
                                  builder_.GetInsertBlock()->getParent());
}

llvm::BasicBlock* LoopNest::Enter(llvm::BasicBlock* first, absl::FunctionRef<void()> emit) {
  scopes_.back().end = builder_.GetInsertBlock();
  scopes_.push_back({scopes_made_++, nullptr, lanes(), mask()});
  builder_.SetInsertPoint(first);
  emit();
  scopes_.pop_back();
  return scopes_.back().end;
}

void LoopNest::At(int depth, absl::FunctionRef<void()> emit) {
  if (depth >= this->depth()) return emit();
  llvm::BasicBlock* resume = builder_.GetInsertBlock();
  std::vector<Scope> inner(std::make_move_iterator(scopes_.begin() + depth + 1),
                           std::make_move_iterator(scopes_.end()));
  scopes_.resize(depth + 1);
  builder_.SetInsertPoint(scopes_.back().end);
  emit();
  scopes_.back().end = builder_.GetInsertBlock();
  absl::c_move(inner, std::back_inserter(scopes_));
  builder_.SetInsertPoint(resume);
}

void LoopNest::If(llvm::Value* condition, absl::FunctionRef<void()> emit) {
  if (!condition) return emit();
  llvm::BasicBlock* taken = NewBlock();
  llvm::BasicBlock* before = Enter(taken, emit);
  llvm::BasicBlock* after = NewBlock();
  builder_.CreateBr(after);
  builder_.SetInsertPoint(before);
  builder_.CreateCondBr(condition, taken, after);
  builder_.SetInsertPoint(after);
}

void LoopNest::For(llvm::Value* begin, llvm::Value* end, int64_t limit,
                   absl::FunctionRef<void(const Affine&)> emit) {
  if (limit == 1) return emit(0);
  llvm::BasicBlock* top = NewBlock();
  llvm::PHINode* counter = nullptr;
  llvm::BasicBlock* before = Enter(top, [&] {
    counter = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    emit(Opaque(counter, limit - 1, depth()));
  });
  llvm::BasicBlock* after = NewBlock();
  llvm::Value* next = builder_.CreateNSWAdd(counter, builder_.getInt64(1));
  counter->addIncoming(begin, before);
  counter->addIncoming(next, builder_.GetInsertBlock());
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), top, after);
  builder_.SetInsertPoint(before);
  builder_.CreateBr(top);
  builder_.SetInsertPoint(after);
}

llvm::Value* LoopNest::LaneNumbers(llvm::Type* type) {
  llvm::SmallVector<llvm::Constant*> numbers;
  for (int lane = 0; lane < lanes(); ++lane) numbers.push_back(llvm::ConstantInt::get(type, lane));
  return llvm::ConstantVector::get(numbers);
}

void LoopNest::InLanes(const Affine& block, int lanes, int64_t size,
                       absl::FunctionRef<void(const Affine&)> emit) {
  if (lanes == 1) return emit(block);
  const bool has_tail = size % lanes != 0;
  if (!has_tail || !separates_tails_ || size < lanes || block.is_constant())
    return InLanesIf(builder_.getTrue(), block, lanes, size, has_tail, emit);
  llvm::Value* full = builder_.CreateICmpULT(ValueOf(block), builder_.getInt64(size / lanes));
  InLanesIf(full, block, lanes, size / lanes * lanes, /*masked=*/false, emit);
  // The block stays symbolic, or the coordinate in a tail of one element would cease to be per
  // lane.
  InLanesIf(builder_.CreateNot(full), block, lanes, size, /*masked=*/true, emit);
}

void LoopNest::InLanesIf(llvm::Value* condition, const Affine& block, int lanes, int64_t size,
                         bool masked, absl::FunctionRef<void(const Affine&)> emit) {
  If(condition, [&] {
    scopes_.back().lanes = lanes;
    if (masked) {
      llvm::Value* left = builder_.CreateBinaryIntrinsic(
          llvm::Intrinsic::umin, ValueOf(size - block * lanes), builder_.getInt64(lanes));
      if (block.is_constant()) left = builder_.getInt64(size - block.constant * lanes);
      scopes_.back().mask = builder_.CreateICmpULT(
          LaneNumbers(builder_.getInt32Ty()),
          builder_.CreateVectorSplat(lanes, builder_.CreateTrunc(left, builder_.getInt32Ty())));
    }
    const Atom& lane =
        atoms_.emplace_back(Atom{static_cast<int>(atoms_.size()), nullptr,
                                 std::min<int64_t>(lanes, size) - 1, depth(), /*per_lane=*/true});
    emit((block * lanes + Affine(&lane)).Within(0, size - 1));
  });
}

void LoopNest::ForEach(IntSpan sizes, const LoopOrder& order, Coordinates coordinates,
                       absl::FunctionRef<void(const Coordinates&)> emit) {
  if (Contains(Pick(sizes, order.dimensions), 0)) return;
  if (order.dimensions.empty()) return emit(coordinates);
  const int64_t dimension = order.dimensions[0];
  LoopOrder rest = order;
  rest.dimensions.erase(rest.dimensions.begin());
  const int width = rest.dimensions.empty() ? order.lanes : 1;
  const auto run_block = [&](const Affine& block) {
    InLanes(block, width, sizes[dimension], [&](const Affine& coordinate) {
      coordinates[dimension] = coordinate;
      ForEach(sizes, rest, coordinates, emit);
    });
  };
  const int64_t blocks = CeilDiv(sizes[dimension], width);
  if (!order.unroll) return For(builder_.getInt64(0), builder_.getInt64(blocks), blocks, run_block);
  for (int64_t block = 0; block < blocks; ++block) run_block(block);
}

llvm::Value* LoopNest::NewVariable(llvm::Type* type) {
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

Affine LoopNest::Opaque(llvm::Value* value, int64_t max, int depth) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value))
    return constant->getSExtValue();
  if (max == 0) return 0;
  return Affine(&atoms_.emplace_back(
      Atom{static_cast<int>(atoms_.size()), value, max, depth, value->getType()->isVectorTy()}));
}

llvm::Value* LoopNest::Widen(llvm::Value* value, llvm::Value* like) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(like->getType());
  return !vector || value->getType()->isVectorTy()
             ? value
             : builder_.CreateVectorSplat(vector->getNumElements(), value);
}

llvm::Value* LoopNest::And(llvm::Value* a, llvm::Value* b) {
  if (!a || !b) return a ? a : b;
  llvm::Value* wide = Widen(a, b);
  return builder_.CreateAnd(wide, Widen(b, a));
}

llvm::Value* LoopNest::ValueOf(const Affine& sum) {
  auto terms = sum.terms;
  // Outer and uniform terms first, so that their partial sums are loop invariants and scalars.
  absl::c_stable_sort(terms, [](const Affine::Term& a, const Affine::Term& b) {
    return std::pair(a.atom->per_lane, a.atom->depth) < std::pair(b.atom->per_lane, b.atom->depth);
  });
  llvm::Value* total =
      sum.constant == 0 && !terms.empty() ? nullptr : builder_.getInt64(sum.constant);
  for (const auto& [atom, factor] : terms) {
    llvm::Value* term = atom->value ? atom->value : LaneNumbers(builder_.getInt64Ty());
    if (factor != 1)
      term = builder_.CreateMul(term, llvm::ConstantInt::getSigned(term->getType(), factor));
    total = total ? builder_.CreateAdd(Widen(total, term), term) : term;
  }
  return total;
}

Affine LoopNest::Derived(const Affine& sum, int64_t key, int64_t max,
                         absl::FunctionRef<llvm::Value*(llvm::Value*)> make) {
  const int home = sum.depth();
  if (const auto known = scopes_[home].atoms.find({sum, key});
      known != scopes_[home].atoms.end() && known->second.max >= max) {
    return known->second;
  }
  Affine result;
  At(home, [&] { result = Opaque(make(ValueOf(sum)), max, home); });
  return scopes_[home].atoms[{sum, key}] = result;
}

Affine LoopNest::Divide(const Affine& sum, int64_t divisor) {
  if (divisor == 1) return sum;
  const PartialQuotient partial = DivideSymbolically(sum, divisor);
  if (partial.rest_of_divisor == 1) return partial.quotient;
  Affine quotient = Derived(
      partial.quotient, partial.rest_of_divisor, sum.max / divisor, [&](llvm::Value* value) {
        // Vectors of 64-bit numbers have no quick way to divide.
        llvm::Type* type = value->getType();
        if (type->isVectorTy() && sum.max <= std::numeric_limits<int32_t>::max()) {
          value = builder_.CreateTrunc(value, type->getWithNewBitWidth(32));
        }
        return builder_.CreateZExt(
            builder_.CreateUDiv(value,
                                llvm::ConstantInt::get(value->getType(), partial.rest_of_divisor)),
            type);
      });
  quotient.guarded = sum.guarded;
  return quotient.Within(sum.min / divisor, sum.max / divisor);
}

Affine LoopNest::Linearize(const Coordinates& coordinates, IntSpan sizes, IntSpan order) {
  Affine offset;
  int64_t stride = 1;
  for (const int64_t dimension : order) {
    offset = offset + coordinates[dimension] * stride;
    stride *= sizes[dimension];
  }
  return offset.Within(0, stride - 1);
}

Coordinates LoopNest::Delinearize(Affine offset, IntSpan sizes, IntSpan order) {
  Coordinates coordinates(sizes.size());
  for (const int64_t dimension : order) {
    const Affine rest = Divide(offset, sizes[dimension]);
    coordinates[dimension] = (offset - rest * sizes[dimension]).Within(0, sizes[dimension] - 1);
    offset = rest;
  }
  return coordinates;
}

std::optional<Affine> LoopNest::Restrict(const Affine& coordinate, int64_t size, Guard& guard,
                                         llvm::Value*& inside) {
  if (size == 0 || coordinate.max < 0 || coordinate.min >= size) return std::nullopt;
  if (coordinate.min >= 0 && coordinate.max < size) return coordinate;
  const int home = coordinate.depth();
  llvm::Value* fits = scopes_[home].bounds_checks[{coordinate, size}];
  if (!fits) {
    At(home, [&] {
      llvm::Value* value = ValueOf(coordinate);
      if (value->getType()->isVectorTy() &&
          std::max(-coordinate.min, coordinate.max) < std::numeric_limits<int32_t>::max() &&
          size < std::numeric_limits<int32_t>::max()) {
        value = builder_.CreateTrunc(value, value->getType()->getWithNewBitWidth(32));
      }
      fits = builder_.CreateICmpULT(value, llvm::ConstantInt::get(value->getType(), size));
    });
    scopes_[home].bounds_checks[{coordinate, size}] = fits;
  }
  inside = And(inside, fits);
  if (coordinate.per_lane() || forbids_unneeded_reads_) {
    guard.depth = std::max(guard.depth, home);
    guard.forbids_reads = forbids_unneeded_reads_;
    At(guard.depth, [&] { guard.value = And(guard.value, fits); });
  }
  if (!coordinate.per_lane()) {
    return Derived(coordinate, -size, size - 1, [&](llvm::Value* value) {
      return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value,
                                            builder_.getInt64(size - 1));
    });
  }
  Affine masked = coordinate;
  masked.guarded = true;
  return masked.Within(0, size - 1);
}

}  // namespace hlov::codegen
