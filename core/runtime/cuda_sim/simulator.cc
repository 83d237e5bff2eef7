#include "hlov/core/runtime/cuda_sim/simulator.h"

#include <absl/algorithm/container.h>

#include "hlov/core/runtime/cuda_sim/race_detector.h"

namespace hlov::gpu {

class Simulator {
 public:
  Simulator(const Kernel& kernel, int64_t blocks, SimulatedKernel code, std::byte* arena,
            std::array<int64_t, 2> numbers, Random& random)
      : kernel_(kernel),
        blocks_(blocks),
        code_(code),
        arena_(arena),
        numbers_(numbers),
        random_(random),
        threads_(kernel.threads),
        shared_(CeilDiv(kernel.shared_bytes, sizeof(Line))),
        frames_((kernel.is_cooperative ? blocks : 1) * kernel.threads * LinesPerFrame()) {}

  absl::Status Run() {
    std::vector<int32_t> blocks(blocks_);
    absl::c_iota(blocks, 0);
    int32_t start = kNowhere;
    do {
      random_.Shuffle(blocks);
      global_races_.Clear();
      std::optional<int32_t> end;
      for (const int32_t block : blocks) {
        const int32_t reached = RunBlock(block, start);
        if (reached != end.value_or(reached))
          Fail("does not wait at the same barrier as the other blocks");
        if (!status_.ok()) return status_;
        end = reached;
      }
      start = end.value_or(kNowhere);
    } while (start != kNowhere);
    return status_;
  }

  // ---- The functions that kernels call.

  static void* Access(Simulator* self, std::byte* address, const std::byte* buffer,
                      int64_t buffer_bytes, int32_t bytes, int32_t alignment, int32_t flags) {
    const auto offset = static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) -
                                             reinterpret_cast<uintptr_t>(buffer));
    const bool writes = (flags & kWrites) != 0;
    const bool is_shared = (flags & kShared) != 0;
    const auto refuse = [&](const auto&... why) {
      self->Fail(writes ? "writes" : "reads", " bytes [", offset, ", ", offset + bytes, ") of ",
                 is_shared ? "shared memory" : "a buffer", why...);
      return &self->sink_;
    };
    if (offset < 0 || offset > buffer_bytes - bytes)
      return refuse(" out of bounds: it has ", buffer_bytes, " bytes");
    if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
      return refuse(", which are not aligned to ", alignment);
    if ((flags & kContended) == 0) return address;

