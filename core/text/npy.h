// One array in NumPy's .npy format.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "hlov/core/ir/literal.h"

namespace hlov {

// These travel as raw elements (`V1`, `V2`), which is how ml_dtypes saves them. Raw elements of two
// bytes read back as bf16, and those of one byte as kRawByteType, since the file does not say what
// they are.
bool IsForeignToNumpy(ElementType type);
inline constexpr ElementType kRawByteType = ElementType::kF8E4M3FN;

absl::StatusOr<Literal> DecodeNpy(absl::string_view bytes);
std::string EncodeNpy(const Literal& array);

}  // namespace hlov
