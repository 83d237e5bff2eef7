// What a program holds on a device. The engine has the context and the kernels, and each session
// has an arena, a stream and the handles of the libraries.
#include "hlov/core/runtime/cuda/engine.h"

#include "hlov/core/runtime/cuda/context.h"
#include "hlov/core/runtime/cuda/step_runner.h"

namespace hlov::gpu {
namespace {

// What an engine shares with its sessions.
struct LoadedProgram {
  const ExecutableLayout& layout;
  const Program& program;
  const Device& device;
  Context context;
  std::vector<LoadedKernel> kernels;
};

absl::StatusOr<int64_t> BlocksAtOnce(const Driver& driver, Handle function, int threads) {
  int device = 0;
  int multiprocessors = 0;
  int in_each = 0;
  HLOV_RETURN_IF_ERROR(driver.Check(driver.get_device(&device, /*ordinal=*/0)));
  HLOV_RETURN_IF_ERROR(
      driver.Check(driver.device_attribute(&multiprocessors, kMultiprocessorCount, device)));
  HLOV_RETURN_IF_ERROR(
      driver.Check(driver.occupancy(&in_each, function, threads, /*dynamic_shared_bytes=*/0)));
  return int64_t{multiprocessors} * in_each;
}

class GpuSession final : public Session {
 public:
  explicit GpuSession(const LoadedProgram& loaded)
      : loaded_(loaded), stream_{.driver = &loaded.device.driver()} {}
  ~GpuSession() override { loaded_.context.Release(resources_); }

  // The context must be current.
  absl::Status Open() {
    const Driver& driver = loaded_.device.driver();
    const Program& program = loaded_.program;
    HLOV_ASSIGN_OR_RETURN(stream_.arena, Allocate(program.arena_bytes));
    HLOV_RETURN_IF_ERROR(driver.Check(driver.create_stream(&stream_.handle, kNonBlockingStream)));
    resources_.Add(driver.destroy_stream, stream_.handle);
    for (const auto& [allocation, bytes] : loaded_.layout.constants)
      HLOV_RETURN_IF_ERROR(stream_.Upload(RegionOf(allocation), bytes.data()));
    HLOV_ASSIGN_OR_RETURN(
        std::vector<LibraryCall> library_calls,
        PrepareLibraryCalls(program.routines, loaded_.device, stream_.handle, resources_));
    runner_.emplace(program, loaded_.kernels, std::move(library_calls), stream_);
    resources_.Add([this] { runner_.reset(); });
    return stream_.Wait();
  }

  absl::Status Write(int allocation, Visitor fill) override {
    const Region region = RegionOf(allocation);
    std::vector<std::byte> bytes(region.size);
    fill(bytes.data());
    return loaded_.context.WhileCurrent([&] { return stream_.Upload(region, bytes.data()); });
  }

  absl::Status Read(int allocation, Visitor read) override {
    const Region region = RegionOf(allocation);
    std::vector<std::byte> bytes(region.size);
    HLOV_RETURN_IF_ERROR(
        loaded_.context.WhileCurrent([&] { return stream_.Download(region, bytes.data()); }));
    read(bytes.data());
    return absl::OkStatus();
  }

  absl::Status Execute(const RunOptions& options) override {
    loaded_.device.BeginRun(stream_.handle, options);
    return loaded_.context.WhileCurrent([&] { return runner_->RunProgram(options); });
  }

  // `addresses` is by allocation.
  absl::Status ExecuteAt(absl::Span<void* const> addresses, const RunOptions& options) {
    std::vector<DeviceAddress> given;
    for (void* address : addresses) given.push_back(reinterpret_cast<DeviceAddress>(address));
    HLOV_RETURN_IF_ERROR(loaded_.context.WhileCurrent([&] { return Bind(std::move(given)); }));
    return Execute(options);
  }

  // For a session whose caller gives no buffers. The context must be current.
  absl::Status AllocateArgumentsAndResults() {
    std::vector<DeviceAddress> given;
    for (const Region& region : loaded_.program.allocations) {
      given.emplace_back();
      if (region.is_in_arena()) continue;
      HLOV_ASSIGN_OR_RETURN(given.back(), Allocate(region.size));
    }
    return Bind(std::move(given));
  }

 private:
  Region RegionOf(int allocation) const { return loaded_.program.allocations[allocation]; }

