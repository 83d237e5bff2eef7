#include "hlov/core/runtime/executable.h"

#include "hlov/core/base/files.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/runtime/cuda/engine.h"

namespace hlov {
namespace {

absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(const CompiledModule& compiled,
                                                   std::optional<Backend> backend) {
  const auto* for_cpu = std::get_if<CpuProgram>(&compiled.program);
  if (backend && (for_cpu != nullptr) != (backend == Backend::kCpu))
    return Invalid("it was compiled for the ", for_cpu ? "CPU" : "GPU", ", so it cannot run on ",
                   Name(*backend));
  if (for_cpu) return MakeCpuEngine(compiled.layout, *for_cpu);
  HLOV_ASSIGN_OR_RETURN(const gpu::Cuda cuda,
                        backend == Backend::kGpuSim ? gpu::SimulatedCuda() : gpu::InstalledCuda());
  return gpu::MakeEngine(compiled.layout, std::get<gpu::Program>(compiled.program), cuda);
}

// Puts the caller's buffers at their allocations.
absl::Status Place(const char* role, const ExecutableLayout& layout,
                   const std::vector<ExecutableLayout::Port>& ports,
                   absl::Span<const Buffer> buffers, std::vector<void*>& addresses) {
  if (buffers.size() != ports.size())
    return Invalid("the module has ", ports.size(), " ", role, "s, but is given ", buffers.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto& [shape, allocation] = ports[i];
    const Buffer& buffer = buffers[i];
    const auto wrong = [&](const auto&... why) {
      return Invalid(role, " ", i, ", ", shape.ToString(), ", ", why...);
    };
    if (buffer.bytes != shape.byte_size())
      return wrong("takes ", shape.byte_size(), " bytes, but is given ", buffer.bytes);
    if (allocation < 0) continue;
    if (!buffer.data ||
        reinterpret_cast<uintptr_t>(buffer.data) % ByteWidth(ComponentType(shape.type())) != 0)
      return wrong("is null or not aligned to its elements");
    if (layout.allocations[allocation].live_out && !buffer.writable)
      return wrong("gets written, but is const");
    if (addresses[allocation] && addresses[allocation] != buffer.data)
      return wrong("must be the buffer of the argument that is donated to it");
    addresses[allocation] = buffer.data;
  }
  return absl::OkStatus();
}

absl::Status CheckApart(const ExecutableLayout& layout, const std::vector<void*>& addresses) {
  std::vector<std::pair<uintptr_t, size_t>> starts;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (addresses[i]) starts.emplace_back(reinterpret_cast<uintptr_t>(addresses[i]), i);
  }
  absl::c_sort(starts);
  uintptr_t end_of_any = 0;
  uintptr_t end_of_written = 0;
  for (const auto& [start, i] : starts) {
    const BufferPlan::Allocation& allocation = layout.allocations[i];
    if (start < (allocation.live_out ? end_of_any : end_of_written))
      return Invalid("a result overlaps another result, or an argument that is not donated to it");
    end_of_any = std::max<uintptr_t>(end_of_any, start + allocation.size);
    if (allocation.live_out) end_of_written = end_of_any;
  }
  return absl::OkStatus();
}

// A GPU says for itself when it has too little.
absl::Status CheckSize(const ExecutableLayout& layout, bool is_on_gpu, int64_t max_bytes) {
  if (max_bytes == 0) max_bytes = is_on_gpu ? kMaxBufferBytes : HostMemoryBytes();
  int64_t total = 0;
  for (const BufferPlan::Allocation& allocation : layout.allocations) {
    total += std::min(allocation.size, kMaxBufferBytes);
    if (total > max_bytes)
      return OverLimit("a run would take more than ", max_bytes >> 20,
                       " MiB, which is the limit on memory");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Workspace::SetArguments(absl::Span<const Literal> arguments) {
  const std::vector<ExecutableLayout::Port>& ports = compiled_->layout.arguments;
  std::vector<Shape> shapes;
  for (const auto& port : ports) shapes.push_back(port.shape);
  HLOV_RETURN_IF_ERROR(VerifyArguments(shapes, arguments));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (ports[i].allocation < 0) continue;
    HLOV_RETURN_IF_ERROR(session_->Write(ports[i].allocation, [&](std::byte* data) {
      arguments[i].ToMemory(ports[i].shape, data);
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<Leaves> Workspace::Read(const std::vector<ExecutableLayout::Port>& ports) const {
  Leaves leaves;
  for (const ExecutableLayout::Port& port : ports) {
    if (port.allocation < 0) {
      leaves.emplace_back(port.shape);
      continue;
    }
    HLOV_RETURN_IF_ERROR(session_->Read(port.allocation, [&](std::byte* data) {
      leaves.push_back(Literal::FromMemory(port.shape, data));
    }));
  }
  return leaves;
}

absl::StatusOr<Executable> Executable::Create(CompiledModule compiled,
                                              std::optional<Backend> backend) {
  Executable executable;
  executable.is_on_gpu_ = std::holds_alternative<gpu::Program>(compiled.program) &&
                          backend.value_or(Backend::kGpu) == Backend::kGpu;
  executable.compiled_ = std::make_shared<CompiledModule>(std::move(compiled));
  HLOV_ASSIGN_OR_RETURN(std::unique_ptr<Engine> engine, MakeEngine(*executable.compiled_, backend));
  executable.engine_ = {engine.release(),
                        [kept = executable.compiled_](const Engine* owned) { delete owned; }};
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
  HLOV_RETURN_IF_ERROR(CheckSize(layout(), is_on_gpu_, max_bytes));
  HLOV_ASSIGN_OR_RETURN(std::unique_ptr<Session> session, engine_->NewSession());
  Workspace workspace;
  workspace.compiled_ = compiled_;
  workspace.session_ = {session.release(),
                        [kept = engine_](const Session* owned) { delete owned; }};
  return workspace;
}

absl::StatusOr<Leaves> Executable::Run(absl::Span<const Literal> arguments,
                                       const RunOptions& options) const {
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, NewWorkspace(options.max_bytes));
  HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
  HLOV_RETURN_IF_ERROR(workspace.Execute(options));
  return workspace.Results();
}

absl::Status Executable::RunInPlace(absl::Span<const Buffer> arguments,
                                    absl::Span<const Buffer> results,
                                    const RunOptions& options) const {
  std::vector<void*> addresses(layout().allocations.size());
  HLOV_RETURN_IF_ERROR(Place("argument", layout(), layout().arguments, arguments, addresses));
  HLOV_RETURN_IF_ERROR(Place("result", layout(), layout().results, results, addresses));
  HLOV_RETURN_IF_ERROR(CheckApart(layout(), addresses));
  HLOV_RETURN_IF_ERROR(CheckSize(layout(), is_on_gpu_, options.max_bytes));
  return engine_->RunAt(addresses, options);
}

}  // namespace hlov
