// Runs a function on a thread for each device, and lets those threads meet.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "hlov/core/base/status.h"

namespace hlov {

class Rendezvous;

// One thread's handle.
class DeviceThread {
 public:
  using Gift = std::shared_ptr<const void>;

  struct Meeting {
    // Devices meet if both of these are the same for them.
    absl::string_view kind;
    absl::Span<const int64_t> members;
    // Where this device waits, for messages.
    absl::string_view place;
  };

  DeviceThread(Rendezvous& rendezvous, int64_t number) : rendezvous_(rendezvous), number_(number) {}

  int64_t number() const { return number_; }

  // Waits for the other members, and gives what each has brought, in their order. If no thread can
  // go on any more, that is an error which says where each one waits.
  absl::StatusOr<std::vector<Gift>> Meet(const Meeting& meeting, Gift gift) const;

  // For what all devices share, such as the host.
  std::unique_lock<std::mutex> LockShared() const;

 private:
  Rendezvous& rendezvous_;
  int64_t number_;
};

// Gives the error of the first device that failed by itself, or else that of a deadlock.
absl::Status RunOnDeviceThreads(int64_t devices,
                                absl::FunctionRef<absl::Status(const DeviceThread&)> run);

}  // namespace hlov
