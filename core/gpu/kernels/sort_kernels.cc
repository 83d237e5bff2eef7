// A bitonic network sorts a permutation of each row's columns, and the arrays are then gathered
// through it. Ties go by column, which makes the sort stable, and whatever the comparator says, the
// result is a permutation.
//
// Rows count as padded to a power of two, and a slot is an offset into all the padded rows. Stage s
// merges sorted runs of 2^s. Its first round compares each run with the next one backwards, and
// each further round halves the distance. A round pairs each slot with `slot ^ mask`:
//
//   stage 0: mask 1      stage 1: masks 3, 1      stage 2: masks 7, 2, 1
//
// Every exchange puts the lesser element first, so the padding never moves and needs no memory.
// Rounds that stay within a tile share one kernel, in shared memory. Each other round is a launch.

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

// Each thread of a block has two slots.
constexpr int64_t kBlockTileSize = int64_t{2} * kBlockThreads;
// For a `min_parallel_work` of one, which asks that small arrays take the paths of large ones.
constexpr int64_t kSmallestTileSize = 4;

int64_t CeilLog2(int64_t value) { return std::bit_width<uint64_t>(value - 1); }

// Even a short sort gets a whole block, so that it can be merged with other kernels.
int64_t TileSize(const CodeOptions& options) {
  return options.min_parallel_work == 1 ? kSmallestTileSize : kBlockTileSize;
}

ElementType ColumnType(int64_t length) {
  return length > std::numeric_limits<int32_t>::max() ? ElementType::kS64 : ElementType::kS32;
}

// `column` is an element of the permutation.
IrElement LoadAt(KernelWriter& kernel, const IrArray& rows, const Affine& row,
                 const IrElement& column) {
  return kernel.Load(rows, {row, kernel.AsCoordinate(column.value, rows.shape.dimension(1))});
}

struct Partners {
  Affine low;
  Affine high;
};

// The `pair`th two slots below `limit` that differ in the bits of `mask`, of which `distance` is
// the highest.
Partners FindPartners(KernelWriter& kernel, const Affine& pair, Value* distance, Value* mask,
                      int64_t limit) {
  llvm::IRBuilderBase& b = kernel.builder();
  codegen::IndexEmitter& indices = kernel.indices();
  // Doubling the bits from `distance` up inserts a zero there.
  Value* number = indices.ValueOf(pair);
  Value* upper_bits = b.CreateAnd(number, b.CreateNeg(distance));
  Value* low = b.CreateAdd(number, upper_bits);
  return {.low = indices.FromValue(low, limit - 1),
          .high = indices.FromValue(b.CreateXor(low, mask), limit - 1)};
}

// What a kernel on tiles does.
enum class TileWork : uint8_t {
  // Starts from the identity, and runs all the stages that fit in a tile.
  kFirstStages,
  // Runs the last rounds of a later stage.
  kEndOfStage,
};

class SortWriter {
 public:
  SortWriter(ProgramWriter& program, Instruction& op, const SortSpec& spec)
      : program_(program),
        op_(op),
        rows_(spec.rows),
        length_(spec.length),
        stages_(CeilLog2(length_)),
        padded_length_(int64_t{1} << stages_),
        slots_(rows_ * padded_length_),
        tile_size_(TileSize(program.options())),
        tile_stages_(CeilLog2(tile_size_)),
        permutation_shape_(Shape::Array(ColumnType(length_), {rows_, length_})),
        permutation_(program.AllocateScratch(permutation_shape_.byte_size())) {}

  Steps Write() {
    Steps steps = {AddTileKernel(TileWork::kFirstStages)};
    if (stages_ > tile_stages_) AddLaterStages(steps);
    absl::c_move(EmitPermutedOperands(program_, op_, permutation_, permutation_shape_),
                 std::back_inserter(steps));
    return steps;
  }

 private:
  using SlotBody = absl::FunctionRef<void(const Affine& row, const Affine& column)>;

  IrArray Permutation(KernelWriter& kernel) const {
    return kernel.GlobalArray(permutation_, permutation_shape_);
  }

  IrArray Operand(KernelWriter& kernel, int array) const {
    const Shape rows = permutation_shape_.WithType(op_.shape.leaf(array).type());
    return kernel.GlobalArray(program_.RegionOf({op_.operand(array), 0}), rows);
  }

