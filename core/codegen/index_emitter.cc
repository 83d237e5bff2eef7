#include "hlov/core/codegen/index_emitter.h"

#include <llvm/IR/IRBuilder.h>

#include <limits>

#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {
namespace {

// Vectors of i64 compare slowly and have no quick way to divide, so small numbers use i32.
constexpr int64_t kMaxI32 = std::numeric_limits<int32_t>::max();

llvm::Value* TruncateToI32(llvm::IRBuilderBase& builder, llvm::Value* value) {
  return builder.CreateTrunc(value, TypeLike(value, builder.getInt32Ty()));
}

}  // namespace

void SetCoordinates(Coordinates& index, IntSpan dimensions, absl::Span<const Affine> values) {
  for (size_t i = 0; i < dimensions.size(); ++i) index[dimensions[i]] = values[i];
}

Affine Linearize(const Coordinates& coordinates, IntSpan sizes, IntSpan minor_to_major) {
  Affine offset;
  int64_t stride = 1;
  for (const int64_t dimension : minor_to_major) {
    offset = offset + coordinates[dimension] * stride;
    stride *= sizes[dimension];
  }
  return offset.Within(0, stride - 1);
}

Affine IndexEmitter::AddAtom(Atom atom) {
  atom.id = static_cast<int>(atoms_.size());
  atoms_.push_back(atom);
  return Affine(&atoms_.back());
}

Affine IndexEmitter::FromValue(llvm::Value* value, int64_t max, int depth) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value)) {
    return constant->getSExtValue();
  }
  if (max == 0) return 0;
  return AddAtom({.value = value, .max = max, .depth = depth, .per_lane = IsVector(value)});
}

Affine IndexEmitter::FromValue(llvm::Value* value, int64_t max) {
  return FromValue(value, max, scopes_.depth());
}

Affine IndexEmitter::LaneNumber(int64_t max) {
  return AddAtom({.max = max, .depth = scopes_.depth(), .per_lane = true});
}

llvm::Value* IndexEmitter::ValueOf(const Affine& sum) {
  auto terms = sum.terms;
  // Uniform and outer terms first, so that their partial sums are scalars and loop invariants.
  absl::c_stable_sort(terms, [](const Affine::Term& a, const Affine::Term& b) {
    return std::pair(a.atom->per_lane, a.atom->depth) < std::pair(b.atom->per_lane, b.atom->depth);
  });
  llvm::Value* total = nullptr;
  if (sum.constant != 0 || terms.empty()) total = builder_.getInt64(sum.constant);
  for (const auto& [atom, factor] : terms) {
    llvm::Value* term = atom->value;
    if (!term) term = LaneNumbers(builder_.getInt64Ty(), scopes_.lanes());
    if (factor != 1) term = builder_.CreateMul(term, IntLike(term, factor));
    total = total ? builder_.CreateAdd(SplatLike(builder_, total, term), term) : term;
  }
  return total;
}

IndexEmitter::Key IndexEmitter::KeyOf(const Affine& sum, int64_t number) const {
  return {scopes_.id(sum.depth()), sum, number};
}

Affine IndexEmitter::CachedAtom(AtomCache& cache, const Affine& sum, int64_t number, int64_t max,
                                absl::FunctionRef<llvm::Value*(llvm::Value*)> compute) {
  Key key = KeyOf(sum, number);
  const auto cached = cache.find(key);
  // An atom with a tighter bound was made where more was known of the sum than is known here.
  if (cached != cache.end() && cached->second.max >= max) return cached->second;
  const int depth = sum.depth();
  Affine atom;
  scopes_.HoistTo(depth, [&] { atom = FromValue(compute(ValueOf(sum)), max, depth); });
  cache.insert_or_assign(std::move(key), atom);
  return atom;
}

Affine IndexEmitter::Divide(const Affine& sum, int64_t divisor) {
  if (divisor == 1) return sum;
  const PartialQuotient partial = DivideSymbolically(sum, divisor);
  if (partial.rest_of_divisor == 1) return partial.quotient;
  // (16v + lane) / 4 is 4v + lane / 4, and the second term is a constant vector.
  const auto [whole, rest] = SplitOffMultiples(partial.quotient, partial.rest_of_divisor);
  if (!whole.is_constant() && rest.min >= 0 && !sum.guarded) {
    const Affine quotient = whole + Divide(rest, partial.rest_of_divisor);
    return quotient.Within(sum.min / divisor, sum.max / divisor);
  }
  const auto divide = [&](llvm::Value* dividend) {
    llvm::Type* type = dividend->getType();
    if (IsVector(dividend) && sum.max <= kMaxI32) dividend = TruncateToI32(builder_, dividend);
    llvm::Value* result = builder_.CreateUDiv(dividend, IntLike(dividend, partial.rest_of_divisor));
    return builder_.CreateZExt(result, type);
  };
  Affine quotient =
      CachedAtom(quotients_, partial.quotient, partial.rest_of_divisor, sum.max / divisor, divide);
  quotient.guarded = sum.guarded;
  return quotient.Within(sum.min / divisor, sum.max / divisor);
}

QuotientAndRemainder IndexEmitter::DivideWithRemainder(const Affine& sum, int64_t divisor) {
  const Affine quotient = Divide(sum, divisor);
  return {.quotient = quotient, .remainder = (sum - quotient * divisor).Within(0, divisor - 1)};
}

Coordinates IndexEmitter::Delinearize(Affine offset, IntSpan sizes, IntSpan minor_to_major) {
  Coordinates coordinates(sizes.size());
  for (const int64_t dimension : minor_to_major) {
    QuotientAndRemainder parts = DivideWithRemainder(offset, sizes[dimension]);
    coordinates[dimension] = std::move(parts.remainder);
    offset = std::move(parts.quotient);
  }
  return coordinates;
}

llvm::Value* IndexEmitter::IsInRange(const Affine& sum, int64_t size) {
  llvm::Value*& in_range = range_checks_[KeyOf(sum, size)];
  if (in_range) return in_range;
  scopes_.HoistTo(sum.depth(), [&] {
    llvm::Value* value = ValueOf(sum);
    const bool fits_i32 = std::max({-sum.min, sum.max, size}) < kMaxI32;
    if (IsVector(value) && fits_i32) value = TruncateToI32(builder_, value);
    // As an unsigned number, a negative one is too large.
    in_range = builder_.CreateICmpULT(value, IntLike(value, size));
  });
  return in_range;
}

Affine IndexEmitter::ForceInRange(const Affine& sum, int64_t size) {
  const int64_t last = size - 1;
  return CachedAtom(forced_in_range_, sum, size, last, [&](llvm::Value* value) {
    return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value, builder_.getInt64(last));
  });
}

}  // namespace hlov::codegen
