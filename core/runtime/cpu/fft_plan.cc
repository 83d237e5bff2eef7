#include "hlov/core/runtime/cpu/fft_plan.h"

#include <bit>
#include <numbers>
#include <optional>

#include "hlov/core/runtime/cpu/vectors.h"

namespace hlov {
namespace {

// A butterfly takes radix squared steps. Past this, Bluestein's three transforms are quicker.
constexpr int64_t kMaxRadix = 31;

// `V` is a number or a vector of them.
template <typename V>
struct Lanes {
  template <typename T>
  HLOV_INLINE void Load(const SplitComplex<T>& from, int64_t offset) {
    LoadInto(real, from.real + offset);
    LoadInto(imaginary, from.imaginary + offset);
  }
  template <typename T>
  HLOV_INLINE void Store(const SplitComplex<T>& to, int64_t offset) const {
    StoreAt(to.real + offset, real);
    StoreAt(to.imaginary + offset, imaginary);
  }
  HLOV_INLINE Lanes operator+(const Lanes& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  HLOV_INLINE Lanes operator-(const Lanes& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  template <typename T>
  HLOV_INLINE Lanes operator*(std::complex<T> factor) const {
    return {real * factor.real() - imaginary * factor.imag(),
            real * factor.imag() + imaginary * factor.real()};
  }
  HLOV_INLINE Lanes OverI() const { return {imaginary, -real}; }

  V real;
  V imaginary;
};

// A `kRadix` of zero stands for any.
template <int kRadix, typename V, typename T>
inline HLOV_INLINE void Butterfly(const Lanes<V>* x, Lanes<V>* y, int64_t radix,
                                  const std::complex<T>* roots) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    const Lanes<V> odd_difference = (x[1] - x[3]).OverI();
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]) + odd_difference;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]) - odd_difference;
  } else {
    y[0] = x[0];
    for (int64_t j = 1; j < radix; ++j) y[0] = y[0] + x[j];
    for (int64_t k = 1; k < radix; ++k) {
      y[k] = x[0];
      int64_t root = 0;
      for (int64_t j = 1; j < radix; ++j) {
        root += root + k < radix ? k : k - radix;
        y[k] = y[k] + x[j] * roots[root];
      }
    }
  }
}

template <int kRadix, typename V, typename T>
inline HLOV_INLINE void RunPassOfRadix(const typename FftPlan<T>::Pass& pass, SplitComplex<T> from,
                                       SplitComplex<T> to, int64_t stride) {
  constexpr int64_t kWidth = kWidthOf<V, T>;
  const int64_t radix = kRadix == 0 ? pass.radix : kRadix;
  const int64_t length = pass.length;
  const std::complex<T>* roots = pass.roots.data();
  const std::complex<T>* twiddles = pass.twiddles.data();
  Lanes<V> x[kRadix == 0 ? kMaxRadix : kRadix] = {};
  Lanes<V> y[kRadix == 0 ? kMaxRadix : kRadix] = {};
  for (int64_t p = 0; p < length; ++p) {
    for (int64_t first = 0; first < stride; first += kWidth) {
      // The last vector may overlap the one before it.
      const int64_t q = std::min(first, stride - kWidth);
      for (int64_t j = 0; j < radix; ++j) x[j].Load(from, (j * length + p) * stride + q);
      Butterfly<kRadix>(x, y, radix, roots);
      // Multiplying by one would turn an infinity into NaN.
      if (p != 0) {
        for (int64_t k = 1; k < radix; ++k) y[k] = y[k] * twiddles[p * (radix - 1) + k - 1];
      }
      for (int64_t k = 0; k < radix; ++k) y[k].Store(to, (p * radix + k) * stride + q);
    }
  }
}

template <typename V, typename T>
inline HLOV_INLINE void RunPass(const typename FftPlan<T>::Pass& pass, SplitComplex<T> from,
                                SplitComplex<T> to, int64_t stride) {
  switch (pass.radix) {
    case 2: return RunPassOfRadix<2, V>(pass, from, to, stride);
    case 3: return RunPassOfRadix<3, V>(pass, from, to, stride);
    case 4: return RunPassOfRadix<4, V>(pass, from, to, stride);
    case 5: return RunPassOfRadix<5, V>(pass, from, to, stride);
    default: return RunPassOfRadix<0, V>(pass, from, to, stride);
  }
}

