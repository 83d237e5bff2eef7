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

  void Add(IntSpan sum, IntSpan left, IntSpan right) {
    const int64_t s = RowMajorOffset(sum, sums_.shape().dimensions());
    const int64_t l = RowMajorOffset(left, lhs_.shape().dimensions());
    const int64_t r = RowMajorOffset(right, rhs_.shape().dimensions());
    if (!IsInexact(type_)) {
      return sums_.SetInt(s, static_cast<int64_t>(sums_.Bits(s) + lhs_.Bits(l) * rhs_.Bits(r)));
    }
    const Complex a = lhs_.Complex(l);
    const Complex b = rhs_.Complex(r);
    product_.SetComplex(
        0, {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()});
    sums_.SetComplex(s, sums_.Complex(s) + product_.Complex(0));
  }

  Literal As(ElementType type) const { return Converted(sums_, type); }

 private:
  ElementType type_;
  Literal lhs_;
  Literal rhs_;
  Literal sums_;
  Literal product_;
};

// Transforms one dimension of a c128 array, making `outputs` of its `length` frequencies or
// samples. Inputs that are missing are the conjugates of their mirror images.
Literal Transform(const Literal& from, int64_t dimension, int64_t length, int64_t outputs,
                  bool inverse) {
  IntList sizes = from.shape().dimensions();
  const int64_t inputs = std::exchange(sizes[dimension], outputs);
  Literal to(Shape::Array(ElementType::kC128, sizes));
  ForEachIndex(sizes, [&](const IntList& index) {
    IntList source = index;
    Complex sum = 0;
    for (int64_t n = 0; n < length; ++n) {
      source[dimension] = n < inputs ? n : length - n;
      const Complex value = from.Complex(RowMajorOffset(source, from.shape().dimensions()));
      const double turns =
          static_cast<double>(n * index[dimension] % length) / static_cast<double>(length);
      sum += (n < inputs ? value : std::conj(value)) *
             std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * turns);
    }
    to.SetComplex(RowMajorOffset(index, sizes), inverse ? sum / static_cast<double>(length) : sum);
  });
  return to;
}

}  // namespace

Literal EvaluateDot(const Instruction& dot, const Literal& lhs, const Literal& rhs) {
  const DotDimensions d(dot);
  Sums sums(dot.shape, lhs, rhs);
  ForEachIndex(dot.shape.dimensions(), [&](const IntList& index) {
    const IntSpan lhs_free = IntSpan(index).subspan(d.lhs.batch.size());
    const IntSpan rhs_free = lhs_free.subspan(d.lhs.free.size());
    ForEachIndex(Pick(lhs.shape().dimensions(), d.lhs.contracting), [&](const IntList& k) {
      sums.Add(index,
               Merge(lhs.shape().rank(),
                     {{d.lhs.batch, index}, {d.lhs.free, lhs_free}, {d.lhs.contracting, k}}),
               Merge(rhs.shape().rank(),
                     {{d.rhs.batch, index}, {d.rhs.free, rhs_free}, {d.rhs.contracting, k}}));
    });
  });
  return sums.As(dot.shape.type());
}

Literal EvaluateConvolution(const Instruction& convolution, const Literal& input,
                            const Literal& kernel) {
  Sums sums(convolution.shape, input, kernel);
  ForEachIndex(convolution.shape.dimensions(), [&](const IntList& index) {
    ForEachProduct(convolution, index, [&](IntSpan in_input, IntSpan in_kernel) {
      sums.Add(index, in_input, in_kernel);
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
