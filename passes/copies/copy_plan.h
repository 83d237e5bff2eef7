// What copy insertion has decided to do to a module, and why. Plain data.
//
// A plan refers to instructions by index, so it holds only until the module is edited.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hlov/core/analysis/in_place.h"
#include "hlov/passes/copies/step_order.h"

namespace hlov::copies {

// True for a copy of an array that keeps its layout, the only kind that this pass adds or removes.
inline bool IsPlainCopy(const Instruction& op) {
  return op.Is(Opcode::kCopy) && op.shape.is_array() && op.shape == op.operand_shape(0);
}

// One leaf of a step's result.
struct StepLeaf {
  StepId step = 0;
  int leaf = 0;

  bool operator==(const StepLeaf&) const = default;
};

// What keeps a value's buffer from being used for something else.
struct Obstacle {
  enum class Kind : uint8_t {
    kConstant,
    kUndonatedParameter,
    // It is live in, and the caller has not donated it.
    kLiveInCaller,
    kLiveOut,
    kAlreadyOverwritten,
    // `other` is written over it too.
    kRivalUpdate,
    // `other.step` reads it, and cannot run before the write.
    kLateReader,
    // It is live where a result that is pinned to its buffer is defined.
    kLiveAtDefinition,
    // The result is pinned to the buffer of `other` instead.
    kPinnedElsewhere,
    // It is live in, and the caller expects the result in a buffer of its own.
    kOwnedByCaller,
  };

  Kind kind;
  StepLeaf other = {};
};

// Without the copy, `writer` would destroy `old_value`.
struct WouldOverwrite {
  StepId writer = 0;
  // None for a conditional or call, where an instruction inside does the writing.
  std::optional<int> written_leaf;
  StepLeaf old_value;
  Obstacle obstacle;
};

// Without the copy, a result would be left in the buffer that `owner` came in.
struct WouldReturnWrongBuffer {
  int result_leaf = 0;
  StepLeaf value;
  StepLeaf owner;
  Obstacle obstacle;
};

// Without the copy, two results would be one buffer.
struct WouldReturnBufferTwice {
  int result_leaf = 0;
  StepLeaf value;
};

using CopyReason = std::variant<WouldOverwrite, WouldReturnWrongBuffer, WouldReturnBufferTwice>;

struct PlannedCopy {
  StepLeaf source;
  CopyReason reason;
};

// `reader` takes `copy` in place of one leaf of one operand.
struct Redirect {
  StepId reader = 0;
  OperandLeaf operand;
  StepId copy = 0;
};

struct ControlEdge {
  StepId before = 0;
  StepId after = 0;
};

struct ComputationPlan {
  Computation* computation = nullptr;
  // In the order in which they were decided. Their steps follow those of the instructions.
  std::vector<PlannedCopy> copies;
  std::vector<Redirect> redirects;
  // By leaf of the root, the copy that is returned there instead.
  std::map<int, StepId> returned_copies;
  std::vector<ControlEdge> control_edges;
  // Copies that were coalesced with their own source, and so move nothing. Each is an instruction
  // of the computation, or one of `copies` that a later decision made needless.
  std::vector<StepId> elided_copies;

  bool empty() const { return copies.empty() && control_edges.empty() && elided_copies.empty(); }
  bool IsPlannedCopy(StepId step) const { return step >= computation->size(); }
  Instruction& instruction(StepId step) const { return *computation->instructions()[step]; }
  const PlannedCopy& copy(StepId step) const { return copies[step - computation->size()]; }
};

struct CopyPlan {
  // Callees before callers. A computation that needs no edit is left out.
  std::vector<ComputationPlan> computations;
};

// `name` for an array, `name{1}` for part of a tuple, `a copy of name` for a planned copy.
std::string NameOf(StepLeaf value, const ComputationPlan& plan);

// For example, "updated would overwrite old, which sum still reads".
std::string Explain(const CopyReason& reason, const ComputationPlan& plan);

}  // namespace hlov::copies
