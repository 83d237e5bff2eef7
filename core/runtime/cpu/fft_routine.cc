// FFTs, one dimension at a time, and a vector's worth of lines at once.
//
// The real side of a transform goes with its last dimension. For example, an RFFT of f32[4,6] over
// both first turns each row into the 4 values that start its spectrum, and then transforms the
// columns of that 4 by 4 array. The IRFFT does the columns first and the rows last.
//
// A real line of even length is read as half as many complex numbers. Their spectrum holds those of
// the even and the odd elements, and one more butterfly joins the two.
#include "hlov/core/runtime/cpu/fft_plan.h"
#include "hlov/core/runtime/cpu/vectors.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

// A smaller array is done before other threads have woken.
constexpr int64_t kElementsWorthThreads = 4096;
// Longer lines are done one at a time, since a vector's worth would overflow the cache.
constexpr int64_t kMaxLengthInLanes = 1 << 14;

// The input or the output of one line. A complex element has two parts.
struct Side {
  int64_t parts;
  int64_t length;
};

template <typename T>
class LineTransform {
 public:
  // `stride` is from one element of a line to the next.
  LineTransform(int64_t count, int64_t stride, int64_t length, Side input, Side output,
                bool inverse)
      : count_(count),
        stride_(stride),
        length_(length),
        input_(input),
        output_(output),
        inverse_(inverse),
        is_halved_((input.parts == 1 || output.parts == 1) && length % 2 == 0),
        plan_(is_halved_ ? length / 2 : length),
        lanes_(count >= kLanes / 4 && plan_.room() <= kMaxLengthInLanes ? kLanes : 1) {
    for (int64_t k = 0; is_halved_ && k <= length / 2; ++k)
      twiddles_.emplace_back(RootOfUnity(k, length));
  }

  int64_t output_size() const { return count_ * output_.length * output_.parts; }

  void Run(const T* from, T* to, ThreadPool& pool) const {
    const auto run_groups = [&](int64_t begin, int64_t end) {
      struct alignas(kVectorBytes) Line {
        T numbers[kLanes];
      };
      thread_local std::vector<Line> memory;
      // One more element for the end of a half spectrum. It also keeps the parts out of step.
      const int64_t size = CeilDiv((plan_.room() + 1) * lanes_, kLanes);
      memory.resize(std::max<size_t>(memory.size(), 4 * size));
      const auto part = [&](int64_t i) { return memory[i * size].numbers; };
      for (int64_t group = begin; group < end; ++group)
        RunGroup(group * lanes_, from, to, {part(0), part(1)}, {part(2), part(3)});
    };
    if (count_ * length_ < kElementsWorthThreads) {
      run_groups(0, CeilDiv(count_, lanes_));
    } else {
      pool.ParallelFor(CeilDiv(count_, lanes_), run_groups);
    }
  }

 private:
  static constexpr int64_t kLanes = kLanesOf<T>;

  void RunGroup(int64_t first, const T* from, T* to, SplitComplex<T> data,
                SplitComplex<T> spare) const {
    const Side as_pairs{.parts = 2, .length = length_ / 2};
    if (input_.parts == 1 && !is_halved_) std::fill_n(data.imaginary, length_ * lanes_, 0);
    Move</*kLoads=*/true>(from, input_.parts == 1 && is_halved_ ? as_pairs : input_, first, data);
    if (output_.parts == 1) {
      // A real signal has none in these places.
      std::fill_n(data.imaginary, lanes_, 0);
      if (is_halved_) {
        std::fill_n(data.imaginary + length_ / 2 * lanes_, lanes_, 0);
        Untangle(data, spare);
      } else {
        MirrorSpectrum(data);
      }
    }
    if (inverse_) data = data.Swapped();
    plan_.Forward(data, spare, lanes_);
    if (inverse_) data = data.Swapped();
    if (input_.parts == 1 && is_halved_) Untangle(data, spare);
    Move</*kLoads=*/false>(to, output_.parts == 1 && is_halved_ ? as_pairs : output_, first, data);
  }

