#include "hlov/core/runtime/executable.h"

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/runtime/cuda/engine.h"

namespace hlov {
namespace {

using Port = ExecutableLayout::Port;

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const CompiledModule& compiled,
                                                   std::optional<Backend> backend) {
  if (const auto* program = std::get_if<CpuProgram>(&compiled.program)) {
    if (backend.value_or(Backend::kCpu) != Backend::kCpu)
      return Invalid("it was compiled for the CPU, so it cannot run on ", Name(*backend));
    return MakeCpuEngine(compiled.layout, *program);
  }
  if (backend == Backend::kCpu)
    return Invalid("it was compiled for the GPU, so it cannot run on ", Name(*backend));
  HLOV_ASSIGN_OR_RETURN(const gpu::Device* device,
                        gpu::FindDevice(backend.value_or(Backend::kGpu)));
  return gpu::MakeEngine(compiled.layout, std::get<gpu::Program>(compiled.program), *device);
}

// Shares `object`, and keeps `dependency` alive until that is destroyed.
template <typename T>
std::shared_ptr<T> ShareWithDependency(std::unique_ptr<T> object,
                                       std::shared_ptr<const void> dependency) {
  return {object.release(), [kept = std::move(dependency)](T* owned) { delete owned; }};
}

// Enters the caller's buffers in `addresses`, which is by allocation.
absl::Status BindBuffers(const char* role, const ExecutableLayout& layout,
                         const std::vector<Port>& ports, absl::Span<const Buffer> buffers,
                         std::vector<void*>& addresses) {
  if (buffers.size() != ports.size())
    return Invalid("the module has ", ports.size(), " ", role, "s, but is given ", buffers.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const Port& port = ports[i];
    const Buffer& buffer = buffers[i];
    const auto error = [&](const auto&... why) {
      return Invalid(role, " ", i, ", ", port.shape.ToString(), ", ", why...);
    };
    if (buffer.bytes != port.shape.byte_size())
      return error("takes ", port.shape.byte_size(), " bytes, but is given ", buffer.bytes);
    if (!port.has_allocation()) continue;
    const int alignment = ByteWidth(ComponentType(port.shape.type()));
    if (!buffer.data || reinterpret_cast<uintptr_t>(buffer.data) % alignment != 0)
      return error("is null or not aligned to its elements");
    if (layout.allocations[port.allocation].live_out && !buffer.writable)
      return error("gets written, but is const");
    void*& address = addresses[port.allocation];
    if (address && address != buffer.data)
      return error("must be the buffer of the argument that is donated to it");
    address = buffer.data;
  }
  return absl::OkStatus();
}

// Buffers that are only read may overlap each other.
absl::Status CheckResultsOverlapNothing(const ExecutableLayout& layout,
                                        const std::vector<void*>& addresses) {
  std::vector<std::pair<uintptr_t, size_t>> allocations_by_start;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (addresses[i])
      allocations_by_start.emplace_back(reinterpret_cast<uintptr_t>(addresses[i]), i);
  }
  absl::c_sort(allocations_by_start);
  uintptr_t end_of_buffers = 0;
  uintptr_t end_of_results = 0;
  for (const auto& [start, i] : allocations_by_start) {
    const BufferPlan::Allocation& allocation = layout.allocations[i];
    const bool is_result = allocation.live_out;
    const uintptr_t earliest_start = is_result ? end_of_buffers : end_of_results;
    if (start < earliest_start)
      return Invalid("a result overlaps another result, or an argument that is not donated to it");
    end_of_buffers = std::max<uintptr_t>(end_of_buffers, start + allocation.size);
    if (is_result) end_of_results = end_of_buffers;
  }
  return absl::OkStatus();
}

Shape ArgumentShapesOf(const ExecutableLayout& layout) {
  std::vector<Shape> shapes;
  for (const Port& port : layout.arguments) shapes.push_back(port.shape);
  shapes.resize(shapes.size() - layout.padded.arguments.size());
  for (const auto& [leaf, dimension] : layout.padded.arguments) {
    Shape& shape = shapes[leaf];
    Shape::Extras extras = shape.extras();
    extras.size_kinds.resize(shape.rank(), SizeKind::kStatic);
    extras.size_kinds[dimension] = SizeKind::kBounded;
    shape = Shape::Array(shape.type(), shape.dimensions(), shape.minor_to_major(), extras);
  }
  return WithDeviceAxis(Shape::Tuple(std::move(shapes)), layout.devices);
}

