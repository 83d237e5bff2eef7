// Dots and convolutions through oneDNN. hlov's pool splits the work, and oneDNN runs each piece on
// one thread: two pools that both spin would take the cores from each other.
#include <oneapi/dnnl/dnnl.hpp>

#include "hlov/core/runtime/routines.h"

// From libgomp, which oneDNN uses. Clang does not ship that library's header.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

namespace hlov {
namespace {

class OneOpenMpThread {
 public:
  OneOpenMpThread() { omp_set_num_threads(1); }
  ~OneOpenMpThread() { omp_set_num_threads(before_); }
  OneOpenMpThread(const OneOpenMpThread&) = delete;
  OneOpenMpThread& operator=(const OneOpenMpThread&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

absl::Status Guarded(absl::FunctionRef<void()> use_onednn) {
  const OneOpenMpThread one_thread;
  try {
    use_onednn();
  } catch (const dnnl::error& error) {
    return absl::InternalError(absl::StrCat("oneDNN: ", error.what()));
  }
  return absl::OkStatus();
}

absl::Status GuardedParallelFor(ThreadPool& pool, int64_t count, ThreadPool::Work work) {
  std::mutex mutex;
  absl::Status status;
  pool.ParallelFor(count, [&](int64_t begin, int64_t end) {
    const absl::Status own = Guarded([&] { work(begin, end); });
    const std::lock_guard lock(mutex);
    status.Update(own);
  });
  return status;
}

// Computes rows [row, row + rows) and columns [column, column + columns) of one product.
void GemmBlock(const GemmSpec& spec, void* const* addresses, int64_t batch, int64_t row,
               int64_t rows, int64_t column, int64_t columns) {
  const float* lhs = static_cast<float*>(addresses[0]) + batch * spec.m * spec.k;
  const float* rhs = static_cast<float*>(addresses[1]) + batch * spec.k * spec.n;
  const int64_t first = (batch * spec.m + row) * spec.n + column;
  float* result = static_cast<float*>(addresses[spec.accumulate ? 3 : 2]) + first;
  const float* addend = static_cast<float*>(addresses[2]) + first;
  for (int64_t i = 0; addend != result && i < rows; ++i)
    std::copy_n(addend + i * spec.n, columns, result + i * spec.n);
  dnnl::error::wrap_c_api(
      dnnl_sgemm(spec.lhs_column_major ? 'T' : 'N', spec.rhs_column_major ? 'T' : 'N', rows,
                 columns, spec.k, 1, lhs + row * (spec.lhs_column_major ? 1 : spec.k),
                 spec.lhs_column_major ? spec.m : spec.k,
                 rhs + column * (spec.rhs_column_major ? spec.k : 1),
                 spec.rhs_column_major ? spec.k : spec.n, spec.accumulate ? 1 : 0, result, spec.n),
      "sgemm failed");
}

// One image of a convolution.
class Convolution {
 public:
  explicit Convolution(const ConvolutionSpec& spec) {
    using Tag = dnnl::memory::format_tag;
    const size_t spatial = spec.window.size() - 1;
    const auto describe = [](IntSpan sizes, Tag tag) {
      return dnnl::memory::desc({sizes.begin(), sizes.end()}, dnnl::memory::data_type::f32, tag);
    };
    const Tag image_tag = std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[spatial];
    const auto image = [&](IntSpan sizes) {
      return describe(Concat({1}, sizes.subspan(1)), image_tag);
    };
    // One whose input has holes is what oneDNN calls a deconvolution, with the kernel backwards.
    transposed_ =
        absl::c_any_of(spec.window, [](const WindowDimension& d) { return d.base_dilation > 1; });
    dnnl::memory::dims strides, holes, low, high;
    for (const WindowDimension& d : spec.window) {
      strides.push_back(transposed_ ? d.base_dilation : d.stride);
      holes.push_back(d.window_dilation - 1);
      low.push_back(transposed_ ? d.size - 1 - d.pad_low : d.pad_low);
      high.push_back(transposed_ ? d.size - 1 - d.pad_high : d.pad_high);
    }
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    input_ = image(spec.input);
    output_ = image(spec.output);
    const auto use = [&](const auto& plan) {
      convolve_ = dnnl::primitive(plan.get());
      packed_ = plan.weights_desc();
      scratch_ = plan.scratchpad_desc();
    };
    kernel_ = describe(spec.kernel, std::array{Tag::wio, Tag::hwio, Tag::dhwio}[spatial]);
    const dnnl::memory::desc any_kernel = describe(spec.kernel, Tag::any);
    constexpr auto kInference = dnnl::prop_kind::forward_inference;
    if (transposed_) {
      use(dnnl::deconvolution_forward::primitive_desc(
          {kInference, dnnl::algorithm::deconvolution_direct, input_, any_kernel, output_, strides,
           holes, low, high},
          attributes, engine_));
    } else {
      use(dnnl::convolution_forward::primitive_desc(
          {kInference, dnnl::algorithm::convolution_direct, input_, any_kernel, output_, strides,
           holes, low, high},
          attributes, engine_));
    }
    pack_ = dnnl::reorder::primitive_desc(engine_, kernel_, engine_, packed_);
  }

  dnnl::memory Pack(void* kernel) const {
    std::vector<float> backwards;
    const dnnl::memory::dims sizes = kernel_.dims();
    const int64_t features = sizes[0] * sizes[1];
    for (int64_t tap = transposed_ ? Product(sizes) / features : 0; tap-- > 0;) {
      const float* weights = static_cast<float*>(kernel) + tap * features;
      backwards.insert(backwards.end(), weights, weights + features);
    }
    dnnl::memory plain(kernel_, engine_, transposed_ ? backwards.data() : kernel);
    dnnl::memory packed(packed_, engine_);
    pack_.execute(dnnl::stream(engine_), plain, packed);
    return packed;
  }

  void Run(void* inputs, const dnnl::memory& packed, void* outputs, int64_t begin,
           int64_t end) const {
    const dnnl::stream stream(engine_);
    const dnnl::memory scratch(scratch_, engine_);
    for (int64_t i = begin; i < end; ++i) {
      const auto image = [&](const dnnl::memory::desc& layout, void* all) {
        return dnnl::memory(layout, engine_, static_cast<std::byte*>(all) + i * layout.get_size());
      };
      convolve_.execute(stream, {{DNNL_ARG_SRC, image(input_, inputs)},
                                 {DNNL_ARG_WEIGHTS, packed},
                                 {DNNL_ARG_DST, image(output_, outputs)},
                                 {DNNL_ARG_SCRATCHPAD, scratch}});
    }
  }

 private:
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  bool transposed_;
  dnnl::primitive convolve_;
  dnnl::memory::desc input_, kernel_, packed_, output_, scratch_;
  dnnl::reorder pack_;
};

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const GemmSpec& spec) {
  return [spec](void* const* addresses, const RunOptions& options) {
    // Each piece packs its operands, so it is the longer side that gets cut, at whole vectors.
    constexpr int64_t kGrain = 16;
    const bool cut_rows = spec.m >= spec.n;
    const int64_t side = cut_rows ? spec.m : spec.n;
    const int64_t grains = CeilDiv(side, kGrain);
    return GuardedParallelFor(
        options.threads(), spec.batches * grains, [&](int64_t begin, int64_t end) {
          for (int64_t batch = begin / grains; batch * grains < end; ++batch) {
            const int64_t first = std::max<int64_t>(begin - batch * grains, 0) * kGrain;
            const int64_t count = std::min((end - batch * grains) * kGrain, side) - first;
            cut_rows ? GemmBlock(spec, addresses, batch, first, count, 0, spec.n)
                     : GemmBlock(spec, addresses, batch, 0, spec.m, first, count);
          }
        });
  };
}

absl::StatusOr<Routine> MakeRoutine(const ConvolutionSpec& spec) {
  std::shared_ptr<const Convolution> convolution;
  HLOV_RETURN_IF_ERROR(Guarded([&] { convolution = std::make_shared<Convolution>(spec); }));
  return [convolution, images = spec.input[0]](void* const* addresses, const RunOptions& options) {
    dnnl::memory packed;
    HLOV_RETURN_IF_ERROR(Guarded([&] { packed = convolution->Pack(addresses[1]); }));
    return GuardedParallelFor(options.threads(), images, [&](int64_t begin, int64_t end) {
      convolution->Run(addresses[0], packed, addresses[2], begin, end);
    });
  };
}

}  // namespace hlov
