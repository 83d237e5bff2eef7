// Launches are asynchronous, and the host waits only for what it must see: a predicate, the
// operands of an effect, and the end. What runs more than once without the host becomes a CUDA
// graph.

#include "hlov/core/runtime/cuda/engine.h"

#include <absl/algorithm/container.h>
#include <absl/container/flat_hash_map.h>

#include "hlov/core/runtime/cuda/libraries.h"

namespace hlov::gpu {
namespace {

using StepSpan = absl::Span<const Step>;

// Larger graphs take long to instantiate, and save no more for each launch.
constexpr int64_t kMaxLaunchesPerGraph = 512;
constexpr int64_t kNotForGraphs = kMaxLaunchesPerGraph + 1;

// How many launches the steps take, or kNotForGraphs if they need the host or take too many.
int64_t LaunchesIn(StepSpan steps) {
  int64_t total = 0;
  for (const Step& step : steps) {
    switch (step.kind) {
      case Step::Kind::kLaunch:
      case Step::Kind::kCopy:
      case Step::Kind::kZero:
      case Step::Kind::kLibrary: ++total; break;
      case Step::Kind::kRepeat:
        total += std::min(step.numbers[0], kNotForGraphs) * LaunchesIn(step.sequences[0]);
        break;
      case Step::Kind::kHost:
      case Step::Kind::kRngState:
      case Step::Kind::kWhile:
      case Step::Kind::kBranch: return kNotForGraphs;
    }
  }
  return std::min(total, kNotForGraphs);
}

class GpuEngine final : public Engine {
 public:
  GpuEngine(const ExecutableLayout& layout, const Program& program, const Cuda& cuda)
      : layout(layout), program(program), cuda(cuda), driver(*cuda.driver) {}
  ~GpuEngine() override { Release(modules_); }

  absl::Status Load() {
    if (!program.kernels.empty() &&
        (driver.seed_order ? program.simulation.image.empty() : program.ptx.empty()))
      return Invalid("this executable has no code for ", driver.seed_order ? "gpu-sim" : "a GPU");
    int device = 0;
    HLOV_RETURN_IF_ERROR(driver.Check(driver.get_device(&device, 0)));
    HLOV_RETURN_IF_ERROR(driver.Check(driver.retain_context(&context_, device)));
    contexts_.Add(driver.release_context, device);
    return program.kernels.empty() ? absl::OkStatus() : InContext([&] { return LoadKernels(); });
  }

  // The caller's thread may have a context of its own.
  absl::Status InContext(absl::FunctionRef<absl::Status()> work) const {
    HLOV_RETURN_IF_ERROR(driver.Check(driver.push_context(context_)));
    absl::Status status = work();
    Handle popped = nullptr;
    status.Update(driver.Check(driver.pop_context(&popped)));
    return status;
  }

  void Release(Resources& resources) const {
    InContext([&] {
      resources.Release();
      return absl::OkStatus();
    }).IgnoreError();
  }

  absl::StatusOr<std::unique_ptr<Session>> NewSession() const override;
  absl::Status RunAt(absl::Span<void* const>, const RunOptions&) const override {
    return Unsupported("a GPU cannot run in the caller's memory; use Run or a Workspace");
  }

  const ExecutableLayout& layout;
  const Program& program;
  const Cuda cuda;
  const Driver& driver;
  // By kernel.
  std::vector<Handle> functions;

 private:
  absl::Status LoadKernels() {
    char log[4096] = {};
    int keys[] = {kErrorLog, kErrorLogSize};
    void* values[] = {
        log, reinterpret_cast<void*>(sizeof log - 1)};  // NOLINT(performance-no-int-to-ptr)
    const void* image =
        driver.seed_order ? static_cast<const void*>(&program) : program.ptx.c_str();
    Handle module = nullptr;
    const absl::Status loaded =
        driver.Check(driver.load_module(&module, image, std::size(keys), keys, values));
    if (!loaded.ok())
      return absl::FailedPreconditionError(absl::StrCat(loaded.message(), log[0] ? "\n" : "", log));
    modules_.Add(driver.unload_module, module);
    for (const Kernel& kernel : program.kernels)
      HLOV_RETURN_IF_ERROR(driver.Check(
          driver.get_function(&functions.emplace_back(), module, kernel.name.c_str())));
    return absl::OkStatus();
  }

  Handle context_ = nullptr;
  Resources contexts_;
  Resources modules_;
};

class GpuSession final : public Session {
 public:
  explicit GpuSession(const GpuEngine& engine)
      : engine_(engine), program_(engine.program), driver_(engine.driver) {}
  ~GpuSession() override { engine_.Release(resources_); }

