// Stockham's FFT in c128, between two scratch arrays: one kernel for each factor of each length,
// and a thread for each element. A prime length p costs p steps an element.
//
// After some stages, a line of n elements holds n / m transforms of m points side by side, where
// transform t is that of the inputs t, t + n / m, t + 2n / m and so on. It starts with m = 1 and
// ends with m = n, in natural order. For example, a line of 12 takes a stage of radix 6, which
// leaves the transforms of the even and of the odd inputs, and one of radix 2, which merges them.

#include <llvm/IR/IRBuilder.h>

#include <numbers>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/arithmetic/math_library.h"
#include "hlov/core/gpu/kernels/kernels.h"

namespace hlov::gpu {
namespace {

using llvm::Value;

constexpr ElementType kWideType = ElementType::kC128;
// A larger radix saves launches, but each element takes that many steps.
constexpr int64_t kPreferredRadix = 8;

// The largest factor up to kPreferredRadix, or else the least one.
int64_t NextRadix(int64_t length) {
  for (int64_t radix = kPreferredRadix; radix > 1; --radix) {
    if (length % radix == 0) return radix;
  }
  for (int64_t radix = kPreferredRadix + 1; radix * radix <= length; ++radix) {
    if (length % radix == 0) return radix;
  }
  return length;
}

Value* Double(llvm::IRBuilderBase& b, double value) {
  return llvm::ConstantFP::get(b.getDoubleTy(), value);
}

// Along one dimension, makes each transform out of `radix` transforms of `points_so_far` points.
struct Stage {
  int64_t points() const { return points_so_far * radix; }

  int64_t dimension;
  int64_t points_so_far;
  int64_t radix;
};

class FftWriter {
 public:
  FftWriter(ProgramWriter& program, Instruction& op, const FftSpec& spec, const Shape& full_shape)
      : program_(program),
        op_(op),
        spec_(spec),
        full_shape_(full_shape),
        first_dimension_(full_shape.rank() - std::ssize(spec.lengths)),
        current_(program.AllocateScratch(full_shape.byte_size())),
        next_(program.AllocateScratch(full_shape.byte_size())) {}

  Steps Write() {
    Steps steps;
    const auto read = [&](KernelWriter& kernel, const Coordinates& at) { ReadOperand(kernel, at); };
    steps.push_back(program_.AddThreadPerElement(op_, full_shape_, read));
    for (int64_t d = first_dimension_; d < full_shape_.rank(); ++d) AddStages(d, steps);
    const auto write = [&](KernelWriter& kernel, const Coordinates& at) {
      WriteResult(kernel, at);
    };
    steps.push_back(program_.AddThreadPerElement(op_, spec_.result, write));
    return steps;
  }

 private:
  void AddStages(int64_t dimension, Steps& steps) {
    const int64_t length = full_shape_.dimension(dimension);
    int64_t points = 1;
    while (points < length) {
      const Stage stage{
          .dimension = dimension, .points_so_far = points, .radix = NextRadix(length / points)};
      const auto emit = [&](KernelWriter& kernel, const Coordinates& at) {
        EmitButterfly(kernel, stage, at);
      };
      steps.push_back(program_.AddThreadPerElement(op_, full_shape_, emit));
      std::swap(current_, next_);
      points = stage.points();
    }
  }

  // An operand that is too short is the first half of the spectrum of a real signal. An element of
  // the other half is the conjugate of that at the negated frequencies.
  void ReadOperand(KernelWriter& kernel, const Coordinates& at) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::IndexEmitter& indices = kernel.indices();
    Value* stored_length = b.getInt64(spec_.operand.dimensions().back());
    Value* is_mirrored = b.CreateICmpUGE(indices.ValueOf(at.back()), stored_length);
    Coordinates source = at;
    for (int64_t d = first_dimension_; d < full_shape_.rank(); ++d) {
      const int64_t length = full_shape_.dimension(d);
      const Affine negated = indices.DivideWithRemainder(length - at[d], length).remainder;
      Value* if_mirrored = indices.ValueOf(negated);
      Value* coordinate = b.CreateSelect(is_mirrored, if_mirrored, indices.ValueOf(at[d]));
      source[d] = indices.FromValue(coordinate, spec_.operand.dimension(d) - 1);
    }
    IrElement value = kernel.Load(kernel.GlobalArray({op_.operand(0), 0}), source);
    value = codegen::Convert(b, value, spec_.operand.type(), kWideType);
    value.imaginary = b.CreateSelect(is_mirrored, b.CreateFNeg(value.imaginary), value.imaginary);
    kernel.Store(kernel.GlobalArray(current_, full_shape_), at, value);
  }

