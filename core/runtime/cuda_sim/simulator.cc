#include "hlov/core/runtime/cuda_sim/simulator.h"

#include <absl/algorithm/container.h>

#include "hlov/core/runtime/cuda_sim/race_detector.h"

namespace hlov::gpu {

class Simulator {
 public:
  Simulator(const Kernel& kernel, SimulatedKernel code, std::byte* arena,
            std::array<int64_t, 2> numbers, Random& random)
      : kernel_(kernel),
        code_(code),
        arena_(arena),
        numbers_(numbers),
        random_(random),
        threads_(kernel.threads),
        shared_(CeilDiv(kernel.shared_bytes, sizeof(Line))),
        frames_(kernel.threads * FrameLines()) {}

  absl::Status Run() {
    std::vector<int32_t> blocks(kernel_.blocks);
    absl::c_iota(blocks, 0);
    random_.Shuffle(blocks);
    for (size_t i = 0; i < blocks.size() && status_.ok(); ++i) RunBlock(blocks[i]);
    return status_;
  }

  static void* Access(Simulator* self, std::byte* address, const std::byte* buffer,
                      int64_t buffer_bytes, int32_t bytes, int32_t alignment, int32_t flags) {
    const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) -
                                             reinterpret_cast<uintptr_t>(buffer));
    const bool writes = (flags & kWrites) != 0;
    const bool shared = (flags & kShared) != 0;
    const auto fail = [&](const auto&... why) {
      self->Fail(writes ? "writes" : "reads", " bytes [", offset, ", ", offset + bytes, ") of ",
                 shared ? "shared memory" : "a buffer", why...);
      return &self->spare_;
    };
    if (offset < 0 || offset > buffer_bytes - bytes)
      return fail(" out of bounds: it has ", buffer_bytes, " bytes");
    if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
      return fail(", which are not aligned to ", alignment);
    if ((flags & kContended) == 0) return address;
    RaceDetector& races = shared ? self->shared_races_ : self->global_races_;
    if (const auto rival = races.Record(
            address, bytes,
            {self->block_, self->thread_, self->phase_, writes, (flags & kAtomic) != 0}))
      return fail(" in a race with thread ", rival->thread, " of block ", rival->block, ", which ",
                  rival->writes ? "writes" : "reads", " them");
    if (shared && !writes && !races.WasWritten(address))
      return fail(" in a race or too early: nothing has written them");
    return address;
  }

  static void Offer(Simulator* self, int32_t value) {
    self->threads_[self->thread_].offered = value;
  }

  // A lane that would read past its warp gets its own value.
  static int32_t Take(Simulator* self, int32_t distance) {
    const int32_t thread = self->thread_;
    return self->threads_[thread % kWarpSize + distance < kWarpSize ? thread + distance : thread]
        .shuffled;
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  struct Thread {
    // Where it waits; zero before its start and after its end.
    int32_t place = 0;
    bool running = true;
    int32_t offered = 0;
    // What it offered to the last shuffle that its warp completed.
    int32_t shuffled = 0;
  };

  int64_t FrameLines() const { return CeilDiv(kernel_.frame_bytes, sizeof(Line)); }

  template <typename... Parts>
  void Fail(const Parts&... parts) {
    if (status_.ok())
      status_ = absl::InternalError(absl::StrCat("in ", kernel_.name, ", thread ", thread_,
                                                 " of block ", block_, " ", parts...));
  }

  void RunBlock(int32_t block) {
    block_ = block;
    phase_ = 0;
    shared_races_.Clear();
    absl::c_fill(threads_, Thread{});
    ready_.resize(threads_.size());
    absl::c_iota(ready_, 0);
    while (!ready_.empty() && status_.ok()) {
      std::swap(ready_[random_.Below(std::ssize(ready_))], ready_.back());
      thread_ = ready_.back();
      ready_.pop_back();
      Thread& thread = threads_[thread_];
      thread.place = code_(this, arena_, numbers_[0], numbers_[1],
                           reinterpret_cast<std::byte*>(shared_.data()),
                           reinterpret_cast<std::byte*>(frames_.data() + thread_ * FrameLines()),
                           block, thread_, thread.place);
      thread.running = false;
      if (thread.place != 0 && !IsBarrier(thread.place))
        ReleaseIfAllWait(thread_ / kWarpSize * kWarpSize, kWarpSize);
      if (ready_.empty() && IsBarrier(thread.place) && ReleaseIfAllWait(0, kernel_.threads))
        ++phase_;
    }
    const auto stuck =
        absl::c_find_if(threads_, [](const Thread& each) { return each.place != 0; });
    if (stuck == threads_.end()) return;
    thread_ = static_cast<int32_t>(stuck - threads_.begin());
    Fail("waits at a ", IsBarrier(stuck->place) ? "barrier" : "shuffle",
         " that other threads do not reach");
  }

  // Wakes `count` threads from `first` on, if they all wait at the same place.
  bool ReleaseIfAllWait(int32_t first, int32_t count) {
    const absl::Span<Thread> group = absl::MakeSpan(threads_).subspan(first, count);
    const auto waits = [&](const Thread& each) {
      return !each.running && each.place == group[0].place;
    };
    if (std::ssize(group) < count || !absl::c_all_of(group, waits)) return false;
    for (Thread& each : group) {
      each.running = true;
      each.shuffled = each.offered;
      ready_.push_back(first++);
    }
    return true;
  }

  // Stands in for the memory of an access that is refused.
  Line spare_ = {};
  const Kernel& kernel_;
  SimulatedKernel code_;
  std::byte* arena_;
  std::array<int64_t, 2> numbers_;
  Random& random_;
  std::vector<Thread> threads_;
  std::vector<int32_t> ready_;
  std::vector<Line> shared_;
  std::vector<Line> frames_;
  RaceDetector global_races_;
  RaceDetector shared_races_;
  absl::Status status_;
  int32_t block_ = 0;
  int32_t thread_ = 0;
  int32_t phase_ = 0;
};

std::map<std::string, void*> SimulatorSymbols() {
  return {{"hlov_sim_access", reinterpret_cast<void*>(&Simulator::Access)},
          {"hlov_sim_offer", reinterpret_cast<void*>(&Simulator::Offer)},
          {"hlov_sim_take", reinterpret_cast<void*>(&Simulator::Take)}};
}

absl::Status Simulate(const Kernel& kernel, SimulatedKernel code, std::byte* arena,
                      std::array<int64_t, 2> numbers, Random& random) {
  return Simulator(kernel, code, arena, numbers, random).Run();
}

}  // namespace hlov::gpu
