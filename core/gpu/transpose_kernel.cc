// A kernel that reads along one dimension and writes along another turns square tiles around in
// shared memory, so that both its loads and its stores are coalesced.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

constexpr int kSide = kWarpSize;
constexpr int kRowsAtOnce = kBlockThreads / kSide;

// The instruction whose elements go through the tile, and the dimension along which it is best
// read.
struct Turn {
  Instruction* op;
  int64_t read_along;
};

// Looks from the root through elementwise ops, which keep the index.
std::optional<Turn> FindTurn(Instruction& op, const Shape& space, int64_t write_along) {
  std::vector<Instruction*> stack = {&codegen::RootOf(op)};
  absl::flat_hash_set<const Instruction*> seen;
  while (!stack.empty()) {
    Instruction* each = stack.back();
    stack.pop_back();
    if (!seen.insert(each).second || (each->shape.is_array() && each->shape.rank() != space.rank()))
      continue;
    if (op.Is(Opcode::kFusion) && (IsElementwise(each->opcode) || each->Is(Opcode::kTuple)))
      absl::c_copy(each->operands, std::back_inserter(stack));
    if (!each->shape.is_array() || (!each->Is(Opcode::kCopy) && !each->Is(Opcode::kTranspose)))
      continue;
    std::optional<int64_t> minor = codegen::MinorDimension(each->operand_shape(0));
    if (minor && each->Is(Opcode::kTranspose))
      minor = PositionOf((*each)[attr::kDimensions], *minor);
    if (!minor || minor == write_along) continue;
    // The emitter looks through copies.
    while (each->Is(Opcode::kCopy) && (op.Is(Opcode::kFusion) || each == &op))
      each = each->operand(0);
    return Turn{each, *minor};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Steps> EmitTranspose(ProgramWriter& program, Instruction& op) {
  const Shape space = codegen::IterationSpace(op);
  const std::optional<int64_t> minor = codegen::MinorDimension(space);
  if (!minor || space.element_count() == 0) return std::nullopt;
  const int64_t write_along = *minor;
  const std::optional<Turn> found = FindTurn(op, space, write_along);
  if (!found) return std::nullopt;
  const Turn turn = *found;
  IntList tiles = space.dimensions();
  for (const int64_t d : {write_along, turn.read_along}) tiles[d] = CeilDiv(tiles[d], kSide);
  // Tiles that are mostly empty waste their threads. The fuzzer's threshold of one takes those too.
  const int64_t wanted = std::min<int64_t>(program.options().min_parallel_work, kSide * kSide / 4);
  if (space.element_count() < wanted * Product(tiles)) return std::nullopt;

  return Steps{program.AddKernel(op, Product(tiles), kBlockThreads, [&](KernelWriter& kernel) {
    codegen::LoopNest& nest = kernel.nest();
    // With one more column, the elements of a column lie in different banks.
    const IrArray tile = kernel.Shared(Shape::Array(turn.op->shape.type(), {kSide, kSide + 1}));
    const Coordinates which = nest.Delinearize(kernel.block(), tiles, space.minor_to_major());
    const std::pair<Affine, Affine> thread = kernel.Split(kernel.thread(), kSide);
    // The threads of a warp go along `fast`, and `emit` gets their place in the tile as (slow,
    // fast).
    const auto sweep = [&](int64_t slow, int64_t fast, const auto& emit) {
      nest.ForEach({kSide / kRowsAtOnce}, {{0}}, {0}, [&](const Coordinates& pass) {
        const Affine row = thread.first + pass[0] * kRowsAtOnce;
        Coordinates at = which;
        kernel.IfBelow(which[fast] * kSide + thread.second, space.dimension(fast),
                       [&](const Affine& along_fast) {
                         kernel.IfBelow(which[slow] * kSide + row, space.dimension(slow),
                                        [&](const Affine& along_slow) {
                                          std::tie(at[slow], at[fast]) =
                                              std::pair(along_slow, along_fast);
                                          codegen::KernelBody body = kernel.Body(op);
                                          emit(body, at, row, thread.second);
                                        });
                       });
      });
    };
    sweep(write_along, turn.read_along,
          [&](codegen::KernelBody& body, const Coordinates& at, const Affine& slow,
              const Affine& fast) {
            Store(nest, tile, {{slow, fast}}, body.emitter().Emit({turn.op, 0}, {at}));
          });
    kernel.Barrier();
    sweep(turn.read_along, write_along,
          [&](codegen::KernelBody& body, const Coordinates& at, const Affine& slow,
              const Affine& fast) {
            body.emitter().Provide(*turn.op, {at}, Load(nest, tile, {{fast, slow}}));
            body.Iteration(at);
          });
  })};
}

}  // namespace hlov::gpu