  void UnlessPadding(KernelWriter& kernel, const Affine& slot, SlotBody emit) const {
    const QuotientAndRemainder at = kernel.indices().DivideWithRemainder(slot, padded_length_);
    kernel.IfBelow(at.quotient, rows_, [&](const Affine& row) {
      kernel.IfBelow(at.remainder, length_, [&](const Affine& column) { emit(row, column); });
    });
  }

  // Swaps two elements of `columns`, which is the permutation or a tile of it, if the operands'
  // elements that they name are out of order.
  void CompareAndExchange(KernelWriter& kernel, const Affine& row, const IrArray& columns,
                          const Coordinates& low, const Coordinates& high) const {
    llvm::IRBuilderBase& b = kernel.builder();
    const IrElement first = kernel.Load(columns, low);
    const IrElement second = kernel.Load(columns, high);
    IrElements forwards;
    IrElements backwards;
    for (int array = 0; array < op_.operand_count(); ++array) {
      const IrElement left = LoadAt(kernel, Operand(kernel, array), row, first);
      const IrElement right = LoadAt(kernel, Operand(kernel, array), row, second);
      forwards.insert(forwards.end(), {left, right});
      backwards.insert(backwards.end(), {right, left});
    }
    codegen::ElementEmitter emitter(kernel.nest(), program_.emit_options());
    Value* first_is_less = emitter.EmitCall(*op_.callee(), forwards)[0].value;
    Value* second_is_less = emitter.EmitCall(*op_.callee(), backwards)[0].value;
    Value* is_decided = b.CreateXor(first_is_less, second_is_less);
    Value* second_was_earlier = b.CreateICmpULT(second.value, first.value);
    kernel.nest().If(b.CreateSelect(is_decided, second_is_less, second_was_earlier), [&] {
      kernel.Store(columns, low, second);
      kernel.Store(columns, high, first);
    });
  }

  // ---- Within tiles.

  Affine TileStart(const KernelWriter& kernel) const { return kernel.block() * tile_size_; }

  // Runs over this thread's two slots, with their index in the tile and in the permutation.
  void ForOwnSlots(KernelWriter& kernel,
                   absl::FunctionRef<void(const Affine&, const Coordinates&)> emit) const {
    for (const Affine& in_tile : {kernel.thread(), kernel.thread() + tile_size_ / 2}) {
      UnlessPadding(kernel, TileStart(kernel) + in_tile,
                    [&](const Affine& row, const Affine& column) { emit(in_tile, {row, column}); });
    }
  }

