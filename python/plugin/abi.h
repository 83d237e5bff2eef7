// As much of PJRT's C interface as hlov serves, at version 0.112.
//
// A plugin exports a table of functions. Each takes one structure, of inputs and then outputs, and
// gives an error or null. Only the layouts here are fixed; objects are opaque to the caller.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/string_view.h>
#include <absl/types/span.h>

#include <array>
#include <exception>

namespace hlov::pjrt {

// Every structure starts with this.
struct Header {
  size_t size = 0;
  void* extensions = nullptr;
};

template <typename T>
struct List {
  absl::Span<const T> span() const { return {data, size}; }
  template <typename Container>
  void Set(const Container& lasting) {
    data = std::data(lasting);
    size = std::size(lasting);
  }

  const T* data = nullptr;
  size_t size = 0;
};
using Text = List<char>;
inline absl::string_view View(Text text) { return {text.data, text.size}; }

// The arguments of a function that only names its object.
template <typename Self>
struct On {
  Header header;
  Self* self;
};

// Those of one that gives a value.
template <typename Self, typename T>
struct Get {
  Header header;
  Self* self;
  T result;
};

// A result that the caller frees by calling `release` on `owner`.
struct OwnedText {
  void Set(std::string value) {
    owner = new std::string(std::move(value));
    text.Set(*owner);
    release = [](std::string* owned) { delete owned; };
  }

  Text text;
  std::string* owner;
  void (*release)(std::string*);
};

struct Error {
  // The caller may look for a table of functions here.
  void* functions = nullptr;
  absl::Status status;
};

// Each call has finished when it returns, so one event stands for all.
struct Event {};
inline Event* ReadyEvent() {
  static Event event;
  return &event;
}

// Positions in the table.
enum class Slot : uint8_t {
  kErrorDestroy = 0,
  kErrorMessage = 1,
  kErrorGetCode = 2,
  kPluginInitialize = 3,
  kPluginAttributes = 4,
  kEventDestroy = 5,
  kEventIsReady = 6,
  kEventError = 7,
  kEventAwait = 8,
  kEventOnReady = 9,
  kClientCreate = 10,
  kClientDestroy = 11,
  kClientPlatformName = 12,
  kClientProcessIndex = 13,
  kClientPlatformVersion = 14,
  kClientDevices = 15,
  kClientAddressableDevices = 16,
  kClientLookupDevice = 17,
  kClientLookupAddressableDevice = 18,
  kClientAddressableMemories = 19,
  kClientCompile = 20,
  kClientBufferFromHost = 22,
  kDescriptionId = 23,
  kDescriptionProcessIndex = 24,
  kDescriptionAttributes = 25,
  kDescriptionKind = 26,
  kDescriptionDebugString = 27,
  kDescriptionToString = 28,
  kDeviceDescription = 29,
  kDeviceIsAddressable = 30,
  kDeviceHardwareId = 31,
  kDeviceMemories = 32,
  kDeviceDefaultMemory = 33,
  kMemoryId = 35,
  kMemoryKind = 36,
  kMemoryDebugString = 37,
  kMemoryToString = 38,
  kMemoryDevices = 39,
  kExecutableDestroy = 40,
  kExecutableName = 41,
  kExecutableReplicas = 42,
  kExecutablePartitions = 43,
  kExecutableOutputCount = 44,
  kExecutableCodeBytes = 45,
  kExecutableOutputMemoryKinds = 47,
  kExecutableSerialize = 49,
  kLoadedDestroy = 50,
  kLoadedExecutable = 51,
  kLoadedDevices = 52,
  kLoadedDelete = 53,
  kLoadedIsDeleted = 54,
  kLoadedExecute = 55,
  kExecutableDeserialize = 56,
  kBufferDestroy = 58,
  kBufferType = 59,
  kBufferDimensions = 60,
  kBufferUnpaddedDimensions = 61,
  kBufferDynamicDimensions = 62,
  kBufferBytes = 64,
  kBufferDevice = 65,
  kBufferMemory = 66,
  kBufferDelete = 67,
  kBufferIsDeleted = 68,
  kBufferCopyToDevice = 69,
  kBufferToHost = 70,
  kBufferIsOnCpu = 71,
  kBufferReadyEvent = 72,
  kBufferUnsafePointer = 73,
  kBufferAddReference = 74,
  kBufferDropReference = 75,
  kBufferAddress = 76,
  kExecutableOutputTypes = 90,
  kExecutableOutputDimensions = 91,
  kBufferCopyToMemory = 92,
  kExecutableFingerprint = 94,
  kExecutableMemoryStats = 96,
  kMemoryKindId = 97,
  kLoadedDeviceAssignment = 117,
  kDeviceAttributes = 128,
  kLoadedLogicalIds = 130,
  kErrorForEachPayload = 132,
};

class Api {
 public:
  Api() { functions_.fill(NotImplemented); }

  // `Function` is a lambda without captures that takes an `Arguments&`, and gives a status or
  // nothing. No exception leaves it.
  template <typename Arguments, typename Function>
  void Serve(Slot slot, Function /*function*/) {
    functions_[static_cast<size_t>(slot)] = [](void* arguments) -> Error* {
      absl::Status status;
      try {
        if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments&>>) {
          Function()(*static_cast<Arguments*>(arguments));
        } else {
          status = Function()(*static_cast<Arguments*>(arguments));
        }
      } catch (const std::bad_alloc&) {
        status = absl::ResourceExhaustedError("hlov is out of memory");
      } catch (const std::exception& exception) {
        status = absl::InternalError(exception.what());
      }
      return status.ok() ? nullptr : new Error{.status = std::move(status)};
    };
  }

 private:
  static constexpr size_t kSlots = 138;

  struct Version {
    Header header = {.size = sizeof(Version)};
    int major = 0;
    int minor = 112;
  };

  static Error* NotImplemented(void* /*arguments*/) {
    return new Error{.status = absl::UnimplementedError("hlov does not serve this call of PJRT")};
  }

  [[maybe_unused]] Header header_ = {.size = sizeof(Api)};
  [[maybe_unused]] Version version_;
  std::array<Error* (*)(void*), kSlots> functions_{};
};

// Each file fills its part of the table.
void ServeClient(Api& api);
void ServeBuffers(Api& api);
void ServeExecutables(Api& api);

}  // namespace hlov::pjrt
