// Stockham's FFT in c128, between two scratch arrays: one kernel for each factor of each length,
// and a thread for each element. A prime length p costs p steps an element.

#include <llvm/IR/IRBuilder.h>

#include <numbers>

#include "hlov/core/codegen/float_math.h"
#include "hlov/core/gpu/kernels.h"

namespace hlov::gpu {
namespace {

constexpr ElementType kWide = ElementType::kC128;

// The largest factor up to 8, or else the least one.
int64_t NextRadix(int64_t length) {
  for (int64_t radix = 8; radix > 1; --radix) {
    if (length % radix == 0) return radix;
  }
  for (int64_t radix = 9; radix * radix <= length; ++radix) {
    if (length % radix == 0) return radix;
  }
  return length;
}

llvm::Value* Double(KernelWriter& kernel, double value) {
  return llvm::ConstantFP::get(kernel.builder().getDoubleTy(), value);
}

class Transform {
 public:
  Transform(ProgramWriter& program, Instruction& op, const FftSpec& spec, const Shape& whole)
      : program_(program),
        op_(op),
        spec_(spec),
        whole_(whole),
        first_(whole.rank() - std::ssize(spec.lengths)),
        current_(program.Scratch(whole.byte_size())),
        other_(program.Scratch(whole.byte_size())) {}

  Steps Run() {
    Steps steps = {
        ForEachOf(whole_, [&](KernelWriter& kernel, const Coordinates& at) { Widen(kernel, at); })};
    for (int64_t d = first_; d < whole_.rank(); ++d) {
      for (int64_t done = 1; done < whole_.dimension(d);) {
        const int64_t radix = NextRadix(whole_.dimension(d) / done);
        steps.push_back(ForEachOf(whole_, [&](KernelWriter& kernel, const Coordinates& at) {
          Merge(kernel, at, d, done, radix);
        }));
        std::swap(current_, other_);
        done *= radix;
      }
    }
    steps.push_back(ForEachOf(
        spec_.result, [&](KernelWriter& kernel, const Coordinates& at) { Narrow(kernel, at); }));
    return steps;
  }

 private:
  Step ForEachOf(const Shape& shape,
                 absl::FunctionRef<void(KernelWriter&, const Coordinates&)> emit) {
    return program_.AddThreads(
        op_, shape.element_count(), [&](KernelWriter& kernel, const Affine& offset) {
          emit(kernel,
               kernel.nest().Delinearize(offset, shape.dimensions(), shape.minor_to_major()));
        });
  }

  // An operand that is too short is the first half of the spectrum of a real signal.
  void Widen(KernelWriter& kernel, const Coordinates& at) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::LoopNest& nest = kernel.nest();
    llvm::Value* mirrored =
        b.CreateICmpUGE(nest.ValueOf(at.back()), b.getInt64(spec_.operand.dimensions().back()));
    Coordinates source = at;
    for (int64_t d = first_; d < whole_.rank(); ++d) {
      const Affine opposite = kernel.Split(whole_.dimension(d) - at[d], whole_.dimension(d)).second;
      source[d] = nest.Opaque(b.CreateSelect(mirrored, nest.ValueOf(opposite), nest.ValueOf(at[d])),
                              spec_.operand.dimension(d) - 1, nest.depth());
    }
    IrElement value = kernel.ops().Convert(Load(nest, kernel.Array({op_.operand(0), 0}), {source}),
                                           spec_.operand.type(), kWide);
    value.imaginary = b.CreateSelect(mirrored, b.CreateFNeg(value.imaginary), value.imaginary);
    Store(nest, kernel.Array(current_, whole_), {at}, value);
  }

  // Makes transforms of `done * radix` points out of `radix` transforms of `done` points.
  void Merge(KernelWriter& kernel, const Coordinates& at, int64_t d, int64_t done,
             int64_t radix) const {
    llvm::IRBuilderBase& b = kernel.builder();
    codegen::LoopNest& nest = kernel.nest();
    const int64_t points = done * radix;
    const std::pair<Affine, Affine> place = kernel.Split(at[d], points);
    const Affine first = place.first * done + kernel.Split(place.second, done).second;
    const codegen::ElementVariable sum(nest, kWide, 1);
    sum.Set({Double(kernel, 0), Double(kernel, 0)});
    nest.ForEach({radix}, {{0}}, {0}, [&](const Coordinates& part) {
      llvm::Value* turns = b.CreateURem(
          b.CreateMul(nest.ValueOf(part[0]), nest.ValueOf(place.second)), b.getInt64(points));
      llvm::Value* angle = b.CreateFMul(b.CreateUIToFP(turns, b.getDoubleTy()),
                                        Double(kernel, (spec_.inverse ? 2 : -2) * std::numbers::pi /
                                                           static_cast<double>(points)));
      const IrElement twiddle{codegen::EmitMathCall(b, "cos", {angle}),
                              codegen::EmitMathCall(b, "sin", {angle})};
      Coordinates source = at;
      source[d] = first + part[0] * (whole_.dimension(d) / radix);
      const IrElement term = kernel.ops().Arithmetic(
          Opcode::kMultiply, kWide, Load(nest, kernel.Array(current_, whole_), {source}), twiddle);
      sum.Set(kernel.ops().Arithmetic(Opcode::kAdd, kWide, sum.Get(), term));
    });
    Store(nest, kernel.Array(other_, whole_), {at}, sum.Get());
  }

  void Narrow(KernelWriter& kernel, const Coordinates& at) const {
    IrElement value = Load(kernel.nest(), kernel.Array(current_, whole_), {at});
    llvm::Value* points =
        Double(kernel, spec_.inverse ? static_cast<double>(Product(spec_.lengths)) : 1);
    for (llvm::Value** part : {&value.value, &value.imaginary})
      *part = kernel.builder().CreateFDiv(*part, points);
    Store(kernel.nest(), kernel.Array({&op_, 0}), {at},
          kernel.ops().Convert(value, kWide, spec_.result.type()));
  }

  ProgramWriter& program_;
  Instruction& op_;
  const FftSpec& spec_;
  // With both halves of the spectrum.
  Shape whole_;
  // The first dimension that is transformed.
  int64_t first_;
  Region current_;
  Region other_;
};

}  // namespace

Steps EmitFft(ProgramWriter& program, Instruction& op, const FftSpec& spec) {
  if (spec.operand.element_count() == 0)
    return {{.kind = Step::Kind::kZero, .regions = {program.RegionOf({&op, 0})}}};
  IntList sizes = spec.operand.dimensions();
  absl::c_copy_backward(spec.lengths, sizes.end());
  return Transform(program, op, spec, Shape::Array(kWide, sizes)).Run();
}

}  // namespace hlov::gpu
