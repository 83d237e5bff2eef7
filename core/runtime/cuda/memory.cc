#include "hlov/core/runtime/cuda/memory.h"

#include <mutex>

#include "hlov/core/runtime/cuda/context.h"
#include "hlov/core/runtime/cuda/device.h"

namespace hlov::gpu {
namespace {

// A context and a stream for transfers.
struct Link {
  const Driver& driver;
  Context context{driver};
  Handle stream = nullptr;
};

// Links last as long as the process, since buffers may.
absl::StatusOr<const Link*> LinkTo(Backend backend) {
  static std::mutex mutex;
  static auto& links = *new std::map<Backend, std::unique_ptr<Link>>;
  const std::lock_guard lock(mutex);
  if (links[backend]) return links[backend].get();
  HLOV_ASSIGN_OR_RETURN(const Device* device, FindDevice(backend));
  const Driver& driver = device->driver();
  auto link = std::make_unique<Link>(driver);
  HLOV_RETURN_IF_ERROR(link->context.Retain());
  HLOV_RETURN_IF_ERROR(link->context.WhileCurrent(
      [&] { return driver.Check(driver.create_stream(&link->stream, kNonBlockingStream)); }));
  links[backend] = std::move(link);
  return links[backend].get();
}

CallResult Enqueue(const Link& link, Direction direction, void* to, const void* from,
                   int64_t bytes) {
  const auto target = reinterpret_cast<DeviceAddress>(to);
  const auto source = reinterpret_cast<DeviceAddress>(from);
  switch (direction) {
    case Direction::kToDevice: return link.driver.upload(target, from, bytes, link.stream);
    case Direction::kToHost: return link.driver.download(to, source, bytes, link.stream);
    case Direction::kWithinDevice: return link.driver.copy(target, source, bytes, link.stream);
  }
  HLOV_UNREACHABLE();
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> Allocate(Backend backend, int64_t bytes) {
  HLOV_ASSIGN_OR_RETURN(const Link* link, LinkTo(backend));
  DeviceAddress address = 0;
  HLOV_RETURN_IF_ERROR(link->context.WhileCurrent(
      [&] { return link->driver.Check(link->driver.allocate(&address, bytes)); }));
  return std::shared_ptr<void>(reinterpret_cast<void*>(address), [link, address](void*) {
    Resources memory;
    memory.Add(link->driver.free, address);
    link->context.Release(memory);
  });
}

absl::Status Transfer(Backend backend, Direction direction, void* to, const void* from,
                      int64_t bytes) {
  HLOV_ASSIGN_OR_RETURN(const Link* link, LinkTo(backend));
  return link->context.WhileCurrent([&] {
    HLOV_RETURN_IF_ERROR(link->driver.Check(Enqueue(*link, direction, to, from, bytes)));
    return link->driver.Check(link->driver.synchronize(link->stream));
  });
}

}  // namespace hlov::gpu
