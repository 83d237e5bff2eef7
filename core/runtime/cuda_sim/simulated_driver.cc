#include "hlov/core/runtime/cuda_sim/simulated_driver.h"

#include <cstring>
#include <mutex>

#include "hlov/core/runtime/cuda_sim/simulated_device.h"
#include "hlov/core/runtime/cuda_sim/simulator.h"

namespace hlov::gpu {
namespace {

// ---- Errors and contexts

// CUDA_ERROR_UNKNOWN. The reason is in the error's text.
constexpr int kUnknownError = 999;
constexpr const char* kNoContext = "no context is current";

thread_local std::string latest_error;
thread_local int contexts_pushed = 0;

int Fail(absl::string_view why, int code = kUnknownError) {
  latest_error = std::string(why);
  return code;
}

int GetErrorString(int, const char** text) {
  *text = latest_error.c_str();
  return kSuccess;
}

int GetDevice(int* device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}

int RetainContext(Handle* context, int) {
  static char the_only_context;
  *context = &the_only_context;
  return kSuccess;
}

int ReleaseContext(int) { return kSuccess; }

int PushContext(Handle) {
  ++contexts_pushed;
  return kSuccess;
}

int PopContext(Handle*) {
  if (contexts_pushed == 0) return Fail(kNoContext);
  --contexts_pushed;
  return kSuccess;
}

template <typename T>
int Destroy(Handle handle) {
  delete static_cast<T*>(handle);
  return kSuccess;
}

// ---- Streams and graphs

// A stream that is this far ahead of the host runs its work, so that a long loop takes no memory.
constexpr size_t kMaxQueued = 4096;

// A graph and its instance are such a list too.
using WorkList = std::vector<std::function<absl::Status()>>;

struct SimulatedStream {
  int Drain() {
    for (const auto& work : queued) {
      if (fault.ok()) fault = work();
    }
    queued.clear();
    if (!fault.ok()) return Fail(fault.message());
    return kSuccess;
  }

