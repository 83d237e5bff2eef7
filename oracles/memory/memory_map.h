// Where each position lies in memory.
//
// The positions that the rules of sharing.h put in one buffer form a group. Without a plan, each
// group gets a block of its own, which leaves only the sharing that no plan could avoid. With one,
// the blocks are its allocations, and unrelated groups may overlap.
#pragma once

#include <optional>
#include <string>

#include "hlov/core/ir/buffer_plan.h"
#include "hlov/oracles/memory/sharing.h"

namespace hlov {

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

// Covers the positions of ComputationsRunInMemory.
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

  // `plan` may be null.
  MemoryMap(const Module& module, const BufferPlan* plan);

  // What is wrong whatever the inputs: a plan that is out of bounds or splits a group, or outputs
  // that share memory. If there is a fault, the ranges mean nothing.
  const std::optional<Fault>& fault() const { return fault_; }
  const std::vector<Block>& blocks() const { return blocks_; }
  ByteRange operator[](Position position) const;

 private:
  class Builder;

  // Positions are numbered from zero.
  int NumberOf(Position position) const {
    return first_numbers_.at(position.instruction) + position.leaf;
  }

  absl::flat_hash_map<const Instruction*, int> first_numbers_;
  // By number: the bytes of the position's group. A group without bytes need not have any.
  std::vector<std::optional<ByteRange>> ranges_;
  std::vector<Block> blocks_;
  std::optional<Fault> fault_;
};

}  // namespace hlov
