#include "hlov/core/memory/buffer_assignment.h"

#include "hlov/core/analysis/aliasing.h"
#include "hlov/core/analysis/call_graph.h"
#include "hlov/core/analysis/in_place.h"
#include "hlov/core/analysis/live_ranges.h"
#include "hlov/core/base/limits.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/core/memory/arena.h"

namespace hlov {
namespace {

using Allocation = BufferPlan::Allocation;

// A set of values that share their bytes.
struct Buffer {
  // Covers the ranges of all its values, and starts out empty.
  LiveRange range{.first = std::numeric_limits<int64_t>::max(), .last = -1};
  // Its kind and size. Unless it is a temporary, this goes into the plan as it is.
  Allocation allocation;
  // Where the plan puts it.
  int allocation_index = 0;
  int64_t offset = 0;

  int64_t size() const { return allocation.size; }
  int64_t aligned_size() const { return CeilDiv(size(), kBufferAlignment) * kBufferAlignment; }
  bool is_temporary() const { return allocation.kind == Allocation::Kind::kTemporary; }
};

// Sets the offset of each buffer, and gives the size of the arena.
int64_t PackIntoArena(const std::vector<Buffer*>& buffers) {
  std::vector<Buffer*> by_start = buffers;
  absl::c_stable_sort(
      by_start, [](const Buffer* a, const Buffer* b) { return a->range.first < b->range.first; });
  std::vector<Buffer*> by_end = buffers;
  absl::c_stable_sort(
      by_end, [](const Buffer* a, const Buffer* b) { return a->range.last < b->range.last; });

  Arena arena;
  auto next_to_end = by_end.begin();
  for (Buffer* buffer : by_start) {
    // This stops at `buffer` itself, if not before.
    while ((*next_to_end)->range.last < buffer->range.first) {
      arena.Free((*next_to_end)->offset, (*next_to_end)->aligned_size());
      ++next_to_end;
    }
    buffer->offset = arena.Allocate(buffer->aligned_size());
  }
  return arena.size();
}

class BufferAssigner {
 public:
  explicit BufferAssigner(const Module& module)
      : module_(module),
        dataflow_(module),
        aliasing_(module, dataflow_),
        live_(module, dataflow_),
        buffers_(dataflow_.value_count()) {}

  absl::StatusOr<BufferPlan> Run() {
    DescribeBuffers();
    MarkOutputs();
    for (int64_t time = 0; time < std::ssize(live_.instructions); ++time) {
      ReuseDyingOperands(*live_.instructions[time], time);
    }
    HLOV_RETURN_IF_ERROR(CheckSizes());
    BufferPlan plan;
    plan.allocations = Allocate();
    plan.slices = Slices();
    return plan;
  }

 private:
  // By the value that names a buffer, the operand leaves of one instruction that lie in it.
  using OperandsByBuffer = std::map<ValueId, std::vector<OperandLeaf>>;

  Buffer& BufferOf(ValueId value) { return buffers_[aliasing_.BufferOf(value)]; }
  bool NamesABuffer(ValueId value) { return aliasing_.BufferOf(value) == value; }

  void DescribeBuffers() {
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      Buffer& buffer = BufferOf(value);
      const LiveRange range = live_.values[value];
      buffer.range.first = std::min(buffer.range.first, range.first);
      buffer.range.last = std::max(buffer.range.last, range.last);

      const Position definition = dataflow_.definition(value);
      const Instruction& op = *definition.instruction;
      buffer.allocation.size = definition.shape().byte_size();
      if (op.Is(Opcode::kConstant)) {
        buffer.allocation.kind = Allocation::Kind::kConstant;
      } else if (op.Is(Opcode::kParameter) && op.parent == module_.entry()) {
        buffer.allocation.kind = Allocation::Kind::kParameter;
        buffer.allocation.parameter = op.parameter_number;
        buffer.allocation.parameter_leaf = definition.leaf;
      }
    }
  }

  void MarkOutputs() {
    Instruction* root = module_.entry()->root();
    for (int leaf = 0; leaf < root->shape.leaf_count(); ++leaf) {
      const ValueId value = dataflow_[{root, leaf}];
      if (value == kNoValue) continue;
      Buffer& buffer = BufferOf(value);
      buffer.allocation.live_out = true;
      // A donated parameter stays a parameter.
      if (buffer.is_temporary()) buffer.allocation.kind = Allocation::Kind::kOutput;
    }
  }

