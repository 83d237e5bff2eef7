// All that a back end makes, and its form in a file. Plain data.
#pragma once

#include <variant>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/dynamic_sizes.h"
#include "hlov/core/runtime/cuda/program.h"

namespace hlov {

// Where a run keeps its data.
struct ExecutableLayout {
  struct Constant {
    int allocation;
    // In the layout that the code expects.
    Bytes bytes;
  };
  // A leaf of the arguments or results, at the start of an allocation.
  struct Port {
    // False for a token or an empty array.
    bool has_allocation() const { return allocation >= 0; }

    Shape shape;
    int allocation = -1;
  };

  bool IsDonated(const Port& argument) const {
    return argument.has_allocation() && allocations[argument.allocation].live_out;
  }

  std::vector<BufferPlan::Allocation> allocations;
  std::vector<Constant> constants;
  std::vector<Port> arguments;
  std::vector<Port> results;
  // Each runs the code on a thread and in memory of its own.
  int64_t devices = 1;
  // The last ports are the sizes of these dimensions.
  PaddedEntry padded;
};

// The function that runs a CpuProgram. It takes the state of the run and the address of each
// allocation, and gives zero if a routine failed.
inline constexpr const char* kCpuEntry = "hlov_entry";

struct CpuProgram {
  NativeCode code;
  std::vector<RoutineSpec> routines;
};

struct CompiledModule {
  ExecutableLayout layout;
  std::variant<CpuProgram, gpu::Program> program;
};

// Covers the fields of these structs, the values of the enums in them, and the runtime's functions
// that generated code calls.
inline constexpr uint32_t kExecutableVersion = 5;

std::string Serialize(const CompiledModule& compiled);
// Catches damage, but not malice: the file is a program, and can do whatever its reader can.
absl::StatusOr<CompiledModule> Deserialize(absl::string_view bytes);
bool LooksLikeExecutable(absl::string_view bytes);

}  // namespace hlov