    RaceDetector& races = is_shared ? self->shared_races_ : self->global_races_;
    const RaceDetector::Access access{.block = self->block_,
                                      .thread = self->thread_,
                                      .phase = self->phase_,
                                      .writes = writes,
                                      .atomic = (flags & kAtomic) != 0};
    const std::optional<RaceDetector::Access> rival = races.Record(address, bytes, access);
    if (rival) {
      return refuse(" in a race with thread ", rival->thread, " of block ", rival->block,
                    ", which ", rival->writes ? "writes" : "reads", " them");
    }
    if (is_shared && !writes && !races.WasWritten(address))
      return refuse(" in a race or too early: nothing has written them");
    return address;
  }

  static void Offer(Simulator* self, int32_t value) {
    self->threads_[self->thread_].offered = value;
  }

  static int32_t Take(Simulator* self, int32_t distance) {
    const int32_t lane = self->thread_ % kWarpSize;
    // A lane that would read past its warp gets its own value.
    const int32_t source = lane + distance < kWarpSize ? self->thread_ + distance : self->thread_;
    return self->threads_[source].published;
  }

 private:
  // The wait point of a thread before its start and after its end.
  static constexpr int32_t kNowhere = 0;

  // Memory that is aligned for any access.
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  struct Thread {
    int32_t wait_point = kNowhere;
    bool is_ready = true;
    int32_t offered = 0;
    // What it offered to the last shuffle that its warp completed. It may offer to the next before
    // the other lanes have read this.
    int32_t published = 0;
  };

  int64_t LinesPerFrame() const { return CeilDiv(kernel_.frame_bytes, sizeof(Line)); }

  // Only the first failure counts.
  template <typename... Parts>
  void Fail(const Parts&... parts) {
    if (!status_.ok()) return;
    status_ = absl::InternalError(absl::StrCat("in ", kernel_.name, ", thread ", thread_,
                                               " of block ", block_, " ", parts...));
  }

  // From one barrier of the grid to the next, which it gives. Shared memory does not last.
  int32_t RunBlock(int32_t block, int32_t start) {
    block_ = block;
    phase_ = 0;
    shared_races_.Clear();
    absl::c_fill(threads_, Thread{.wait_point = start});
    ready_.resize(threads_.size());
    absl::c_iota(ready_, 0);
    while (!ready_.empty() && status_.ok()) {
      thread_ = DrawReadyThread();
      const int32_t wait_point = ResumeThread();
      if (wait_point == kNowhere || IsGridBarrier(wait_point)) continue;
      if (!IsBarrier(wait_point)) {
        const int32_t first_of_warp = thread_ - thread_ % kWarpSize;
        if (AllWaitTogether(first_of_warp, kWarpSize)) Wake(first_of_warp, kWarpSize);
      } else if (ready_.empty() && AllWaitTogether(/*first=*/0, kernel_.threads)) {
        Wake(/*first=*/0, kernel_.threads);
        ++phase_;
      }
    }
    thread_ = 0;
    const int32_t end = threads_[0].wait_point;
    if (!IsGridBarrier(end) || !AllWaitTogether(/*first=*/0, kernel_.threads))
      CheckThatNoThreadWaits();
    return end;
  }

  int32_t DrawReadyThread() {
    std::swap(ready_[random_.Below(std::ssize(ready_))], ready_.back());
    const int32_t thread = ready_.back();
    ready_.pop_back();
    return thread;
  }

  // Runs the current thread, and gives the point at which it stopped.
  int32_t ResumeThread() {
    Thread& thread = threads_[thread_];
    auto* shared = reinterpret_cast<std::byte*>(shared_.data());
    const int64_t frame_number = (kernel_.is_cooperative ? block_ * kernel_.threads : 0) + thread_;
    auto* frame = reinterpret_cast<std::byte*>(frames_.data() + frame_number * LinesPerFrame());
    thread.wait_point = code_(this, arena_, numbers_[0], numbers_[1], shared, frame, block_,
                              thread_, thread.wait_point);
    thread.is_ready = false;
    return thread.wait_point;
  }

  bool AllWaitTogether(int32_t first, int32_t count) const {
    if (first + count > std::ssize(threads_)) return false;
    for (int32_t i = first; i < first + count; ++i) {
      if (threads_[i].is_ready || threads_[i].wait_point != threads_[first].wait_point)
        return false;
    }
    return true;
  }

  void Wake(int32_t first, int32_t count) {
    for (int32_t i = first; i < first + count; ++i) {
      threads_[i].is_ready = true;
      threads_[i].published = threads_[i].offered;
      ready_.push_back(i);
    }
  }

  void CheckThatNoThreadWaits() {
    for (thread_ = 0; thread_ < kernel_.threads; ++thread_) {
      const int32_t wait_point = threads_[thread_].wait_point;
      if (wait_point == kNowhere) continue;
      Fail("waits at a ",
           IsBarrier(wait_point) || IsGridBarrier(wait_point) ? "barrier" : "shuffle",
           " that other threads do not reach");
      return;
    }
  }

  // Stands in for the memory of an access that is refused.
  Line sink_ = {};
  const Kernel& kernel_;
  const int64_t blocks_;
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
  // What is running, and how many barriers its block has passed.
  int32_t block_ = 0;
  int32_t thread_ = 0;
  int32_t phase_ = 0;
};

std::map<std::string, void*> SimulatorSymbols() {
  return {{"hlov_sim_access", reinterpret_cast<void*>(&Simulator::Access)},
          {"hlov_sim_offer", reinterpret_cast<void*>(&Simulator::Offer)},
          {"hlov_sim_take", reinterpret_cast<void*>(&Simulator::Take)}};
}

absl::Status Simulate(const Kernel& kernel, int64_t blocks, SimulatedKernel code, std::byte* arena,
                      std::array<int64_t, 2> numbers, Random& random) {
  return Simulator(kernel, blocks, code, arena, numbers, random).Run();
}

}  // namespace hlov::gpu
