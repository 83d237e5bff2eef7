// A stable radix sort of each row's keys and columns, from the lowest digit of four bits to the
// highest. The arrays are then gathered through the columns.
//
// A block has a tile of a row, and each of its threads a run of that. An element's new place is the
// number of elements with a lower digit, plus those with the same digit that come before it. So a
// pass takes three kernels: each tile counts its digits, a prefix sum goes over those counts digit
// by digit, and each tile moves its elements. With two tiles and digits of one bit:
//
//   digits    1 0 1 | 0 0 1
//   counts    of 0: 1, 2    of 1: 2, 1
//   sums      of 0: 0, 1    of 1: 3, 5     where each tile's first such element goes
//   places    3 0 4 | 1 2 5
//
// Within a tile, the same is done again with the threads' runs.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/codegen/sort_keys.h"
#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

constexpr int kDigitBits = 4;
constexpr int64_t kDigits = 1 << kDigitBits;
constexpr ElementType kCountType = ElementType::kS32;

struct Sizes {
  int threads() const { return team * team; }
  int64_t tile() const { return threads() * run; }

  // A block has this many teams of this many threads.
  int team;
  int64_t run;
  // A bitonic network sorts a shorter row in fewer launches.
  int64_t min_length;
};
constexpr Sizes kSizes = {.team = 16, .run = 8, .min_length = 1 << 14};
// For a `min_parallel_work` of one, which asks that small arrays take the paths of large ones.
constexpr Sizes kSmallestSizes = {.team = 2, .run = 2, .min_length = 7};

// The sum of `term` over [0, count).
Value* Sum(KernelWriter& kernel, int64_t count, absl::FunctionRef<Value*(const Affine&)> term) {
  llvm::IRBuilderBase& b = kernel.builder();
  const codegen::ElementVariable sum(b, kCountType);
  sum.Set({.value = b.getInt32(0)});
  kernel.nest().For(count, [&](const Affine& i) {
    Value* next = term(i);
    sum.Set({.value = b.CreateAdd(sum.Get().value, next)});
  });
  return sum.Get().value;
}

// The block replaces each of `count` elements from `first` on by the sum of those before it. A
// barrier must lie between their writing and this, and one ends it.
void EmitPrefixSums(KernelWriter& kernel, int team, const IrArray& array, const Affine& first,
                    int64_t count) {
  llvm::IRBuilderBase& b = kernel.builder();
  const int64_t threads = int64_t{team} * team;
  const int64_t length = CeilDiv(count, threads);
  const codegen::ElementVariable running(b, kCountType);
  const auto run_over_own = [&](Value* start, bool stores) {
    running.Set({.value = start});
    kernel.nest().For(length, [&](const Affine& i) {
      kernel.IfBelow(kernel.thread() * length + i, count, [&](const Affine& offset) {
        const IrElement before = running.Get();
        running.Set(
            {.value = b.CreateAdd(before.value, kernel.Load(array, {first + offset}).value)});
        if (stores) kernel.Store(array, {first + offset}, before);
      });
    });
  };

  const IrArray of_thread = kernel.NewSharedArray(Shape::Array(kCountType, {team, team}));
  const IrArray of_team = kernel.NewSharedArray(Shape::Array(kCountType, {team}));
  const QuotientAndRemainder own = kernel.indices().DivideWithRemainder(kernel.thread(), team);
  run_over_own(b.getInt32(0), /*stores=*/false);
  kernel.Store(of_thread, {own.quotient, own.remainder}, running.Get());
  kernel.Barrier();
  kernel.IfBelow(kernel.thread(), team, [&](const Affine& number) {
    const auto term = [&](const Affine& i) { return kernel.Load(of_thread, {number, i}).value; };
    kernel.Store(of_team, {number}, {.value = Sum(kernel, team, term)});
  });
  kernel.Barrier();

  const auto if_before = [&](const Affine& i, const Affine& limit, const IrElement& element) {
    Value* is_before =
        b.CreateICmpULT(kernel.indices().ValueOf(i), kernel.indices().ValueOf(limit));
    return b.CreateSelect(is_before, element.value, b.getInt32(0));
  };
  Value* start = Sum(kernel, team, [&](const Affine& i) {
    Value* earlier_team = if_before(i, own.quotient, kernel.Load(of_team, {i}));
    Value* earlier_member = if_before(i, own.remainder, kernel.Load(of_thread, {own.quotient, i}));
    return b.CreateAdd(earlier_team, earlier_member);
  });
  run_over_own(start, /*stores=*/true);
  kernel.Barrier();
}

