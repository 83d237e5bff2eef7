// Runs the steps of a Program on one stream, in their order.
//
// Launches are asynchronous. The host waits only for what it must see: a predicate, the data of an
// effect, and the end. A stretch of steps that needs no host is enqueued step by step the first
// time it is reached, captured as a CUDA graph the second time, and from then on is one call.
//
// For example, a graph holds up to 512 launches, so 1000 trips of a body with two launches are cut
// into 256, 256, 256 and 232 trips. The first 256 are enqueued, the next are captured, and the
// third replay that graph. The 232 get their own graph in the next run.
//
// Kernels read the addresses of arguments and results from a table, so their graphs serve any
// buffers. A copy or a library call has its addresses in the graph, which is dropped if they move.
#pragma once

#include <absl/container/node_hash_map.h>

#include "hlov/core/runtime/cuda/libraries.h"
#include "hlov/core/runtime/cuda/stream.h"

namespace hlov::gpu {

struct LoadedKernel {
  Handle function = nullptr;
  // Of its grid on this device.
  int64_t blocks = 0;
};

// A context must be current when it runs, and when it is destroyed.
class StepRunner {
 public:
  // `library_calls` are by routine.
  StepRunner(const Program& program, absl::Span<const LoadedKernel> kernels,
             std::vector<LibraryCall> library_calls, const Stream& stream)
      : program_(program),
        kernels_(kernels),
        library_calls_(std::move(library_calls)),
        stream_(stream),
        driver_(*stream.driver) {}

  // Returns when the results are complete.
  absl::Status RunProgram(const RunOptions& options);

 private:
  using StepSpan = absl::Span<const Step>;
  // The first step of a stretch, its length, and how often it is repeated.
  using GraphKey = std::tuple<const Step*, size_t, int64_t>;
  struct Graph {
    bool has_run_directly = false;
    int failed_captures = 0;
    Handle instance = nullptr;
    // Those of the caller's buffers that it holds.
    std::vector<DeviceAddress> addresses;
    Resources resources;
  };

  absl::Status Run(StepSpan steps);
  absl::Status RunStep(const Step& step);

  // For steps that need no host.
  absl::Status RunAsGraph(StepSpan steps, int64_t times);
  absl::Status Enqueue(StepSpan steps, int64_t times);
  absl::Status Capture(StepSpan steps, int64_t times, Graph& graph);
  void ListGivenAddresses(StepSpan steps, std::vector<DeviceAddress>& addresses) const;
  absl::Status CheckNotInterrupted() const;
  void NoteFallback(std::string reason) const;

  absl::Status Launch(const Step& step);
  absl::Status CallLibrary(const Step& step);
  absl::Status CallHost(const Step& step);
  absl::Status AdvanceRng(const Step& step);
  absl::Status Repeat(const Step& step);
  absl::Status While(const Step& step);
  absl::Status Branch(const Step& step);

  const Program& program_;
  absl::Span<const LoadedKernel> kernels_;
  std::vector<LibraryCall> library_calls_;
  const Stream& stream_;
  const Driver& driver_;
  absl::node_hash_map<GraphKey, Graph> graphs_;
  // Of the current run.
  RunOptions options_;
  uint64_t rng_counter_ = 0;
};

}  // namespace hlov::gpu