absl::Status CheckMemoryLimit(const ExecutableLayout& layout, const Engine& engine,
                              int64_t max_bytes) {
  if (max_bytes == 0) max_bytes = engine.DefaultMemoryLimit();
  int64_t total = 0;
  for (const BufferPlan::Allocation& allocation : layout.allocations) {
    // Clamped, so that the sum cannot overflow.
    total += std::min(allocation.size, kMaxBufferBytes);
    if (total > max_bytes / layout.devices) {
      return OverLimit("a run would take more than ", max_bytes >> 20,
                       " MiB, which is the limit on memory");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Workspace::SetArguments(absl::Span<const Literal> arguments) {
  const ExecutableLayout& layout = compiled_->layout;
  const Shape shapes = ArgumentShapesOf(layout);
  HLOV_RETURN_IF_ERROR(VerifyArguments({shapes}, arguments));
  for (int64_t device = 0; device < layout.devices; ++device) {
    const Leaves own = layout.devices == 1
                           ? PadAndAppendSizes(arguments, shapes, layout.padded.arguments)
                           : RowsOfDevice(arguments, device);
    for (size_t i = 0; i < own.size(); ++i) {
      const Port& port = layout.arguments[i];
      if (!port.has_allocation()) continue;
      HLOV_RETURN_IF_ERROR(sessions_[device]->Write(
          port.allocation, [&](std::byte* data) { own[i].ToMemory(port.shape, data); }));
    }
  }
  return absl::OkStatus();
}

absl::Status Workspace::Execute(const RunOptions& options) {
  if (sessions_.size() == 1) return sessions_[0]->Execute(options);
  return RunOnDeviceThreads(std::ssize(sessions_), [&](const DeviceThread& device) {
    RunOptions own = options;
    own.device = &device;
    own.rng_seed += device.number();
    return sessions_[device.number()]->Execute(own);
  });
}

absl::StatusOr<Leaves> Workspace::Arguments() const {
  return Read(compiled_->layout.arguments, compiled_->layout.padded.arguments);
}

absl::StatusOr<Leaves> Workspace::Results() const {
  return Read(compiled_->layout.results, compiled_->layout.padded.results);
}

absl::StatusOr<Leaves> Workspace::Read(const std::vector<Port>& ports,
                                       const DynamicDimensions& dynamic) const {
  std::vector<Leaves> by_device;
  for (const std::shared_ptr<Session>& session : sessions_) {
    Leaves& leaves = by_device.emplace_back();
    for (const Port& port : ports) {
      if (!port.has_allocation()) {
        leaves.emplace_back(port.shape);
        continue;
      }
      HLOV_RETURN_IF_ERROR(session->Read(port.allocation, [&](std::byte* data) {
        leaves.push_back(Literal::FromMemory(port.shape, data));
      }));
    }
  }
  return by_device.size() == 1 ? CropToAppendedSizes(by_device[0], dynamic) : StackRows(by_device);
}

Shape Executable::argument_shapes() const { return ArgumentShapesOf(layout()); }

absl::StatusOr<Executable> Executable::Create(CompiledModule compiled,
                                              std::optional<Backend> backend) {
  Executable executable;
  if (!std::holds_alternative<CpuProgram>(compiled.program))
    executable.backend_ = backend.value_or(Backend::kGpu);
  executable.compiled_ = std::make_shared<CompiledModule>(std::move(compiled));
  HLOV_ASSIGN_OR_RETURN(std::unique_ptr<Engine> engine, MakeEngine(*executable.compiled_, backend));
  executable.engine_ = ShareWithDependency(std::move(engine), executable.compiled_);
  return executable;
}

absl::StatusOr<Executable> Executable::Load(const std::filesystem::path& path,
                                            std::optional<Backend> backend) {
  HLOV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<CompiledModule> compiled = Deserialize(bytes);
  HLOV_RETURN_IF_ERROR(Prefixed(compiled.status(), path.string(), ": "));
  return Create(*std::move(compiled), backend);
}

absl::Status Executable::Save(const std::filesystem::path& path) const {
  return WriteFile(path, Serialize(*compiled_));
}

absl::StatusOr<Workspace> Executable::NewWorkspace(int64_t max_bytes) const {
  HLOV_RETURN_IF_ERROR(CheckMemoryLimit(layout(), *engine_, max_bytes));
  Workspace workspace;
  workspace.compiled_ = compiled_;
  for (int64_t device = 0; device < layout().devices; ++device) {
    HLOV_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, engine_->NewSession());
    workspace.sessions_.push_back(ShareWithDependency(std::move(session), engine_));
  }
  return workspace;
}

absl::StatusOr<Leaves> Executable::Run(absl::Span<const Literal> arguments,
                                       const RunOptions& options) const {
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, NewWorkspace(options.max_bytes));
  HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
  HLOV_RETURN_IF_ERROR(workspace.Execute(options));
  return workspace.Results();
}

absl::StatusOr<std::vector<DeviceBuffer>> Executable::RunOnDevice(
    std::vector<DeviceBuffer> arguments, const RunOptions& options) const {
  if (layout().devices > 1) return Unsupported("a DeviceBuffer is for a module for one device");
  if (arguments.size() != layout().arguments.size())
    return Invalid("the module has ", layout().arguments.size(), " arguments, but is given ",
                   arguments.size());
  HLOV_RETURN_IF_ERROR(CheckMemoryLimit(layout(), *engine_, options.max_bytes));
  std::vector<DeviceBuffer> by_allocation(layout().allocations.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Port& port = layout().arguments[i];
    DeviceBuffer& argument = arguments[i];
    if (argument.bytes() != port.shape.byte_size())
      return Invalid("argument ", i, ", ", port.shape.ToString(), ", is given ", argument.bytes(),
                     " bytes");
    if (!port.has_allocation()) continue;
    if (argument.backend() != backend_)
      return Invalid("argument ", i, " is on ", Name(argument.backend()));
    if (layout().IsDonated(port) && argument.is_shared()) {
      HLOV_ASSIGN_OR_RETURN(argument, argument.Clone());
    }
    by_allocation[port.allocation] = std::move(argument);
  }

  std::vector<DeviceBuffer> results;
  results.reserve(layout().results.size());
  for (const Port& port : layout().results) {
    if (port.has_allocation() && by_allocation[port.allocation].address()) {
      results.push_back(by_allocation[port.allocation]);
      continue;
    }
    HLOV_ASSIGN_OR_RETURN(results.emplace_back(),
                          DeviceBuffer::Allocate(backend_, port.shape.byte_size()));
    if (port.has_allocation()) by_allocation[port.allocation] = results.back();
  }
  std::vector<void*> addresses;
  addresses.reserve(by_allocation.size());
  for (const DeviceBuffer& buffer : by_allocation) addresses.push_back(buffer.address());
  HLOV_RETURN_IF_ERROR(engine_->RunAt(addresses, options));
  return results;
}

absl::Status Executable::RunInPlace(absl::Span<const Buffer> arguments,
                                    absl::Span<const Buffer> results,
                                    const RunOptions& options) const {
  if (backend_ != Backend::kCpu)
    return Unsupported(
        "a GPU cannot run in the caller's memory; use Run, RunOnDevice or a Workspace");
  if (layout().devices > 1) return Unsupported("a module for several devices cannot run in place");
  std::vector<void*> addresses(layout().allocations.size());
  HLOV_RETURN_IF_ERROR(BindBuffers("argument", layout(), layout().arguments, arguments, addresses));
  HLOV_RETURN_IF_ERROR(BindBuffers("result", layout(), layout().results, results, addresses));
  HLOV_RETURN_IF_ERROR(CheckResultsOverlapNothing(layout(), addresses));
  HLOV_RETURN_IF_ERROR(CheckMemoryLimit(layout(), *engine_, options.max_bytes));
  return engine_->RunAt(addresses, options);
}

}  // namespace hlov