class RadixSortWriter {
 public:
  RadixSortWriter(ProgramWriter& program, Instruction& op, const SortSpec& spec, Sizes sizes)
      : program_(program),
        op_(op),
        compare_(*op.callee()->root()),
        key_bits_(BitWidth(compare_.operand_shape(0).type())),
        sizes_(sizes),
        rows_(spec.rows),
        length_(spec.length),
        tiles_(CeilDiv(length_, sizes.tile())),
        key_shape_(
            Shape::Array(key_bits_ > 32 ? ElementType::kU64 : ElementType::kU32, {rows_, length_})),
        column_shape_(key_shape_.WithType(kCountType)),
        table_shape_(Shape::Array(kCountType, {rows_ * kDigits * tiles_})),
        table_(program.AllocateScratch(table_shape_.byte_size())) {}

  // The passes take turns with two sets of buffers, and so with two sets of kernels. The first
  // number of a launch is the digit's lowest bit.
  Steps Write() {
    const Buffers buffers[] = {NewBuffers(), NewBuffers()};
    Steps steps = {AddStart(buffers[0])};
    const Step sums = AddSums();
    const Steps passes[] = {{AddCounting(buffers[0]), sums, AddMoving(buffers[0], buffers[1])},
                            {AddCounting(buffers[1]), sums, AddMoving(buffers[1], buffers[0])}};
    // Their number is even, since a key has whole bytes.
    for (int pass = 0; pass < key_bits_ / kDigitBits; ++pass) {
      for (Step step : passes[pass % 2]) {
        step.numbers[0] = int64_t{pass} * kDigitBits;
        steps.push_back(std::move(step));
      }
    }
    absl::c_move(EmitPermutedOperands(program_, op_, buffers[0].columns, column_shape_),
                 std::back_inserter(steps));
    return steps;
  }

 private:
  struct Buffers {
    Region keys;
    Region columns;
  };
  using ElementBody =
      absl::FunctionRef<void(const Coordinates& at, const IrElement& key, const Affine& digit)>;

  Buffers NewBuffers() {
    return {.keys = program_.AllocateScratch(key_shape_.byte_size()),
            .columns = program_.AllocateScratch(column_shape_.byte_size())};
  }

  Step AddStart(const Buffers& to) {
    return program_.AddThreadPerElement(
        op_, key_shape_, [&](KernelWriter& kernel, const Coordinates& at) {
          llvm::IRBuilderBase& b = kernel.builder();
          IrElements arguments;
          for (Instruction* operand : op_.operands) {
            const Shape rows = key_shape_.WithType(operand->shape.type());
            const IrElement element =
                kernel.Load(kernel.GlobalArray(program_.RegionOf({operand, 0}), rows), at);
            arguments.insert(arguments.end(), {element, element});
          }
          codegen::ElementEmitter emitter(kernel.nest(), program_.emit_options());
          Value* key = emitter.EmitCall(*compare_.operand(0), arguments)[0].value;
          key = codegen::ToAscendingBits(b, key, compare_.operand_shape(0).type(),
                                         Comparison(compare_).direction);
          key = b.CreateZExt(key, b.getIntNTy(BitWidth(key_shape_.type())));
          kernel.Store(kernel.GlobalArray(to.keys, key_shape_), at, {.value = key});
          Value* column = b.CreateTrunc(kernel.indices().ValueOf(at[1]), b.getInt32Ty());
          kernel.Store(kernel.GlobalArray(to.columns, column_shape_), at, {.value = column});
        });
  }

  QuotientAndRemainder RowAndTile(KernelWriter& kernel) const {
    return kernel.indices().DivideWithRemainder(kernel.block(), tiles_);
  }

  Coordinates InTable(KernelWriter& kernel, const Affine& digit) const {
    const auto [row, tile] = RowAndTile(kernel);
    return {(row * kDigits + digit) * tiles_ + tile};
  }

  void ForOwnRun(KernelWriter& kernel, const Buffers& from, ElementBody emit) const {
    llvm::IRBuilderBase& b = kernel.builder();
    const QuotientAndRemainder place = RowAndTile(kernel);
    const Affine first = place.remainder * sizes_.tile() + kernel.thread() * sizes_.run;
    kernel.nest().For(sizes_.run, [&](const Affine& i) {
      kernel.IfBelow(first + i, length_, [&](const Affine& column) {
        const Coordinates at = {place.quotient, column};
        const IrElement key = kernel.Load(kernel.GlobalArray(from.keys, key_shape_), at);
        Value* shifted =
            b.CreateLShr(b.CreateZExt(key.value, b.getInt64Ty()), kernel.LaunchNumber(0));
        emit(at, key, kernel.AsCoordinate(b.CreateAnd(shifted, kDigits - 1), kDigits));
      });
    });
  }

  Coordinates OwnCounter(const KernelWriter& kernel, const Affine& digit) const {
    return {digit * sizes_.threads() + kernel.thread()};
  }

