#include "hlov/oracles/memory/memory_interpreter.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/memory/element_order.h"
#include "hlov/oracles/memory/sharing.h"
#include "hlov/oracles/memory/stamps.h"

namespace hlov {
namespace {

using Stamps = std::vector<Stamp>;

class Machine {
 public:
  Machine(const Module& module, const MemoryMap& map, const MemoryRunOptions& options)
      : module_(module),
        map_(map),
        order_(options.order),
        evaluator_(options.interpreter),
        effects_(module),
        stamps_(map) {
    for (const MemoryMap::Block& block : map.blocks()) bytes_.emplace_back(block.size);
  }

  absl::StatusOr<MemoryRun> Run(absl::Span<const Literal> arguments) {
    for (const Computation* computation : ComputationsRunInMemory(module_)) {
      live_[computation] = LiveInstructions(*computation, effects_);
      for (Instruction* op : computation->instructions()) {
        for (int leaf = 0; leaf < std::ssize(op->literals); ++leaf) {
          constants_[op].push_back(Store({op, leaf}, op->literals[leaf]));
        }
      }
    }
    Stamps parameters;
    for (Instruction* parameter : module_.entry()->parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
        parameters.push_back(Store({parameter, leaf}, arguments[parameters.size()]));
      }
    }
    const Stamps outputs = RunComputation(*module_.entry(), parameters, /*live=*/true);
    Leaves results;
    for (int leaf = 0; leaf < std::ssize(outputs); ++leaf) {
      results.push_back(
          Read("the caller", {module_.entry()->root(), leaf}, outputs[leaf], /*live=*/true));
    }
    if (fault_) return MemoryRun{.fault = fault_};
    HLOV_RETURN_IF_ERROR(evaluator_.status());
    return MemoryRun{.results = std::move(results)};
  }

 private:
  bool running() const { return !fault_ && evaluator_.status().ok(); }
  void Fail(std::optional<std::string> fault) {
    if (fault && running()) fault_ = *std::move(fault);
  }

  Stamp Store(Position position, const Literal& value) {
    const ByteRange range = map_[position];
    if (!range.empty()) value.ToMemory(position.shape(), &bytes_[range.block][range.begin]);
    return stamps_.Store(position);
  }

  Stamp Write(Position position, const Literal& value) {
    Fail(stamps_.FaultOfWriting(position));
    return Store(position, value);
  }

  Literal Read(absl::string_view reader, Position position, Stamp wanted, bool live) {
    const ByteRange range = map_[position];
    if (range.empty()) return Literal(position.shape());
    if (live && running()) Fail(stamps_.FaultOfReading(reader, position, wanted));
    return Literal::FromMemory(position.shape(), &bytes_[range.block][range.begin]);
  }

  Stamps RunComputation(const Computation& computation, absl::Span<const Stamp> arguments,
                        bool live) {
    std::vector<Stamps> values(computation.size());
    for (const Instruction* parameter : computation.parameters()) {
      values[parameter->index].assign(arguments.begin(),
                                      arguments.begin() + parameter->shape.leaf_count());
      arguments.remove_prefix(parameter->shape.leaf_count());
    }
    const std::vector<bool>& matters = live_.at(&computation);
    for (Instruction* op : order_ ? order_(computation) : computation.instructions()) {
      if (!evaluator_.Spend(1) || !running()) return Stamps(computation.root()->shape.leaf_count());
      if (!op->Is(Opcode::kParameter))
        values[op->index] = RunInstruction(*op, values, live && matters[op->index]);
    }
    return std::move(values[computation.root()->index]);
  }

  Stamps RunControl(Instruction& op, const std::vector<Stamps>& values, bool live) {
    if (op.Is(Opcode::kWhile)) {
      Stamps state = values[op.operand(0)->index];
      while (Read(op.name, {op.condition()->root(), 0},
                  RunComputation(*op.condition(), state, live)[0], live)
                     .Int(0) != 0 &&
             running()) {
        state = RunComputation(*op.body(), state, live);
      }
      return state;
    }
    if (op.Is(Opcode::kConditional)) {
      const int64_t branch =
          BranchTaken(op, Read(op.name, {op.operand(0), 0}, values[op.operand(0)->index][0], live));
      return RunComputation(*op.callees[branch], values[op.operand(branch + 1)->index], live);
    }
    Stamps arguments;
    for (const Instruction* operand : op.operands)
      absl::c_copy(values[operand->index], std::back_inserter(arguments));
    return RunComputation(*op.callee(), arguments, live);
  }