  // The spectrum of a real signal is its own mirror image, conjugated.
  void MirrorSpectrum(SplitComplex<T> data) const {
    for (int64_t i = input_.length; i < length_; ++i) {
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        data.real[i * lanes_ + lane] = data.real[(length_ - i) * lanes_ + lane];
        data.imaginary[i * lanes_ + lane] = -data.imaginary[(length_ - i) * lanes_ + lane];
      }
    }
  }

  // Goes between the spectrum of the pairs and the first half of the real signal's. With a and b
  // for x[k] and the conjugate of x[half - k], both ways give (a + b) + w (a - b), for some root w.
  void Untangle(SplitComplex<T>& data, SplitComplex<T>& spare) const {
    const int64_t half = length_ / 2;
    const T scale = inverse_ ? 1 : 0.5;
    const SplitComplex<T> from = data;
    const SplitComplex<T> to = spare;
    const auto untangle = [&]<typename V>(const V& /*one_group*/) HLOV_INLINE {
      constexpr int64_t kWidth = kWidthOf<V, T>;
      for (int64_t k = 0; k <= half; ++k) {
        // The spectrum of the pairs repeats after `half`.
        const int64_t here = (!inverse_ && k == half ? 0 : k) * kWidth;
        const int64_t there = (!inverse_ && k == 0 ? 0 : half - k) * kWidth;
        V a_real, a_imaginary, b_real, b_minus_imaginary;
        LoadInto(a_real, from.real + here);
        LoadInto(a_imaginary, from.imaginary + here);
        LoadInto(b_real, from.real + there);
        LoadInto(b_minus_imaginary, from.imaginary + there);
        // Halving only at the end could overflow on the way.
        for (V* part : {&a_real, &a_imaginary, &b_real, &b_minus_imaginary}) *part *= scale;
        const V x = a_real - b_real;
        const V y = a_imaginary + b_minus_imaginary;
        const T w_real = twiddles_[k].imag();
        const T w_imaginary = inverse_ ? twiddles_[k].real() : -twiddles_[k].real();
        const V real = a_real + b_real + (x * w_real - y * w_imaginary);
        const V imaginary = a_imaginary - b_minus_imaginary + (x * w_imaginary + y * w_real);
        StoreAt(to.real + k * kWidth, real);
        StoreAt(to.imaginary + k * kWidth, imaginary);
      }
    };
    if (lanes_ == 1) {
      untangle(T{});
    } else {
      RunWithWidestVectors([&]() HLOV_INLINE { untangle(Vector<T>{}); });
    }
    std::swap(data, spare);
  }

  // Copies the lines from `first` on between the array and the lanes. A lane past the last line
  // repeats that one.
  template <bool kLoads, typename Number>
  void Move(Number* array, Side side, int64_t first, SplitComplex<T> data) const {
    Number* starts[kLanes] = {};
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t line = std::min(first + lane, count_ - 1);
      starts[lane] = array + (line / stride_ * side.length * stride_ + line % stride_) * side.parts;
    }
    const T scale = inverse_ ? T{1} / static_cast<T>(length_) : 1;
    int64_t done = 0;
    if (lanes_ > 1 && stride_ == 1 && side.parts == 2) {
      done = side.length - side.length % (kLanes / 2);
      RunWithWidestVectors([&]() HLOV_INLINE { MoveSquares<kLoads>(starts, done, data, scale); });
    }
    for (int64_t i = done; i < side.length; ++i) {
      for (int64_t part = 0; part < side.parts; ++part) {
        T* in_lanes = (part == 0 ? data.real : data.imaginary) + i * lanes_;
        const int64_t offset = i * stride_ * side.parts + part;
        for (int64_t lane = 0; lane < lanes_; ++lane) {
          if constexpr (kLoads) {
            in_lanes[lane] = starts[lane][offset];
          } else {
            starts[lane][offset] = in_lanes[lane] * scale;
          }
        }
      }
    }
  }

  // The same for the first elements of contiguous lines, as transposes in registers.
  template <bool kLoads, typename Number>
  static HLOV_INLINE void MoveSquares(Number* const* starts, int64_t elements, SplitComplex<T> data,
                                      T scale) {
    for (int64_t i = 0; i < elements; i += kLanes / 2) {
      const auto in_lanes = [&](int64_t row) HLOV_INLINE {
        return (row % 2 == 0 ? data.real : data.imaginary) + (i + row / 2) * kLanes;
      };
      Vector<T> square[kLanes];
#pragma GCC unroll 16
      for (int64_t row = 0; row < kLanes; ++row)
        LoadInto(square[row], kLoads ? starts[row] + 2 * i : in_lanes(row));
      Transpose<T>(square, std::make_index_sequence<kLanes>());
#pragma GCC unroll 16
      for (int64_t row = 0; row < kLanes; ++row) {
        if constexpr (kLoads) {
          StoreAt(in_lanes(row), square[row]);
        } else {
          square[row] *= scale;
          StoreAt(starts[row] + 2 * i, square[row]);
        }
      }
    }
  }

  int64_t count_;
  int64_t stride_;
  // Of the transform. A shorter side is the first half of the spectrum of a real signal.
  int64_t length_;
  Side input_;
  Side output_;
  bool inverse_;
  bool is_halved_;
  FftPlan<T> plan_;
  int64_t lanes_;
  std::vector<std::complex<T>> twiddles_;
};

template <typename T>
Routine MakeFft(const FftSpec& spec) {
  const int64_t count = std::ssize(spec.lengths);
  const bool has_real_input = !IsComplex(spec.operand.type());
  const bool has_real_output = !IsComplex(spec.result.type());
  const auto steps = std::make_shared<std::vector<LineTransform<T>>>();
  // The array after the steps so far.
  IntList sizes = spec.operand.dimensions();
  for (int64_t step = 0; step < count; ++step) {
    const int64_t axis = has_real_input ? count - 1 - step : step;
    const int64_t dimension = spec.operand.rank() - count + axis;
    const Side input{.parts = has_real_input && step == 0 ? 1 : 2, .length = sizes[dimension]};
    const Side output{.parts = has_real_output && step + 1 == count ? 1 : 2,
                      .length = spec.result.dimension(dimension)};
    steps->emplace_back(Product(sizes) / input.length,
                        Product(IntSpan(sizes).subspan(dimension + 1)), spec.lengths[axis], input,
                        output, spec.inverse);
    sizes[dimension] = output.length;
  }
  return [steps](void* const* addresses, const RunOptions& options) {
    const T* from = static_cast<const T*>(addresses[0]);
    std::vector<T> values;
    for (const LineTransform<T>& step : *steps) {
      const bool is_last = &step == &steps->back();
      std::vector<T> next(is_last ? 0 : step.output_size());
      step.Run(from, is_last ? static_cast<T*>(addresses[1]) : next.data(), options.threads());
      values = std::move(next);
      from = values.data();
    }
    return absl::OkStatus();
  };
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const FftSpec& spec) {
  if (spec.operand.element_count() == 0 || spec.result.element_count() == 0) {
    return [bytes = spec.result.byte_size()](void* const* addresses, const RunOptions&) {
      std::fill_n(static_cast<std::byte*>(addresses[1]), bytes, std::byte{0});
      return absl::OkStatus();
    };
  }
  const bool is_double = ComponentType(spec.result.type()) == ElementType::kF64;
  return is_double ? MakeFft<double>(spec) : MakeFft<float>(spec);
}

}  // namespace hlov
