// The in-place contract, as the checkers read it: which positions share memory, and where.
// The compiler has its own reading in core/analysis, and the two share no code.
#pragma once

#include <optional>
#include <string>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/core/ir/module.h"

namespace hlov {

// For an instruction that only forwards buffers, the operand leaf that each of its leaves is.
// The list is shorter than the result, or empty, where the instruction defines values of its own.
std::vector<Position> ForwardedLeaves(const Instruction& op);

// A leaf of the result that must be written over a leaf of an operand.
struct Overwrite {
  int leaf;
  int operand;
  Position target;
  // The dynamic-update-slice or scatter that does it, which in a fusion is an inner instruction.
  // Null if the sharing is only declared.
  const Instruction* update = nullptr;
  // The update is in a fusion inside the fusion, whose iterations hlov does not follow.
  bool is_nested = false;
};
std::vector<Overwrite> Overwrites(const Instruction& op);

// Follows a leaf back through tuples, get-tuple-elements and bitcasts.
Position Origin(Position position);

// True for while, conditional and call, whose callees run in memory instruction by instruction.
bool RunsCalleesInMemory(const Instruction& op);
// The entry and what it reaches through those, callers first.
std::vector<const Computation*> ComputationsRunInMemory(const Module& module);
// By index: the instructions whose values reach the root, an effect or a loop, which must end.
// Others' reads do not count.
std::vector<bool> LiveInstructions(const Computation& computation, const Effects& effects);

struct ByteRange {
  int block = 0;
  int64_t begin = 0;
  int64_t end = 0;

  bool empty() const { return begin == end; }
  bool Overlaps(const ByteRange& other) const {
    return block == other.block && std::max(begin, other.begin) < std::min(end, other.end);
  }
  std::string ToString() const;
  bool operator==(const ByteRange&) const = default;
};

// The bytes of every position in the sequenced computations.
class MemoryMap {
 public:
  struct Block {
    int64_t size = 0;
    // Set if the block is read-only: what it holds, such as `the parameter x`.
    std::optional<std::string> read_only;
  };
  struct Fault {
    std::string message;
    // The plan leaves a value out.
    bool is_missing_slice = false;
  };

  // Without a plan, each group of positions that must share gets a block of its own.
  MemoryMap(const Module& module, const BufferPlan* plan);

  // What is wrong whatever the inputs: a plan that is out of bounds or splits a group, or outputs
  // that share memory. If there is a fault, the ranges mean nothing.
  const std::optional<Fault>& fault() const { return fault_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  ByteRange operator[](Position position) const;

 private:
  int Number(Position position) const {
    return first_number_.at(position.instruction) + position.leaf;
  }
  int Group(int number);
  void Join(Position a, Position b);
  void JoinWhatMustShare(Instruction& op);
  void PlaceInOwnBlocks();
  void PlaceByPlan(const BufferPlan& plan);
  void CheckAllocations(const Module& module, const BufferPlan& plan);
  void CheckEntry(const Module& module, const BufferPlan* plan);
  void Fail(std::string fault);

  absl::flat_hash_map<const Instruction*, int> first_number_;
  std::vector<Position> positions_;
  std::vector<int> parents_;
  // By position number.
  std::vector<std::optional<ByteRange>> starts_;
  std::vector<Block> blocks_;
  std::optional<Fault> fault_;
};

}  // namespace hlov
