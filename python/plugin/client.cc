#include "hlov/python/plugin/client.h"

namespace hlov::pjrt {
namespace {

constexpr absl::string_view kPlatform = "hlov";
constexpr absl::string_view kDeviceText = "HlovDevice(id=0)";

struct CreateArguments {
  Header header;
  // Options, and a store that processes share.
  std::array<void*, 6> unused;
  Device* client;
};

struct LookupArguments {
  Header header;
  Device* client;
  int id;
  Device* device;
};

struct Attributes {
  Text list;
  void* owner;
  void (*release)(void* owner);
};

// JAX's cache of compilations has this in its keys, so what it holds was compiled in the same way.
const std::string& PlatformVersion() {
  static const std::string version =
      absl::StrCat("hlov ", HLOV_VERSION, " for ", Name(CurrentSettings().backend),
                   CurrentSettings().checks ? ", checked" : "");
  return version;
}

}  // namespace

Device* TheDevice() {
  static Device device;
  return &device;
}

absl::Span<Device* const> AllDevices() {
  static Device* const devices[] = {TheDevice()};
  return devices;
}

void ServeClient(Api& api) {
  using enum Slot;
  using GetText = Get<Device, Text>;
  api.Serve<CreateArguments>(kClientCreate, [](auto& call) { call.client = TheDevice(); });
  api.Serve<Header>(kClientDestroy, [](auto&) {});
  api.Serve<GetText>(kClientPlatformName, [](auto& call) { call.result.Set(kPlatform); });
  api.Serve<GetText>(kClientPlatformVersion,
                     [](auto& call) { call.result.Set(PlatformVersion()); });
  api.Serve<GetText>(kDescriptionKind, [](auto& call) { call.result.Set(kPlatform); });
  for (const Slot slot : {kDescriptionDebugString, kDescriptionToString})
    api.Serve<GetText>(slot, [](auto& call) { call.result.Set(kDeviceText); });
  for (const Slot slot : {kMemoryKind, kMemoryDebugString, kMemoryToString})
    api.Serve<GetText>(slot, [](auto& call) { call.result.Set(kDeviceMemory); });

  for (const Slot slot : {kClientProcessIndex, kDescriptionId, kDescriptionProcessIndex,
                          kDeviceHardwareId, kMemoryId, kMemoryKindId})
    api.Serve<Get<Device, int>>(slot, [](auto& call) { call.result = 0; });
  for (const Slot slot : {kClientDevices, kClientAddressableDevices, kClientAddressableMemories,
                          kDeviceMemories, kMemoryDevices, kLoadedDevices})
    api.Serve<Get<void, List<Device*>>>(slot, [](auto& call) { call.result.Set(AllDevices()); });
  for (const Slot slot : {kDeviceDescription, kDeviceDefaultMemory, kBufferDevice, kBufferMemory})
    api.Serve<Get<void, Device*>>(slot, [](auto& call) { call.result = TheDevice(); });
  for (const Slot slot : {kClientLookupDevice, kClientLookupAddressableDevice}) {
    api.Serve<LookupArguments>(slot, [](auto& call) {
      call.device = TheDevice();
      return call.id == 0 ? absl::OkStatus() : Invalid("hlov has no device ", call.id);
    });
  }
  api.Serve<Get<Device, bool>>(kDeviceIsAddressable, [](auto& call) { call.result = true; });
  api.Serve<GetText>(kDescriptionAttributes, [](auto& call) { call.result = {}; });
  api.Serve<Get<Device, Attributes>>(kDeviceAttributes,
                                     [](auto& call) { call.result = {.release = [](void*) {}}; });
}

}  // namespace hlov::pjrt
