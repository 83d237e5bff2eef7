// The plugin's one device, and the settings that Python gives it.
#pragma once

#include <atomic>

#include "hlov/core/ir/host.h"
#include "hlov/core/runtime/backend.h"
#include "hlov/python/plugin/abi.h"

namespace hlov::pjrt {

// The client, its device, that one's description and its memory are all this one object.
struct Device {
  // The caller may look for a memory's table of functions here.
  void* functions = nullptr;
};
Device* TheDevice();
absl::Span<Device* const> AllDevices();

inline constexpr absl::string_view kDeviceMemory = "device";

struct Settings {
  Backend backend = Backend::kCpu;
  // A compilation that is refuted is an error.
  bool checks = false;
};
const Settings& CurrentSettings();

// Set by Ctrl-C. Null on any thread but Python's main one, where alone it raises.
const std::atomic<bool>* ClearedInterruptFlag();

// Both go through Python.
absl::StatusOr<std::string> HloTextOf(absl::string_view stablehlo);
Host& PythonHost();

}  // namespace hlov::pjrt