  absl::StatusOr<DeviceAddress> Allocate(int64_t bytes) {
    const Driver& driver = loaded_.device.driver();
    DeviceAddress address = 0;
    // CUDA refuses to allocate nothing.
    HLOV_RETURN_IF_ERROR(driver.Check(driver.allocate(&address, std::max<int64_t>(bytes, 1))));
    resources_.Add(driver.free, address);
    return address;
  }

  absl::Status Bind(std::vector<DeviceAddress> given) {
    if (given == stream_.given) return absl::OkStatus();
    stream_.given = std::move(given);
    return stream_.Upload(loaded_.program.address_table, stream_.given.data());
  }

  const LoadedProgram& loaded_;
  Stream stream_;
  std::optional<StepRunner> runner_;
  Resources resources_;
};

class GpuEngine final : public Engine {
 public:
  GpuEngine(const ExecutableLayout& layout, const Program& program, const Device& device)
      : loaded_{.layout = layout,
                .program = program,
                .device = device,
                .context = Context(device.driver())} {}
  ~GpuEngine() override {
    idle_sessions_.clear();
    loaded_.context.Release(modules_);
  }

  absl::Status Load() {
    HLOV_RETURN_IF_ERROR(loaded_.context.Retain());
    if (loaded_.program.kernels.empty()) return absl::OkStatus();
    return loaded_.context.WhileCurrent([&] { return LoadKernels(); });
  }

  int64_t DefaultMemoryLimit() const override { return loaded_.device.DefaultMemoryLimit(); }

  absl::StatusOr<std::unique_ptr<Session>> NewSession() const override {
    HLOV_ASSIGN_OR_RETURN(std::unique_ptr<GpuSession> session, OpenSession());
    HLOV_RETURN_IF_ERROR(
        loaded_.context.WhileCurrent([&] { return session->AllocateArgumentsAndResults(); }));
    return session;
  }

  absl::Status RunAt(absl::Span<void* const> addresses, const RunOptions& options) const override {
    HLOV_ASSIGN_OR_RETURN(std::unique_ptr<GpuSession> session, TakeSession());
    HLOV_RETURN_IF_ERROR(session->ExecuteAt(addresses, options));
    const std::lock_guard lock(mutex_);
    idle_sessions_.push_back(std::move(session));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::unique_ptr<GpuSession>> OpenSession() const {
    auto session = std::make_unique<GpuSession>(loaded_);
    HLOV_RETURN_IF_ERROR(loaded_.context.WhileCurrent([&] { return session->Open(); }));
    return session;
  }

  absl::StatusOr<std::unique_ptr<GpuSession>> TakeSession() const {
    const std::lock_guard lock(mutex_);
    if (idle_sessions_.empty()) return OpenSession();
    std::unique_ptr<GpuSession> session = std::move(idle_sessions_.back());
    idle_sessions_.pop_back();
    return session;
  }

  absl::Status LoadKernels() {
    const Driver& driver = loaded_.device.driver();
    HLOV_ASSIGN_OR_RETURN(Handle module, loaded_.device.LoadKernels(loaded_.program));
    modules_.Add(driver.unload_module, module);
    for (const Kernel& kernel : loaded_.program.kernels) {
      Handle function = nullptr;
      HLOV_RETURN_IF_ERROR(
          driver.Check(driver.get_function(&function, module, kernel.name.c_str())));
      int64_t blocks = kernel.blocks;
      if (kernel.is_cooperative) {
        HLOV_ASSIGN_OR_RETURN(const int64_t most, BlocksAtOnce(driver, function, kernel.threads));
        blocks = std::min(blocks, most);
      }
      loaded_.kernels.push_back({.function = function, .blocks = blocks});
    }
    return absl::OkStatus();
  }

  LoadedProgram loaded_;
  Resources modules_;
  // Of runs that have ended, for the next ones.
  mutable std::vector<std::unique_ptr<GpuSession>> idle_sessions_;
  mutable std::mutex mutex_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const ExecutableLayout& layout,
                                                   const Program& program, const Device& device) {
  auto engine = std::make_unique<GpuEngine>(layout, program, device);
  HLOV_RETURN_IF_ERROR(engine->Load());
  return engine;
}

}  // namespace hlov::gpu