template <typename T>
void MultiplyEach(SplitComplex<T> data, const std::vector<std::complex<T>>& factors,
                  int64_t lines) {
  const auto multiply = [&]<typename V>(Lanes<V>& value) HLOV_INLINE {
    for (int64_t i = 0; i < std::ssize(factors); ++i) {
      for (int64_t line = 0; line < lines; line += kWidthOf<V, T>) {
        value.Load(data, i * lines + line);
        (value * factors[i]).Store(data, i * lines + line);
      }
    }
  };
  Lanes<Vector<T>> vector{};
  Lanes<T> scalar{};
  if (lines % kLanesOf<T> == 0) {
    RunWithWidestVectors([&]() HLOV_INLINE { multiply(vector); });
  } else {
    multiply(scalar);
  }
}

// None if one is too large. Powers of two come first, so that a single line soon fills vectors.
std::optional<std::vector<int64_t>> RadicesOf(int64_t length) {
  std::vector<int64_t> radices;
  const auto take_all = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  take_all(4);
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix) take_all(radix);
  if (length > 1) return std::nullopt;
  return radices;
}

}  // namespace

std::complex<double> RootOfUnity(int64_t numerator, int64_t denominator) {
  // The quarter turns are exact.
  constexpr std::complex<double> kQuarterTurns[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  numerator %= denominator;
  if (4 * numerator % denominator == 0) return kQuarterTurns[4 * numerator / denominator];
  const double turns = static_cast<double>(numerator) / static_cast<double>(denominator);
  return std::polar(1.0, -2 * std::numbers::pi * turns);
}

template <typename T>
FftPlan<T>::FftPlan(int64_t length) : length_(length) {
  const std::optional<std::vector<int64_t>> radices = RadicesOf(length);
  if (!radices) {
    PlanConvolution();
    return;
  }
  for (const int64_t radix : *radices) {
    Pass& pass = passes_.emplace_back(Pass{.radix = radix, .length = length / radix});
    for (int64_t k = 0; k < radix; ++k) pass.roots.emplace_back(RootOfUnity(k, radix));
    for (int64_t p = 0; p < pass.length; ++p) {
      for (int64_t k = 1; k < radix; ++k) pass.twiddles.emplace_back(RootOfUnity(p * k, length));
    }
    length = pass.length;
  }
}

// As j k = (j^2 + k^2 - (k - j)^2) / 2, the transform is chirp * ((chirp * x) convolved with the
// chirp's conjugate), where chirp[j] = exp(-pi i j^2 / length).
template <typename T>
void FftPlan<T>::PlanConvolution() {
  const auto size = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length_ - 1));
  convolution_ = std::make_unique<FftPlan>(size);
  std::vector<double> memory(4 * size);
  SplitComplex<double> filter{&memory[0], &memory[size]};
  SplitComplex<double> spare{&memory[2 * size], &memory[3 * size]};
  for (int64_t j = 0; j < length_; ++j) {
    const std::complex<double> chirp = RootOfUnity(j * j, 2 * length_);
    chirp_.emplace_back(chirp);
    for (const int64_t place : {j, (size - j) % size}) {
      filter.real[place] = chirp.real() / static_cast<double>(size);
      filter.imaginary[place] = -chirp.imag() / static_cast<double>(size);
    }
  }
  FftPlan<double>(size).Forward(filter, spare, /*lines=*/1);
  for (int64_t j = 0; j < size; ++j) filter_.emplace_back(filter.real[j], filter.imaginary[j]);
}

template <typename T>
void FftPlan<T>::Forward(SplitComplex<T>& data, SplitComplex<T>& spare, int64_t lines) const {
  if (convolution_) {
    MultiplyEach(data, chirp_, lines);
    for (T* part : {data.real, data.imaginary})
      std::fill(part + length_ * lines, part + room() * lines, 0);
    convolution_->Forward(data, spare, lines);
    MultiplyEach(data, filter_, lines);
    data = data.Swapped();
    convolution_->Forward(data, spare, lines);
    data = data.Swapped();
    MultiplyEach(data, chirp_, lines);
    return;
  }
  int64_t stride = lines;
  for (const Pass& pass : passes_) {
    if (stride >= kLanesOf<T>) {
      RunWithWidestVectors([&]() HLOV_INLINE { RunPass<Vector<T>>(pass, data, spare, stride); });
    } else {
      RunPass<T>(pass, data, spare, stride);
    }
    std::swap(data, spare);
    stride *= pass.radix;
  }
}

template class FftPlan<float>;
template class FftPlan<double>;

}  // namespace hlov