  Stamps RunInstruction(Instruction& op, const std::vector<Stamps>& values, bool live) {
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    if (RunsCalleesInMemory(op)) return RunControl(op, values, live);
    Stamps results;
    for (const auto& [source, leaf] : ForwardedLeaves(op))
      results.push_back(values[source->index][leaf]);
    if (std::ssize(results) == op.shape.leaf_count() && !effects_.In(op)) return results;

    Leaves operands;
    for (Instruction* operand : op.operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        operands.push_back(Read(op.name, {operand, leaf}, values[operand->index][leaf],
                                live && !op.Is(Opcode::kAfterAll)));
      }
    }
    if (!running()) return Stamps(op.shape.leaf_count());
    const Leaves computed = evaluator_.Evaluate(op, operands);
    if (live && running()) Fail(FindElementConflict(op, operands, map_, evaluator_));
    for (int leaf = static_cast<int>(results.size()); leaf < op.shape.leaf_count(); ++leaf) {
      results.push_back(Write({&op, leaf}, computed[leaf]));
    }
    return results;
  }

  const Module& module_;
  const MemoryMap& map_;
  InstructionOrder order_;
  Evaluator evaluator_;
  Effects effects_;
  absl::flat_hash_map<const Computation*, std::vector<bool>> live_;
  absl::flat_hash_map<const Instruction*, Stamps> constants_;
  std::vector<std::vector<std::byte>> bytes_;
  StampedMemory stamps_;
  std::optional<std::string> fault_;
};

}  // namespace

InstructionOrder RandomOrders(uint64_t seed) {
  return [random = Random(seed)](const Computation& computation) mutable {
    std::vector<int> waiting(computation.size());
    std::vector<InstructionList> successors(computation.size());
    std::vector<Instruction*> ready;
    for (Instruction* op : computation.instructions()) {
      for (const InstructionList* inputs : {&op->operands, &op->control_predecessors}) {
        for (const Instruction* input : *inputs) successors[input->index].push_back(op);
        waiting[op->index] += static_cast<int>(inputs->size());
      }
      if (waiting[op->index] == 0) ready.push_back(op);
    }
    // Mostly following the newest chain leaves some instructions waiting for a long time.
    const int64_t patience = random.Choose({1, 2, 8});
    std::vector<Instruction*> order;
    while (!ready.empty()) {
      if (random.OneIn(patience)) std::swap(ready[random.Below(std::ssize(ready))], ready.back());
      order.push_back(ready.back());
      ready.pop_back();
      for (Instruction* successor : successors[order.back()->index]) {
        if (--waiting[successor->index] == 0) ready.push_back(successor);
      }
    }
    return order;
  };
}

Module InRandomOrder(const Module& module, uint64_t seed) {
  Module shuffled = module.Clone();
  const InstructionOrder order = RandomOrders(seed);
  for (Computation* computation : shuffled.PostOrder()) computation->Reorder(order(*computation));
  return shuffled;
}

absl::StatusOr<MemoryRun> RunInMemory(const Module& module, absl::Span<const Literal> arguments,
                                      const MemoryRunOptions& options) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_RETURN_IF_ERROR(VerifyArguments(module.entry_layout().parameters, arguments));
  HLOV_RETURN_IF_ERROR(CheckMemoryNeeded(module));
  const MemoryMap map(module, options.plan);
  if (map.fault()) return MemoryRun{.fault = map.fault()->message};
  int64_t total = 0;
  for (const MemoryMap::Block& block : map.blocks()) total += std::min(block.size, kMaxRunBytes);
  if (total > kMaxRunBytes) {
    return OverLimit("the buffers are too large for the memory interpreter");
  }
  return Machine(module, map, options).Run(arguments);
}

}  // namespace hlov
