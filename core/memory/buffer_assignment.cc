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

struct Buffer {
  LiveRange range{std::numeric_limits<int64_t>::max(), -1};
  Allocation home;
  int allocation = 0;
  int64_t offset = 0;
};

class Assigner {
 public:
  explicit Assigner(const Module& module)
      : module_(module),
        dataflow_(module),
        aliasing_(module, dataflow_),
        live_(module, dataflow_),
        buffers_(dataflow_.value_count()) {}

  absl::StatusOr<BufferPlan> Run() {
    DescribeBuffers();
    for (int64_t time = 0; time < std::ssize(live_.instructions); ++time)
      ReuseOperands(*live_.instructions[time], time);
    BufferPlan plan;
    std::vector<Buffer*> temporaries;
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      if (aliasing_.BufferOf(value) != value) continue;
      Buffer& buffer = buffers_[value];
      if (buffer.home.size > kMaxBufferBytes) {
        return OverLimit(Describe(*dataflow_.definition(value).instruction),
                         ": it takes more than ", kMaxBufferBytes >> 30, " GiB");
      }
      if (buffer.home.kind == Allocation::Kind::kTemporary) {
        temporaries.push_back(&buffer);
      } else {
        buffer.allocation = static_cast<int>(plan.allocations.size());
        plan.allocations.push_back(buffer.home);
      }
    }
    if (!temporaries.empty()) Pack(temporaries, plan);
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      const Position position = dataflow_.definition(value);
      const Buffer& buffer = BufferOf(value);
      plan.slices.push_back({position.instruction->name, position.leaf, buffer.allocation,
                             buffer.offset, position.shape().byte_size()});
    }
    return plan;
  }

 private:
  Buffer& BufferOf(ValueId value) { return buffers_[aliasing_.BufferOf(value)]; }

  void DescribeBuffers() {
    for (ValueId value = 0; value < dataflow_.value_count(); ++value) {
      Buffer& buffer = BufferOf(value);
      const auto [op, leaf] = dataflow_.definition(value);
      buffer.range = {std::min(buffer.range.first, live_.values[value].first),
                      std::max(buffer.range.last, live_.values[value].last)};
      buffer.home.size = op->shape.leaf(leaf).byte_size();
      if (op->Is(Opcode::kConstant)) buffer.home.kind = Allocation::Kind::kConstant;
      if (op->Is(Opcode::kParameter) && op->parent == module_.entry()) {
        buffer.home = {Allocation::Kind::kParameter, buffer.home.size, op->parameter_number, leaf};
      }
    }
    Instruction* root = module_.entry()->root();
    for (int leaf = 0; leaf < root->shape.leaf_count(); ++leaf) {
      if (dataflow_[{root, leaf}] == kNoValue) continue;
      Allocation& home = BufferOf(dataflow_[{root, leaf}]).home;
      home.live_out = true;
      if (home.kind == Allocation::Kind::kTemporary) home.kind = Allocation::Kind::kOutput;
    }
  }

  // The operand leaves of `op`, grouped by their buffers, for the temporaries that die at `time`.
  std::map<ValueId, std::vector<OperandLeaf>> DyingOperands(const Instruction& op, int64_t time) {
    std::map<ValueId, std::vector<OperandLeaf>> dying;
    for (int operand = 0; operand < op.operand_count(); ++operand) {
      for (int leaf = 0; leaf < op.operand_shape(operand).leaf_count(); ++leaf) {
        const ValueId value = dataflow_[{op.operand(operand), leaf}];
        if (value != kNoValue && BufferOf(value).range.last == time &&
            BufferOf(value).home.kind == Allocation::Kind::kTemporary) {
          dying[aliasing_.BufferOf(value)].push_back({operand, leaf});
        }
      }
    }
    // A target is in use as a result, even as one that nothing reads.
    for (const InPlaceUpdate& update : InPlaceUpdates(op)) {
      if (const ValueId target = dataflow_[update.target.In(op)]; target != kNoValue)
        dying.erase(aliasing_.BufferOf(target));
    }
    return dying;
  }

  void ReuseOperands(Instruction& op, int64_t time) {
    if (OnlyForwards(op) || IsControlFlow(op)) return;
    auto dying = DyingOperands(op, time);
    for (int leaf = 0; leaf < op.shape.leaf_count() && !dying.empty(); ++leaf) {
      const ValueId result = dataflow_[{&op, leaf}];
      if (!dataflow_.Defines({&op, leaf}) || BufferOf(result).range.first != time) continue;
      const auto donor = absl::c_find_if(dying, [&](const auto& each) {
        return buffers_[each.first].home.size == BufferOf(result).home.size &&
               CanWriteOver(op, leaf, each.second);
      });
      if (donor == dying.end()) continue;
      Buffer merged = BufferOf(result);
      merged.range.first = buffers_[donor->first].range.first;
      aliasing_.Merge(result, donor->first);
      BufferOf(result) = merged;
      dying.erase(donor);
    }
  }

  static void Pack(std::vector<Buffer*> temporaries, BufferPlan& plan) {
    const auto padded = [](const Buffer* buffer) {
      return CeilDiv(buffer->home.size, kBufferAlignment) * kBufferAlignment;
    };
    std::vector<Buffer*> by_end = temporaries;
    absl::c_stable_sort(temporaries, [](const Buffer* a, const Buffer* b) {
      return a->range.first < b->range.first;
    });
    absl::c_stable_sort(
        by_end, [](const Buffer* a, const Buffer* b) { return a->range.last < b->range.last; });
    Arena arena;
    auto next_to_end = by_end.begin();
    for (Buffer* buffer : temporaries) {
      for (; (*next_to_end)->range.last < buffer->range.first; ++next_to_end) {
        arena.Free((*next_to_end)->offset, padded(*next_to_end));
      }
      buffer->allocation = static_cast<int>(plan.allocations.size());
      buffer->offset = arena.Allocate(padded(buffer));
    }
    plan.allocations.push_back({Allocation::Kind::kTemporary, arena.size()});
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
  return Assigner(module).Run();
}

}  // namespace hlov
