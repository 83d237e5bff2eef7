// The ops that go to libraries, one kind to a file: which the library can do, the layouts that it
// needs, and the steps that call it.
#pragma once

#include "hlov/core/gpu/program_writer.h"

namespace hlov::gpu {

// True if the operands of this dot or convolution may be rounded to TF32, as XLA's are.
bool AllowsTf32(const Instruction& product);

bool SuitsCublasLt(const Instruction& dot, const CodeOptions& options);
RequiredLayouts MatmulLayouts(const Instruction& dot);
// The dot of a fusion that only adds an array or a bias to it, or else null.
const Instruction* DotOfEpilogue(const Instruction& fusion, const CodeOptions& options);
// For a dot, or for such a fusion of it.
Steps EmitMatmul(ProgramWriter& program, Instruction& op, const Instruction& dot);

bool SuitsCudnn(const Instruction& convolution);
RequiredLayouts CudnnLayouts(const Instruction& convolution);
Steps EmitCudnn(ProgramWriter& program, Instruction& convolution);

// These need row-major layouts.
Steps EmitCufft(ProgramWriter& program, Instruction& fft);
Steps EmitCholesky(ProgramWriter& program, Instruction& cholesky);
Steps EmitTriangularSolve(ProgramWriter& program, Instruction& solve);

}  // namespace hlov::gpu