  // exp(-2 pi i * part * frequency / points), or its conjugate for an inverse transform.
  IrElement Twiddle(KernelWriter& kernel, const Affine& part, const Affine& frequency,
                    int64_t points) const {
    llvm::IRBuilderBase& b = kernel.builder();
    Value* part_value = kernel.indices().ValueOf(part);
    Value* product = b.CreateMul(part_value, kernel.indices().ValueOf(frequency));
    // Whole turns are taken off as integers, which is exact.
    Value* steps = b.CreateUIToFP(b.CreateURem(product, b.getInt64(points)), b.getDoubleTy());
    const double turn = (spec_.inverse ? 2 : -2) * std::numbers::pi;
    Value* angle = b.CreateFMul(steps, Double(b, turn / static_cast<double>(points)));
    return {.value = codegen::EmitMathCall(b, "cos", {angle}),
            .imaginary = codegen::EmitMathCall(b, "sin", {angle})};
  }

  // One output of a butterfly.
  void EmitButterfly(KernelWriter& kernel, const Stage& stage, const Coordinates& at) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::IndexEmitter& indices = kernel.indices();
    codegen::ElementOps ops(kernel.nest(), program_.emit_options());
    const QuotientAndRemainder output =
        indices.DivideWithRemainder(at[stage.dimension], stage.points());
    const Affine& transform = output.quotient;
    const Affine& frequency = output.remainder;
    const Affine first_input =
        transform * stage.points_so_far +
        indices.DivideWithRemainder(frequency, stage.points_so_far).remainder;
    const int64_t input_stride = full_shape_.dimension(stage.dimension) / stage.radix;

    const codegen::ElementVariable sum(b, kWideType);
    sum.Set({.value = Double(b, 0), .imaginary = Double(b, 0)});
    kernel.nest().For(stage.radix, [&](const Affine& part) {
      const IrElement twiddle = Twiddle(kernel, part, frequency, stage.points());
      Coordinates source = at;
      source[stage.dimension] = first_input + part * input_stride;
      const IrElement input = kernel.Load(kernel.GlobalArray(current_, full_shape_), source);
      const IrElement term = ops.Arithmetic(Opcode::kMultiply, kWideType, input, twiddle);
      sum.Set(ops.Arithmetic(Opcode::kAdd, kWideType, sum.Get(), term));
    });
    const IrArray next = kernel.GlobalArray(next_, full_shape_);
    kernel.Store(next, at, sum.Get());
  }

  void WriteResult(KernelWriter& kernel, const Coordinates& at) const {
    llvm::IRBuilderBase& b = kernel.builder();
    IrElement value = kernel.Load(kernel.GlobalArray(current_, full_shape_), at);
    Value* divisor = Double(b, spec_.inverse ? static_cast<double>(Product(spec_.lengths)) : 1);
    value.value = b.CreateFDiv(value.value, divisor);
    value.imaginary = b.CreateFDiv(value.imaginary, divisor);
    const IrArray result = kernel.GlobalArray({&op_, 0});
    kernel.Store(result, at, codegen::Convert(b, value, kWideType, spec_.result.type()));
  }

  ProgramWriter& program_;
  Instruction& op_;
  const FftSpec& spec_;
  // With both halves of the spectrum.
  const Shape full_shape_;
  // This and all later dimensions are transformed.
  const int64_t first_dimension_;
  // A stage reads the first and writes the second.
  Region current_;
  Region next_;
};

}  // namespace

double StepsOfOwnFft(IntSpan lengths) {
  int64_t steps = 0;
  for (int64_t left : lengths) {
    for (; left > 1; left /= NextRadix(left)) steps += NextRadix(left);
  }
  return static_cast<double>(steps);
}

Steps EmitFft(ProgramWriter& program, Instruction& op, const FftSpec& spec) {
  if (spec.operand.element_count() == 0) {
    return {{.kind = Step::Kind::kZero, .regions = {program.RegionOf({&op, 0})}}};
  }
  IntList sizes = spec.operand.dimensions();
  absl::c_copy_backward(spec.lengths, sizes.end());
  return FftWriter(program, op, spec, Shape::Array(kWideType, sizes)).Write();
}

}  // namespace hlov::gpu
