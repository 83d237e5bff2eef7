#include "hlov/oracles/memory/memory_interpreter.h"

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/op_views.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/leaves.h"
#include "hlov/oracles/memory/element_order.h"
#include "hlov/oracles/memory/memory_map.h"
#include "hlov/oracles/memory/stamps.h"

namespace hlov {
namespace {

// A value, as the stamp of each of its leaves. Its bytes are in memory.
using Stamps = std::vector<Stamp>;

// Throughout, `live` says that the instruction and all its callers are among LiveInstructions. Dead
// code still writes, but what it reads is not checked.
class MemoryInterpreter {
 public:
  MemoryInterpreter(const Module& module, const MemoryMap& map, const MemoryRunOptions& options)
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
      StoreConstants(*computation);
    }
    const Computation& entry = *module_.entry();
    Stamps parameters;
    for (Instruction* parameter : entry.parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
        parameters.push_back(Store({parameter, leaf}, arguments[parameters.size()]));
      }
    }

    const Stamps outputs = RunComputation(entry, parameters, /*live=*/true);
    Leaves results;
    for (int leaf = 0; leaf < std::ssize(outputs); ++leaf) {
      results.push_back(Read("the caller", {entry.root(), leaf}, outputs[leaf], /*live=*/true));
    }
    if (fault_) return MemoryRun{.fault = fault_};
    HLOV_RETURN_IF_ERROR(evaluator_.status());
    return MemoryRun{.results = std::move(results)};
  }

 private:
  bool running() const { return !fault_ && evaluator_.status().ok(); }
  void StopIfFault(std::optional<std::string> fault) {
    if (running()) fault_ = std::move(fault);
  }

  // Does not ask whether the memory may be written.
  Stamp Store(Position position, const Literal& value) {
    const ByteRange range = map_[position];
    if (!range.empty()) value.ToMemory(position.shape(), &bytes_[range.block][range.begin]);
    return stamps_.Store(position);
  }

  // Constants are in memory before the run starts.
  void StoreConstants(const Computation& computation) {
    for (Instruction* op : computation.instructions()) {
      for (int leaf = 0; leaf < std::ssize(op->literals); ++leaf) {
        constants_[op].push_back(Store({op, leaf}, op->literals[leaf]));
      }
    }
  }

  Literal Read(absl::string_view reader, Position position, Stamp wanted, bool live) {
    const ByteRange range = map_[position];
    if (range.empty()) return Literal(position.shape());
    if (live && running()) StopIfFault(stamps_.FindReadFault(reader, position, wanted));
    return Literal::FromMemory(position.shape(), &bytes_[range.block][range.begin]);
  }

  // Once the run has stopped, the stamps that this gives mean nothing.
  Stamps RunComputation(const Computation& computation, absl::Span<const Stamp> arguments,
                        bool live) {
    std::vector<Stamps> values(computation.size());
    for (const Instruction* parameter : computation.parameters()) {
      const int count = parameter->shape.leaf_count();
      values[parameter->index].assign(arguments.begin(), arguments.begin() + count);
      arguments.remove_prefix(count);
    }
    const std::vector<bool>& is_live = live_.at(&computation);
    const std::vector<Instruction*> order =
        order_ ? order_(computation) : computation.instructions();
    for (Instruction* op : order) {
      evaluator_.Spend(1);
      if (!running()) return Stamps(computation.root()->shape.leaf_count());
      if (op->Is(Opcode::kParameter)) continue;
      values[op->index] = RunInstruction(*op, values, live && is_live[op->index]);
    }
    return std::move(values[computation.root()->index]);
  }

  Stamps RunWhile(const Instruction& loop, Stamps state, bool live) {
    const Position predicate{loop.condition()->root(), 0};
    while (true) {
      const Stamp stamp = RunComputation(*loop.condition(), state, live)[0];
      const bool goes_on = Read(loop.name, predicate, stamp, live).Int(0) != 0;
      if (!goes_on || !running()) return state;
      state = RunComputation(*loop.body(), state, live);
    }
  }

  Stamps RunControl(const Instruction& op, const std::vector<Stamps>& values, bool live) {
    const auto operand = [&](int64_t i) -> const Stamps& { return values[op.operand(i)->index]; };
    if (op.Is(Opcode::kWhile)) return RunWhile(op, operand(0), live);
    if (op.Is(Opcode::kConditional)) {
      const Literal selector = Read(op.name, {op.operand(0), 0}, operand(0)[0], live);
      const int64_t branch = BranchTaken(op, selector);
      return RunComputation(*op.callees[branch], operand(branch + 1), live);
    }
    Stamps arguments;
    for (int i = 0; i < op.operand_count(); ++i) {
      absl::c_copy(operand(i), std::back_inserter(arguments));
    }
    return RunComputation(*op.callee(), arguments, live);
  }

  Leaves ReadOperands(const Instruction& op, const std::vector<Stamps>& values, bool live) {
    // An after-all only waits for its operands.
    const bool needs_values = live && !op.Is(Opcode::kAfterAll);
    Leaves operands;
    for (Instruction* operand : op.operands) {
      const Stamps& stamps = values[operand->index];
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        operands.push_back(Read(op.name, {operand, leaf}, stamps[leaf], needs_values));
      }
    }
    return operands;
  }

  Stamps RunStart(Instruction& start, const std::vector<Stamps>& values, bool live) {
    const Stamp first = stamps_.next_stamp();
    Stamps from_callee;
    Leaves computed = ZeroLeaves(start.shape);
    if (RunsCalleesInMemory(start)) {
      from_callee = RunControl(start, values, live);
    } else {
      const Leaves operands = ReadOperands(start, values, live);
      computed = evaluator_.Evaluate(start, operands);
      if (running()) StopIfFault(FindElementConflict(start, operands, map_, evaluator_));
    }
    const InFlight parts(start);
    Stamps results;
    for (int leaf = 0; leaf < start.shape.leaf_count(); ++leaf) {
      if (const std::optional<Position> operand = CarriedOperand(start, leaf)) {
        results.push_back(values[operand->instruction->index][operand->leaf]);
      } else if (RunsCalleesInMemory(start) && parts.is_result(leaf)) {
        results.push_back(from_callee[leaf - parts.first_result_leaf]);
      } else {
        StopIfFault(stamps_.FindWriteFault({&start, leaf}));
        results.push_back(Store({&start, leaf}, computed[leaf]));
      }
    }
    stamps_.Hold(start, first);
    return results;
  }

  Stamps RunInstruction(Instruction& op, const std::vector<Stamps>& values, bool live) {
    if (IsStart(op)) return RunStart(op, values, live);
    if (IsDone(op)) stamps_.Release(op);
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    if (RunsCalleesInMemory(op)) return RunControl(op, values, live);

    Stamps results;
    for (const Position& source : ForwardedLeaves(op)) {
      results.push_back(values[source.instruction->index][source.leaf]);
    }
    const auto forwarded_count = static_cast<int>(results.size());
    if (TouchesNoBytes(op, effects_)) return results;

    const Leaves operands = ReadOperands(op, values, live);
    if (!running()) return Stamps(op.shape.leaf_count());
    const Leaves computed = evaluator_.Evaluate(op, operands);
    if (live && running()) StopIfFault(FindElementConflict(op, operands, map_, evaluator_));
    for (int leaf = forwarded_count; leaf < op.shape.leaf_count(); ++leaf) {
      StopIfFault(stamps_.FindWriteFault({&op, leaf}));
      results.push_back(Store({&op, leaf}, computed[leaf]));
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
  // By block.
  std::vector<std::vector<std::byte>> bytes_;
  StampedMemory stamps_;
  std::optional<std::string> fault_;
};

}  // namespace

