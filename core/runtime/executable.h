#pragma once

#include <filesystem>
#include <memory>

#include "hlov/core/runtime/backend.h"
#include "hlov/core/runtime/device_buffer.h"
#include "hlov/core/runtime/engine.h"

namespace hlov {

// The memory for one run at a time, on the host or the GPU. With several devices, each array has a
// row for each. An array of dynamic size is given and taken at its actual sizes.
class Workspace {
 public:
  // A run may overwrite the arguments that are donated, so set them before each one.
  absl::Status SetArguments(absl::Span<const Literal> arguments);
  absl::Status Execute(const RunOptions& options = {});
  absl::StatusOr<Leaves> Arguments() const;
  absl::StatusOr<Leaves> Results() const;

 private:
  friend class Executable;
  absl::StatusOr<Leaves> Read(const std::vector<ExecutableLayout::Port>& ports,
                              const DynamicDimensions& dynamic) const;

  std::shared_ptr<const CompiledModule> compiled_;
  // By device. They keep the engine alive.
  std::vector<std::shared_ptr<Session>> sessions_;
};

// The caller's memory for one leaf, laid out as the shape of its port says.
struct Buffer {
  Buffer() = default;
  template <typename Container>
    requires requires(Container& elements) { std::data(elements); }
  Buffer(Container& elements)  // NOLINT(google-explicit-constructor)
      : Buffer(std::data(elements), std::size(elements)) {}
  template <typename T>
  Buffer(T* elements, size_t count)
      : data(const_cast<std::remove_const_t<T>*>(elements)),
        bytes(static_cast<int64_t>(count * sizeof(T))),
        writable(!std::is_const_v<T>) {}

  void* data = nullptr;
  int64_t bytes = 0;
  bool writable = false;
};

// A compiled module. Copies share it, and several threads may run it at once.
class Executable {
 public:
  // Unless a back end is named, it is the CPU or the GPU, as the module was compiled. For kGpuSim,
  // the program must link hlov::cuda_sim, as hlov::compiler does.
  static absl::StatusOr<Executable> Create(CompiledModule compiled,
                                           std::optional<Backend> backend = std::nullopt);
  // The file is native code, so load only what you would run as a program.
  static absl::StatusOr<Executable> Load(const std::filesystem::path& path,
                                         std::optional<Backend> backend = std::nullopt);
  absl::Status Save(const std::filesystem::path& path) const;

  const CompiledModule& compiled() const { return *compiled_; }
  const ExecutableLayout& layout() const { return compiled_->layout; }
  Backend backend() const { return backend_; }

  // As Run takes them, in a tuple.
  Shape argument_shapes() const;

  // Arguments and results are leaves, as for the interpreter. They are copied in and out.
  absl::StatusOr<Leaves> Run(absl::Span<const Literal> arguments,
                             const RunOptions& options = {}) const;

  // Runs on the CPU in the caller's memory, and copies nothing. A result that an argument is
  // donated to is given as that same buffer, and no other result may overlap any buffer. It is
  // for one device, and has a buffer for each port.
  absl::Status RunInPlace(absl::Span<const Buffer> arguments, absl::Span<const Buffer> results,
                          const RunOptions& options = {}) const;

  // Runs on arrays that stay on the device, each laid out as its port says. A donated argument is
  // overwritten if the caller has moved its only copy in, and is otherwise cloned first.
  absl::StatusOr<std::vector<DeviceBuffer>> RunOnDevice(std::vector<DeviceBuffer> arguments,
                                                        const RunOptions& options = {}) const;

  // For repeated runs without allocating. The limit is as in RunOptions.
  absl::StatusOr<Workspace> NewWorkspace(int64_t max_bytes = 0) const;

 private:
  std::shared_ptr<const CompiledModule> compiled_;
  // Keeps the module alive.
  std::shared_ptr<const Engine> engine_;
  Backend backend_ = Backend::kCpu;
};

}  // namespace hlov
