#include "hlov/core/runtime/cuda/step_runner.h"

namespace hlov::gpu {
namespace {

// Larger graphs take long to instantiate, and save no more for each launch.
constexpr int64_t kMaxLaunchesPerGraph = 512;
// A graph of one launch is no faster than that launch.
constexpr int64_t kMinLaunchesPerGraph = 2;
// After this many, the cause is taken to last.
constexpr int kMaxFailedCaptures = 8;
// The count of launches for steps that need the host, or take more than a graph holds.
constexpr int64_t kUnfitForGraph = kMaxLaunchesPerGraph + 1;

int64_t CountLaunches(absl::Span<const Step> steps) {
  int64_t total = 0;
  for (const Step& step : steps) {
    switch (step.kind) {
      case Step::Kind::kLaunch:
      case Step::Kind::kCopy:
      case Step::Kind::kZero:
      case Step::Kind::kLibrary: ++total; break;
      case Step::Kind::kRepeat:
        total += std::min(step.numbers[0], kUnfitForGraph) * CountLaunches(step.sequences[0]);
        break;
      case Step::Kind::kHost:
      case Step::Kind::kRngState:
      case Step::Kind::kWhile:
      case Step::Kind::kBranch: return kUnfitForGraph;
    }
  }
  return std::min(total, kUnfitForGraph);
}

// How many steps, from the first on, fit in one graph.
size_t LongestGraphPrefix(absl::Span<const Step> steps) {
  int64_t launches = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    launches += CountLaunches(steps.subspan(i, 1));
    if (launches > kMaxLaunchesPerGraph) return i;
  }
  return steps.size();
}

}  // namespace

absl::Status StepRunner::RunProgram(const RunOptions& options) {
  options_ = options;
  rng_counter_ = 0;
  absl::Status status = Run(program_.steps);
  // Also after an error, so that no work is left in the stream.
  status.Update(stream_.Wait());
  return status;
}

absl::Status StepRunner::Run(StepSpan steps) {
  while (!steps.empty()) {
    const size_t length = LongestGraphPrefix(steps);
    if (length == 0) {
      HLOV_RETURN_IF_ERROR(RunStep(steps[0]));
      steps.remove_prefix(1);
    } else {
      HLOV_RETURN_IF_ERROR(RunAsGraph(steps.first(length), /*times=*/1));
      steps.remove_prefix(length);
    }
  }
  return absl::OkStatus();
}

absl::Status StepRunner::RunStep(const Step& step) {
  switch (step.kind) {
    case Step::Kind::kLaunch: return Launch(step);
    case Step::Kind::kCopy: return stream_.Copy(step.regions[0], step.regions[1]);
    case Step::Kind::kZero: return stream_.Zero(step.regions[0]);
    case Step::Kind::kLibrary: return CallLibrary(step);
    case Step::Kind::kHost: return CallHost(step);
    case Step::Kind::kRngState: return AdvanceRng(step);
    case Step::Kind::kRepeat: return Repeat(step);
    case Step::Kind::kWhile: return While(step);
    case Step::Kind::kBranch: return Branch(step);
  }
  HLOV_UNREACHABLE();
}

absl::Status StepRunner::RunAsGraph(StepSpan steps, int64_t times) {
  Graph& graph = graphs_[{steps.data(), steps.size(), times}];
  std::vector<DeviceAddress> addresses;
  ListGivenAddresses(steps, addresses);
  if (addresses != graph.addresses) {
    graph.resources.Release();
    graph.instance = nullptr;
    graph.has_run_directly = false;
    graph.addresses = std::move(addresses);
  }
  if (!graph.instance) {
    // The first time may be the only one, and the libraries load their kernels in it.
    if (!graph.has_run_directly || CountLaunches(steps) * times < kMinLaunchesPerGraph) {
      graph.has_run_directly = true;
      return Enqueue(steps, times);
    }
    // Any thread of the process breaks a capture by waiting for the whole device. Nothing has run
    // then, and a fault of the steps themselves will show again.
    if (graph.failed_captures == kMaxFailedCaptures) return Enqueue(steps, times);
    if (const absl::Status captured = Capture(steps, times, graph); !captured.ok()) {
      NoteFallback(absl::StrCat("a graph could not be captured: ", captured.message()));
      ++graph.failed_captures;
      return Enqueue(steps, times);
    }
  }
  return driver_.Check(driver_.replay(graph.instance, stream_.handle));
}

