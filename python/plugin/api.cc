// The table that the plugin exports, and its functions for errors and events.
#include "hlov/python/plugin/abi.h"

namespace hlov::pjrt {
namespace {

struct OnReadyArguments {
  Header header;
  Event* event;
  void (*callback)(Error* error, void* context);
  void* context;
};

Api MakeApi() {
  using enum Slot;
  const auto nothing = [](auto&) {};
  Api api;
  api.Serve<Header>(kPluginInitialize, nothing);
  api.Serve<std::pair<Header, Text>>(kPluginAttributes, [](auto& call) { call.second = {}; });

  api.Serve<On<Error>>(kErrorDestroy, [](auto& call) { delete call.self; });
  api.Serve<Get<Error, Text>>(kErrorMessage,
                              [](auto& call) { call.result.Set(call.self->status.message()); });
  api.Serve<Get<Error, int>>(kErrorGetCode,
                             [](auto& call) { call.result = call.self->status.raw_code(); });
  api.Serve<Header>(kErrorForEachPayload, nothing);

  for (const Slot slot : {kEventDestroy, kEventError, kEventAwait})
    api.Serve<Header>(slot, nothing);
  api.Serve<Get<Event, bool>>(kEventIsReady, [](auto& call) { call.result = true; });
  api.Serve<OnReadyArguments>(kEventOnReady,
                              [](auto& call) { call.callback(/*error=*/nullptr, call.context); });

  ServeClient(api);
  ServeBuffers(api);
  ServeExecutables(api);
  return api;
}

}  // namespace

extern "C" const Api* GetPjrtApi() {
  static const Api api = MakeApi();
  return &api;
}

}  // namespace hlov::pjrt
