// A bitonic network sorts the places of each row, and the arrays then follow. Ties go by place,
// which makes it stable, and whatever the comparator says, the result is a permutation.
//
// Rows count as padded to a power of two. Every exchange puts the lesser element first, so the
// padding never moves. Stage s merges runs of 2^s: it compares each with the next one backwards,
// and then halves the distance. The exchanges within a tile share one kernel, in shared memory.

#include <llvm/IR/IRBuilder.h>

#include <bit>

#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

class Sorter {
 public:
  Sorter(ProgramWriter& program, Instruction& op, const SortSpec& spec)
      : program_(program),
        op_(op),
        rows_(spec.rows),
        length_(spec.length),
        stages_(std::bit_width<uint64_t>(length_ - 1)),
        padded_(int64_t{1} << stages_),
        // The fuzzer's threshold of one gives its short rows several tiles.
        tile_(std::min<int64_t>(std::bit_ceil<uint64_t>(rows_ * padded_ + 1),
                                program.options().min_parallel_work == 1 ? 4 : 2 * kBlockThreads)),
        tile_stages_(std::bit_width<uint64_t>(tile_ - 1)),
        places_shape_(Shape::Array(
            length_ > std::numeric_limits<int32_t>::max() ? ElementType::kS64 : ElementType::kS32,
            {rows_, length_})),
        places_(program.Scratch(places_shape_.byte_size())) {}

  Steps Run() {
    Steps steps = {EmitTiles(/*from_scratch=*/true)};
    if (stages_ > tile_stages_) {
      Step across = EmitAcrossTiles();
      const Step within = EmitTiles(/*from_scratch=*/false);
      for (int64_t stage = tile_stages_; stage < stages_; ++stage) {
        for (int64_t level = stage; level >= tile_stages_; --level) {
          const int64_t distance = int64_t{1} << level;
          across.numbers = {distance, level == stage ? 2 * distance - 1 : distance};
          steps.push_back(across);
        }
        steps.push_back(within);
      }
    }
    AddMoves(steps);
    return steps;
  }

 private:
  IrArray Rows(KernelWriter& kernel, Region region, int array) const {
    return kernel.Array(region, places_shape_.WithType(op_.shape.leaf(array).type()));
  }

  IrElement ElementAt(KernelWriter& kernel, int array, const Affine& row, Value* place) const {
    const Affine column =
        kernel.nest().Opaque(kernel.builder().CreateZExt(place, kernel.builder().getInt64Ty()),
                             length_ - 1, kernel.nest().depth());
    return Load(kernel.nest(), Rows(kernel, program_.RegionOf({op_.operand(array), 0}), array),
                {{row, column}});
  }

  // Passes on the row and the column of a padded position, unless it is padding.
  void IfReal(KernelWriter& kernel, const Affine& position,
              absl::FunctionRef<void(const Affine&, const Affine&)> emit) const {
    const std::pair<Affine, Affine> at = kernel.Split(position, padded_);
    kernel.IfBelow(at.first, rows_, [&](const Affine& row) {
      kernel.IfBelow(at.second, length_, [&](const Affine& column) { emit(row, column); });
    });
  }

  // The `pair`th two positions below `limit` that differ in the bits of `mask`, of which `distance`
  // is the highest.
  static std::pair<Affine, Affine> Partners(KernelWriter& kernel, const Affine& pair,
                                            Value* distance, Value* mask, int64_t limit) {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::LoopNest& nest = kernel.nest();
    Value* low =
        b.CreateAdd(nest.ValueOf(pair), b.CreateAnd(nest.ValueOf(pair), b.CreateNeg(distance)));
    return {nest.Opaque(low, limit - 1, nest.depth()),
            nest.Opaque(b.CreateXor(low, mask), limit - 1, nest.depth())};
  }