  // Gives what it held before.
  Value* Increment(KernelWriter& kernel, const IrArray& counters, const Affine& digit) const {
    llvm::IRBuilderBase& b = kernel.builder();
    Value* count = kernel.Load(counters, OwnCounter(kernel, digit)).value;
    kernel.Store(counters, OwnCounter(kernel, digit), {.value = b.CreateAdd(count, b.getInt32(1))});
    return count;
  }

  // For each digit and thread, the place in the sorted tile of the thread's first such element. One
  // more digit marks the end.
  IrArray RankInTile(KernelWriter& kernel, const Buffers& from) const {
    const int64_t count = (kDigits + 1) * sizes_.threads();
    const IrArray counters = kernel.NewSharedArray(Shape::Array(kCountType, {count}));
    kernel.nest().For(kDigits + 1, [&](const Affine& digit) {
      kernel.Store(counters, OwnCounter(kernel, digit), {.value = kernel.builder().getInt32(0)});
    });
    ForOwnRun(kernel, from, [&](const Coordinates&, const IrElement&, const Affine& digit) {
      Increment(kernel, counters, digit);
    });
    kernel.Barrier();
    EmitPrefixSums(kernel, sizes_.team, counters, /*first=*/0, count);
    return counters;
  }

  Value* StartOfDigit(KernelWriter& kernel, const IrArray& ranks, const Affine& digit) const {
    return kernel.Load(ranks, {digit * sizes_.threads()}).value;
  }

  Step AddCounting(const Buffers& from) {
    return program_.AddKernel(
        op_.name, rows_ * tiles_, sizes_.threads(), [&](KernelWriter& kernel) {
          const IrArray ranks = RankInTile(kernel, from);
          kernel.ForShare(kDigits, [&](const Affine& digit) {
            Value* start = StartOfDigit(kernel, ranks, digit);
            Value* count =
                kernel.builder().CreateSub(StartOfDigit(kernel, ranks, digit + 1), start);
            kernel.Store(kernel.GlobalArray(table_, table_shape_), InTable(kernel, digit),
                         {.value = count});
          });
        });
  }

  Step AddSums() {
    return program_.AddKernel(op_.name, rows_, sizes_.threads(), [&](KernelWriter& kernel) {
      const int64_t count = kDigits * tiles_;
      EmitPrefixSums(kernel, sizes_.team, kernel.GlobalArray(table_, table_shape_),
                     kernel.block() * count, count);
    });
  }

  Step AddMoving(const Buffers& from, const Buffers& to) {
    return program_.AddKernel(
        op_.name, rows_ * tiles_, sizes_.threads(), [&](KernelWriter& kernel) {
          llvm::IRBuilderBase& b = kernel.builder();
          const IrArray ranks = RankInTile(kernel, from);
          // From a place in the sorted tile to that in the row.
          const IrArray shifts = kernel.NewSharedArray(Shape::Array(kCountType, {kDigits}));
          kernel.ForShare(kDigits, [&](const Affine& digit) {
            Value* in_row =
                kernel.Load(kernel.GlobalArray(table_, table_shape_), InTable(kernel, digit)).value;
            kernel.Store(shifts, {digit},
                         {.value = b.CreateSub(in_row, StartOfDigit(kernel, ranks, digit))});
          });
          kernel.Barrier();
          ForOwnRun(kernel, from,
                    [&](const Coordinates& at, const IrElement& key, const Affine& digit) {
                      Value* in_tile = Increment(kernel, ranks, digit);
                      Value* place = b.CreateAdd(in_tile, kernel.Load(shifts, {digit}).value);
                      const Coordinates target = {at[0], kernel.AsCoordinate(place, length_)};
                      const IrElement column =
                          kernel.Load(kernel.GlobalArray(from.columns, column_shape_), at);
                      kernel.Store(kernel.GlobalArray(to.keys, key_shape_), target, key);
                      kernel.Store(kernel.GlobalArray(to.columns, column_shape_), target, column);
                    });
        });
  }

  ProgramWriter& program_;
  Instruction& op_;
  const Instruction& compare_;
  const int key_bits_;
  const Sizes sizes_;
  const int64_t rows_;
  const int64_t length_;
  // In each row.
  const int64_t tiles_;
  const Shape key_shape_;
  const Shape column_shape_;
  // A count, and then a sum, for each row, digit and tile.
  const Shape table_shape_;
  const Region table_;
};

}  // namespace

std::optional<Steps> EmitRadixSort(ProgramWriter& program, Instruction& op, const SortSpec& spec) {
  const Sizes sizes = program.options().min_parallel_work == 1 ? kSmallestSizes : kSizes;
  if (spec.length < sizes.min_length || spec.length > std::numeric_limits<int32_t>::max())
    return std::nullopt;
  const Instruction& root = *op.callee()->root();
  if (!codegen::ComparesKeys(root) || BitWidth(root.operand_shape(0).type()) < 8)
    return std::nullopt;
  return RadixSortWriter(program, op, spec, sizes).Write();
}

}  // namespace hlov::gpu
