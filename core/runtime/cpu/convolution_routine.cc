// Convolutions of f32, through oneDNN 2 or 3. Threads take whole images.
#include <oneapi/dnnl/dnnl.hpp>

#include "hlov/core/runtime/cpu/onednn.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {
namespace {

using Format = dnnl::memory::format_tag;

// By the number of spatial dimensions, less one.
constexpr Format kImageFormats[] = {Format::nwc, Format::nhwc, Format::ndhwc};
constexpr Format kKernelFormats[] = {Format::wio, Format::hwio, Format::dhwio};

dnnl::memory::desc DescribeArray(IntSpan sizes, Format format) {
  return {dnnl::memory::dims(sizes.begin(), sizes.end()), dnnl::memory::data_type::f32, format};
}

dnnl::memory::desc DescribeOneImage(IntSpan sizes, Format format) {
  return DescribeArray(Concat({1}, sizes.subspan(1)), format);
}

// The two versions of oneDNN take the same parameters, but in different places.
template <typename Primitive, typename... Parameters>
typename Primitive::primitive_desc DescribePrimitive(const dnnl::engine& engine,
                                                     const dnnl::primitive_attr& attributes,
                                                     const Parameters&... parameters) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine, parameters..., attributes};
#else
  return {typename Primitive::desc(parameters...), attributes, engine};
#endif
}

// The window as oneDNN wants it.
struct Geometry {
  dnnl::memory::dims strides;
  // Holes between the taps of the kernel.
  dnnl::memory::dims dilations;
  dnnl::memory::dims padding_low;
  dnnl::memory::dims padding_high;
};

Geometry GeometryOf(const Window& window, bool is_transposed) {
  Geometry geometry;
  for (const WindowDimension& d : window) {
    geometry.dilations.push_back(d.window_dilation - 1);
    if (is_transposed) {
      geometry.strides.push_back(d.base_dilation);
      geometry.padding_low.push_back(d.size - 1 - d.pad_low);
      geometry.padding_high.push_back(d.size - 1 - d.pad_high);
    } else {
      geometry.strides.push_back(d.stride);
      geometry.padding_low.push_back(d.pad_low);
      geometry.padding_high.push_back(d.pad_high);
    }
  }
  return geometry;
}

bool HasBaseDilation(const WindowDimension& d) { return d.base_dilation > 1; }

class Convolution {
 public:
  explicit Convolution(const ConvolutionSpec& spec)
      : kernel_sizes_(spec.kernel), is_transposed_(absl::c_any_of(spec.window, HasBaseDilation)) {
    const size_t format = spec.window.size() - 1;
    input_ = DescribeOneImage(spec.input, kImageFormats[format]);
    output_ = DescribeOneImage(spec.output, kImageFormats[format]);
    plain_kernel_ = DescribeArray(spec.kernel, kKernelFormats[format]);
    const Geometry geometry = GeometryOf(spec.window, is_transposed_);
    if (is_transposed_) {
      CreatePrimitive<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct, geometry);
    } else {
      CreatePrimitive<dnnl::convolution_forward>(dnnl::algorithm::convolution_direct, geometry);
    }
    pack_ = dnnl::reorder::primitive_desc(engine_, plain_kernel_, engine_, packed_kernel_);
  }

  // Copies the kernel into the layout that oneDNN chose.
  dnnl::memory Pack(void* kernel) const {
    std::vector<float> reversed;
    if (is_transposed_) {
      reversed = WithTapsReversed(static_cast<const float*>(kernel));
      kernel = reversed.data();
    }
    dnnl::memory plain(plain_kernel_, engine_, kernel);
    dnnl::memory packed(packed_kernel_, engine_);
    pack_.execute(dnnl::stream(engine_), plain, packed);
    return packed;
  }

  void RunOnImages(void* inputs, const dnnl::memory& packed_kernel, void* outputs, int64_t begin,
                   int64_t end) const {
    const dnnl::stream stream(engine_);
    const dnnl::memory scratch(scratch_, engine_);
    for (int64_t image = begin; image < end; ++image) {
      convolve_.execute(stream, {{DNNL_ARG_SRC, ImageAt(input_, inputs, image)},
                                 {DNNL_ARG_WEIGHTS, packed_kernel},
                                 {DNNL_ARG_DST, ImageAt(output_, outputs, image)},
                                 {DNNL_ARG_SCRATCHPAD, scratch}});
    }
  }

 private:
  template <typename Primitive>
  void CreatePrimitive(dnnl::algorithm algorithm, const Geometry& geometry) {
    // Several threads run the primitive at once, so each brings its own scratch memory.
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto description = DescribePrimitive<Primitive>(
        engine_, attributes, dnnl::prop_kind::forward_inference, algorithm, input_,
        DescribeArray(kernel_sizes_, Format::any), output_, geometry.strides, geometry.dilations,
        geometry.padding_low, geometry.padding_high);
    convolve_ = Primitive(description);
    packed_kernel_ = description.weights_desc();
    scratch_ = description.scratchpad_desc();
  }

  std::vector<float> WithTapsReversed(const float* kernel) const {
    const int64_t weights_per_tap = kernel_sizes_[0] * kernel_sizes_[1];
    const int64_t taps = Product(kernel_sizes_) / weights_per_tap;
    std::vector<float> reversed;
    for (int64_t tap = taps - 1; tap >= 0; --tap) {
      const float* weights = kernel + tap * weights_per_tap;
      reversed.insert(reversed.end(), weights, weights + weights_per_tap);
    }
    return reversed;
  }

  dnnl::memory ImageAt(const dnnl::memory::desc& layout, void* images, int64_t image) const {
    return {layout, engine_, static_cast<std::byte*>(images) + image * layout.get_size()};
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, /*index=*/0};
  IntList kernel_sizes_;
  // The input is dilated. oneDNN calls that a deconvolution, and takes its kernel backwards.
  bool is_transposed_;
  dnnl::memory::desc input_, output_, plain_kernel_, packed_kernel_, scratch_;
  dnnl::primitive convolve_;
  dnnl::reorder pack_;
};

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const ConvolutionSpec& spec) {
  std::shared_ptr<const Convolution> convolution;
  HLOV_RETURN_IF_ERROR(WithOneDnn([&] { convolution = std::make_shared<Convolution>(spec); }));
  return [convolution, images = spec.input[0]](void* const* addresses, const RunOptions& options) {
    dnnl::memory packed_kernel;
    HLOV_RETURN_IF_ERROR(WithOneDnn([&] { packed_kernel = convolution->Pack(addresses[1]); }));
    return ParallelForWithOneDnn(options.threads(), images, [&](int64_t begin, int64_t end) {
      convolution->RunOnImages(addresses[0], packed_kernel, addresses[2], begin, end);
    });
  };
}

}  // namespace hlov