absl::StatusOr<MemoryRun> RunInMemory(const Module& module, absl::Span<const Literal> arguments,
                                      const MemoryRunOptions& options) {
  HLOV_RETURN_IF_ERROR(VerifyRunnableInBuffers(module));
  HLOV_RETURN_IF_ERROR(CheckSharingIsKnown(module));
  HLOV_RETURN_IF_ERROR(CheckMemoryNeeded(module));
  const MemoryMap map(module, options.plan);
  if (map.fault()) return MemoryRun{.fault = map.fault()->message};
  int64_t total = 0;
  for (const MemoryMap::Block& block : map.blocks()) total += std::min(block.size, kMaxRunBytes);
  if (total > kMaxRunBytes / RunCount(module)) {
    return OverLimit("the buffers are too large for the memory interpreter");
  }

  std::vector<MemoryRun> runs(RunCount(module));
  const auto run = [&](int64_t device, const InterpreterOptions& interpreter, LeafSpan own) {
    // Each device has a copy of `order`, so they all take the same one.
    MemoryRunOptions own_options = options;
    own_options.interpreter = interpreter;
    HLOV_ASSIGN_OR_RETURN(runs[device], MemoryInterpreter(module, map, own_options).Run(own));
    return absl::OkStatus();
  };
  const absl::Status status = ForEachDevice(module, arguments, options.interpreter, run);
  // A device that stops at a fault leaves the others waiting.
  std::vector<Leaves> rows;
  for (MemoryRun& each : runs) {
    if (each.fault) return each;
    rows.push_back(std::move(each.results));
  }
  HLOV_RETURN_IF_ERROR(status);
  return MemoryRun{.results = rows.size() == 1 ? std::move(rows[0]) : StackRows(rows)};
}

}  // namespace hlov
