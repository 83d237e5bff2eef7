#include "hlov/core/runtime/cuda/device.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/runtime/cuda/installed.h"

namespace hlov::gpu {

// Being weak, its address is null in a program that does not link the library.
extern "C" [[gnu::weak]] const Device* hlov_gpu_sim_device();

namespace {

// The first GPU that NVIDIA's driver shows.
class NvidiaDevice final : public Device {
 public:
  explicit NvidiaDevice(const Driver& driver) : driver_(driver) {}

  const Driver& driver() const override { return driver_; }
  const Libraries& libraries() const override { return InstalledLibraries(); }
  // The driver says for itself when the GPU has too little.
  int64_t DefaultMemoryLimit() const override { return kMaxBufferBytes; }

  absl::StatusOr<Handle> LoadKernels(const Program& program) const override {
    if (program.ptx.empty()) return Invalid("this executable has no code for a GPU");
    char log[4096] = {};
    int options[] = {kErrorLog, kErrorLogSize};
    // The driver takes the value of a numeric option in place of a pointer.
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
    Handle module = nullptr;
    const absl::Status loaded = driver_.Check(
        driver_.load_module(&module, program.ptx.c_str(), std::size(options), options, values));
    if (loaded.ok()) return module;
    const char* separator = log[0] == '\0' ? "" : "\n";
    return absl::FailedPreconditionError(absl::StrCat(loaded.message(), separator, log));
  }

  void BeginRun(Handle, const RunOptions&) const override {}

 private:
  const Driver& driver_;
};

template <typename Table>
std::string FileOrError(const absl::StatusOr<const Table*>& library) {
  return library.ok() ? (*library)->file : std::string(library.status().message());
}

}  // namespace

std::vector<std::pair<std::string, std::string>> DescribeLibraries(const Device& device) {
  const int version = device.driver().CudaVersion();
  const Libraries& libraries = device.libraries();
  return {{"driver", absl::StrCat("for CUDA ", version / 1000, ".", version % 1000 / 10)},
          {"cuBLASLt", FileOrError(libraries.cublas_lt())},
          {"cuBLAS", FileOrError(libraries.cublas())},
          {"cuDNN", FileOrError(libraries.cudnn())},
          {"cuFFT", FileOrError(libraries.cufft())},
          {"cuSOLVER", FileOrError(libraries.cusolver())}};
}

absl::StatusOr<const Device*> FindDevice(Backend backend) {
  if (backend == Backend::kGpuSim) {
    if (&hlov_gpu_sim_device == nullptr)
      return absl::FailedPreconditionError("to run on gpu-sim, link the program to hlov::cuda_sim");
    return hlov_gpu_sim_device();
  }
  HLOV_ASSIGN_OR_RETURN(const Driver* driver, InstalledDriver());
  // Never destroyed, since an executable may be a static that outlives it.
  static const auto* device = new NvidiaDevice(*driver);
  return device;
}

}  // namespace hlov::gpu
