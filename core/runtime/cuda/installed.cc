#include "hlov/core/runtime/cuda/installed.h"

#include <absl/strings/str_join.h>
#include <dlfcn.h>

#include <optional>
#include <vector>

namespace hlov::gpu {
namespace {

using Files = std::vector<const char*>;

// Stays loaded, since NVIDIA's libraries do not expect otherwise.
class SharedLibrary {
 public:
  // Takes the first of the files that loads.
  explicit SharedLibrary(const Files& files) {
    for (const char* file : files) {
      file_ = file;
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_) return;
      failures_.emplace_back(dlerror());
    }
  }

  template <typename... Parameters>
  void Resolve(Call<Parameters...>& call) {
    if (!handle_) return;
    call.function = reinterpret_cast<int (*)(Parameters...)>(dlsym(handle_, call.symbol));
    if (call.function) return;
    failures_.emplace_back(absl::StrCat(file_, " has no ", call.symbol));
    handle_ = nullptr;
  }

  bool is_loaded() const { return handle_ != nullptr; }
  const char* file() const { return file_; }
  std::string failures() const { return absl::StrJoin(failures_, "; "); }

 private:
  void* handle_ = nullptr;
  const char* file_ = nullptr;
  std::vector<std::string> failures_;
};

#define HLOV_RESOLVE(field, ...) library.Resolve(calls.field);
void Resolve(SharedLibrary& library, Driver& calls) { HLOV_DRIVER_CALLS(HLOV_RESOLVE) }
void Resolve(SharedLibrary& library, CublasLt& calls) { HLOV_CUBLAS_LT_CALLS(HLOV_RESOLVE) }
void Resolve(SharedLibrary& library, Cublas& calls) { HLOV_CUBLAS_CALLS(HLOV_RESOLVE) }
void Resolve(SharedLibrary& library, Cudnn& calls) { HLOV_CUDNN_CALLS(HLOV_RESOLVE) }
void Resolve(SharedLibrary& library, Cufft& calls) { HLOV_CUFFT_CALLS(HLOV_RESOLVE) }
void Resolve(SharedLibrary& library, Cusolver& calls){HLOV_CUSOLVER_CALLS(HLOV_RESOLVE)}
#undef HLOV_RESOLVE

absl::StatusOr<Driver> LoadDriver() {
  constexpr const char* kAdvice = ". Without a GPU, --backend gpu-sim runs the same kernels.";
  SharedLibrary library({"libcuda.so.1"});
  Driver calls;
  Resolve(library, calls);
  if (!library.is_loaded()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the GPU back end needs NVIDIA's driver for CUDA 12 or later (",
                     library.failures(), ")", kAdvice));
  }
  const absl::Status started = calls.Check(calls.init(/*flags=*/0));
  if (!started.ok()) return absl::FailedPreconditionError(absl::StrCat(started.message(), kAdvice));
  return calls;
}

Files FilesFor(const char* for_cuda_13, const char* for_cuda_12) {
  const absl::StatusOr<const Driver*> driver = InstalledDriver();
  return RunnableFiles(driver.ok() ? (*driver)->CudaVersion() : 0, for_cuda_13, for_cuda_12);
}

template <typename Table>
absl::StatusOr<Table> LoadLibrary(absl::string_view name, const Files& files) {
  SharedLibrary library(files);
  Table calls;
  Resolve(library, calls);
  calls.file = library.file();
  if (library.is_loaded()) return calls;
  return absl::FailedPreconditionError(absl::StrCat(
      "this module needs ", name, " (", library.failures(),
      "). Install it, and put its folder in LD_LIBRARY_PATH. Code that is compiled with "
      "--strict-float needs no library, and is far slower."));
}

template <typename Table>
absl::StatusOr<const Table*> LoadOnce(absl::string_view name, const Files& files) {
  static const absl::StatusOr<Table> table = LoadLibrary<Table>(name, files);
  HLOV_RETURN_IF_ERROR(table.status());
  return &*table;
}

}  // namespace

absl::StatusOr<const Driver*> InstalledDriver() {
  static const absl::StatusOr<Driver> driver = LoadDriver();
  HLOV_RETURN_IF_ERROR(driver.status());
  return &*driver;
}

Files RunnableFiles(int cuda_version, const char* for_cuda_13, const char* for_cuda_12) {
  constexpr int kCuda13 = 13000;
  if (cuda_version >= kCuda13) return {for_cuda_13, for_cuda_12};
  return {for_cuda_12};
}

const Libraries& InstalledLibraries() {
  static constexpr Libraries kLibraries = {
      .cublas_lt =
          [] {
            return LoadOnce<CublasLt>("cuBLAS", FilesFor("libcublasLt.so.13", "libcublasLt.so.12"));
          },
      .cublas =
          [] { return LoadOnce<Cublas>("cuBLAS", FilesFor("libcublas.so.13", "libcublas.so.12")); },
      .cudnn = [] { return LoadOnce<Cudnn>("cuDNN 9", {"libcudnn.so.9"}); },
      .cufft =
          [] { return LoadOnce<Cufft>("cuFFT", FilesFor("libcufft.so.12", "libcufft.so.11")); },
      .cusolver =
          [] {
            return LoadOnce<Cusolver>("cuSOLVER",
                                      FilesFor("libcusolver.so.12", "libcusolver.so.11"));
          }};
  return kLibraries;
}

}  // namespace hlov::gpu
