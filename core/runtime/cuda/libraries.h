// Dots through cuBLAS and convolutions through cuDNN, on one stream.
#pragma once

#include "hlov/core/runtime/cuda/resources.h"
#include "hlov/core/runtime/routines.h"

namespace hlov::gpu {

// Takes the addresses of the two operands and the result. With `accumulate`, the result holds the
// addend.
using LibraryCall =
    std::function<absl::Status(DeviceAddress lhs, DeviceAddress rhs, DeviceAddress result)>;

// All that allocates is done in Prepare, so that the calls can be captured in graphs.
class Libraries {
 public:
  Libraries(const Cuda& cuda, Handle stream, Resources& resources)
      : cuda_(cuda), stream_(stream), resources_(resources) {}

  // The call is empty if the library is not installed, or has no way to do this.
  absl::StatusOr<LibraryCall> Prepare(const GemmSpec& spec);
  absl::StatusOr<LibraryCall> Prepare(const ConvolutionSpec& spec);

 private:
  absl::StatusOr<void*> Allocate(size_t bytes);

  const Cuda& cuda_;
  Handle stream_;
  Resources& resources_;
  Handle cublas_ = nullptr;
  Handle cudnn_ = nullptr;
};

}  // namespace hlov::gpu
