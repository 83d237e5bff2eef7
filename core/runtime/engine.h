// What Executable needs of a back end at run time.
#pragma once

#include "hlov/core/runtime/compiled_module.h"

namespace hlov {

// The memory of one run at a time.
class Session {
 public:
  using Visitor = absl::FunctionRef<void(std::byte* data)>;

  virtual ~Session() = default;
  // Both pass host memory that stands for the whole allocation.
  virtual absl::Status Write(int allocation, Visitor fill) = 0;
  virtual absl::Status Read(int allocation, Visitor read) = 0;
  // Returns when the results are complete.
  virtual absl::Status Execute(const RunOptions& options) = 0;
};

// Loaded code. It refers to its CompiledModule, and its sessions refer to it.
class Engine {
 public:
  virtual ~Engine() = default;
  // The limit in bytes on a run whose options set none.
  virtual int64_t DefaultMemoryLimit() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Session>> NewSession() const = 0;
  // Runs in the caller's memory on the device, given by allocation and null for constants and
  // temporaries.
  virtual absl::Status RunAt(absl::Span<void* const> addresses,
                             const RunOptions& options) const = 0;
};

absl::StatusOr<std::unique_ptr<Engine>> MakeCpuEngine(const ExecutableLayout& layout,
                                                      const CpuProgram& program);

}  // namespace hlov