  // The temporaries that `op`, which runs at `time`, is the last to use.
  OperandsByBuffer DyingOperands(const Instruction& op, int64_t time) {
    OperandsByBuffer dying;
    for (int operand = 0; operand < op.operand_count(); ++operand) {
      for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf) {
        const ValueId value = dataflow_[{op.operand(operand), leaf}];
        if (value == kNoValue) continue;
        const Buffer& buffer = BufferOf(value);
        if (buffer.range.last == time && buffer.is_temporary()) {
          dying[aliasing_.BufferOf(value)].push_back({operand, leaf});
        }
      }
    }
    // The target of an update holds a result, even if nothing reads that.
    for (const InPlaceUpdate& update : InPlaceUpdates(op)) {
      const ValueId target = dataflow_[update.target.In(op)];
      if (target != kNoValue) dying.erase(aliasing_.BufferOf(target));
    }
    return dying;
  }

  // One of the dying buffers that a leaf of the result can be written over.
  std::optional<ValueId> FindReusable(const Instruction& op, int leaf, const Buffer& result,
                                      const OperandsByBuffer& dying) const {
    for (const auto& [candidate, holders] : dying) {
      if (buffers_[candidate].size() == result.size() && CanWriteOver(op, leaf, holders)) {
        return candidate;
      }
    }
    return std::nullopt;
  }

  void ReuseDyingOperands(Instruction& op, int64_t time) {
    if (OnlyForwards(op) || IsControlFlow(op)) return;
    OperandsByBuffer dying = DyingOperands(op, time);
    if (dying.empty()) return;
    for (int leaf = 0; leaf < op.shape.leaf_count(); ++leaf) {
      if (!dataflow_.Defines({&op, leaf})) continue;
      const ValueId result = dataflow_[{&op, leaf}];
      // A buffer that is live already holds an earlier value, so it has its place.
      if (BufferOf(result).range.first != time) continue;
      const std::optional<ValueId> operand = FindReusable(op, leaf, BufferOf(result), dying);
      if (!operand) continue;

      // It takes the result's kind: a temporary that turns into an output lives in that output.
      Buffer merged = BufferOf(result);
      merged.range.first = buffers_[*operand].range.first;
      aliasing_.Merge(result, *operand);
      BufferOf(result) = merged;
      dying.erase(*operand);
    }
  }

  absl::Status CheckSizes() {
    constexpr int64_t kBytesPerGiB = int64_t{1} << 30;
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      if (NamesABuffer(value) && buffers_[value].size() > kMaxBufferBytes) {
        return OverLimit(Describe(*dataflow_.definition(value).instruction),
                         ": it takes more than ", kMaxBufferBytes / kBytesPerGiB, " GiB");
      }
    }
    return absl::OkStatus();
  }

  // Also tells each buffer where it is. The arena, if one is needed, is the last allocation.
  std::vector<Allocation> Allocate() {
    std::vector<Allocation> allocations;
    std::vector<Buffer*> temporaries;
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      if (!NamesABuffer(value)) continue;
      Buffer& buffer = buffers_[value];
      if (buffer.is_temporary()) {
        temporaries.push_back(&buffer);
      } else {
        buffer.allocation_index = static_cast<int>(allocations.size());
        allocations.push_back(buffer.allocation);
      }
    }
    if (temporaries.empty()) return allocations;

    for (Buffer* buffer : temporaries) {
      buffer->allocation_index = static_cast<int>(allocations.size());
    }
    const int64_t arena_size = PackIntoArena(temporaries);
    allocations.push_back({.kind = Allocation::Kind::kTemporary, .size = arena_size});
    return allocations;
  }

  std::vector<BufferPlan::Slice> Slices() {
    std::vector<BufferPlan::Slice> slices;
    slices.reserve(dataflow_.value_count());
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      const Position definition = dataflow_.definition(value);
      const Buffer& buffer = BufferOf(value);
      slices.push_back({.instruction = definition.instruction->name,
                        .leaf = definition.leaf,
                        .allocation = buffer.allocation_index,
                        .offset = buffer.offset,
                        .size = definition.shape().byte_size()});
    }
    return slices;
  }

  const Module& module_;
  Dataflow dataflow_;
  Aliasing aliasing_;
  LiveRanges live_;
  // By the value that names the buffer.
  std::vector<Buffer> buffers_;
};

}  // namespace

absl::StatusOr<BufferPlan> AssignBuffers(const Module& module) {
  if (!module.is_scheduled) return Invalid("buffers can only be assigned in a scheduled module");
  return BufferAssigner(module).Run();
}

}  // namespace hlov
