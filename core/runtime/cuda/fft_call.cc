// Fourier transforms through cuFFT.

#include "hlov/core/runtime/cuda/library_session.h"

namespace hlov::gpu {

absl::StatusOr<LibraryCall> Prepare(const CufftSpec& spec, LibrarySession& session) {
  HLOV_ASSIGN_OR_RETURN(const Cufft* cufft, session.libraries().cufft());
  HLOV_ASSIGN_OR_RETURN(const int plan, session.New(cufft->create, cufft->destroy));
  HLOV_RETURN_IF_ERROR(CheckLibrary(cufft->set_own_allocation(plan, /*allocates=*/0)));
  std::vector<FftSize> lengths(spec.lengths.begin(), spec.lengths.end());
  const ElementType complex_type = IsComplex(spec.input_type) ? spec.input_type : spec.result_type;
  size_t workspace_bytes = 0;
  // With no embedding the arrays are dense, and the strides and distances are not read.
  HLOV_RETURN_IF_ERROR(CheckLibrary(cufft->make_plan(
      plan, static_cast<int>(lengths.size()), lengths.data(),
      /*embedding=*/nullptr, /*stride=*/1, /*distance=*/0, CudaType(spec.input_type),
      /*embedding=*/nullptr, /*stride=*/1, /*distance=*/0, CudaType(spec.result_type), spec.batches,
      &workspace_bytes, CudaType(complex_type))));
  HLOV_RETURN_IF_ERROR(CheckLibrary(cufft->set_stream(plan, session.stream())));

  const auto workspace = session.ReserveWorkspace(workspace_bytes);
  const int direction = spec.inverse ? kInverseTransform : kForwardTransform;
  return [=](absl::Span<void* const> addresses) -> absl::Status {
    if (workspace_bytes > 0)
      HLOV_RETURN_IF_ERROR(CheckLibrary(cufft->set_workspace(plan, workspace->address)));
    return CheckLibrary(cufft->transform(plan, addresses[0], addresses[1], direction));
  };
}

}  // namespace hlov::gpu
