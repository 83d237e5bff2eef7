// Runs a CpuProgram, which is one native function over a table of addresses.
#include "hlov/core/runtime/engine.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/runtime/cpu/callbacks.h"
#include "hlov/core/runtime/device_buffer.h"

namespace hlov {
namespace {

using Entry = int32_t (*)(RunState* state, void* const* allocations);
// Memory that the engine owns, by allocation; empty where there is none.
using OwnedBuffers = std::vector<DeviceBuffer>;

// Each gets an address of its own, even if it is empty.
absl::StatusOr<DeviceBuffer> Allocate(int64_t size) {
  return DeviceBuffer::Allocate(Backend::kCpu, std::max<int64_t>(size, 1));
}

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const ExecutableLayout& layout)
      : layout_(layout), constants_(layout.allocations.size()) {}

  absl::Status Load(const CpuProgram& program) {
    for (const auto& [allocation, bytes] : layout_.constants) {
      HLOV_ASSIGN_OR_RETURN(constants_[allocation], Allocate(std::ssize(bytes)));
      absl::c_copy(bytes, static_cast<uint8_t*>(constants_[allocation].address()));
    }
    const auto make_routine = [](const auto& spec) { return MakeRoutine(spec); };
    for (const RoutineSpec& spec : program.routines) {
      HLOV_ASSIGN_OR_RETURN(Routine routine, std::visit(make_routine, spec));
      routines_.push_back(std::move(routine));
    }
    HLOV_ASSIGN_OR_RETURN(code_, LoadNativeCode(program.code, CpuCallbacks()));
    entry_ = reinterpret_cast<Entry>(code_.get() + program.code.functions.at(kCpuEntry));
    return absl::OkStatus();
  }

  int64_t DefaultMemoryLimit() const override { return HostMemoryBytes(); }

  absl::StatusOr<std::unique_ptr<Session>> NewSession() const override {
    auto session = std::make_unique<CpuSession>(*this);
    HLOV_RETURN_IF_ERROR(BindOwnedBuffers(session->addresses, session->buffers));
    return session;
  }

  absl::Status RunAt(absl::Span<void* const> given, const RunOptions& options) const override {
    OwnedBuffers buffers = TakeFromPool();
    std::vector<void*> addresses(given.begin(), given.end());
    HLOV_RETURN_IF_ERROR(BindOwnedBuffers(addresses, buffers));
    absl::Status status = Execute(addresses, options);
    ReturnToPool(std::move(buffers));
    return status;
  }

 private:
  struct CpuSession final : Session {
    explicit CpuSession(const CpuEngine& engine)
        : engine(engine), buffers(engine.constants_), addresses(buffers.size()) {}

    absl::Status Write(int allocation, Visitor fill) override {
      fill(static_cast<std::byte*>(addresses[allocation]));
      return absl::OkStatus();
    }
    absl::Status Read(int allocation, Visitor read) override {
      read(static_cast<std::byte*>(addresses[allocation]));
      return absl::OkStatus();
    }
    absl::Status Execute(const RunOptions& options) override {
      return engine.Execute(addresses, options);
    }

    const CpuEngine& engine;
    OwnedBuffers buffers;
    std::vector<void*> addresses;
  };

  // Points each null address at its buffer, which is allocated if it is missing.
  absl::Status BindOwnedBuffers(std::vector<void*>& addresses, OwnedBuffers& buffers) const {
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (addresses[i]) continue;
      if (!buffers[i].address()) {
        HLOV_ASSIGN_OR_RETURN(buffers[i], Allocate(layout_.allocations[i].size));
      }
      addresses[i] = buffers[i].address();
    }
    return absl::OkStatus();
  }

  OwnedBuffers TakeFromPool() const {
    const std::lock_guard lock(pool_mutex_);
    if (pool_.empty()) return constants_;
    OwnedBuffers buffers = std::move(pool_.back());
    pool_.pop_back();
    return buffers;
  }

  void ReturnToPool(OwnedBuffers buffers) const {
    const std::lock_guard lock(pool_mutex_);
    pool_.push_back(std::move(buffers));
  }

  absl::Status Execute(const std::vector<void*>& addresses, const RunOptions& options) const {
    static const std::atomic<bool> never = false;
    RunState state{.interrupt = options.interrupt ? options.interrupt : &never,
                   .routines = routines_,
                   .options = options};
    const bool has_ended = entry_(&state, addresses.data()) != 0;
    if (!has_ended && state.status.ok()) return absl::CancelledError("the run was interrupted");
    return state.status;
  }

  const ExecutableLayout& layout_;
  // Every run starts from these, and shares them.
  OwnedBuffers constants_;
  std::vector<Routine> routines_;
  std::shared_ptr<std::byte> code_;
  Entry entry_ = nullptr;
  // The temporaries of runs that have ended, for the next ones.
  mutable std::vector<OwnedBuffers> pool_;
  mutable std::mutex pool_mutex_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeCpuEngine(const ExecutableLayout& layout,
                                                      const CpuProgram& program) {
  auto engine = std::make_unique<CpuEngine>(layout);
  HLOV_RETURN_IF_ERROR(engine->Load(program));
  return engine;
}

}  // namespace hlov
