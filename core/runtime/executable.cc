#include "hlov/core/runtime/executable.h"

#include "hlov/core/ir/limits.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/runtime/complex_math.h"

namespace hlov {

struct RunState {
  const std::vector<Routine>& routines;
  RunOptions options;
  absl::Status status;
  uint64_t rng_counter = 0;
};

namespace {

using Kernel = void (*)(void* const* allocations, int64_t begin, int64_t end);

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

// The two operands come in `parts`, and the result replaces the first.
void ComplexOp(int32_t opcode, double* parts) {
  const std::complex<double> result =
      ComplexFunction(static_cast<Opcode>(opcode), {parts[0], parts[1]}, {parts[2], parts[3]});
  parts[0] = result.real();
  parts[1] = result.imag();
}

absl::StatusOr<std::shared_ptr<void>> Allocate(int64_t size) {
  void* block = nullptr;
  if (posix_memalign(&block, kBufferAlignment, size) != 0)
    return OverLimit("cannot allocate ", size, " bytes");
  return std::shared_ptr<void>(block, std::free);
}

}  // namespace

std::vector<std::pair<const char*, void*>> RuntimeSymbols() {
  return {{"hlov_parallel_for", reinterpret_cast<void*>(&ParallelFor)},
          {"hlov_call_routine", reinterpret_cast<void*>(&CallRoutine)},
          {"hlov_advance_rng", reinterpret_cast<void*>(&AdvanceRng)},
          {"hlov_complex_op", reinterpret_cast<void*>(&ComplexOp)}};
}

absl::Status Workspace::SetArguments(absl::Span<const Literal> arguments) {
  std::vector<Shape> shapes;
  for (const auto& port : layout_->arguments) shapes.push_back(port.shape);
  HLOV_RETURN_IF_ERROR(VerifyArguments(shapes, arguments));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [shape, allocation] = layout_->arguments[i];
    if (allocation >= 0)
      arguments[i].ToMemory(shape, static_cast<std::byte*>(addresses_[allocation]));
  }
  return absl::OkStatus();
}

Leaves Workspace::Read(const std::vector<ExecutableLayout::Port>& ports) const {
  Leaves leaves;
  for (const auto& [shape, allocation] : ports) {
    leaves.push_back(allocation < 0 ? Literal(shape)
                                    : Literal::FromMemory(
                                          shape, static_cast<std::byte*>(addresses_[allocation])));
  }
  return leaves;
}

absl::StatusOr<Executable> Executable::Create(ExecutableLayout layout, EntryFunction entry,
                                              std::shared_ptr<void> code) {
  Executable executable;
  executable.constants_.resize(layout.allocations.size());
  for (const auto& [allocation, bytes] : layout.constants) {
    HLOV_ASSIGN_OR_RETURN(executable.constants_[allocation], Allocate(std::ssize(bytes)));
    absl::c_copy(bytes, static_cast<std::byte*>(executable.constants_[allocation].get()));
  }
  for (const RoutineSpec& spec : layout.routines) {
    HLOV_ASSIGN_OR_RETURN(executable.routines_.emplace_back(),
                          std::visit([](const auto& typed) { return MakeRoutine(typed); }, spec));
  }
  executable.layout_ = std::make_shared<ExecutableLayout>(std::move(layout));
  executable.entry_ = entry;
  executable.code_ = std::move(code);
  return executable;
}

absl::StatusOr<Workspace> Executable::NewWorkspace() const {
  Workspace workspace;
  workspace.layout_ = layout_.get();
  workspace.blocks_ = constants_;
  int64_t total = 0;
  for (size_t i = 0; i < constants_.size(); ++i) {
    const int64_t size = layout_->allocations[i].size;
    if ((total += size) > kMaxRunBytes)
      return OverLimit("a run would take more than ", kMaxRunBytes >> 30, " GiB");
    if (!constants_[i]) {
      HLOV_ASSIGN_OR_RETURN(workspace.blocks_[i], Allocate(size));
    }
    workspace.addresses_.push_back(workspace.blocks_[i].get());
  }
  return workspace;
}

absl::Status Executable::Execute(Workspace& workspace, const RunOptions& options) const {
  if (workspace.layout_ != layout_.get())
    return Invalid("the workspace belongs to another executable");
  RunState state{routines_, options, {}};
  entry_(&state, workspace.addresses_.data());
  return state.status;
}

absl::StatusOr<Leaves> Executable::Run(absl::Span<const Literal> arguments,
                                       const RunOptions& options) const {
  HLOV_ASSIGN_OR_RETURN(Workspace workspace, NewWorkspace());
  HLOV_RETURN_IF_ERROR(workspace.SetArguments(arguments));
  HLOV_RETURN_IF_ERROR(Execute(workspace, options));
  return workspace.Results();
}

}  // namespace hlov
