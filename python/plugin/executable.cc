// Compiles, runs, saves and loads programs.
#include <absl/strings/str_split.h>

#include "hlov/core/text/parser.h"
#include "hlov/python/plugin/buffer.h"
#include "hlov/python/plugin/compile_for_jax.h"

namespace hlov::pjrt {
namespace {

using Port = ExecutableLayout::Port;

// As a DeviceAssignmentProto: one replica and one partition, on device 0.
constexpr char kDeviceAssignment[] = {0x08, 1, 0x10, 1, 0x1a, 3, 0x0a, 1, 0};
// Ends the name in a saved program, before the file of its executable.
constexpr char kEndOfName = '\0';

// The caller reads the lists in place.
struct Program {
  Program(std::string name, Executable compiled)
      : name(std::move(name)), executable(std::move(compiled)) {
    for (const Port& port : executable.layout().results) {
      output_types.push_back(CodeOf(port.shape.type()));
      output_ranks.push_back(port.shape.rank());
      absl::c_copy(port.shape.dimensions(), std::back_inserter(output_dimensions));
      memory_kinds.push_back(kDeviceMemory.data());
      memory_kind_sizes.push_back(kDeviceMemory.size());
    }
  }

  std::string name;
  Executable executable;
  std::vector<int> output_types;
  std::vector<size_t> output_ranks;
  std::vector<int64_t> output_dimensions;
  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_sizes;
};

// Both an executable and a loaded one, which the caller destroys separately.
using Handle = std::shared_ptr<const Program>;

struct Source {
  Header header;
  Text code;
  Text format;
};

struct CompileArguments {
  Header header;
  Device* client;
  const Source* source;
  // XLA's, which mean nothing here.
  Text options;
  Handle* result;
};

struct LoadArguments {
  Header header;
  Device* client;
  Text saved;
  Handle* result;
};

struct ExecuteOptions {
  Header header;
  // Callbacks for channels.
  std::array<void*, 4> unused;
  int launch;
  List<int64_t> kept_arguments;
};

// Each list has an entry for each device.
struct ExecuteArguments {
  Header header;
  Handle* self;
  const ExecuteOptions* options;
  Buffer* const* const* arguments;
  size_t device_count;
  size_t argument_count;
  Buffer** const* results;
  Event** done;
};

// A count, and two arrays that go with it.
template <typename T>
struct Ragged {
  size_t count;
  const T* values;
  const size_t* sizes;
};

struct MemoryStats {
  int64_t code;
  int64_t arguments;
  int64_t results;
  int64_t donated;
  int64_t temporaries;
  std::array<int64_t, 5> on_host;
  int64_t peak;
  int64_t total;
};

struct LogicalId {
  int replica = 0;
  int partition = 0;
};

absl::Status Compile(CompileArguments& call) {
  if (View(call.source->format) != "mlir")
    return Unsupported("hlov takes StableHLO, and not ", View(call.source->format));
  HLOV_ASSIGN_OR_RETURN(const std::string text, HloTextOf(View(call.source->code)));
  HLOV_ASSIGN_OR_RETURN(Module module, ParseModule(text, /*file=*/""));
  std::string name = module.name;
  HLOV_ASSIGN_OR_RETURN(Executable executable, CompileForJax(std::move(module), CurrentSettings()));
  call.result = new Handle(std::make_shared<Program>(std::move(name), std::move(executable)));
  return absl::OkStatus();
}

std::string Save(const Program& program) {
  return program.name + kEndOfName + Serialize(program.executable.compiled());
}

absl::Status Load(LoadArguments& call) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(View(call.saved), absl::MaxSplits(kEndOfName, 1));
  HLOV_ASSIGN_OR_RETURN(CompiledModule compiled, Deserialize(parts.second));
  HLOV_ASSIGN_OR_RETURN(Executable executable,
                        Executable::Create(std::move(compiled), CurrentSettings().backend));
  call.result =
      new Handle(std::make_shared<Program>(std::string(parts.first), std::move(executable)));
  return absl::OkStatus();
}

absl::Status Execute(ExecuteArguments& call) {
  const Executable& executable = (*call.self)->executable;
  const ExecutableLayout& layout = executable.layout();
  if (call.device_count != 1 || call.argument_count != layout.arguments.size())
    return Invalid("the program takes ", layout.arguments.size(), " arguments, on one device");
  const absl::Span<Buffer* const> buffers(call.arguments[0], call.argument_count);
  std::vector<DeviceBuffer> arguments(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (layout.arguments[i].shape.is_token()) continue;
    HLOV_ASSIGN_OR_RETURN(arguments[i], buffers[i]->memory());
  }
  // Only now, since one array may be several arguments.
  for (int64_t i = 0; i < std::ssize(buffers); ++i) {
    if (layout.IsDonated(layout.arguments[i]) && !Contains(call.options->kept_arguments.span(), i))
      buffers[i]->Delete();
  }
  const RunOptions options{.host = &PythonHost(), .interrupt = ClearedInterruptFlag()};
  absl::StatusOr<std::vector<DeviceBuffer>> results =
      executable.RunOnDevice(std::move(arguments), options);
  // Python raises KeyboardInterrupt once the call has returned, but not while an error unwinds. So
  // an interrupted run succeeds, with results that are deleted.
  if (!results.ok() && !absl::IsCancelled(results.status())) return results.status();
  for (size_t i = 0; i < layout.results.size(); ++i) {
    std::optional<DeviceBuffer> memory;
    if (results.ok()) memory = std::move((*results)[i]);
    call.results[0][i] = new Buffer(layout.results[i].shape, std::move(memory));
  }
  if (call.done) call.done[0] = ReadyEvent();
  return absl::OkStatus();
}

MemoryStats StatsOf(const ExecutableLayout& layout) {
  using Kind = BufferPlan::Allocation::Kind;
  MemoryStats stats{};
  for (const BufferPlan::Allocation& allocation : layout.allocations) {
    const bool is_argument = allocation.kind == Kind::kParameter;
    if (is_argument) stats.arguments += allocation.size;
    if (allocation.live_out) stats.results += allocation.size;
    if (allocation.live_out && is_argument) stats.donated += allocation.size;
    if (allocation.kind == Kind::kTemporary) stats.temporaries += allocation.size;
    stats.total += allocation.size;
  }
  stats.peak = stats.total;
  return stats;
}

}  // namespace

