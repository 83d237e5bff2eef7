// One array in NumPy's .npy format. NumPy has no bf16, so it travels as raw two-byte elements
// (`V2`), which is how ml_dtypes saves it.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "hlov/core/ir/literal.h"

namespace hlov {

absl::StatusOr<Literal> DecodeNpy(absl::string_view bytes);
std::string EncodeNpy(const Literal& array);

}  // namespace hlov