  // The rounds at the distances 2^top_level down to 1.
  void EmitRoundsInTile(KernelWriter& kernel, const IrArray& tile, const Affine& top_level,
                        TileWork work) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::IndexEmitter& indices = kernel.indices();
    Value* one = b.getInt64(1);
    Value* starts_stage = b.getInt1(work == TileWork::kFirstStages);
    const auto emit_round = [&](const Affine& round) {
      Value* distance = b.CreateShl(one, indices.ValueOf(top_level - round));
      Value* is_backwards = b.CreateAnd(b.CreateIsNull(indices.ValueOf(round)), starts_stage);
      Value* backwards_mask = b.CreateSub(b.CreateShl(distance, 1), one);
      Value* mask = b.CreateSelect(is_backwards, backwards_mask, distance);
      const Partners partners = FindPartners(kernel, kernel.thread(), distance, mask, tile_size_);
      UnlessPadding(kernel, TileStart(kernel) + partners.high,
                    [&](const Affine& row, const Affine& /*column*/) {
                      CompareAndExchange(kernel, row, tile, {partners.low}, {partners.high});
                    });
      kernel.Barrier();
    };
    const Affine rounds = top_level + 1;
    kernel.nest().ForRange(b.getInt64(0), indices.ValueOf(rounds), rounds.max, emit_round);
  }

  void EmitTile(KernelWriter& kernel, TileWork work) const {
    const bool is_first = work == TileWork::kFirstStages;
    const IrArray permutation = Permutation(kernel);
    const ElementType column_type = permutation_shape_.type();
    const IrArray tile = kernel.NewSharedArray(Shape::Array(column_type, {tile_size_}));

    ForOwnSlots(kernel, [&](const Affine& in_tile, const Coordinates& at) {
      IrElement column;
      if (is_first) {
        column.value = kernel.indices().ValueOf(at[1]);
        column = codegen::Convert(kernel.builder(), column, ElementType::kS64, column_type);
      } else {
        column = kernel.Load(permutation, at);
      }
      kernel.Store(tile, {in_tile}, column);
    });
    kernel.Barrier();

    if (is_first) {
      kernel.nest().For(std::min(stages_, tile_stages_),
                        [&](const Affine& stage) { EmitRoundsInTile(kernel, tile, stage, work); });
    } else {
      EmitRoundsInTile(kernel, tile, tile_stages_ - 1, work);
    }

    ForOwnSlots(kernel, [&](const Affine& in_tile, const Coordinates& at) {
      kernel.Store(permutation, at, kernel.Load(tile, {in_tile}));
    });
  }

  Step AddTileKernel(TileWork work) {
    const int threads = static_cast<int>(tile_size_ / 2);
    return program_.AddKernel(op_.name, CeilDiv(slots_, tile_size_), threads,
                              [&](KernelWriter& kernel) { EmitTile(kernel, work); });
  }

  // ---- Across tiles.

  // One round, with an exchange for each thread. The launch's numbers are the distance and the
  // mask.
  Step AddRoundKernel() {
    return program_.AddThreads(op_, slots_ / 2, [&](KernelWriter& kernel, const Affine& pair) {
      const Partners partners =
          FindPartners(kernel, pair, kernel.LaunchNumber(0), kernel.LaunchNumber(1), slots_);
      UnlessPadding(kernel, partners.high, [&](const Affine& row, const Affine& high) {
        // It is below its partner, so it is no padding either.
        Affine low = kernel.indices().DivideWithRemainder(partners.low, padded_length_).remainder;
        low = low.Within(0, length_ - 1);
        CompareAndExchange(kernel, row, Permutation(kernel), {row, low}, {row, high});
      });
    });
  }

  void AddLaterStages(Steps& steps) {
    Step round = AddRoundKernel();
    const Step end_of_stage = AddTileKernel(TileWork::kEndOfStage);
    for (int64_t stage = tile_stages_; stage < stages_; ++stage) {
      for (int64_t level = stage; level >= tile_stages_; --level) {
        const int64_t distance = int64_t{1} << level;
        const int64_t mask = level == stage ? 2 * distance - 1 : distance;
        round.numbers = {distance, mask};
        steps.push_back(round);
      }
      steps.push_back(end_of_stage);
    }
  }

  ProgramWriter& program_;
  Instruction& op_;
  const int64_t rows_;
  const int64_t length_;
  const int64_t stages_;
  const int64_t padded_length_;
  const int64_t slots_;
  const int64_t tile_size_;
  // The stages that fit in a tile.
  const int64_t tile_stages_;
  const Shape permutation_shape_;
  const Region permutation_;
};

}  // namespace

// A result that lies on its operand is put together in scratch memory, and then copied by a
// kernel, which can share a launch with others.
Steps EmitPermutedOperands(ProgramWriter& program, Instruction& sort, Region permutation,
                           const Shape& shape) {
  std::vector<Region> sources;
  std::vector<Region> targets;
  std::vector<int> in_scratch;
  for (int array = 0; array < sort.operand_count(); ++array) {
    const Region result = program.RegionOf({&sort, array});
    sources.push_back(program.RegionOf({sort.operand(array), 0}));
    targets.push_back(result);
    if (!result.Overlaps(sources.back())) continue;
    targets.back() = program.AllocateScratch(result.size);
    in_scratch.push_back(array);
  }
  const auto gather = [&](KernelWriter& kernel, const Coordinates& at) {
    const IrElement column = kernel.Load(kernel.GlobalArray(permutation, shape), at);
    for (int array = 0; array < sort.operand_count(); ++array) {
      const Shape rows = shape.WithType(sort.shape.leaf(array).type());
      const IrElement element =
          LoadAt(kernel, kernel.GlobalArray(sources[array], rows), at[0], column);
      kernel.Store(kernel.GlobalArray(targets[array], rows), at, element);
    }
  };
  const auto copy = [&](KernelWriter& kernel, const Coordinates& at) {
    for (const int array : in_scratch) {
      const Shape rows = shape.WithType(sort.shape.leaf(array).type());
      kernel.Store(kernel.GlobalArray(program.RegionOf({&sort, array}), rows), at,
                   kernel.Load(kernel.GlobalArray(targets[array], rows), at));
    }
  };
  Steps steps = {program.AddThreadPerElement(sort, shape, gather)};
  if (!in_scratch.empty()) steps.push_back(program.AddThreadPerElement(sort, shape, copy));
  return steps;
}

Steps EmitSort(ProgramWriter& program, Instruction& op, const SortSpec& spec) {
  return SortWriter(program, op, spec).Write();
}

}  // namespace hlov::gpu
