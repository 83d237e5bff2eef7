#pragma once

#include <absl/functional/function_ref.h>

namespace hlov {

// How far the resident memory of this process rises, in MiB, while `work` runs.
double PeakMebibytes(absl::FunctionRef<void()> work);

}  // namespace hlov
