#include "hlov/core/base/rendezvous.h"

#include <absl/algorithm/container.h>
#include <absl/strings/str_join.h>

#include <condition_variable>
#include <thread>

#include "hlov/core/base/limits.h"

namespace hlov {

class Rendezvous {
 public:
  using Gift = DeviceThread::Gift;
  using Meeting = DeviceThread::Meeting;

  explicit Rendezvous(int64_t devices) : seats_(devices), running_(devices) {}

  absl::StatusOr<std::vector<Gift>> Meet(int64_t device, const Meeting& meeting, Gift gift) {
    std::unique_lock lock(mutex_);
    Seat& seat = seats_[device];
    seat.meeting = &meeting;
    seat.brought = std::move(gift);
    --running_;
    const auto is_there = [&](int64_t member) {
      const Meeting* other = seats_[member].meeting;
      return other && other->kind == meeting.kind && other->members == meeting.members;
    };
    if (absl::c_all_of(meeting.members, is_there)) Release(meeting.members);
    NoteAnyDeadlock();
    seat.released.wait(lock, [&] { return !seat.meeting || !deadlock_.ok(); });
    if (!seat.meeting) return std::move(seat.received);
    seat.meeting = nullptr;
    seat.was_stuck = true;
    return deadlock_;
  }

  void End(int64_t device, absl::Status status) {
    const std::lock_guard lock(mutex_);
    seats_[device].status = std::move(status);
    --running_;
    NoteAnyDeadlock();
  }

  // Once all have ended.
  absl::Status Outcome() const {
    for (size_t device = 0; device < seats_.size(); ++device) {
      if (seats_[device].was_stuck) continue;
      HLOV_RETURN_IF_ERROR(Prefixed(seats_[device].status, "device ", device, ": "));
    }
    return deadlock_;
  }

  std::mutex& shared_mutex() { return shared_mutex_; }

 private:
  struct Seat {
    // Set while the device waits.
    const Meeting* meeting = nullptr;
    Gift brought;
    std::vector<Gift> received;
    std::condition_variable released;
    bool was_stuck = false;
    absl::Status status;
  };

  void Release(absl::Span<const int64_t> members) {
    std::vector<Gift> gifts;
    for (const int64_t member : members) gifts.push_back(std::move(seats_[member].brought));
    for (const int64_t member : members) {
      seats_[member].received = gifts;
      seats_[member].meeting = nullptr;
      seats_[member].released.notify_one();
      ++running_;
    }
  }

  void NoteAnyDeadlock() {
    const auto waits = [](const Seat& seat) { return seat.meeting != nullptr; };
    if (running_ > 0 || !deadlock_.ok() || absl::c_none_of(seats_, waits)) return;
    std::string text = "the devices are in a deadlock";
    for (size_t device = 0; device < seats_.size(); ++device) {
      const Meeting* meeting = seats_[device].meeting;
      absl::StrAppend(&text, "\n  device ", device);
      if (meeting) {
        absl::StrAppend(&text, " waits at ", meeting->place, ", for the group {",
                        absl::StrJoin(meeting->members, ","), "}");
      } else {
        absl::StrAppend(&text, " has ended");
      }
    }
    deadlock_ = absl::AbortedError(text);
    for (Seat& seat : seats_) seat.released.notify_one();
  }

  std::mutex mutex_;
  std::vector<Seat> seats_;
  // How many devices neither wait nor have ended.
  int64_t running_;
  absl::Status deadlock_;
  std::mutex shared_mutex_;
};

absl::StatusOr<std::vector<DeviceThread::Gift>> DeviceThread::Meet(const Meeting& meeting,
                                                                   Gift gift) const {
  return rendezvous_.Meet(number_, meeting, std::move(gift));
}

std::unique_lock<std::mutex> DeviceThread::LockShared() const {
  return std::unique_lock(rendezvous_.shared_mutex());
}

absl::Status RunOnDeviceThreads(int64_t devices,
                                absl::FunctionRef<absl::Status(const DeviceThread&)> run) {
  if (devices > kMaxRunningDevices)
    return OverLimit("hlov runs at most ", kMaxRunningDevices, " devices, not ", devices);
  Rendezvous rendezvous(devices);
  std::vector<std::thread> threads;
  threads.reserve(devices);
  for (int64_t device = 0; device < devices; ++device) {
    threads.emplace_back(
        [&, device] { rendezvous.End(device, run(DeviceThread(rendezvous, device))); });
  }
  for (std::thread& thread : threads) thread.join();
  return rendezvous.Outcome();
}

}  // namespace hlov
