#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>

namespace hlov {

enum class Backend : uint8_t {
  kCpu,
  // An NVIDIA GPU.
  kGpu,
  // The GPU's kernels and launches, run on the CPU and watched for races and stray accesses.
  kGpuSim,
};
inline constexpr absl::string_view kBackendNames[] = {"cpu", "gpu", "gpu-sim"};
inline absl::string_view Name(Backend backend) { return kBackendNames[static_cast<int>(backend)]; }

inline std::optional<Backend> BackendNamed(absl::string_view name) {
  for (const Backend backend : {Backend::kCpu, Backend::kGpu, Backend::kGpuSim}) {
    if (Name(backend) == name) return backend;
  }
  return std::nullopt;
}

}  // namespace hlov
