// The first k elements of each row, without sorting the rest.
//
// A candidate is a u64 with the element's key above its column, so the least come first and ties go
// by column. A block finds the best k of a tile of candidates, and the next kernel does the same
// with the winners, until a row has one tile.
//
// A tile is sorted in runs of k, rounded up to a power of two. Runs then meet in pairs: comparing
// one with the other backwards leaves the better half in the first, as a bitonic sequence, which
// takes log k rounds to sort. The second run is dropped. For k = 2:
//
//   5 2 | 7 1    sorted runs    2 5 | 1 7    met    min(2, 7) min(5, 1) = 2 1    sorted    1 2

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/sort_keys.h"
#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

constexpr ElementType kCandidateType = ElementType::kU64;
constexpr int kColumnBits = 32;
// 16 KiB of shared memory.
constexpr int64_t kMaxTile = 2048;
// Each kernel is to drop at least three quarters of its candidates.
constexpr int64_t kMinRunsInTile = 4;

int64_t CeilToPowerOfTwo(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(value));
}

// The rounds of exchanges in one tile.
class Tournament {
 public:
  Tournament(KernelWriter& kernel, IrArray tile, int64_t run)
      : kernel_(kernel), tile_(std::move(tile)), size_(tile_.shape.element_count()), run_(run) {}

  void Emit() {
    for (int64_t sorted = 1; sorted < run_; sorted *= 2) {
      MeetBackwards(/*length=*/sorted, /*gap=*/sorted);
      SortBitonic(/*length=*/sorted, /*spacing=*/sorted);
    }
    for (int64_t gap = run_; gap < size_; gap *= 2) {
      MeetBackwards(run_, gap);
      SortBitonic(run_, /*spacing=*/2 * gap);
    }
  }

 private:
  void Exchange(const Affine& low, const Affine& high) {
    llvm::IRBuilderBase& b = kernel_.builder();
    Value* first = kernel_.Load(tile_, {low}).value;
    Value* second = kernel_.Load(tile_, {high}).value;
    kernel_.Store(tile_, {low},
                  {.value = b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, first, second)});
    kernel_.Store(tile_, {high},
                  {.value = b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, first, second)});
  }

  // For pairs of runs that start `gap` apart.
  void MeetBackwards(int64_t length, int64_t gap) {
    kernel_.ForShare(size_ / (2 * gap) * length, [&](const Affine& number) {
      const auto [pair, i] = kernel_.indices().DivideWithRemainder(number, length);
      const Affine first = pair * (2 * gap);
      Exchange(first + i, first + (gap + length - 1) - i);
    });
    kernel_.Barrier();
  }

  // For runs that start `spacing` apart.
  void SortBitonic(int64_t length, int64_t spacing) {
    for (int64_t distance = length / 2; distance > 0; distance /= 2) {
      kernel_.ForShare(size_ / spacing * (length / 2), [&](const Affine& number) {
        const auto [run, in_run] = kernel_.indices().DivideWithRemainder(number, length / 2);
        const auto [part, i] = kernel_.indices().DivideWithRemainder(in_run, distance);
        const Affine low = run * spacing + part * (2 * distance) + i;
        Exchange(low, low + distance);
      });
      kernel_.Barrier();
    }
  }

  KernelWriter& kernel_;
  const IrArray tile_;
  const int64_t size_;
  const int64_t run_;
};

class TopKWriter {
 public:
  TopKWriter(ProgramWriter& program, Instruction& op, const TopKSpec& spec)
      : program_(program), op_(op), spec_(spec), run_(CeilToPowerOfTwo(spec.k)) {}

  Steps Write() {
    // A `min_parallel_work` of one asks that small arrays take the paths of large ones.
    const int64_t max_tile =
        program_.options().min_parallel_work == 1 ? kMinRunsInTile * run_ : kMaxTile;
    Steps steps;
    Candidates from{.length = spec_.length};
    while (true) {
      const int64_t tile = std::min(CeilToPowerOfTwo(from.length), max_tile);
      const int64_t tiles = CeilDiv(from.length, tile);
      Candidates to{.length = tiles * spec_.k};
      if (tiles > 1)
        to.region = program_.AllocateScratch(RowsOf(kCandidateType, to.length).byte_size());
      const int threads = static_cast<int>(std::min<int64_t>(tile, kBlockThreads));
      steps.push_back(
          program_.AddKernel(op_.name, spec_.rows * tiles, threads,
                             [&](KernelWriter& kernel) { EmitTile(kernel, tile, from, to); }));
      if (tiles == 1) return steps;
      from = to;
    }
  }

