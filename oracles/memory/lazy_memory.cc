#include "hlov/oracles/memory/lazy_memory.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/oracles/memory/iteration_sampler.h"
#include "hlov/oracles/memory/stamps.h"

namespace hlov {
namespace {

// `live` is as in memory_interpreter.cc: what dead code reads is not checked.
class LazyMemoryInterpreter {
 public:
  LazyMemoryInterpreter(const Module& module, const MemoryMap& map,
                        const LazyMemoryOptions& options)
      : module_(module),
        map_(map),
        options_(options),
        heap_(Arithmetic{}, options.max_steps),
        evaluator_(module, heap_),
        effects_(module),
        stamps_(map) {}

  absl::StatusOr<std::optional<std::string>> Run(const Arguments& arguments) {
    for (const Computation* computation : ComputationsRunInMemory(module_)) {
      live_[computation] = LiveInstructions(*computation, effects_);
      StoreConstants(*computation);
    }
    const Computation& entry = *module_.entry();
    const LazyArrays arrays = arguments.AsLazyArrays(heap_);
    Values parameters;
    for (Instruction* parameter : entry.parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf) {
        const Position position{parameter, leaf};
        parameters.push_back(
            Store(position, FirstRow(arrays[parameters.size()], position.shape())));
      }
    }

    const Values outputs = RunComputation(entry, parameters, /*live=*/true);
    for (int leaf = 0; leaf < std::ssize(outputs); ++leaf) {
      StopIfFault(stamps_.FindReadFault("the caller", {entry.root(), leaf}, outputs[leaf].stamp));
    }
    if (fault_) return fault_;
    HLOV_RETURN_IF_ERROR(heap_.status());
    return std::nullopt;
  }

 private:
  struct Value {
    Stamp stamp;
    LazyArray* array;
  };
  // By leaf. Empty once the run has stopped.
  using Values = std::vector<Value>;

  bool running() const { return !fault_ && !heap_.stopped(); }
  void StopIfFault(std::optional<std::string> fault) {
    if (running()) fault_ = std::move(fault);
  }

  // Of several devices, this is the first.
  LazyArray* FirstRow(LazyArray* argument, const Shape& row) {
    if (argument->shape().rank() == row.rank()) return argument;
    return heap_.FromFunction(row, [this, argument](int64_t offset) {
      return heap_.Read(*argument, RowMajorIndex(offset, argument->shape().dimensions()));
    });
  }

  Value Store(Position position, LazyArray* array) {
    return {.stamp = stamps_.Store(position), .array = array};
  }

  void StoreConstants(const Computation& computation) {
    for (Instruction* op : computation.instructions()) {
      if (!op->Is(Opcode::kConstant)) continue;
      const LazyArrays arrays = evaluator_.Evaluate(*op, /*operands=*/{});
      for (int leaf = 0; leaf < std::ssize(arrays); ++leaf) {
        constants_[op].push_back(Store({op, leaf}, arrays[leaf]));
      }
    }
  }

  // Reads the scalar that decides a loop or a conditional.
  Literal ReadDecision(const Instruction& op, Position position, const Value& value, bool live) {
    if (live) StopIfFault(stamps_.FindReadFault(op.name, position, value.stamp));
    const LazyElement element = heap_.Read(*value.array, {});
    if (element.is_open() && evaluator_.unknown_op() != nullptr) {
      heap_.Fail(CannotCompute(*evaluator_.unknown_op()));
    }
    return ScalarOf(position.shape().type(), element);
  }

  Values RunWhile(const Instruction& loop, Values state, bool live) {
    const Position predicate{loop.condition()->root(), 0};
    while (running()) {
      const Values condition = RunComputation(*loop.condition(), state, live);
      if (!running()) break;
      const bool goes_on = ReadDecision(loop, predicate, condition[0], live).Int(0) != 0;
      if (!goes_on) break;
      state = RunComputation(*loop.body(), state, live);
    }
    return state;
  }

  Values RunControl(const Instruction& op, Values operands, bool live) {
    if (op.Is(Opcode::kWhile)) return RunWhile(op, std::move(operands), live);
    if (op.Is(Opcode::kConditional)) {
      const Literal selector = ReadDecision(op, {op.operand(0), 0}, operands[0], live);
      const int64_t branch = BranchTaken(op, selector);
      const auto arguments =
          absl::MakeConstSpan(operands).subspan(FirstLeafOfBranchArgument(op, branch));
      return RunComputation(*op.callees[branch], arguments, live);
    }
    return RunComputation(*op.callee(), operands, live);
  }

