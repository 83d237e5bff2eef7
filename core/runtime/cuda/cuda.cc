#include "hlov/core/runtime/cuda/cuda.h"

#include <dlfcn.h>

namespace hlov::gpu {
namespace {

// Stays loaded, since NVIDIA's libraries do not expect otherwise.
class Library {
 public:
  Library(std::initializer_list<const char*> files) {
    for (const char* file : files) {
      if (!handle_) handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    }
    if (!handle_) missing_ = *files.begin();
  }

  template <typename... Parameters>
  void Find(Call<Parameters...>& call) {
    if (handle_)
      call.function = reinterpret_cast<int (*)(Parameters...)>(dlsym(handle_, call.symbol));
    if (!call.function && !missing_) missing_ = call.symbol;
  }

  // The file or the first symbol that was not found, or null.
  const char* missing() const { return missing_; }

 private:
  void* handle_ = nullptr;
  const char* missing_ = nullptr;
};

#define HLOV_FIND(field, ...) library.Find(calls.field);

absl::StatusOr<Driver> LoadDriver() {
  constexpr const char* kInstead = ". Without a GPU, --backend gpu-sim runs the same kernels.";
  Library library{"libcuda.so.1"};
  Driver calls;
  HLOV_DRIVER_CALLS(HLOV_FIND)
  if (library.missing())
    return absl::FailedPreconditionError(
        absl::StrCat("the GPU back end needs NVIDIA's driver for CUDA 12 or later, and finds no ",
                     library.missing(), kInstead));
  if (const absl::Status status = calls.Check(calls.init(0)); !status.ok())
    return absl::FailedPreconditionError(absl::StrCat(status.message(), kInstead));
  return calls;
}

}  // namespace

absl::Status Driver::Check(Returned returned) const {
  constexpr int kOutOfMemory = 2;
  if (returned.code == 0) return absl::OkStatus();
  const char* text = nullptr;
  if (error_string(returned.code, &text).code != 0) text = "an unknown error";
  return {returned.code == kOutOfMemory ? absl::StatusCode::kResourceExhausted
                                        : absl::StatusCode::kInternal,
          absl::StrCat(returned.symbol, ": ", text)};
}

absl::Status CheckLibrary(Returned returned) {
  return returned.code == 0 ? absl::OkStatus()
                            : absl::InternalError(absl::StrCat(
                                  returned.symbol, " failed with status ", returned.code));
}

absl::StatusOr<Cuda> InstalledCuda() {
  static const absl::StatusOr<Driver> driver = LoadDriver();
  HLOV_RETURN_IF_ERROR(driver.status());
  return Cuda{&*driver, InstalledCublas, InstalledCudnn};
}

const Cublas* InstalledCublas() {
  static Cublas calls;
  static const bool complete = [] {
    Library library{"libcublas.so.13", "libcublas.so.12"};
    HLOV_CUBLAS_CALLS(HLOV_FIND)
    return library.missing() == nullptr;
  }();
  return complete ? &calls : nullptr;
}

const Cudnn* InstalledCudnn() {
  static Cudnn calls;
  static const bool complete = [] {
    Library library{"libcudnn.so.9"};
    HLOV_CUDNN_CALLS(HLOV_FIND)
    return library.missing() == nullptr;
  }();
  return complete ? &calls : nullptr;
}

}  // namespace hlov::gpu
