// Runs the custom calls that JAX emits for linear algebra on the CPU, such as `lapack_spotrf_ffi`.
// Compiled code and the interpreter both come here, so LAPACK is their definition.
#pragma once

#include "hlov/core/ir/host.h"

namespace hlov {

bool IsLapackCall(absl::string_view target);

// `config` is the call's backend_config. The arrays are as for Host::CustomCall. LAPACK is loaded
// when it is first needed.
absl::Status RunLapackCall(absl::string_view target, absl::string_view config,
                           absl::Span<const BufferView> operands,
                           absl::Span<const BufferView> results);

}  // namespace hlov
