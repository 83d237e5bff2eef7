// The driver, on the CPU. It is as strict as the real one may be: work waits in its stream until
// the host asks for it, new memory holds rubbish, and a call that CUDA forbids is an error.

#include <cstring>
#include <mutex>

#include "hlov/core/runtime/cuda_sim/simulated_cuda.h"
#include "hlov/core/runtime/cuda_sim/simulator.h"

namespace hlov::gpu {
namespace {

using Work = std::vector<std::function<absl::Status()>>;

constexpr int kOutOfMemory = 2;
constexpr int kFailed = 999;
constexpr size_t kAllocationAlignment = 256;
constexpr size_t kMaxQueued = 4096;
constexpr unsigned kMaxThreads = 1024;

thread_local std::string latest_error;
thread_local int contexts_pushed = 0;

int Fail(absl::string_view why, int code = kFailed) {
  latest_error = std::string(why);
  return code;
}

struct Memory {
  std::mutex mutex;
  // Sizes by address.
  std::map<DeviceAddress, size_t, std::greater<>> allocations;
};

Memory& DeviceMemory() {
  static auto* memory = new Memory;
  return *memory;
}

std::byte* Pointer(DeviceAddress address) {
  return reinterpret_cast<std::byte*>(address);
}  // NOLINT(performance-no-int-to-ptr)

struct Stream {
  int Drain() {
    for (const auto& work : std::exchange(queued, {})) {
      if (status.ok()) status = work();
    }
    return status.ok() ? 0 : Fail(status.message());
  }

