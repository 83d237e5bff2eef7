#include "hlov/core/runtime/cuda/cuda.h"

namespace hlov::gpu {

absl::Status Driver::Check(CallResult result) const {
  if (result.ok()) return absl::OkStatus();
  const char* text = nullptr;
  if (!error_string(result.code, &text).ok()) text = "an unknown error";
  const std::string message = absl::StrCat(result.symbol, ": ", text);
  if (result.code == kOutOfMemory) return absl::ResourceExhaustedError(message);
  return absl::InternalError(message);
}

int Driver::CudaVersion() const {
  int number = 0;
  return version(&number).ok() ? number : 0;
}

}  // namespace hlov::gpu
