#include "hlov/core/runtime/queue_host.h"

namespace hlov {

void QueueHost::Register(std::string target, Function function) {
  const std::lock_guard lock(mutex_);
  functions_[std::move(target)] = std::move(function);
}

void QueueHost::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

QueueHost::Queue& QueueHost::Channel(int64_t channel) {
  const std::lock_guard lock(mutex_);
  return channels_[channel];
}

void QueueHost::Push(Queue& queue, Leaves data) {
  const std::lock_guard lock(mutex_);
  queue.push_back(std::move(data));
  changed_.notify_all();
}

std::optional<Leaves> QueueHost::Pop(Queue& queue) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !queue.empty(); });
  if (queue.empty()) return std::nullopt;
  Leaves data = std::move(queue.front());
  queue.pop_front();
  return data;
}

void QueueHost::PushInfeed(Leaves data) { Push(infeed_, std::move(data)); }

std::optional<Leaves> QueueHost::PopOutfeed() { return Pop(outfeed_); }

absl::StatusOr<Leaves> QueueHost::Infeed(const Shape&) {
  std::optional<Leaves> data = Pop(infeed_);
  if (data) return *std::move(data);
  return absl::CancelledError("the infeed is empty and the host is closed");
}

absl::StatusOr<Leaves> QueueHost::Receive(int64_t channel, const Shape&) {
  std::optional<Leaves> data = Pop(Channel(channel));
  if (data) return *std::move(data);
  return absl::CancelledError(
      absl::StrCat("channel ", channel, " is empty and the host is closed"));
}

absl::Status QueueHost::Outfeed(Leaves data) {
  Push(outfeed_, std::move(data));
  return absl::OkStatus();
}

absl::Status QueueHost::Send(int64_t channel, Leaves data) {
  Push(Channel(channel), std::move(data));
  return absl::OkStatus();
}

absl::Status QueueHost::CustomCall(absl::string_view target, absl::Span<const BufferView> operands,
                                   absl::Span<const BufferView> results) {
  std::unique_lock lock(mutex_);
  const auto found = functions_.find(std::string(target));
  if (found == functions_.end())
    return Unsupported("no function is registered for the custom call ", target);
  const Function function = found->second;
  // The function may take long, or use this host.
  lock.unlock();
  return function(operands, results);
}

}  // namespace hlov