void StepRunner::ListGivenAddresses(StepSpan steps, std::vector<DeviceAddress>& addresses) const {
  for (const Step& step : steps) {
    for (const Region& region : step.regions) {
      if (!region.is_in_arena()) addresses.push_back(stream_.AddressOf(region));
    }
    for (const Steps& sequence : step.sequences) ListGivenAddresses(sequence, addresses);
  }
}

absl::Status StepRunner::CheckNotInterrupted() const {
  if (options_.interrupt && *options_.interrupt)
    return absl::CancelledError("the run was interrupted");
  return absl::OkStatus();
}

absl::Status StepRunner::Enqueue(StepSpan steps, int64_t times) {
  if (steps.empty()) return absl::OkStatus();
  for (int64_t time = 0; time < times; ++time) {
    for (const Step& step : steps) {
      // An inner loop is unrolled, since it must not start a graph within this one.
      if (step.kind == Step::Kind::kRepeat) {
        HLOV_RETURN_IF_ERROR(Enqueue(step.sequences[0], step.numbers[0]));
      } else {
        HLOV_RETURN_IF_ERROR(RunStep(step));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status StepRunner::Capture(StepSpan steps, int64_t times, Graph& graph) {
  HLOV_RETURN_IF_ERROR(driver_.Check(driver_.begin_capture(stream_.handle, kRelaxedCapture)));
  // The capture must be ended, and the graph destroyed, whatever fails.
  absl::Status status = Enqueue(steps, times);
  Handle captured = nullptr;
  status.Update(driver_.Check(driver_.end_capture(stream_.handle, &captured)));
  Handle instance = nullptr;
  if (status.ok()) status = driver_.Check(driver_.instantiate(&instance, captured, /*flags=*/0));
  if (status.ok()) {
    graph.instance = instance;
    graph.resources.Add(driver_.destroy_instance, instance);
  }
  if (captured) status.Update(driver_.Check(driver_.destroy_graph(captured)));
  return status;
}

absl::Status StepRunner::Launch(const Step& step) {
  const Kernel& kernel = program_.kernels[step.index];
  std::array<int64_t, 2> numbers = step.numbers;
  DeviceAddress arena = stream_.arena;
  void* parameters[] = {&arena, &numbers[0], &numbers[1]};
  const LoadedKernel& loaded = kernels_[step.index];
  if (kernel.is_cooperative) {
    numbers[0] = loaded.blocks;
    return driver_.Check(driver_.launch_cooperative(
        loaded.function, loaded.blocks, /*grid_y=*/1, /*grid_z=*/1, kernel.threads,
        /*block_y=*/1, /*block_z=*/1, /*dynamic_shared_bytes=*/0, stream_.handle, parameters));
  }
  return driver_.Check(driver_.launch(loaded.function, loaded.blocks, /*grid_y=*/1,
                                      /*grid_z=*/1, kernel.threads, /*block_y=*/1, /*block_z=*/1,
                                      /*dynamic_shared_bytes=*/0, stream_.handle, parameters,
                                      /*extra=*/nullptr));
}

absl::Status StepRunner::CallLibrary(const Step& step) {
  LibraryCall& call = library_calls_[step.index];
  if (call) {
    std::vector<void*> addresses;
    addresses.reserve(step.regions.size());
    for (const Region& region : step.regions)
      addresses.push_back(reinterpret_cast<void*>(stream_.AddressOf(region)));
    absl::Status status = call(addresses);
    if (!absl::IsUnimplemented(status) || step.sequences.empty()) return status;
    call = nullptr;
  }
  const bool is_dot = std::holds_alternative<MatmulSpec>(program_.routines[step.index]);
  NoteFallback(is_dot ? "cuBLASLt declined a dot" : "cuDNN declined a convolution");
  return Enqueue(step.sequences.at(0), /*times=*/1);
}

void StepRunner::NoteFallback(std::string reason) const {
  if (options_.fallbacks) options_.fallbacks->insert(std::move(reason));
}

absl::Status StepRunner::CallHost(const Step& step) {
  const auto& spec = std::get<HostSpec>(program_.routines[step.index]);
  const size_t operand_count = spec.operands.leaf_count();
  // By address, so that a result which aliases an operand does so on the host too.
  std::map<DeviceAddress, std::vector<std::byte>> host_copies;
  std::vector<void*> addresses(step.regions.size());
  for (size_t i = 0; i < step.regions.size(); ++i) {
    const Region& region = step.regions[i];
    if (region.size == 0) continue;
    const auto [copy, is_new] = host_copies.try_emplace(stream_.AddressOf(region), region.size);
    addresses[i] = copy->second.data();
    if (is_new && i < operand_count) HLOV_RETURN_IF_ERROR(stream_.Download(region, addresses[i]));
  }
  HLOV_ASSIGN_OR_RETURN(const Routine routine, MakeRoutine(spec));
  HLOV_RETURN_IF_ERROR(routine(addresses.data(), options_));
  for (size_t i = operand_count; i < step.regions.size(); ++i) {
    const Region& region = step.regions[i];
    if (region.size > 0) HLOV_RETURN_IF_ERROR(stream_.Upload(region, addresses[i]));
  }
  return absl::OkStatus();
}

absl::Status StepRunner::AdvanceRng(const Step& step) {
  const uint64_t state[] = {options_.rng_seed, rng_counter_};
  rng_counter_ += step.numbers[0];
  return stream_.Upload(step.regions[0], state);
}

absl::Status StepRunner::Repeat(const Step& step) {
  const Steps& body = step.sequences[0];
  const int64_t trips = step.numbers[0];
  const int64_t launches = CountLaunches(body);
  if (launches == 0) return absl::OkStatus();
  if (launches == kUnfitForGraph) {
    for (int64_t trip = 0; trip < trips; ++trip) {
      HLOV_RETURN_IF_ERROR(CheckNotInterrupted());
      HLOV_RETURN_IF_ERROR(Run(body));
    }
    return absl::OkStatus();
  }
  const int64_t trips_per_graph = kMaxLaunchesPerGraph / launches;
  for (int64_t left = trips; left > 0; left -= trips_per_graph) {
    HLOV_RETURN_IF_ERROR(CheckNotInterrupted());
    HLOV_RETURN_IF_ERROR(RunAsGraph(body, std::min(left, trips_per_graph)));
  }
  return absl::OkStatus();
}

absl::Status StepRunner::While(const Step& step) {
  const Steps& condition = step.sequences[0];
  const Steps& body = step.sequences[1];
  while (true) {
    HLOV_RETURN_IF_ERROR(Run(condition));
    uint8_t predicate = 0;
    HLOV_RETURN_IF_ERROR(stream_.Download(step.regions[0], &predicate));
    if (predicate == 0) return absl::OkStatus();
    HLOV_RETURN_IF_ERROR(CheckNotInterrupted());
    HLOV_RETURN_IF_ERROR(Run(body));
  }
}

absl::Status StepRunner::Branch(const Step& step) {
  // Unsigned, so that a negative index picks the last branch, as one past the end does.
  uint32_t selector = 0;
  HLOV_RETURN_IF_ERROR(stream_.Download(step.regions[0], &selector));
  const bool is_pred = step.regions[0].size == 1;
  if (is_pred) return Run(step.sequences[selector != 0 ? 0 : 1]);
  return Run(step.sequences[std::min<size_t>(selector, step.sequences.size() - 1)]);
}

}  // namespace hlov::gpu
