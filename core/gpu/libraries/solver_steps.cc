// Cholesky and triangular solves, as a library call for each matrix. Both work in place.

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/gpu/libraries/library_steps.h"

namespace hlov::gpu {
namespace {

int64_t MatrixCount(const Shape& shape) {
  const IntSpan sizes = shape.dimensions();
  return Product(sizes.first(sizes.size() - 2));
}

Region PartOf(Region whole, int64_t number, int64_t parts) {
  whole.size /= parts;
  whole.offset += number * whole.size;
  return whole;
}

// Puts the operand in the result's buffer. That takes a kernel, which can share a launch with
// others.
Steps CopyOperand(ProgramWriter& program, Instruction& op, int operand) {
  const Position source{op.operand(operand), 0};
  if (program.RegionOf(source) == program.RegionOf({&op, 0})) return {};
  const auto copy = [&](KernelWriter& kernel, const Coordinates& at) {
    kernel.Store(kernel.GlobalArray({&op, 0}), at, kernel.Load(kernel.GlobalArray(source), at));
  };
  return {program.AddThreadPerElement(op, op.shape, copy)};
}

// Clears the other triangle. A matrix that is not positive definite gets a factor of NaNs, as in
// XLA, since the library has stopped at some point of its own.
Step AddTidying(ProgramWriter& program, Instruction& cholesky, const CholeskySpec& spec,
                Region outcomes) {
  const int64_t matrices = MatrixCount(cholesky.shape);
  const Shape shape = Shape::Array(spec.type, {matrices, spec.size, spec.size});
  return program.AddThreadPerElement(
      cholesky, shape, [&](KernelWriter& kernel, const Coordinates& at) {
        llvm::IRBuilderBase& b = kernel.builder();
        const IrArray factors = kernel.GlobalArray(program.RegionOf({&cholesky, 0}), shape);
        const IrArray all_outcomes =
            kernel.GlobalArray(outcomes, Shape::Array(ElementType::kS32, {matrices}));
        llvm::Value* failed = b.CreateIsNotNull(kernel.Load(all_outcomes, {at[0]}).value);
        llvm::Value* row = kernel.indices().ValueOf(at[1]);
        llvm::Value* column = kernel.indices().ValueOf(at[2]);
        llvm::Value* is_outside =
            spec.lower ? b.CreateICmpULT(row, column) : b.CreateICmpUGT(row, column);
        const auto constant = [&](double number) {
          return codegen::ConstantElement(b, Literal::OfNumber(spec.type, number));
        };
        const IrElement filler = codegen::Select(
            b, is_outside, constant(0), constant(std::numeric_limits<double>::quiet_NaN()));
        kernel.nest().If(b.CreateOr(is_outside, failed),
                         [&] { kernel.Store(factors, at, filler); });
      });
}

}  // namespace

Steps EmitCholesky(ProgramWriter& program, Instruction& cholesky) {
  const CholeskySpec spec{.type = cholesky.shape.type(),
                          .size = cholesky.shape.dimensions().back(),
                          .lower = cholesky[attr::kLower]};
  const int64_t matrices = MatrixCount(cholesky.shape);
  const Region result = program.RegionOf({&cholesky, 0});
  const Region outcomes = program.AllocateScratch(matrices * ByteWidth(ElementType::kS32));
  Steps steps = CopyOperand(program, cholesky, 0);
  for (int64_t i = 0; i < matrices; ++i)
    steps.push_back(program.AddLibraryCall(
        spec, /*reads=*/{}, {PartOf(result, i, matrices), PartOf(outcomes, i, matrices)}));
  steps.push_back(AddTidying(program, cholesky, spec, outcomes));
  return steps;
}

Steps EmitTriangularSolve(ProgramWriter& program, Instruction& solve) {
  const Shape& shape = solve.shape;
  const Transposition transposition = solve[attr::kTransposeA];
  const TriangularSolveSpec spec{.type = shape.type(),
                                 .rows = shape.dimension(shape.rank() - 2),
                                 .columns = shape.dimensions().back(),
                                 .left_side = solve[attr::kLeftSide],
                                 .lower = solve[attr::kLower],
                                 .unit_diagonal = solve[attr::kUnitDiagonal],
                                 .transposes_a = transposition != Transposition::kNone,
                                 .conjugates_a = transposition == Transposition::kAdjoint};
  const int64_t matrices = MatrixCount(shape);
  const Region a = program.RegionOf({solve.operand(0), 0});
  const Region result = program.RegionOf({&solve, 0});
  Steps steps = CopyOperand(program, solve, 1);
  for (int64_t i = 0; i < matrices; ++i)
    steps.push_back(
        program.AddLibraryCall(spec, {PartOf(a, i, matrices)}, {PartOf(result, i, matrices)}));
  return steps;
}

}  // namespace hlov::gpu
