enum class XlaPlatform : uint8_t { kCpu, kGpu };

// Real XLA, in a child process that lives on from one module to the next.
#pragma once

#include <absl/status/statusor.h>
#include <nlohmann/json_fwd.hpp>

#include <filesystem>

#include "hlov/core/base/child_process.h"
#include "hlov/core/ir/literal.h"

namespace hlov {

// The Python is the one that HLOV_XLA_PYTHON or HLOV_XLA_GPU_PYTHON names, or else `python3`. On
// the CPU, all its modules must be for one number of devices. For a GPU it only compiles.
//
// Errors: FailedPrecondition if there is no jaxlib, InvalidArgument if XLA refuses, and Aborted if
// its process dies, after which the next request starts another.
class XlaRunner {
 public:
  struct Outcome {
    Leaves results;
    // The arguments after the run. One that was donated is gone.
    std::vector<std::optional<Literal>> arguments;
  };

  explicit XlaRunner(XlaPlatform platform = XlaPlatform::kCpu) : platform_(platform) {}

  // Compile does this too.
  absl::Status Start();
  // Such as `jaxlib 0.10.2`, once it has started.
  const std::string& version() const { return version_; }

  // Flags are `name=value`. For the CPU the module goes through StableHLO, and so loses its
  // layouts.
  absl::Status Compile(const std::string& text, const std::vector<std::string>& flags,
                       const std::filesystem::path& dump_to);
  // Runs what was compiled last.
  absl::StatusOr<Outcome> Run(const Leaves& arguments);

 private:
  absl::StatusOr<nlohmann::json> Answer();

  XlaPlatform platform_;
  ChildProcess child_;
  std::string version_;
};

// The name of the type in NumPy, once jax has added its own.
std::string NumpyType(ElementType type);

// The Python source of `compile_hlo`, for a reproducer to start with.
std::string XlaDriverSource(XlaPlatform platform);

}  // namespace hlov
