// A kernel that reads along one dimension and writes along another turns square tiles around in
// shared memory, so that both its loads and its stores are coalesced.
//
// Take `exp(transpose(x)) + y`, all row-major. Each block has one tile of the result. First its
// warps run down the tile's columns, which are rows of x, and put the transpose's elements in
// shared memory. After a barrier they run along the tile's rows and emit the whole fusion, in which
// the transpose is now a load from shared memory.

#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

constexpr int kTileSide = kWarpSize;
constexpr int kWarpsPerBlock = kBlockThreads / kWarpSize;
// Tiles that are emptier than this waste their threads.
constexpr int64_t kMinElementsPerTile = kTileSide * kTileSide / 4;

struct Tiling {
  codegen::IterationSpace space;
  // Its elements go through shared memory.
  codegen::TurnedArray tiled;
  int64_t write_dimension;
  // How many tiles there are along each dimension. All but two dimensions have tiles of one.
  IntList tile_counts;
};

class TransposeWriter {
 public:
  TransposeWriter(KernelWriter& kernel, Instruction& op, const Tiling& tiling)
      : kernel_(kernel), op_(op), tiling_(tiling), shape_(tiling.space.shape) {}

  void Write() {
    const codegen::TurnedArray& tiled = tiling_.tiled;
    // With one more column, the elements of a column lie in different banks.
    const IrArray shared =
        kernel_.NewSharedArray(Shape::Array(tiled.op->shape.type(), {kTileSide, kTileSide + 1}));
    codegen::IndexEmitter& indices = kernel_.indices();
    tile_ = indices.Delinearize(kernel_.block(), tiling_.tile_counts, shape_.minor_to_major());
    const QuotientAndRemainder thread = indices.DivideWithRemainder(kernel_.thread(), kWarpSize);
    warp_ = thread.quotient;
    lane_ = thread.remainder;

    const auto fill = [&](const Coordinates& at, const Affine& line) {
      codegen::KernelBody body = kernel_.NewBody(op_);
      kernel_.Store(shared, {line, lane_}, body.emitter().Emit({tiled.op, 0}, {.coordinates = at}));
    };
    const auto drain = [&](const Coordinates& at, const Affine& line) {
      codegen::KernelBody body = kernel_.NewBody(op_);
      body.emitter().Provide(*tiled.op, {.coordinates = at}, kernel_.Load(shared, {lane_, line}));
      body.EmitIteration(tiling_.space, at);
    };
    SweepTile(/*along=*/tiled.read_dimension, /*across=*/tiling_.write_dimension, fill);
    kernel_.Barrier();
    SweepTile(/*along=*/tiling_.write_dimension, /*across=*/tiled.read_dimension, drain);
  }

 private:
  // Runs over the elements of the block's tile, a warp to a line. `emit` gets the element's index
  // and the number of its line.
  void SweepTile(int64_t along, int64_t across,
                 absl::FunctionRef<void(const Coordinates&, const Affine&)> emit) {
    kernel_.nest().For(kTileSide / kWarpsPerBlock, [&](const Affine& pass) {
      const Affine line = warp_ + pass * kWarpsPerBlock;
      Coordinates at = tile_;
      const auto if_inside = [&](int64_t d, const Affine& in_tile, absl::FunctionRef<void()> then) {
        kernel_.IfBelow(tile_[d] * kTileSide + in_tile, shape_.dimension(d),
                        [&](const Affine& coordinate) {
                          at[d] = coordinate;
                          then();
                        });
      };
      if_inside(along, lane_, [&] { if_inside(across, line, [&] { emit(at, line); }); });
    });
  }

  KernelWriter& kernel_;
  Instruction& op_;
  const Tiling& tiling_;
  const Shape& shape_;
  // The block's tile, among all tiles.
  Coordinates tile_;
  // The thread's warp in the block, and its number in that warp.
  Affine warp_;
  Affine lane_;
};

}  // namespace

std::optional<Steps> EmitTranspose(ProgramWriter& program, Instruction& op) {
  const codegen::IterationSpace space = codegen::IterationSpaceOf(op, program.emit_options());
  const int64_t count = space.shape.element_count();
  const std::optional<int64_t> minor = codegen::MinorDimension(space.shape);
  if (!minor || count == 0) return std::nullopt;
  const std::optional<codegen::TurnedArray> tiled = codegen::FindTurnedArray(op, space.shape);
  if (!tiled) return std::nullopt;

  Tiling tiling{.space = space,
                .tiled = *tiled,
                .write_dimension = *minor,
                .tile_counts = space.shape.dimensions()};
  for (const int64_t d : {tiling.write_dimension, tiled->read_dimension}) {
    tiling.tile_counts[d] = CeilDiv(tiling.tile_counts[d], kTileSide);
  }
  const int64_t tiles = Product(tiling.tile_counts);
  const int64_t min_per_tile = std::min(program.options().min_parallel_work, kMinElementsPerTile);
  if (count < min_per_tile * tiles) return std::nullopt;

  const auto emit = [&](KernelWriter& kernel) { TransposeWriter(kernel, op, tiling).Write(); };
  return Steps{program.AddKernel(op.name, tiles, kBlockThreads, emit)};
}

}  // namespace hlov::gpu