  absl::Status Open() {
    // CUDA refuses to allocate nothing.
    HLOV_RETURN_IF_ERROR(
        driver_.Check(driver_.allocate(&arena_, std::max<int64_t>(program_.arena_bytes, 1))));
    resources_.Add(driver_.free, arena_);
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.create_stream(&stream_, kNonBlockingStream)));
    resources_.Add(driver_.destroy_stream, stream_);
    for (const auto& [allocation, bytes] : engine_.layout.constants)
      HLOV_RETURN_IF_ERROR(Upload(RegionOf(allocation), bytes.data()));
    Libraries libraries(engine_.cuda, stream_, resources_);
    for (const RoutineSpec& spec : program_.routines) {
      const auto* gemm = std::get_if<GemmSpec>(&spec);
      const auto* convolution = std::get_if<ConvolutionSpec>(&spec);
      HLOV_ASSIGN_OR_RETURN(library_calls_.emplace_back(), gemm ? libraries.Prepare(*gemm)
                                                           : convolution
                                                               ? libraries.Prepare(*convolution)
                                                               : LibraryCall());
    }
    return Wait();
  }

  absl::Status Write(int allocation, Visitor fill) override {
    std::vector<std::byte> bytes(RegionOf(allocation).size);
    fill(bytes.data());
    return engine_.InContext([&] { return Upload(RegionOf(allocation), bytes.data()); });
  }

  absl::Status Read(int allocation, Visitor read) override {
    std::vector<std::byte> bytes(RegionOf(allocation).size);
    HLOV_RETURN_IF_ERROR(
        engine_.InContext([&] { return Download(RegionOf(allocation), bytes.data()); }));
    read(bytes.data());
    return absl::OkStatus();
  }

  absl::Status Execute(const RunOptions& options) override {
    options_ = options;
    rng_counter_ = 0;
    if (driver_.seed_order) driver_.seed_order(stream_, options.order_seed);
    return engine_.InContext([&] {
      absl::Status status = Run(program_.steps);
      status.Update(Wait());
      return status;
    });
  }

 private:
  struct Graph {
    bool ran = false;
    Handle instance = nullptr;
  };

  Region RegionOf(int allocation) const {
    return {program_.offsets[allocation], engine_.layout.allocations[allocation].size};
  }
  DeviceAddress At(Region region) const { return arena_ + region.offset; }
  absl::Status Wait() { return driver_.Check(driver_.synchronize(stream_)); }