  WorkList queued;
  // Set during a capture.
  std::optional<WorkList> captured;
  // As on a GPU, a fault is there to stay.
  absl::Status fault;
  Random thread_order{0};
};

SimulatedStream& AsStream(Handle handle) { return *static_cast<SimulatedStream*>(handle); }

int CreateStream(Handle* stream, unsigned) {
  *stream = new SimulatedStream;
  return kSuccess;
}

int Synchronize(Handle stream) {
  ++CallsToSimulatedDriver().waits;
  if (AsStream(stream).captured) return Fail("the stream is being captured");
  return AsStream(stream).Drain();
}

int GetVersion(int* version) {
  constexpr int kCuda12 = 12000;
  *version = kCuda12;
  return kSuccess;
}

int BeginCapture(Handle stream, int) {
  std::optional<WorkList>& captured = AsStream(stream).captured;
  if (captured) return Fail("the stream is already being captured");
  captured.emplace();
  return kSuccess;
}

int EndCapture(Handle stream, Handle* graph) {
  std::optional<WorkList>& captured = AsStream(stream).captured;
  if (!captured) return Fail("the stream is not being captured");
  *graph = new WorkList(*std::move(captured));
  captured = std::nullopt;
  return kSuccess;
}

int Instantiate(Handle* instance, Handle graph, uint64_t) {
  *instance = new WorkList(*static_cast<WorkList*>(graph));
  return kSuccess;
}

int Replay(Handle instance, Handle stream) {
  ++CallsToSimulatedDriver().graph_launches;
  for (const auto& work : *static_cast<WorkList*>(instance)) {
    const int code = EnqueueSimulated(stream, work);
    if (code != kSuccess) return code;
  }
  return kSuccess;
}

// ---- Memory. A device address is an address of the host.

// What CUDA promises.
constexpr size_t kAllocationAlignment = 256;
constexpr int kRubbishByte = 0xA5;
// Only the start is filled, so that a large allocation that is hardly used costs little.
constexpr size_t kMaxRubbishBytes = size_t{1} << 20;

struct Allocations {
  std::mutex mutex;
  // In falling order, so that lower_bound finds the allocation that may hold an address.
  std::map<DeviceAddress, size_t, std::greater<>> size_by_address;
};

Allocations& LiveAllocations() {
  static auto* allocations = new Allocations;
  return *allocations;
}

std::byte* AsPointer(DeviceAddress address) { return reinterpret_cast<std::byte*>(address); }

int Allocate(DeviceAddress* address, size_t bytes) {
  if (contexts_pushed == 0) return Fail(kNoContext);
  if (bytes == 0) return Fail("the size is zero");
  void* block = nullptr;
  if (posix_memalign(&block, kAllocationAlignment, bytes) != 0)
    return Fail("out of memory", kOutOfMemory);
  std::memset(block, kRubbishByte, std::min(bytes, kMaxRubbishBytes));
  *address = reinterpret_cast<DeviceAddress>(block);
  const std::lock_guard lock(LiveAllocations().mutex);
  LiveAllocations().size_by_address[*address] = bytes;
  return kSuccess;
}

int Free(DeviceAddress address) {
  const std::lock_guard lock(LiveAllocations().mutex);
  const size_t erased = LiveAllocations().size_by_address.erase(address);
  if (erased == 0) return Fail("this is not an allocation");
  std::free(AsPointer(address));
  return kSuccess;
}

enum class Side : uint8_t { kHost, kDevice };

Side SideOf(const void* address, size_t bytes) {
  return IsOnSimulatedDevice(address, bytes) ? Side::kDevice : Side::kHost;
}

int EnqueueCopy(void* to, Side to_side, const void* from, Side from_side, size_t bytes,
                Handle stream) {
  if (SideOf(to, bytes) != to_side || SideOf(from, bytes) != from_side)
    return Fail("a copy's bytes are not where it says");
  const bool touches_host = to_side == Side::kHost || from_side == Side::kHost;
  if (touches_host && AsStream(stream).captured)
    return Fail("a graph would copy from or to pageable memory");
  return EnqueueSimulated(stream, [=] {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  });
}

int Upload(DeviceAddress to, const void* from, size_t bytes, Handle stream) {
  return EnqueueCopy(AsPointer(to), Side::kDevice, from, Side::kHost, bytes, stream);
}

int Download(void* to, DeviceAddress from, size_t bytes, Handle stream) {
  return EnqueueCopy(to, Side::kHost, AsPointer(from), Side::kDevice, bytes, stream);
}

int Copy(DeviceAddress to, DeviceAddress from, size_t bytes, Handle stream) {
  if (to < from + bytes && from < to + bytes) return Fail("a copy overlaps itself");
  ++CallsToSimulatedDriver().copies;
  return EnqueueCopy(AsPointer(to), Side::kDevice, AsPointer(from), Side::kDevice, bytes, stream);
}

int Fill(DeviceAddress to, unsigned char value, size_t bytes, Handle stream) {
  if (!IsOnSimulatedDevice(AsPointer(to), bytes)) return Fail("these bytes are not on the device");
  return EnqueueSimulated(stream, [=] {
    std::memset(AsPointer(to), value, bytes);
    return absl::OkStatus();
  });
}

// ---- Kernels

constexpr unsigned kMaxThreadsPerBlock = 1024;
// So few that the blocks of a cooperative grid have to stand in for others.
constexpr int kMultiprocessors = 3;
constexpr int kBlocksInMultiprocessor = 2;
constexpr const char* kWrongGrid = "a launch has the wrong grid";

struct Function {
  const Kernel* kernel;
  SimulatedKernel code;
};

struct LoadedModule {
  std::shared_ptr<std::byte> image;
  std::map<std::string, Function> functions;
};

int LoadPtx(Handle*, const void*, unsigned, int*, void**) { return Fail("gpu-sim runs no PTX"); }

int GetFunction(Handle* function, Handle module, const char* name) {
  *function = &static_cast<LoadedModule*>(module)->functions.at(name);
  return kSuccess;
}

int EnqueueKernel(Handle handle, int64_t blocks, unsigned threads, Handle stream,
                  void** parameters) {
  const Function function = *static_cast<Function*>(handle);
  if (blocks == 0 || threads > kMaxThreadsPerBlock ||
      std::cmp_not_equal(threads, function.kernel->threads))
    return Fail(kWrongGrid);
  std::byte* arena = AsPointer(*static_cast<DeviceAddress*>(parameters[0]));
  const std::array numbers = {*static_cast<int64_t*>(parameters[1]),
                              *static_cast<int64_t*>(parameters[2])};
  ++CallsToSimulatedDriver().launches;
  return EnqueueSimulated(stream, [=] {
    return Simulate(*function.kernel, blocks, function.code, arena, numbers,
                    AsStream(stream).thread_order);
  });
}

int Launch(Handle function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
           unsigned, unsigned, Handle stream, void** parameters, void**) {
  const Kernel& kernel = *static_cast<Function*>(function)->kernel;
  if (kernel.is_cooperative || blocks != kernel.blocks) return Fail(kWrongGrid);
  return EnqueueKernel(function, blocks, threads, stream, parameters);
}

int LaunchCooperative(Handle function, unsigned blocks, unsigned, unsigned, unsigned threads,
                      unsigned, unsigned, unsigned, Handle stream, void** parameters) {
  const Kernel& kernel = *static_cast<Function*>(function)->kernel;
  if (blocks > kernel.blocks || blocks > kMultiprocessors * kBlocksInMultiprocessor)
    return Fail(kWrongGrid);
  return EnqueueKernel(function, blocks, threads, stream, parameters);
}

int GetDeviceAttribute(int* value, int attribute, int) {
  *value = kMultiprocessors;
  return attribute == kMultiprocessorCount ? kSuccess : Fail("this attribute is not simulated");
}

int GetOccupancy(int* blocks, Handle, int, size_t) {
  *blocks = kBlocksInMultiprocessor;
  return kSuccess;
}

Driver MakeDriver() {
  Driver calls;
  calls.init.function = [](unsigned) { return kSuccess; };
  calls.version.function = GetVersion;
  calls.error_string.function = GetErrorString;
  calls.get_device.function = GetDevice;
  calls.retain_context.function = RetainContext;
  calls.release_context.function = ReleaseContext;
  calls.push_context.function = PushContext;
  calls.pop_context.function = PopContext;
  calls.load_module.function = LoadPtx;
  calls.unload_module.function = Destroy<LoadedModule>;
  calls.get_function.function = GetFunction;
  calls.allocate.function = Allocate;
  calls.free.function = Free;
  calls.upload.function = Upload;
  calls.download.function = Download;
  calls.copy.function = Copy;
  calls.fill.function = Fill;
  calls.create_stream.function = CreateStream;
  calls.destroy_stream.function = Destroy<SimulatedStream>;
  calls.synchronize.function = Synchronize;
  calls.launch.function = Launch;
  calls.launch_cooperative.function = LaunchCooperative;
  calls.device_attribute.function = GetDeviceAttribute;
  calls.occupancy.function = GetOccupancy;
  calls.begin_capture.function = BeginCapture;
  calls.end_capture.function = EndCapture;
  calls.instantiate.function = Instantiate;
  calls.destroy_graph.function = Destroy<WorkList>;
  calls.replay.function = Replay;
  calls.destroy_instance.function = Destroy<WorkList>;
  return calls;
}

}  // namespace

const Driver& SimulatedDriver() {
  static const Driver driver = MakeDriver();
  return driver;
}

absl::StatusOr<Handle> LoadSimulatedModule(const Program& program) {
  if (contexts_pushed == 0) return absl::FailedPreconditionError(kNoContext);
  const absl::StatusOr<std::shared_ptr<std::byte>> image =
      LoadNativeCode(program.simulation, SimulatorSymbols());
  // The same kind of error as for PTX that a driver refuses.
  if (!image.ok()) return absl::FailedPreconditionError(image.status().message());
  auto* module = new LoadedModule{.image = *image};
  for (const Kernel& kernel : program.kernels) {
    std::byte* start = image->get() + program.simulation.functions.at(kernel.name);
    module->functions[kernel.name] = {.kernel = &kernel,
                                      .code = reinterpret_cast<SimulatedKernel>(start)};
  }
  return module;
}

void SeedThreadOrder(Handle stream, uint64_t seed) { AsStream(stream).thread_order = Random(seed); }

int EnqueueSimulated(Handle handle, std::function<absl::Status()> work) {
  if (contexts_pushed == 0) return Fail(kNoContext);
  SimulatedStream& stream = AsStream(handle);
  if (stream.captured) {
    stream.captured->push_back(std::move(work));
    return kSuccess;
  }
  stream.queued.push_back(std::move(work));
  if (stream.queued.size() > kMaxQueued) return stream.Drain();
  return kSuccess;
}

bool IsOnSimulatedDevice(const void* address, size_t bytes) {
  const auto start = reinterpret_cast<DeviceAddress>(address);
  const std::lock_guard lock(LiveAllocations().mutex);
  const auto& size_by_address = LiveAllocations().size_by_address;
  const auto below = size_by_address.lower_bound(start);
  return below != size_by_address.end() && start + bytes <= below->first + below->second;
}

}  // namespace hlov::gpu
