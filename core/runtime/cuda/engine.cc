// What a program holds on a device. The engine has the context and the kernels, and each session
// has an arena, a stream and the handles of the libraries.
#include "hlov/core/runtime/cuda/engine.h"

#include "hlov/core/runtime/cuda/step_runner.h"

namespace hlov::gpu {
namespace {

// The primary context of the first device. It is current only during hlov's calls, since the
// caller's thread may have a context of its own.
class Context {
 public:
  explicit Context(const Driver& driver) : driver_(driver) {}

  absl::Status Retain() {
    int device = 0;
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.get_device(&device, /*ordinal=*/0)));
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.retain_context(&handle_, device)));
    retained_.Add(driver_.release_context, device);
    return absl::OkStatus();
  }

  absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> work) const {
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.push_context(handle_)));
    absl::Status status = work();
    Handle popped = nullptr;
    status.Update(driver_.Check(driver_.pop_context(&popped)));
    return status;
  }

  void Release(Resources& resources) const {
    const auto release = [&] {
      resources.Release();
      return absl::OkStatus();
    };
    WhileCurrent(release).IgnoreError();
  }

 private:
  const Driver& driver_;
  Handle handle_ = nullptr;
  Resources retained_;
};

// What an engine shares with its sessions.
struct LoadedProgram {
  const ExecutableLayout& layout;
  const Program& program;
  const Device& device;
  Context context;
  // By kernel.
  std::vector<Handle> functions;
};

class GpuSession final : public Session {
 public:
  explicit GpuSession(const LoadedProgram& loaded)
      : loaded_(loaded), stream_{.driver = &loaded.device.driver()} {}
  ~GpuSession() override { loaded_.context.Release(resources_); }

  // The context must be current.
  absl::Status Open() {
    const Driver& driver = loaded_.device.driver();
    const Program& program = loaded_.program;
    // CUDA refuses to allocate nothing.
    const int64_t arena_bytes = std::max<int64_t>(program.arena_bytes, 1);
    HLOV_RETURN_IF_ERROR(driver.Check(driver.allocate(&stream_.arena, arena_bytes)));
    resources_.Add(driver.free, stream_.arena);
    HLOV_RETURN_IF_ERROR(driver.Check(driver.create_stream(&stream_.handle, kNonBlockingStream)));
    resources_.Add(driver.destroy_stream, stream_.handle);
    for (const auto& [allocation, bytes] : loaded_.layout.constants)
      HLOV_RETURN_IF_ERROR(stream_.Upload(RegionOf(allocation), bytes.data()));
    HLOV_ASSIGN_OR_RETURN(
        std::vector<LibraryCall> library_calls,
        PrepareLibraryCalls(program.routines, loaded_.device, stream_.handle, resources_));
    runner_.emplace(program, loaded_.functions, std::move(library_calls), stream_, resources_);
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

 private:
  Region RegionOf(int allocation) const {
    return {.offset = loaded_.program.offsets[allocation],
            .size = loaded_.layout.allocations[allocation].size};
  }

  const LoadedProgram& loaded_;
  Resources resources_;
  Stream stream_;
  std::optional<StepRunner> runner_;
};

class GpuEngine final : public Engine {
 public:
  GpuEngine(const ExecutableLayout& layout, const Program& program, const Device& device)
      : loaded_{.layout = layout,
                .program = program,
                .device = device,
                .context = Context(device.driver())} {}
  ~GpuEngine() override { loaded_.context.Release(modules_); }

  absl::Status Load() {
    HLOV_RETURN_IF_ERROR(loaded_.context.Retain());
    if (loaded_.program.kernels.empty()) return absl::OkStatus();
    return loaded_.context.WhileCurrent([&] { return LoadKernels(); });
  }

  int64_t DefaultMemoryLimit() const override { return loaded_.device.DefaultMemoryLimit(); }

  absl::StatusOr<std::unique_ptr<Session>> NewSession() const override {
    auto session = std::make_unique<GpuSession>(loaded_);
    HLOV_RETURN_IF_ERROR(loaded_.context.WhileCurrent([&] { return session->Open(); }));
    return session;
  }

  absl::Status RunAt(absl::Span<void* const>, const RunOptions&) const override {
    return Unsupported("a GPU cannot run in the caller's memory; use Run or a Workspace");
  }

 private:
  absl::Status LoadKernels() {
    const Driver& driver = loaded_.device.driver();
    HLOV_ASSIGN_OR_RETURN(Handle module, loaded_.device.LoadKernels(loaded_.program));
    modules_.Add(driver.unload_module, module);
    for (const Kernel& kernel : loaded_.program.kernels) {
      Handle function = nullptr;
      HLOV_RETURN_IF_ERROR(
          driver.Check(driver.get_function(&function, module, kernel.name.c_str())));
      loaded_.functions.push_back(function);
    }
    return absl::OkStatus();
  }

  LoadedProgram loaded_;
  Resources modules_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const ExecutableLayout& layout,
                                                   const Program& program, const Device& device) {
  auto engine = std::make_unique<GpuEngine>(layout, program, device);
  HLOV_RETURN_IF_ERROR(engine->Load());
  return engine;
}

}  // namespace hlov::gpu
