#include "hlov/core/runtime/cuda/cuda.h"

#include <absl/types/span.h>
#include <dlfcn.h>

#include <optional>

namespace hlov::gpu {
namespace {

// Stays loaded, since NVIDIA's libraries do not expect otherwise.
class SharedLibrary {
 public:
  // Takes the first of the files that loads.
  explicit SharedLibrary(absl::Span<const char* const> files) {
    for (const char* file : files) {
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_) return;
    }
    missing_ = files.front();
  }

  template <typename... Parameters>
  void Resolve(Call<Parameters...>& call) {
    if (missing_) return;
    call.function = reinterpret_cast<int (*)(Parameters...)>(dlsym(handle_, call.symbol));
    if (!call.function) missing_ = call.symbol;
  }

  // The file or the first symbol that was not found.
  std::optional<absl::string_view> missing() const { return missing_; }

 private:
  void* handle_ = nullptr;
  std::optional<absl::string_view> missing_;
};

#define HLOV_RESOLVE(field, ...) library.Resolve(calls.field);

absl::StatusOr<Driver> LoadDriver() {
  constexpr const char* kAdvice = ". Without a GPU, --backend gpu-sim runs the same kernels.";
  SharedLibrary library({"libcuda.so.1"});
  Driver calls;
  HLOV_DRIVER_CALLS(HLOV_RESOLVE)
  if (library.missing()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the GPU back end needs NVIDIA's driver for CUDA 12 or later, and finds no ",
                     *library.missing(), kAdvice));
  }
  const absl::Status started = calls.Check(calls.init(/*flags=*/0));
  if (!started.ok()) return absl::FailedPreconditionError(absl::StrCat(started.message(), kAdvice));
  return calls;
}

std::optional<Cublas> LoadCublas() {
  const absl::StatusOr<const Driver*> driver = InstalledDriver();
  if (!driver.ok()) return std::nullopt;
  SharedLibrary library(CublasFilesFor(**driver));
  Cublas calls;
  HLOV_CUBLAS_CALLS(HLOV_RESOLVE)
  if (library.missing()) return std::nullopt;
  return calls;
}

std::optional<Cudnn> LoadCudnn() {
  SharedLibrary library({"libcudnn.so.9"});
  Cudnn calls;
  HLOV_CUDNN_CALLS(HLOV_RESOLVE)
  if (library.missing()) return std::nullopt;
  return calls;
}

#undef HLOV_RESOLVE

}  // namespace

absl::Status Driver::Check(CallResult result) const {
  if (result.ok()) return absl::OkStatus();
  const char* text = nullptr;
  if (!error_string(result.code, &text).ok()) text = "an unknown error";
  const std::string message = absl::StrCat(result.symbol, ": ", text);
  if (result.code == kOutOfMemory) return absl::ResourceExhaustedError(message);
  return absl::InternalError(message);
}

absl::Status CheckLibrary(CallResult result) {
  if (result.ok()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(result.symbol, " failed with status ", result.code));
}

std::vector<const char*> CublasFilesFor(const Driver& driver) {
  constexpr int kCuda13 = 13000;
  int version = 0;
  const bool runs_cuda_13 = driver.version(&version).ok() && version >= kCuda13;
  if (runs_cuda_13) return {"libcublas.so.13", "libcublas.so.12"};
  return {"libcublas.so.12"};
}

absl::StatusOr<const Driver*> InstalledDriver() {
  static const absl::StatusOr<Driver> driver = LoadDriver();
  HLOV_RETURN_IF_ERROR(driver.status());
  return &*driver;
}

const Cublas* InstalledCublas() {
  static const std::optional<Cublas> cublas = LoadCublas();
  return cublas ? &*cublas : nullptr;
}

const Cudnn* InstalledCudnn() {
  static const std::optional<Cudnn> cudnn = LoadCudnn();
  return cudnn ? &*cudnn : nullptr;
}

}  // namespace hlov::gpu
