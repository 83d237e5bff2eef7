// The calls of NVIDIA's libraries that one session makes, on its stream.
#pragma once

#include "hlov/core/runtime/cuda/device.h"
#include "hlov/core/runtime/cuda/resources.h"

namespace hlov::gpu {

// Takes the addresses of its step's regions. kUnimplemented means that the library has declined
// after all, and has written nothing.
using LibraryCall = std::function<absl::Status(absl::Span<void* const> addresses)>;

// Gives a call for each routine. It is empty if the routine is not a library's, or its library has
// no way to do it. A library that is needed and not installed is an error. All that allocates is
// done here, so that the calls can be captured in graphs.
absl::StatusOr<std::vector<LibraryCall>> PrepareLibraryCalls(absl::Span<const CallSpec> routines,
                                                             const Device& device, Handle stream,
                                                             Resources& resources);

}  // namespace hlov::gpu