 private:
  struct Candidates {
    int64_t length;
    // None for the operand, and for the result.
    std::optional<Region> region;
  };

  Shape RowsOf(ElementType type, int64_t length) const {
    return Shape::Array(type, {spec_.rows, length});
  }
  ElementType type() const { return op_.operand_shape(0).type(); }

  IrArray Operand(KernelWriter& kernel) const {
    return kernel.GlobalArray(program_.RegionOf({op_.operand(0), 0}), RowsOf(type(), spec_.length));
  }

  Value* LoadCandidate(KernelWriter& kernel, const Candidates& from, const Coordinates& at) const {
    if (from.region)
      return kernel.Load(kernel.GlobalArray(*from.region, RowsOf(kCandidateType, from.length)), at)
          .value;
    llvm::IRBuilderBase& b = kernel.builder();
    const Direction direction = spec_.largest ? Direction::kGt : Direction::kLt;
    Value* key =
        codegen::ToAscendingBits(b, kernel.Load(Operand(kernel), at).value, type(), direction);
    return b.CreateOr(b.CreateShl(b.CreateZExt(key, b.getInt64Ty()), kColumnBits),
                      kernel.indices().ValueOf(at[1]));
  }

  void StoreCandidate(KernelWriter& kernel, const Candidates& to, const Coordinates& at,
                      const IrElement& candidate) const {
    if (to.region) {
      kernel.Store(kernel.GlobalArray(*to.region, RowsOf(kCandidateType, to.length)), at,
                   candidate);
      return;
    }
    Value* column = kernel.builder().CreateTrunc(candidate.value, kernel.builder().getInt32Ty());
    const IrElement element =
        kernel.Load(Operand(kernel), {at[0], kernel.AsCoordinate(column, spec_.length)});
    kernel.Store(kernel.GlobalArray(program_.RegionOf({&op_, 0}), RowsOf(type(), spec_.k)), at,
                 element);
    kernel.Store(
        kernel.GlobalArray(program_.RegionOf({&op_, 1}), RowsOf(ElementType::kS32, spec_.k)), at,
        {.value = column});
  }

  void EmitTile(KernelWriter& kernel, int64_t size, const Candidates& from,
                const Candidates& to) const {
    const QuotientAndRemainder place =
        kernel.indices().DivideWithRemainder(kernel.block(), CeilDiv(from.length, size));
    const Affine& row = place.quotient;
    const Affine& number = place.remainder;
    const IrArray tile = kernel.NewSharedArray(Shape::Array(kCandidateType, {size}));
    kernel.ForShare(size, [&](const Affine& i) {
      // This loses to every element.
      kernel.Store(tile, {i},
                   {.value = llvm::Constant::getAllOnesValue(kernel.builder().getInt64Ty())});
      kernel.IfBelow(number * size + i, from.length, [&](const Affine& column) {
        kernel.Store(tile, {i}, {.value = LoadCandidate(kernel, from, {row, column})});
      });
    });
    kernel.Barrier();
    Tournament(kernel, tile, run_).Emit();
    kernel.ForShare(spec_.k, [&](const Affine& i) {
      StoreCandidate(kernel, to, {row, number * spec_.k + i}, kernel.Load(tile, {i}));
    });
  }

  ProgramWriter& program_;
  Instruction& op_;
  const TopKSpec& spec_;
  const int64_t run_;
};

}  // namespace

bool HasTopKKernels(const Instruction& op) {
  if (!op.Is(Opcode::kTopK) || op.shape.byte_size() == 0) return false;
  const ElementType type = op.operand_shape(0).type();
  const bool has_key = (IsFloat(type) || IsInteger(type)) && BitWidth(type) >= 8 &&
                       BitWidth(type) <= 64 - kColumnBits;
  return has_key && op[attr::kK] <= kMaxTile / kMinRunsInTile;
}

Steps EmitTopK(ProgramWriter& program, Instruction& op, const TopKSpec& spec) {
  return TopKWriter(program, op, spec).Write();
}

}  // namespace hlov::gpu
