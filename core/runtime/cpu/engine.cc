#include "hlov/core/runtime/engine.h"

#include "hlov/core/runtime/cpu/complex_math.h"

namespace hlov {
namespace {

struct RunState {
  const std::vector<Routine>& routines;
  RunOptions options;
  absl::Status status;
  uint64_t rng_counter = 0;
};

using Entry = int32_t (*)(RunState* state, void* const* allocations);
using Kernel = void (*)(void* const* allocations, int64_t begin, int64_t end);
// By allocation; null where there is none.
using Blocks = std::vector<std::shared_ptr<void>>;

void ParallelFor(RunState* state, Kernel kernel, void* const* allocations, int64_t count) {
  if (!state->options.pool) state->options.pool = &ThreadPool::Default();
  state->options.pool->ParallelFor(
      count, [&](int64_t begin, int64_t end) { kernel(allocations, begin, end); });
}

// Compiled code returns at once if this gives zero.
int32_t CallRoutine(RunState* state, int64_t routine, void* const* addresses) {
  state->status = state->routines[routine](addresses, state->options);
  return state->status.ok() ? 1 : 0;
}

void AdvanceRng(RunState* state, uint64_t delta, uint64_t* old_state) {
  old_state[0] = state->options.rng_seed;
  old_state[1] = state->rng_counter;
  state->rng_counter += delta;
}

// The two operands come in `parts`, and the result replaces the first. The op goes by name, since
// saved code outlives any numbering.
void ComplexOp(const char* name, double* parts) {
  thread_local Opcode latest = Opcode::kAbs;
  if (Info(latest).name != name) latest = OpcodeNamed(name);
  const std::complex<double> result =
      ComplexFunction(latest, {parts[0], parts[1]}, {parts[2], parts[3]});
  parts[0] = result.real();
  parts[1] = result.imag();
}

absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, kBufferAlignment, size) != 0)
    return OverLimit("cannot allocate ", size, " bytes");
  return std::shared_ptr<void>(block, std::free);
}

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const ExecutableLayout& layout)
      : layout_(layout), constants_(layout.allocations.size()) {}

  absl::Status Load(const CpuProgram& program) {
    for (const auto& [allocation, bytes] : layout_.constants) {
      HLOV_ASSIGN_OR_RETURN(constants_[allocation], Allocate(std::ssize(bytes)));
      absl::c_copy(bytes, static_cast<uint8_t*>(constants_[allocation].get()));
    }
    for (const RoutineSpec& spec : program.routines) {
      HLOV_ASSIGN_OR_RETURN(routines_.emplace_back(),
                            std::visit([](const auto& typed) { return MakeRoutine(typed); }, spec));
    }
    HLOV_ASSIGN_OR_RETURN(
        code_,
        LoadNativeCode(program.code, {{"hlov_parallel_for", reinterpret_cast<void*>(&ParallelFor)},
                                      {"hlov_call_routine", reinterpret_cast<void*>(&CallRoutine)},
                                      {"hlov_advance_rng", reinterpret_cast<void*>(&AdvanceRng)},
                                      {"hlov_complex_op", reinterpret_cast<void*>(&ComplexOp)}}));
    entry_ = reinterpret_cast<Entry>(code_.get() + program.code.functions.at(kCpuEntry));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Session>> NewSession() const override {
    auto session = std::make_unique<CpuSession>(*this);
    HLOV_RETURN_IF_ERROR(FillIn(session->addresses, session->blocks));
    return session;
  }

  absl::Status RunAt(absl::Span<void* const> given, const RunOptions& options) const override {
    Blocks blocks = TakeSpare();
    std::vector<void*> addresses(given.begin(), given.end());
    HLOV_RETURN_IF_ERROR(FillIn(addresses, blocks));
    absl::Status status = Execute(addresses, options);
    const std::lock_guard lock(mutex_);
    spare_.push_back(std::move(blocks));
    return status;
  }

 private:
  struct CpuSession final : Session {
    explicit CpuSession(const CpuEngine& engine)
        : engine(engine), blocks(engine.constants_), addresses(blocks.size()) {}

    absl::Status Write(int allocation, Visitor fill) override { return Read(allocation, fill); }
    absl::Status Read(int allocation, Visitor read) override {
      read(static_cast<std::byte*>(addresses[allocation]));
      return absl::OkStatus();
    }
    absl::Status Execute(const RunOptions& options) override {
      return engine.Execute(addresses, options);
    }

    const CpuEngine& engine;
    Blocks blocks;
    std::vector<void*> addresses;
  };

  // Gives each null address a block, which is allocated if it is missing.
  absl::Status FillIn(std::vector<void*>& addresses, Blocks& blocks) const {
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (addresses[i]) continue;
      if (!blocks[i]) {
        HLOV_ASSIGN_OR_RETURN(blocks[i], Allocate(layout_.allocations[i].size));
      }
      addresses[i] = blocks[i].get();
    }
    return absl::OkStatus();
  }

  Blocks TakeSpare() const {
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) return constants_;
    Blocks blocks = std::move(spare_.back());
    spare_.pop_back();
    return blocks;
  }

  absl::Status Execute(const std::vector<void*>& addresses, const RunOptions& options) const {
    RunState state{routines_, options, {}};
    entry_(&state, addresses.data());
    return state.status;
  }

  const ExecutableLayout& layout_;
  Blocks constants_;
  std::vector<Routine> routines_;
  std::shared_ptr<std::byte> code_;
  Entry entry_ = nullptr;
  // The temporaries of runs that have ended, for the next ones.
  mutable std::vector<Blocks> spare_;
  mutable std::mutex mutex_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeCpuEngine(const ExecutableLayout& layout,
                                                      const CpuProgram& program) {
  auto engine = std::make_unique<CpuEngine>(layout);
  HLOV_RETURN_IF_ERROR(engine->Load(program));
  return engine;
}

}  // namespace hlov