  Work queued;
  std::optional<Work> captured;
  // As on a GPU, a fault is there to stay.
  absl::Status status;
  Random random{0};
};

struct Function {
  const Kernel* kernel;
  SimulatedKernel code;
};

struct LoadedModule {
  std::shared_ptr<std::byte> image;
  std::map<std::string, Function> functions;
};

Stream& AsStream(Handle handle) { return *static_cast<Stream*>(handle); }

template <typename T>
int Delete(Handle handle) {
  delete static_cast<T*>(handle);
  return 0;
}

int LoadModule(Handle* handle, const void* image, unsigned, int*, void**) {
  if (contexts_pushed == 0) return Fail("no context is current");
  const Program& program = *static_cast<const Program*>(image);
  const absl::StatusOr<std::shared_ptr<std::byte>> loaded =
      LoadNativeCode(program.simulation, SimulatorSymbols());
  if (!loaded.ok()) return Fail(loaded.status().message());
  auto* module = new LoadedModule{*loaded};
  for (const Kernel& kernel : program.kernels)
    module->functions[kernel.name] = {
        &kernel, reinterpret_cast<SimulatedKernel>(loaded->get() +
                                                   program.simulation.functions.at(kernel.name))};
  *handle = module;
  return 0;
}

int Allocate(DeviceAddress* address, size_t bytes) {
  // Only the start, so that a large allocation that is hardly used costs little.
  constexpr size_t kMaxRubbish = size_t{1} << 20;
  if (contexts_pushed == 0 || bytes == 0) return Fail("no context is current, or the size is zero");
  void* block = nullptr;
  if (posix_memalign(&block, kAllocationAlignment, bytes) != 0)
    return Fail("out of memory", kOutOfMemory);
  std::memset(block, 0xA5, std::min(bytes, kMaxRubbish));
  const std::lock_guard lock(DeviceMemory().mutex);
  DeviceMemory().allocations[*address = reinterpret_cast<DeviceAddress>(block)] = bytes;
  return 0;
}

int Free(DeviceAddress address) {
  const std::lock_guard lock(DeviceMemory().mutex);
  if (DeviceMemory().allocations.erase(address) == 0) return Fail("this is not an allocation");
  std::free(Pointer(address));
  return 0;
}

int Move(void* to, bool to_device, const void* from, bool from_device, size_t bytes,
         Handle stream) {
  if (IsOnSimulatedDevice(to, bytes) != to_device ||
      IsOnSimulatedDevice(from, bytes) != from_device)
    return Fail("a copy's bytes are not where it says");
  if (AsStream(stream).captured && !(to_device && from_device))
    return Fail("a graph would copy from or to pageable memory");
  return EnqueueSimulated(stream, [=] {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  });
}

int Fill(DeviceAddress to, unsigned char value, size_t bytes, Handle stream) {
  if (!IsOnSimulatedDevice(Pointer(to), bytes)) return Fail("these bytes are not on the device");
  return EnqueueSimulated(stream, [=] {
    std::memset(Pointer(to), value, bytes);
    return absl::OkStatus();
  });
}

int Launch(Handle handle, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
           unsigned, Handle stream, void** parameters, void**) {
  const Function function = *static_cast<Function*>(handle);
  if (blocks == 0 || blocks != function.kernel->blocks || threads > kMaxThreads ||
      std::cmp_not_equal(threads, function.kernel->threads))
    return Fail("a launch has the wrong grid");
  std::byte* arena = Pointer(*static_cast<DeviceAddress*>(parameters[0]));
  const std::array numbers = {*static_cast<int64_t*>(parameters[1]),
                              *static_cast<int64_t*>(parameters[2])};
  ++CallsToSimulatedDriver().launches;
  return EnqueueSimulated(stream, [=] {
    return Simulate(*function.kernel, function.code, arena, numbers, AsStream(stream).random);
  });
}

int Replay(Handle instance, Handle stream) {
  ++CallsToSimulatedDriver().graph_launches;
  for (const auto& work : *static_cast<Work*>(instance)) {
    if (const int code = EnqueueSimulated(stream, work); code != 0) return code;
  }
  return 0;
}

void AddContextCalls(Driver& driver) {
  driver.error_string.function = [](int, const char** text) {
    *text = latest_error.c_str();
    return 0;
  };
  driver.get_device.function = [](int* device, int ordinal) { return *device = ordinal; };
  driver.retain_context.function = [](Handle* context, int) {
    *context = &DeviceMemory();
    return 0;
  };
  driver.release_context.function = [](int) { return 0; };
  driver.push_context.function = [](Handle) {
    ++contexts_pushed;
    return 0;
  };
  driver.pop_context.function = [](Handle*) {
    return --contexts_pushed < 0 ? Fail("no context is current") : 0;
  };
  driver.load_module.function = LoadModule;
  driver.unload_module.function = Delete<LoadedModule>;
  driver.get_function.function = [](Handle* function, Handle module, const char* name) {
    *function = &static_cast<LoadedModule*>(module)->functions.at(name);
    return 0;
  };
}

void AddMemoryCalls(Driver& driver) {
  driver.allocate.function = Allocate;
  driver.free.function = Free;
  driver.upload.function = [](DeviceAddress to, const void* from, size_t bytes, Handle stream) {
    return Move(Pointer(to), true, from, false, bytes, stream);
  };
  driver.download.function = [](void* to, DeviceAddress from, size_t bytes, Handle stream) {
    return Move(to, false, Pointer(from), true, bytes, stream);
  };
  driver.copy.function = [](DeviceAddress to, DeviceAddress from, size_t bytes, Handle stream) {
    return to < from + bytes && from < to + bytes
               ? Fail("a copy overlaps itself")
               : Move(Pointer(to), true, Pointer(from), true, bytes, stream);
  };
  driver.fill.function = Fill;
}

void AddStreamCalls(Driver& driver) {
  driver.create_stream.function = [](Handle* stream, unsigned) {
    *stream = new Stream;
    return 0;
  };
  driver.destroy_stream.function = Delete<Stream>;
  driver.seed_order = [](Handle stream, uint64_t seed) { AsStream(stream).random = Random(seed); };
  driver.synchronize.function = [](Handle stream) {
    ++CallsToSimulatedDriver().waits;
    return AsStream(stream).captured ? Fail("the stream is being captured")
                                     : AsStream(stream).Drain();
  };
  driver.launch.function = Launch;
  driver.begin_capture.function = [](Handle stream, int) {
    return std::exchange(AsStream(stream).captured, Work())
               ? Fail("the stream is already being captured")
               : 0;
  };
  driver.end_capture.function = [](Handle stream, Handle* graph) {
    std::optional<Work> captured = std::exchange(AsStream(stream).captured, std::nullopt);
    if (!captured) return Fail("the stream is not being captured");
    *graph = new Work(*std::move(captured));
    return 0;
  };
  driver.instantiate.function = [](Handle* instance, Handle graph, uint64_t) {
    *instance = new Work(*static_cast<Work*>(graph));
    return 0;
  };
  driver.destroy_graph.function = Delete<Work>;
  driver.replay.function = Replay;
  driver.destroy_instance.function = Delete<Work>;
}

}  // namespace

int EnqueueSimulated(Handle stream, std::function<absl::Status()> work) {
  if (contexts_pushed == 0) return Fail("no context is current");
  Stream& queue = AsStream(stream);
  (queue.captured ? *queue.captured : queue.queued).push_back(std::move(work));
  return queue.queued.size() > kMaxQueued ? queue.Drain() : 0;
}

bool IsOnSimulatedDevice(const void* address, size_t bytes) {
  const auto start = reinterpret_cast<DeviceAddress>(address);
  const std::lock_guard lock(DeviceMemory().mutex);
  const auto below = DeviceMemory().allocations.lower_bound(start);
  return below != DeviceMemory().allocations.end() && start + bytes <= below->first + below->second;
}

SimulatedCalls& CallsToSimulatedDriver() {
  thread_local SimulatedCalls calls;
  return calls;
}

Cuda SimulatedCuda() {
  static const Driver driver = [] {
    Driver calls;
    AddContextCalls(calls);
    AddMemoryCalls(calls);
    AddStreamCalls(calls);
    return calls;
  }();
  return {&driver, SimulatedCublas, SimulatedCudnn};
}

}  // namespace hlov::gpu
