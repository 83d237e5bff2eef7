#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

// Four f32 are the widest load. Fewer threads are worth that only once there are enough to fill the
// GPU.
int ElementsPerThread(Instruction& op, const Shape& space, const CodeOptions& options) {
  constexpr int kWide = 4;
  const std::optional<int64_t> minor = codegen::MinorDimension(space);
  const bool simple = !codegen::InvolvesComplex(op) &&
                      absl::c_none_of(codegen::InstructionsIn(op), [](const Instruction* each) {
                        return codegen::IsFold(*each);
                      });
  return simple && minor && space.dimension(*minor) % kWide == 0 &&
                 space.element_count() >= options.min_parallel_work
             ? kWide
             : 1;
}

}  // namespace

Steps EmitLoop(ProgramWriter& program, Instruction& op) {
  Shape space = codegen::IterationSpace(op);
  const std::optional<int64_t> running =
      codegen::RunningDimension(codegen::RootOf(op), program.emit_options());
  if (running) space = codegen::Collapsed(space, *running);
  const int64_t count = space.element_count();
  if (count == 0) return {};
  const int lanes = ElementsPerThread(op, space, program.options());
  return {program.AddThreads(op, count / lanes, [&](KernelWriter& kernel, const Affine& thread) {
    codegen::KernelBody body = kernel.Body(op);
    kernel.nest().InLanes(thread, lanes, count, [&](const Affine& offset) {
      const Coordinates at =
          kernel.nest().Delinearize(offset, space.dimensions(), space.minor_to_major());
      running ? body.RunAlong(*running, at) : body.Iteration(at);
    });
  })};
}

}  // namespace hlov::gpu
