// The kernel for any op or fusion: a thread for each element, or for a few neighbours.

#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

// Four f32 are the widest load.
constexpr int kWideLanes = 4;

int ElementsPerThread(Instruction& op, const Shape& space, const CodeOptions& options) {
  // Fewer threads are worth the wider loads only once there are enough to fill the GPU.
  if (space.element_count() < options.min_parallel_work) return 1;
  if (codegen::InvolvesComplex(op) || codegen::ContainsFold(op)) return 1;
  const std::optional<int64_t> minor = codegen::MinorDimension(space);
  const bool has_whole_vectors = minor && space.dimension(*minor) % kWideLanes == 0;
  return has_whole_vectors ? kWideLanes : 1;
}

}  // namespace

Steps EmitLoop(ProgramWriter& program, Instruction& op) {
  const codegen::IterationSpace space = codegen::IterationSpaceOf(op, program.emit_options());
  const Shape& shape = space.shape;
  const int64_t count = shape.element_count();
  if (count == 0) return {};
  const int lanes = ElementsPerThread(op, shape, program.options());
  const auto emit_thread = [&](KernelWriter& kernel, const Affine& thread) {
    codegen::KernelBody body = kernel.NewBody(op);
    kernel.nest().InLanes(thread, lanes, count, [&](const Affine& offset) {
      const Coordinates at =
          kernel.indices().Delinearize(offset, shape.dimensions(), shape.minor_to_major());
      body.EmitIteration(space, at);
    });
  };
  return {program.AddThreads(op, count / lanes, emit_thread)};
}

}  // namespace hlov::gpu
