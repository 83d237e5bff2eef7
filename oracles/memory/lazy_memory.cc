#include "hlov/oracles/memory/lazy_memory.h"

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
        parameters.push_back(Store({parameter, leaf}, arrays[parameters.size()]));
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

  Values RunInstruction(Instruction& op, const std::vector<Values>& values, bool live) {
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    Values operands;
    for (const Instruction* operand : op.operands) {
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    }
    if (RunsCalleesInMemory(op)) return RunControl(op, std::move(operands), live);

    LazyArrays operand_arrays;
    for (const Value& operand : operands) operand_arrays.push_back(operand.array);
    const std::vector<Position> forwarded = ForwardedLeaves(op);
    const bool only_forwards = std::ssize(forwarded) == op.shape.leaf_count() && !effects_.In(op);
    const bool reads_operands = !only_forwards && !op.Is(Opcode::kAfterAll);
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
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_RETURN_IF_ERROR(VerifyLayouts(module));
  const MemoryMap map(module, options.plan);
  if (map.fault()) return map.fault()->message;
  return LazyMemoryInterpreter(module, map, options).Run(arguments);
}

}  // namespace hlov
