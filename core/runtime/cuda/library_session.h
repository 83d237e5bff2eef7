// What the library calls of one session share, and how each kind of call is prepared.
#pragma once

#include <map>
#include <memory>

#include "hlov/core/runtime/cuda/libraries.h"

namespace hlov::gpu {

// What NVIDIA recommends that cuBLAS has on its largest GPUs.
inline constexpr size_t kCublasWorkspace = size_t{32} << 20;

// One serves all calls, since they run one after another.
struct LibraryWorkspace {
  // Null until all calls are prepared.
  void* address = nullptr;
  size_t bytes = 0;
};

absl::Status CheckLibrary(CallResult result);
// As a cudaDataType.
int CudaType(ElementType type);
// The address of a scalar of f32, f64, c64, c128 or s32, as which the libraries take factors.
const void* One(ElementType type);
const void* Zero();

class LibrarySession {
 public:
  LibrarySession(const Device& device, Handle stream, Resources& resources)
      : device_(device), stream_(stream), resources_(resources) {}

  const Libraries& libraries() const { return device_.libraries(); }
  Handle stream() const { return stream_; }

  // An object that lives as long as the session.
  template <typename T, typename... Parameters>
  absl::StatusOr<T> New(const Call<T*, Parameters...>& create, const Call<T>& destroy,
                        std::type_identity_t<Parameters>... arguments) {
    T object = {};
    HLOV_RETURN_IF_ERROR(CheckLibrary(create(&object, arguments...)));
    resources_.Add(destroy, object);
    return object;
  }

  // The session's one handle of this library, on its stream.
  template <typename Table>
  absl::StatusOr<Handle> HandleOf(const Table& library) {
    Handle& handle = handles_[&library];
    if (handle) return handle;
    HLOV_ASSIGN_OR_RETURN(handle, New(library.create, library.destroy));
    // cuBLASLt takes the stream with each call.
    if constexpr (!std::is_same_v<Table, CublasLt>)
      HLOV_RETURN_IF_ERROR(CheckLibrary(library.set_stream(handle, stream_)));
    return handle;
  }

  std::shared_ptr<const LibraryWorkspace> ReserveWorkspace(size_t bytes) {
    workspace_->bytes = std::max(workspace_->bytes, bytes);
    return workspace_;
  }
  absl::Status AllocateWorkspace();

 private:
  const Device& device_;
  Handle stream_;
  Resources& resources_;
  std::map<const LibraryTable*, Handle> handles_;
  std::shared_ptr<LibraryWorkspace> workspace_ = std::make_shared<LibraryWorkspace>();
};

// In matmul_call.cc, convolution_call.cc, fft_call.cc and solver_calls.cc.
absl::StatusOr<LibraryCall> Prepare(const MatmulSpec& spec, LibrarySession& session);
absl::StatusOr<LibraryCall> Prepare(const CudnnSpec& spec, LibrarySession& session);
absl::StatusOr<LibraryCall> Prepare(const CufftSpec& spec, LibrarySession& session);
absl::StatusOr<LibraryCall> Prepare(const CholeskySpec& spec, LibrarySession& session);
absl::StatusOr<LibraryCall> Prepare(const TriangularSolveSpec& spec, LibrarySession& session);

}  // namespace hlov::gpu
