#pragma once

#include <memory>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/runtime/routines.h"

namespace hlov {

// What a run needs besides the machine code. Plain data.
struct ExecutableLayout {
  struct Constant {
    int allocation;
    // In the layout that the code expects.
    std::vector<std::byte> bytes;
  };
  // A leaf of the arguments or results, at the start of an allocation. One without bytes has none.
  struct Port {
    Shape shape;
    int allocation = -1;
  };

  std::vector<BufferPlan::Allocation> allocations;
  std::vector<Constant> constants;
  std::vector<Port> arguments;
  std::vector<Port> results;
  std::vector<RoutineSpec> routines;
};

struct RunState;
// `allocations` holds the address of each allocation of the plan.
using EntryFunction = int32_t (*)(RunState* state, void* const* allocations);

// The functions that compiled code may call, besides the C library's.
std::vector<std::pair<const char*, void*>> RuntimeSymbols();

// The memory for one run at a time. It must not outlive its executable.
class Workspace {
 public:
  // A run may overwrite the arguments that are donated, so set them before each one.
  absl::Status SetArguments(absl::Span<const Literal> arguments);
  Leaves Arguments() const { return Read(layout_->arguments); }
  Leaves Results() const { return Read(layout_->results); }

 private:
  friend class Executable;
  Leaves Read(const std::vector<ExecutableLayout::Port>& ports) const;

  const ExecutableLayout* layout_ = nullptr;
  std::vector<std::shared_ptr<void>> blocks_;
  std::vector<void*> addresses_;
};

// A compiled module. Several threads may run one at once.
class Executable {
 public:
  // `code` keeps `entry` alive.
  static absl::StatusOr<Executable> Create(ExecutableLayout layout, EntryFunction entry,
                                           std::shared_ptr<void> code);

  const ExecutableLayout& layout() const { return *layout_; }

  // Arguments and results are leaves, as for the interpreter. They are copied in and out.
  absl::StatusOr<Leaves> Run(absl::Span<const Literal> arguments,
                             const RunOptions& options = {}) const;

  // For repeated runs without allocating.
  absl::StatusOr<Workspace> NewWorkspace() const;
  absl::Status Execute(Workspace& workspace, const RunOptions& options = {}) const;

 private:
  std::shared_ptr<const ExecutableLayout> layout_;
  // By allocation; null where it holds no constant.
  std::vector<std::shared_ptr<void>> constants_;
  std::vector<Routine> routines_;
  EntryFunction entry_ = nullptr;
  std::shared_ptr<void> code_;
};

}  // namespace hlov
