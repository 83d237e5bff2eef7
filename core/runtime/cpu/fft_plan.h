// Fourier transforms of one length, on several lines at once.
//
// This is Stockham's algorithm. A pass of radix r turns s interleaved transforms of length n into
// r * s interleaved ones of length n / r, and leaves the results in order. The lines that are given
// are interleaved too, so a vector always holds neighbours that get the same butterfly. For
// example, 16 lines of length 24 take passes of radix 4, 2 and 3, with s = 16, 64 and 128.
//
// A length with a large prime factor becomes a convolution of a power of two, as Bluestein showed.
#pragma once

#include <complex>
#include <memory>
#include <vector>

namespace hlov {

// Element i of line j is at `i * lines + j` in each part.
template <typename T>
struct SplitComplex {
  T* real;
  T* imaginary;

  // The forward transform of this is the unscaled inverse one of the original, with its parts
  // swapped.
  SplitComplex Swapped() const { return {imaginary, real}; }
};

// exp(-2 pi i * numerator / denominator)
std::complex<double> RootOfUnity(int64_t numerator, int64_t denominator);

template <typename T>
class FftPlan {
 public:
  explicit FftPlan(int64_t length);

  // How many elements of each line `data` and `spare` must have room for.
  int64_t room() const { return convolution_ ? convolution_->room() : length_; }
  // The result is left in `data`, which may have changed places with `spare`.
  void Forward(SplitComplex<T>& data, SplitComplex<T>& spare, int64_t lines) const;

  struct Pass {
    int64_t radix;
    // Of each transform that it leaves.
    int64_t length;
    // `radix - 1` for each element of such a transform.
    std::vector<std::complex<T>> twiddles;
    std::vector<std::complex<T>> roots;
  };

 private:
  void PlanConvolution();

  int64_t length_;
  std::vector<Pass> passes_;
  // For Bluestein's way: the longer plan, the chirp, and the scaled spectrum of its conjugate.
  std::unique_ptr<FftPlan> convolution_;
  std::vector<std::complex<T>> chirp_;
  std::vector<std::complex<T>> filter_;
};

}  // namespace hlov
