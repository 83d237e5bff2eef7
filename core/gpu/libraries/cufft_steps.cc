// FFTs as calls of cuFFT. Ahead of an inverse, a kernel divides the spectrum by the number of
// points.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/gpu/libraries/library_steps.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

// A real signal's spectrum has the conjugate of each element at the negated frequencies. Of the
// half that is stored, only the first column and, for an even length, the last hold both elements
// of such pairs. cuFFT relies on their being so, and HLO means their mean.
IrElement MakeHermitian(KernelWriter& kernel, const IrArray& spectrum, IntSpan lengths,
                        const Coordinates& at, const IrElement& own) {
  llvm::IRBuilderBase& b = kernel.builder();
  codegen::IndexEmitter& indices = kernel.indices();
  Coordinates negated = at;
  const size_t first = at.size() - lengths.size();
  for (size_t d = 0; d + 1 < lengths.size(); ++d)
    negated[first + d] =
        indices.DivideWithRemainder(lengths[d] - at[first + d], lengths[d]).remainder;
  const IrElement other = kernel.Load(spectrum, negated);
  Value* half = llvm::ConstantFP::get(own.value->getType(), 0.5);
  const auto halved = [&](Value* part) { return b.CreateFMul(part, half); };
  Value* real = b.CreateFAdd(halved(own.value), halved(other.value));
  Value* imaginary = b.CreateFSub(halved(own.imaginary), halved(other.imaginary));
  Value* has_pairs = b.CreateIsNull(
      indices.ValueOf(indices.DivideWithRemainder(at.back() * 2, lengths.back()).remainder));
  return {.value = b.CreateSelect(has_pairs, real, own.value),
          .imaginary = b.CreateSelect(has_pairs, imaginary, own.imaginary)};
}

Step AddScaling(ProgramWriter& program, Instruction& fft, Region target) {
  const Shape& shape = fft.operand_shape(0);
  const IntList& lengths = fft[attr::kFftLength];
  return program.AddThreadPerElement(fft, shape, [&](KernelWriter& kernel, const Coordinates& at) {
    llvm::IRBuilderBase& b = kernel.builder();
    const IrArray spectrum = kernel.GlobalArray({fft.operand(0), 0});
    IrElement element = kernel.Load(spectrum, at);
    if (!IsComplex(fft.shape.type()))
      element = MakeHermitian(kernel, spectrum, lengths, at, element);
    Value* points =
        llvm::ConstantFP::get(element.value->getType(), static_cast<double>(Product(lengths)));
    element = {.value = b.CreateFDiv(element.value, points),
               .imaginary = b.CreateFDiv(element.imaginary, points)};
    kernel.Store(kernel.GlobalArray(target, shape), at, element);
  });
}

}  // namespace

Steps EmitCufft(ProgramWriter& program, Instruction& fft) {
  const IntList& lengths = fft[attr::kFftLength];
  const IntSpan sizes = fft.shape.dimensions();
  const CufftSpec spec{.input_type = fft.operand_shape(0).type(),
                       .result_type = fft.shape.type(),
                       .batches = Product(sizes.first(sizes.size() - lengths.size())),
                       .lengths = lengths,
                       .inverse = IsInverse(fft[attr::kFftType])};
  const Region operand = program.RegionOf({fft.operand(0), 0});
  const Region result = program.RegionOf({&fft, 0});
  if (!spec.inverse) return {program.AddLibraryCall(spec, {operand}, {result})};
  const Region scaled = program.AllocateScratch(operand.size);
  return {AddScaling(program, fft, scaled),
          program.AddLibraryCall(spec, /*reads=*/{}, {scaled, result})};
}

}  // namespace hlov::gpu