  void Exchange(KernelWriter& kernel, const Affine& row, const IrArray& places,
                const codegen::GuardedIndex& low, const codegen::GuardedIndex& high) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::LoopNest& nest = kernel.nest();
    const IrElement first = Load(nest, places, low);
    const IrElement second = Load(nest, places, high);
    IrElements forwards;
    IrElements backwards;
    for (int array = 0; array < op_.operand_count(); ++array) {
      const IrElement left = ElementAt(kernel, array, row, first.value);
      const IrElement right = ElementAt(kernel, array, row, second.value);
      forwards.insert(forwards.end(), {left, right});
      backwards.insert(backwards.end(), {right, left});
    }
    codegen::ElementEmitter emitter(nest, program_.emit_options());
    Value* in_order = emitter.Apply(*op_.callee(), forwards)[0].value;
    Value* reversed = emitter.Apply(*op_.callee(), backwards)[0].value;
    nest.If(b.CreateSelect(b.CreateXor(in_order, reversed), reversed,
                           b.CreateICmpULT(second.value, first.value)),
            [&] {
              Store(nest, places, low, second);
              Store(nest, places, high, first);
            });
  }

  // Either all the stages that fit in a tile, or the end of a later one.
  Step EmitTiles(bool from_scratch) {
    return program_.AddKernel(
        op_, CeilDiv(rows_ * padded_, tile_), static_cast<int>(tile_ / 2),
        [&](KernelWriter& kernel) {
          llvm::IRBuilderBase& b = kernel.builder();
          codegen::LoopNest& nest = kernel.nest();
          const IrArray places = kernel.Array(places_, places_shape_);
          const IrArray tile = kernel.Shared(Shape::Array(places_shape_.type(), {tile_}));
          const Affine start = kernel.block() * tile_;
          const auto for_own_two = [&](const auto& emit) {
            for (const Affine& own : {kernel.thread(), kernel.thread() + tile_ / 2})
              IfReal(kernel, start + own, [&](const Affine& row, const Affine& column) {
                emit(codegen::GuardedIndex{{own}}, codegen::GuardedIndex{{row, column}});
              });
          };
          const auto stage = [&](const Affine& top) {
            nest.For(b.getInt64(0), nest.ValueOf(top + 1), top.max + 1, [&](const Affine& step) {
              Value* distance = b.CreateShl(b.getInt64(1), nest.ValueOf(top - step));
              Value* backwards =
                  b.CreateAnd(b.CreateIsNull(nest.ValueOf(step)), b.getInt1(from_scratch));
              Value* mask = b.CreateSelect(
                  backwards, b.CreateSub(b.CreateShl(distance, 1), b.getInt64(1)), distance);
              const std::pair<Affine, Affine> partners =
                  Partners(kernel, kernel.thread(), distance, mask, tile_);
              IfReal(kernel, start + partners.second, [&](const Affine& row, const Affine&) {
                Exchange(kernel, row, tile, {{partners.first}}, {{partners.second}});
              });
              kernel.Barrier();
            });
          };
          for_own_two([&](const codegen::GuardedIndex& own, const codegen::GuardedIndex& at) {
            Store(nest, tile, own,
                  from_scratch ? kernel.ops().Convert({nest.ValueOf(at.coordinates[1])},
                                                      ElementType::kS64, places_shape_.type())
                               : Load(nest, places, at));
          });
          kernel.Barrier();
          from_scratch ? nest.ForEach({std::min(stages_, tile_stages_)}, {{0}}, {0},
                                      [&](const Coordinates& top) { stage(top[0]); })
                       : stage(tile_stages_ - 1);
          for_own_two([&](const codegen::GuardedIndex& own, const codegen::GuardedIndex& at) {
            Store(nest, places, at, Load(nest, tile, own));
          });
        });
  }

  // One exchange for each thread. The launch's numbers are the distance and the mask.
  Step EmitAcrossTiles() {
    return program_.AddThreads(
        op_, rows_ * padded_ / 2, [&](KernelWriter& kernel, const Affine& pair) {
          const std::pair<Affine, Affine> partners =
              Partners(kernel, pair, kernel.number(0), kernel.number(1), rows_ * padded_);
          IfReal(kernel, partners.second, [&](const Affine& row, const Affine& high) {
            const Affine low = kernel.Split(partners.first, padded_).second.Within(0, length_ - 1);
            Exchange(kernel, row, kernel.Array(places_, places_shape_), {{row, low}},
                     {{row, high}});
          });
        });
  }

  // A result that lies on its operand is put together in scratch memory.
  void AddMoves(Steps& steps) {
    std::vector<Region> targets;
    Steps copies;
    for (int array = 0; array < op_.operand_count(); ++array) {
      const Region result = program_.RegionOf({&op_, array});
      const bool in_place = result.Overlaps(program_.RegionOf({op_.operand(array), 0}));
      targets.push_back(in_place ? program_.Scratch(result.size) : result);
      if (in_place)
        copies.push_back({.kind = Step::Kind::kCopy, .regions = {targets.back(), result}});
    }
    steps.push_back(
        program_.AddThreads(op_, rows_ * length_, [&](KernelWriter& kernel, const Affine& offset) {
          const auto [row, column] = kernel.Split(offset, length_);
          Value* place =
              Load(kernel.nest(), kernel.Array(places_, places_shape_), {{row, column}}).value;
          for (int array = 0; array < op_.operand_count(); ++array)
            Store(kernel.nest(), Rows(kernel, targets[array], array), {{row, column}},
                  ElementAt(kernel, array, row, place));
        }));
    absl::c_move(copies, std::back_inserter(steps));
  }

  ProgramWriter& program_;
  Instruction& op_;
  int64_t rows_;
  int64_t length_;
  int64_t stages_;
  int64_t padded_;
  int64_t tile_;
  int64_t tile_stages_;
  Shape places_shape_;
  Region places_;
};

}  // namespace

Steps EmitSort(ProgramWriter& program, Instruction& op, const SortSpec& spec) {
  return Sorter(program, op, spec).Run();
}

}  // namespace hlov::gpu
