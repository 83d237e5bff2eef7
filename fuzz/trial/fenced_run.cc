#include "hlov/fuzz/trial/fenced_run.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "hlov/compiler/target.h"

namespace hlov {
namespace {

constexpr int kGarbageByte = 0xa5;

absl::StatusOr<std::shared_ptr<std::byte>> AllocateFenced(int64_t bytes, FencedEnd end) {
  const int64_t page = getpagesize();
  const int64_t usable = CeilDiv(bytes, page) * page;
  const int64_t total = page + usable + page;
  void* mapped = mmap(/*addr=*/nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, /*fd=*/-1,
                      /*offset=*/0);
  if (mapped == MAP_FAILED) return OverLimit("cannot allocate ", bytes, " bytes");
  const std::shared_ptr<void> owner(mapped, [total](void* start) { munmap(start, total); });
  std::byte* first = static_cast<std::byte*>(mapped) + page;
  if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0)
    return OverLimit("cannot allocate ", bytes, " bytes");
  if (end == FencedEnd::kLast) first += usable - bytes;
  std::memset(first, kGarbageByte, bytes);
  return std::shared_ptr<std::byte>(owner, first);
}

class FencedMemory {
 public:
  explicit FencedMemory(FencedEnd end) : end_(end) {}

  // Ports of one allocation get one buffer.
  absl::StatusOr<std::vector<Buffer>> BuffersFor(const std::vector<ExecutableLayout::Port>& ports) {
    std::vector<Buffer> buffers;
    for (const ExecutableLayout::Port& port : ports) {
      const int64_t bytes = port.shape.byte_size();
      std::shared_ptr<std::byte>& memory = by_allocation_[port.allocation];
      if (!memory) {
        HLOV_ASSIGN_OR_RETURN(memory, AllocateFenced(bytes, end_));
      }
      buffers.emplace_back(memory.get(), bytes);
    }
    return buffers;
  }

 private:
  FencedEnd end_;
  absl::flat_hash_map<int, std::shared_ptr<std::byte>> by_allocation_;
};

Leaves ReadBack(const std::vector<ExecutableLayout::Port>& ports,
                const std::vector<Buffer>& buffers) {
  Leaves leaves;
  for (size_t i = 0; i < ports.size(); ++i)
    leaves.push_back(Literal::FromMemory(ports[i].shape, static_cast<std::byte*>(buffers[i].data)));
  return leaves;
}

}  // namespace

bool CanRunFenced(const Executable& executable) {
  const ExecutableLayout& layout = executable.layout();
  // Such a target's device has memory of its own.
  if (MakeTarget({.backend = executable.backend()})->traits().is_massively_parallel) return false;
  return layout.devices == 1 && layout.padded.arguments.empty() && layout.padded.results.empty();
}

absl::StatusOr<NativeRun> RunFenced(const Executable& executable, const Leaves& arguments,
                                    FencedEnd end, const RunOptions& options) {
  const ExecutableLayout& layout = executable.layout();
  FencedMemory memory(end);
  HLOV_ASSIGN_OR_RETURN(const std::vector<Buffer> inputs, memory.BuffersFor(layout.arguments));
  HLOV_ASSIGN_OR_RETURN(const std::vector<Buffer> outputs, memory.BuffersFor(layout.results));
  for (size_t i = 0; i < inputs.size(); ++i)
    arguments[i].ToMemory(layout.arguments[i].shape, static_cast<std::byte*>(inputs[i].data));
  HLOV_RETURN_IF_ERROR(executable.RunInPlace(inputs, outputs, options));
  return NativeRun{.arguments_afterwards = ReadBack(layout.arguments, inputs),
                   .results = ReadBack(layout.results, outputs)};
}

}  // namespace hlov