  absl::Status Upload(Region region, const void* data) {
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.upload(At(region), data, region.size, stream_)));
    return Wait();
  }
  absl::Status Download(Region region, void* data) {
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.download(data, At(region), region.size, stream_)));
    return Wait();
  }
  absl::Status Copy(Region from, Region to) {
    return driver_.Check(driver_.copy(At(to), At(from), from.size, stream_));
  }

  // Cuts the steps into the longest stretches that fit in a graph.
  absl::Status Run(StepSpan steps) {
    while (!steps.empty()) {
      size_t length = 0;
      for (int64_t launches = 0;
           length < steps.size() &&
           (launches += LaunchesIn(steps.subspan(length, 1))) <= kMaxLaunchesPerGraph;)
        ++length;
      HLOV_RETURN_IF_ERROR(length == 0 ? RunStep(steps[0]) : RunAsGraph(steps.first(length), 1));
      steps.remove_prefix(std::max<size_t>(length, 1));
    }
    return absl::OkStatus();
  }

  absl::Status Enqueue(StepSpan steps, int64_t times) {
    for (; times > 0 && !steps.empty(); --times) {
      for (const Step& step : steps)
        HLOV_RETURN_IF_ERROR(step.kind == Step::Kind::kRepeat
                                 ? Enqueue(step.sequences[0], step.numbers[0])
                                 : RunStep(step));
    }
    return absl::OkStatus();
  }

  // The first time goes without a graph: it may be the only one, and the libraries load their
  // kernels in it.
  absl::Status RunAsGraph(StepSpan steps, int64_t times) {
    Graph& graph = graphs_[{steps.data(), steps.size(), times}];
    if (!graph.instance && (!std::exchange(graph.ran, true) || LaunchesIn(steps) * times < 2))
      return Enqueue(steps, times);
    if (!graph.instance) HLOV_RETURN_IF_ERROR(Capture(steps, times, graph.instance));
    return driver_.Check(driver_.replay(graph.instance, stream_));
  }

  absl::Status Capture(StepSpan steps, int64_t times, Handle& instance) {
    HLOV_RETURN_IF_ERROR(driver_.Check(driver_.begin_capture(stream_, kRelaxedCapture)));
    absl::Status status = Enqueue(steps, times);
    Handle graph = nullptr;
    status.Update(driver_.Check(driver_.end_capture(stream_, &graph)));
    if (status.ok()) status = driver_.Check(driver_.instantiate(&instance, graph, 0));
    if (status.ok()) resources_.Add(driver_.destroy_instance, instance);
    if (graph) status.Update(driver_.Check(driver_.destroy_graph(graph)));
    return status;
  }

  absl::Status Repeat(const Steps& body, int64_t times) {
    const int64_t launches = LaunchesIn(body);
    const int64_t together =
        launches == 0 ? times : std::max<int64_t>(kMaxLaunchesPerGraph / launches, 1);
    for (; times > 0; times -= together)
      HLOV_RETURN_IF_ERROR(launches == kNotForGraphs ? Run(body)
                                                     : RunAsGraph(body, std::min(times, together)));
    return absl::OkStatus();
  }

  absl::Status Launch(const Step& step) {
    const Kernel& kernel = program_.kernels[step.index];
    std::array<int64_t, 2> numbers = step.numbers;
    void* parameters[] = {&arena_, numbers.data(), &numbers[1]};
    return driver_.Check(driver_.launch(engine_.functions[step.index], kernel.blocks, 1, 1,
                                        kernel.threads, 1, 1, 0, stream_, parameters, nullptr));
  }

  absl::Status CallLibrary(const Step& step) {
    const LibraryCall& call = library_calls_[step.index];
    if (!call) return Enqueue(step.sequences[0], 1);
    // The third region is an addend, or the result itself.
    const Region result = step.regions.back();
    if (step.regions[2] != result) HLOV_RETURN_IF_ERROR(Copy(step.regions[2], result));
    return call(At(step.regions[0]), At(step.regions[1]), At(result));
  }

  absl::Status CallHost(const Step& step) {
    const auto& spec = std::get<HostSpec>(program_.routines[step.index]);
    const size_t operands = spec.operands.leaf_count();
    // One copy for each place, so that a result which aliases an operand does so on the host too.
    std::map<int64_t, std::vector<std::byte>> copies;
    std::vector<void*> addresses;
    for (const Region& region : step.regions) {
      const auto [copy, is_new] =
          copies.try_emplace(region.size == 0 ? -1 : region.offset, region.size);
      if (is_new && region.size > 0 && addresses.size() < operands)
        HLOV_RETURN_IF_ERROR(Download(region, copy->second.data()));
      addresses.push_back(copy->second.data());
    }
    HLOV_ASSIGN_OR_RETURN(const Routine routine, MakeRoutine(spec));
    HLOV_RETURN_IF_ERROR(routine(addresses.data(), options_));
    for (size_t i = operands; i < addresses.size(); ++i) {
      if (step.regions[i].size > 0) HLOV_RETURN_IF_ERROR(Upload(step.regions[i], addresses[i]));
    }
    return absl::OkStatus();
  }

  absl::Status While(const Step& step) {
    while (true) {
      uint8_t more = 0;
      HLOV_RETURN_IF_ERROR(Run(step.sequences[0]));
      HLOV_RETURN_IF_ERROR(Download(step.regions[0], &more));
      if (more == 0) return absl::OkStatus();
      HLOV_RETURN_IF_ERROR(Run(step.sequences[1]));
    }
  }

  absl::Status Branch(const Step& step) {
    uint32_t selector = 0;
    HLOV_RETURN_IF_ERROR(Download(step.regions[0], &selector));
    if (step.regions[0].size == 1) selector = selector == 0 ? 1 : 0;
    return Run(step.sequences[std::min<size_t>(selector, step.sequences.size() - 1)]);
  }

  absl::Status RunStep(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kLaunch: return Launch(step);
      case Step::Kind::kCopy: return Copy(step.regions[0], step.regions[1]);
      case Step::Kind::kZero:
        return driver_.Check(driver_.fill(At(step.regions[0]), 0, step.regions[0].size, stream_));
      case Step::Kind::kLibrary: return CallLibrary(step);
      case Step::Kind::kHost: return CallHost(step);
      case Step::Kind::kRngState: {
        const uint64_t state[] = {options_.rng_seed,
                                  std::exchange(rng_counter_, rng_counter_ + step.numbers[0])};
        return Upload(step.regions[0], state);
      }
      case Step::Kind::kRepeat: return Repeat(step.sequences[0], step.numbers[0]);
      case Step::Kind::kWhile: return While(step);
      case Step::Kind::kBranch: return Branch(step);
    }
    HLOV_UNREACHABLE();
  }

  const GpuEngine& engine_;
  const Program& program_;
  const Driver& driver_;
  Resources resources_;
  DeviceAddress arena_ = 0;
  Handle stream_ = nullptr;
  // By routine.
  std::vector<LibraryCall> library_calls_;
  absl::flat_hash_map<std::tuple<const Step*, size_t, int64_t>, Graph> graphs_;
  RunOptions options_;
  uint64_t rng_counter_ = 0;
};

absl::StatusOr<std::unique_ptr<Session>> GpuEngine::NewSession() const {
  auto session = std::make_unique<GpuSession>(*this);
  HLOV_RETURN_IF_ERROR(InContext([&] { return session->Open(); }));
  return session;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const ExecutableLayout& layout,
                                                   const Program& program, const Cuda& cuda) {
  auto engine = std::make_unique<GpuEngine>(layout, program, cuda);
  HLOV_RETURN_IF_ERROR(engine->Load());
  return engine;
}

}  // namespace hlov::gpu