void ServeExecutables(Api& api) {
  using enum Slot;
  api.Serve<CompileArguments>(kClientCompile, [](auto& call) { return Compile(call); });
  api.Serve<LoadArguments>(kExecutableDeserialize, [](auto& call) { return Load(call); });
  api.Serve<ExecuteArguments>(kLoadedExecute, [](auto& call) { return Execute(call); });
  api.Serve<Get<Handle, OwnedText>>(kExecutableSerialize,
                                    [](auto& call) { call.result.Set(Save(**call.self)); });

  for (const Slot slot : {kExecutableDestroy, kLoadedDestroy})
    api.Serve<On<Handle>>(slot, [](auto& call) { delete call.self; });
  api.Serve<Get<Handle, Handle*>>(kLoadedExecutable,
                                  [](auto& call) { call.result = new Handle(*call.self); });
  api.Serve<Get<Handle, Text>>(kExecutableName,
                               [](auto& call) { call.result.Set((*call.self)->name); });
  // The caller ends the process if one of these three fails. PJRT takes -1 for an unknown size.
  api.Serve<Header>(kLoadedDelete, [](auto&) {});
  api.Serve<Get<Handle, bool>>(kLoadedIsDeleted, [](auto& call) { call.result = false; });
  api.Serve<Get<Handle, int64_t>>(kExecutableCodeBytes, [](auto& call) { call.result = -1; });
  api.Serve<Get<Handle, Text>>(kExecutableFingerprint, [](auto& call) { call.result = {}; });
  api.Serve<Get<Handle, MemoryStats>>(kExecutableMemoryStats, [](auto& call) {
    call.result = StatsOf((*call.self)->executable.layout());
  });

  for (const Slot slot : {kExecutableReplicas, kExecutablePartitions})
    api.Serve<Get<Handle, size_t>>(slot, [](auto& call) { call.result = 1; });
  api.Serve<Get<Handle, OwnedText>>(kLoadedDeviceAssignment, [](auto& call) {
    call.result.Set(std::string(kDeviceAssignment, sizeof(kDeviceAssignment)));
  });
  api.Serve<Get<Handle, List<LogicalId>>>(kLoadedLogicalIds, [](auto& call) {
    static constexpr LogicalId kIds[1];
    call.result.Set(kIds);
  });

  api.Serve<Get<Handle, size_t>>(
      kExecutableOutputCount, [](auto& call) { call.result = (*call.self)->output_types.size(); });
  api.Serve<Get<Handle, List<int>>>(
      kExecutableOutputTypes, [](auto& call) { call.result.Set((*call.self)->output_types); });
  api.Serve<Get<Handle, Ragged<int64_t>>>(kExecutableOutputDimensions, [](auto& call) {
    const Program& program = **call.self;
    call.result = {.count = program.output_ranks.size(),
                   .values = program.output_dimensions.data(),
                   .sizes = program.output_ranks.data()};
  });
  api.Serve<Get<Handle, Ragged<const char*>>>(kExecutableOutputMemoryKinds, [](auto& call) {
    const Program& program = **call.self;
    call.result = {.count = program.memory_kinds.size(),
                   .values = program.memory_kinds.data(),
                   .sizes = program.memory_kind_sizes.data()};
  });
}

}  // namespace hlov::pjrt
