#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "hlov/core/ir/host.h"

namespace hlov {

// A host made of queues that the caller fills and drains, channels, and registered functions.
// Any number of runs, interpreted or compiled, may use one from different threads; that is how
// executables talk over a channel. Sends never wait. Infeeds and receives wait for data.
class QueueHost final : public Host {
 public:
  using Function = std::function<absl::Status(absl::Span<const BufferView> operands,
                                              absl::Span<const BufferView> results)>;

  void Register(std::string target, Function function);
  void PushInfeed(Leaves data);
  // Waits for the next outfeed. Empty once the host is closed and drained.
  std::optional<Leaves> PopOutfeed();
  // From now on, whatever would have to wait fails instead.
  void Close();

  absl::StatusOr<Leaves> Infeed(const Shape& shape) override;
  absl::Status Outfeed(Leaves data) override;
  absl::Status Send(int64_t channel, Leaves data) override;
  absl::StatusOr<Leaves> Receive(int64_t channel, const Shape& shape) override;
  absl::Status CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                          absl::Span<const BufferView> results) override;

 private:
  using Queue = std::deque<Leaves>;

  Queue& Channel(int64_t channel);
  void Push(Queue& queue, Leaves data);
  std::optional<Leaves> Pop(Queue& queue);

  std::mutex mutex_;
  std::condition_variable changed_;
  bool closed_ = false;
  Queue infeed_;
  Queue outfeed_;
  std::map<int64_t, Queue> channels_;
  std::map<std::string, Function> functions_;
};

}  // namespace hlov
