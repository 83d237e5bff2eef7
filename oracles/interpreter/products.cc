#include "hlov/oracles/interpreter/products.h"

#include <numbers>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// Running sums of products of two arrays' elements, in the accumulator type.
class Sums {
 public:
  Sums(const Shape& result, const Literal& lhs, const Literal& rhs)
      : type_(AccumulatorType(result.type())),
        lhs_(Converted(lhs, type_)),
        rhs_(Converted(rhs, type_)),
        sums_(result.WithType(type_)),
        product_(Shape::Scalar(type_)) {}

  void AddProduct(IntSpan result_index, IntSpan lhs_index, IntSpan rhs_index) {
    const int64_t sum = RowMajorOffset(result_index, sums_.shape().dimensions());
    const int64_t left = RowMajorOffset(lhs_index, lhs_.shape().dimensions());
    const int64_t right = RowMajorOffset(rhs_index, rhs_.shape().dimensions());
    if (IsInexact(type_)) {
      // Storing the product rounds it, so there is no fused multiply-add.
      product_.SetComplex(0, TextbookProduct(lhs_.Complex(left), rhs_.Complex(right)));
      sums_.SetComplex(sum, sums_.Complex(sum) + product_.Complex(0));
    } else {
      const uint64_t wrapped = sums_.Bits(sum) + lhs_.Bits(left) * rhs_.Bits(right);
      sums_.SetInt(sum, static_cast<int64_t>(wrapped));
    }
  }

  Literal As(ElementType type) const { return Converted(sums_, type); }

 private:
  ElementType type_;
  Literal lhs_;
  Literal rhs_;
  Literal sums_;
  Literal product_;
};

// A discrete Fourier transform of `length` points along one dimension of a c128 array, of which
// the first `outputs` are kept. The spectrum of a real signal is stored only up to its middle: the
// inputs that are missing are the conjugates of their mirror images.
Literal Transform(const Literal& from, int64_t dimension, int64_t length, int64_t outputs,
                  bool inverse) {
  const int64_t stored = from.shape().dimension(dimension);
  const double full_turn = (inverse ? 2 : -2) * std::numbers::pi;
  IntList sizes = from.shape().dimensions();
  sizes[dimension] = outputs;
  Literal to(Shape::Array(ElementType::kC128, sizes));
  ForEachIndex(sizes, [&](const IntList& index) {
    IntList source = index;
    Complex sum = 0;
    for (int64_t n = 0; n < length; ++n) {
      const bool is_mirrored = n >= stored;
      source[dimension] = is_mirrored ? length - n : n;
      Complex value = from.Complex(RowMajorOffset(source, from.shape().dimensions()));
      if (is_mirrored) value = std::conj(value);
      const double turns =
          static_cast<double>(n * index[dimension] % length) / static_cast<double>(length);
      sum += value * std::polar(1.0, full_turn * turns);
    }
    if (inverse) sum /= static_cast<double>(length);
    to.SetComplex(RowMajorOffset(index, sizes), sum);
  });
  return to;
}

}  // namespace

Literal EvaluateDot(const Instruction& dot, const Literal& lhs, const Literal& rhs) {
  Sums sums(dot.shape, lhs, rhs);
  const DotDimensions dimensions(dot);
  const IntList contracted_sizes = Pick(lhs.shape().dimensions(), dimensions.lhs.contracting);
  ForEachIndex(dot.shape.dimensions(), [&](const IntList& index) {
    DotOperandIndices operands(dot, dimensions, index);
    ForEachIndex(contracted_sizes, [&](const IntList& step) {
      operands.MoveTo(step);
      sums.AddProduct(index, operands.lhs(), operands.rhs());
    });
  });
  return sums.As(dot.shape.type());
}

Literal EvaluateConvolution(const Instruction& convolution, const Literal& input,
                            const Literal& kernel) {
  Sums sums(convolution.shape, input, kernel);
  ForEachIndex(convolution.shape.dimensions(), [&](const IntList& index) {
    ForEachProduct(convolution, index, [&](IntSpan in_input, IntSpan in_kernel) {
      sums.AddProduct(index, in_input, in_kernel);
    });
  });
  return sums.As(convolution.shape.type());
}

Literal EvaluateFft(const Instruction& fft, const Literal& operand) {
  const IntList& lengths = fft[attr::kFftLength];
  const bool inverse = IsInverse(fft[attr::kFftType]);
  const int64_t first = fft.shape.rank() - std::ssize(lengths);
  Literal values = Converted(operand, ElementType::kC128);
  for (int64_t d = first; d < fft.shape.rank(); ++d) {
    values = Transform(values, d, lengths[d - first], fft.shape.dimension(d), inverse);
  }
  return Converted(values, fft.shape.type());
}

}  // namespace hlov
