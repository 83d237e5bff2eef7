#pragma once

#include <string_view>

namespace hlov {

// The one fault that is switched on. Only the program hlov_faults has any.
inline std::string_view planted_fault;

inline bool IsPlanted(std::string_view name) { return planted_fault == name; }

}  // namespace hlov