  void CheckReads(Instruction& op, const std::vector<Values>& values, const LazyArrays& operands) {
    for (Instruction* operand : op.operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        const Stamp wanted = values[operand->index][leaf].stamp;
        StopIfFault(stamps_.FindReadFault(op.name, {operand, leaf}, wanted));
      }
    }
    if (!running()) return;
    StopIfFault(
        SampleForElementConflict(op, operands, options_.iteration, map_, heap_, evaluator_));
  }

  Values RunStart(Instruction& start, const std::vector<Values>& values, const Values& operands,
                  bool live) {
    const Stamp first = stamps_.next_stamp();
    Values from_callee;
    if (RunsCalleesInMemory(start)) {
      from_callee = RunControl(start, operands, live);
    } else if (live) {
      CheckReads(start, values, ArraysOf(operands));
    }
    if (!running()) return {};
    const InFlight parts(start);
    const LazyArrays arrays = RunsCalleesInMemory(start)
                                  ? evaluator_.Zeros(start.shape)
                                  : evaluator_.Evaluate(start, ArraysOf(operands));
    Values results;
    for (int leaf = 0; leaf < start.shape.leaf_count(); ++leaf) {
      if (parts.is_operand(leaf)) {
        results.push_back(operands[leaf - parts.first_operand_leaf]);
      } else if (RunsCalleesInMemory(start) && parts.is_result(leaf)) {
        results.push_back(from_callee[leaf - parts.first_result_leaf]);
      } else {
        StopIfFault(stamps_.FindWriteFault({&start, leaf}));
        results.push_back(Store({&start, leaf}, arrays[leaf]));
      }
    }
    stamps_.Hold(start, first);
    return results;
  }

  static LazyArrays ArraysOf(const Values& values) {
    LazyArrays arrays;
    for (const Value& value : values) arrays.push_back(value.array);
    return arrays;
  }

  Values RunInstruction(Instruction& op, const std::vector<Values>& values, bool live) {
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    Values operands;
    for (const Instruction* operand : op.operands) {
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    }
    if (IsStart(op)) return RunStart(op, values, operands, live);
    if (IsDone(op)) stamps_.Release(op);
    if (RunsCalleesInMemory(op)) return RunControl(op, std::move(operands), live);

    const LazyArrays operand_arrays = ArraysOf(operands);
    const std::vector<Position> forwarded = ForwardedLeaves(op);
    const bool reads_operands = !TouchesNoBytes(op, effects_) && !op.Is(Opcode::kAfterAll);
    if (live && reads_operands) CheckReads(op, values, operand_arrays);

    const LazyArrays arrays = evaluator_.Evaluate(op, operand_arrays);
    Values results;
    for (int leaf = 0; leaf < std::ssize(arrays); ++leaf) {
      if (leaf < std::ssize(forwarded)) {
        const Position source = forwarded[leaf];
        const Stamp stamp = values[source.instruction->index][source.leaf].stamp;
        results.push_back({.stamp = stamp, .array = arrays[leaf]});
      } else {
        StopIfFault(stamps_.FindWriteFault({&op, leaf}));
        results.push_back(Store({&op, leaf}, arrays[leaf]));
      }
    }
    return results;
  }

  Values RunComputation(const Computation& computation, absl::Span<const Value> arguments,
                        bool live) {
    if (!running()) return {};
    std::vector<Values> values(computation.size());
    for (const Instruction* parameter : computation.parameters()) {
      const int count = parameter->shape.leaf_count();
      values[parameter->index].assign(arguments.begin(), arguments.begin() + count);
      arguments.remove_prefix(count);
    }
    const std::vector<bool>& is_live = live_.at(&computation);
    for (Instruction* op : options_.order(computation)) {
      if (!op->Is(Opcode::kParameter)) {
        values[op->index] = RunInstruction(*op, values, live && is_live[op->index]);
      }
      heap_.Spend(1);
      if (!running()) return {};
    }
    return std::move(values[computation.root()->index]);
  }

  const Module& module_;
  const MemoryMap& map_;
  const LazyMemoryOptions& options_;
  LazyHeap heap_;
  LazyEvaluator evaluator_;
  Effects effects_;
  StampedMemory stamps_;
  absl::flat_hash_map<const Computation*, std::vector<bool>> live_;
  absl::flat_hash_map<const Instruction*, Values> constants_;
  std::optional<std::string> fault_;
};

}  // namespace

absl::StatusOr<std::optional<std::string>> FindMemoryFaultLazily(const Module& module,
                                                                 const Arguments& arguments,
                                                                 const LazyMemoryOptions& options) {
  HLOV_RETURN_IF_ERROR(CheckSharingIsKnown(module));
  HLOV_RETURN_IF_ERROR(VerifyLayouts(module));
  const MemoryMap map(module, options.plan);
  if (map.fault()) return map.fault()->message;
  return LazyMemoryInterpreter(module, map, options).Run(arguments);
}

}  // namespace hlov
