#include "hlov/oracles/memory/lazy_memory.h"

#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"
#include "hlov/oracles/memory/element_order.h"
#include "hlov/oracles/memory/stamps.h"

namespace hlov {
namespace {

constexpr int kRandomIterations = 6;

// Traces some iterations of one instruction whose result overlaps an operand.
class IterationTracer {
 public:
  IterationTracer(Instruction& op, const LazyArrays& operands, const MemoryMap& map, LazyHeap& heap,
                  LazyEvaluator& evaluator)
      : op_(op), operands_(operands), map_(map), heap_(heap), evaluator_(evaluator) {
    const auto makes_index = [](const Instruction* inner) {
      const auto is_float = [](const Instruction* each) {
        return !each->shape.is_array() || IsInexact(each->shape.type());
      };
      return inner->shape.leaf_count() != 1 ||
             (!is_float(inner) && absl::c_any_of(inner->operands, is_float));
    };
    floats_steer_ =
        op.Is(Opcode::kFusion) && absl::c_any_of(op.callee()->instructions(), makes_index);
  }

  std::optional<std::string> FindConflict(const IntList& suggested) {
    const std::vector<std::pair<int, Position>> overlaps = OverlappingOperands(op_, map_);
    if (overlaps.empty()) return std::nullopt;
    if (!IteratesOverElements(op_)) {
      return absl::StrCat(op_.name, " writes its result over its operand ",
                          overlaps[0].second.ToString());
    }
    for (int leaf = 0; leaf < op_.shape.leaf_count(); ++leaf) spaces_.push_back(SpaceOf(leaf));
    for (const Space& reader : spaces_) {
      for (const IntList& index : Sample(reader.sizes, suggested)) {
        for (const auto& [position, offset] : Reads(reader, index)) {
          for (const auto& [leaf, overlapping] : overlaps) {
            const std::optional<IntList> writer =
                overlapping == position ? WriterOf(spaces_[leaf], position, offset) : std::nullopt;
            if (!writer || (*writer == index && spaces_[leaf].sizes == reader.sizes)) continue;
            return absl::StrCat("in ", op_.name, ", iteration ", AttributeText(*writer),
                                " overwrites the element of ", position.ToString(),
                                " that iteration ", AttributeText(index), " reads");
          }
        }
      }
    }
    return std::nullopt;
  }

 private:
  // The iterations that make one leaf of the result.
  struct Space {
    int leaf;
    // The dynamic-update-slice whose update they run over, if any, and where that starts.
    const Instruction* update = nullptr;
    IntList sizes;
    IntList starts;
  };

  // The value of one operand of the instruction itself, or of one that is fused in it.
  LazyArray* OperandOf(const Instruction& user, int operand, const LazyArrays& operands) {
    if (&user == &op_) return operands[operand];
    return evaluator_.RunAll(*op_.callee(), operands)[user.operand(operand)->index][0];
  }

  Space SpaceOf(int leaf) {
    Space space{.leaf = leaf, .sizes = op_.shape.leaf(leaf).dimensions()};
    space.starts.assign(space.sizes.size(), 0);
    for (const Overwrite& overwrite : Overwrites(op_)) {
      if (overwrite.leaf != leaf || !overwrite.update) continue;
      const Instruction& update = *overwrite.update;
      if (update.Is(Opcode::kScatter)) {
        heap_.Fail(
            Unsupported("the iterations of ", Describe(update), " are not traced at this size"));
        break;
      }
      space.update = &update;
      space.sizes = update.operand_shape(1).dimensions();
      space.starts = ClampedStarts(update, [&](int operand, IntSpan index) {
        LazyArray& start = *OperandOf(update, operand, operands_);
        return IndexValue(start.shape().type(), heap_.Read(start, index).integer);
      });
    }
    return space;
  }

  static std::vector<IntList> Sample(const IntList& sizes, const IntList& suggested) {
    const int64_t count = Product(sizes);
    if (count == 0) return {};
    std::vector<IntList> indices = {RowMajorIndex(0, sizes), RowMajorIndex(count - 1, sizes)};
    if (absl::c_equal(suggested, sizes, std::less())) indices.insert(indices.begin(), suggested);
    for (int i = 0; i < kRandomIterations; ++i)
      indices.push_back(RowMajorIndex(static_cast<int64_t>(Mix(i) % count), sizes));
    return indices;
  }

  // The operands' elements that one iteration reads, by their row-major offsets.
  std::vector<std::pair<Position, int64_t>> Reads(const Space& space, const IntList& index) {
    const auto reads = std::make_shared<std::vector<std::pair<Position, int64_t>>>();
    LazyArrays watched;
    for (Instruction* operand : op_.operands) {
      for (Position position{operand, 0}; position.leaf < operand->shape.leaf_count();
           ++position.leaf) {
        LazyArray* array = operands_[watched.size()];
        // Computing a float could take long, and in most instructions none decides what is read.
        const bool steers = !IsInexact(array->shape().type()) || floats_steer_;
        watched.push_back(heap_.Given(array->shape(), [=](int64_t offset) {
          reads->emplace_back(position, offset);
          return steers ? array->At(RowMajorIndex(offset, array->shape().dimensions()))
                        : LazyElement{};
        }));
      }
    }
    LazyArray* result = space.update ? OperandOf(*space.update, 1, watched)
                                     : evaluator_.Evaluate(op_, watched)[space.leaf];
    heap_.Read(*result, index);
    return *reads;
  }

  // The iteration that writes the first byte of an operand's element, if one does.
  std::optional<IntList> WriterOf(const Space& space, Position operand, int64_t offset) const {
    const Shape& shape = operand.shape();
    const ByteRange written = map_[{&op_, space.leaf}];
    const int64_t byte =
        map_[operand].begin + ByteOffset(shape, RowMajorIndex(offset, shape.dimensions()));
    if (byte < written.begin || byte >= written.end) return std::nullopt;
    IntList index = IndexAtByte(space.update ? space.update->shape : op_.shape.leaf(space.leaf),
                                byte - written.begin);
    for (size_t d = 0; d < index.size(); ++d) {
      index[d] -= space.starts[d];
      if (index[d] < 0 || index[d] >= space.sizes[d]) return std::nullopt;
    }
    return index;
  }

  Instruction& op_;
  const LazyArrays& operands_;
  const MemoryMap& map_;
  LazyHeap& heap_;
  LazyEvaluator& evaluator_;
  bool floats_steer_;
  std::vector<Space> spaces_;
};

class LazyMachine {
 public:
  LazyMachine(const Module& module, const MemoryMap& map, const LazyMemoryOptions& options)
      : module_(module),
        map_(map),
        options_(options),
        heap_({}, options.max_steps),
        evaluator_(module, heap_),
        effects_(module),
        memory_(map) {}

  absl::StatusOr<std::optional<std::string>> Run(const Arguments& arguments) {
    for (const Computation* computation : ComputationsRunInMemory(module_)) {
      live_[computation] = LiveInstructions(*computation, effects_);
      for (Instruction* op : computation->instructions()) {
        if (op->Is(Opcode::kConstant)) constants_[op] = Stored(*op, evaluator_.Evaluate(*op, {}));
      }
    }
    const LazyArrays arrays = arguments.AsLazyArrays(heap_);
    Values parameters;
    for (Instruction* parameter : module_.entry()->parameters()) {
      for (int leaf = 0; leaf < parameter->shape.leaf_count(); ++leaf)
        parameters.push_back({memory_.Store({parameter, leaf}), arrays[parameters.size()]});
    }
    const Values outputs = RunComputation(*module_.entry(), parameters, /*live=*/true);
    for (int leaf = 0; leaf < std::ssize(outputs); ++leaf)
      Fail(memory_.FaultOfReading("the caller", {module_.entry()->root(), leaf},
                                  outputs[leaf].stamp));
    if (fault_) return fault_;
    HLOV_RETURN_IF_ERROR(heap_.status());
    return std::nullopt;
  }

 private:
  struct Value {
    Stamp stamp;
    LazyArray* array;
  };
  // Empty once the run has stopped.
  using Values = std::vector<Value>;

  bool running() const { return !fault_ && !heap_.stopped(); }
  void Fail(std::optional<std::string> fault) {
    if (running()) fault_ = std::move(fault);
  }

  Values Stored(Instruction& op, const LazyArrays& arrays) {
    Values values;
    for (int leaf = 0; leaf < std::ssize(arrays); ++leaf)
      values.push_back({memory_.Store({&op, leaf}), arrays[leaf]});
    return values;
  }

  // The scalar that decides a loop or a conditional.
  Literal Decision(const Instruction& op, Position position, const Value& value, bool live) {
    if (live) Fail(memory_.FaultOfReading(op.name, position, value.stamp));
    const LazyElement element = heap_.Read(*value.array, {});
    if (element.is_open() && evaluator_.unknown_op())
      heap_.Fail(CannotCompute(*evaluator_.unknown_op()));
    return ScalarOf(position.shape().type(), element);
  }

  Values RunControl(Instruction& op, const std::vector<Values>& values, Values operands,
                    bool live) {
    if (op.Is(Opcode::kConditional)) {
      const int64_t branch = BranchTaken(op, Decision(op, {op.operand(0), 0}, operands[0], live));
      return RunComputation(*op.callees[branch], values[op.operand(branch + 1)->index], live);
    }
    if (!op.Is(Opcode::kWhile)) return RunComputation(*op.callee(), operands, live);
    while (running()) {
      const Values goes_on = RunComputation(*op.condition(), operands, live);
      if (!running() || Decision(op, {op.condition()->root(), 0}, goes_on[0], live).Int(0) == 0)
        break;
      operands = RunComputation(*op.body(), operands, live);
    }
    return operands;
  }

  Values RunInstruction(Instruction& op, const std::vector<Values>& values, bool live) {
    if (op.Is(Opcode::kConstant)) return constants_[&op];
    Values operands;
    for (const Instruction* operand : op.operands)
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    if (RunsCalleesInMemory(op)) return RunControl(op, values, std::move(operands), live);

    const std::vector<Position> forwarded = ForwardedLeaves(op);
    const bool only_forwards = std::ssize(forwarded) == op.shape.leaf_count() && !effects_.In(op);
    const bool reads = live && !only_forwards && !op.Is(Opcode::kAfterAll);
    LazyArrays arrays;
    for (Instruction* operand : op.operands) {
      for (int leaf = 0; leaf < operand->shape.leaf_count(); ++leaf) {
        const Value& value = operands[arrays.size()];
        if (reads) Fail(memory_.FaultOfReading(op.name, {operand, leaf}, value.stamp));
        arrays.push_back(value.array);
      }
    }
    if (reads && running())
      Fail(IterationTracer(op, arrays, map_, heap_, evaluator_).FindConflict(options_.iteration));
    Values results;
    for (LazyArray* array : evaluator_.Evaluate(op, arrays)) {
      const Position position{&op, static_cast<int>(results.size())};
      if (position.leaf < std::ssize(forwarded)) {
        const auto [source, leaf] = forwarded[position.leaf];
        results.push_back({values[source->index][leaf].stamp, array});
      } else {
        Fail(memory_.FaultOfWriting(position));
        results.push_back({memory_.Store(position), array});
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
    const std::vector<bool>& matters = live_.at(&computation);
    for (Instruction* op : options_.order(computation)) {
      if (!op->Is(Opcode::kParameter))
        values[op->index] = RunInstruction(*op, values, live && matters[op->index]);
      if (!heap_.Spend(1) || !running()) return {};
    }
    return std::move(values[computation.root()->index]);
  }

  const Module& module_;
  const MemoryMap& map_;
  const LazyMemoryOptions& options_;
  LazyHeap heap_;
  LazyEvaluator evaluator_;
  Effects effects_;
  StampedMemory memory_;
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
  return LazyMachine(module, map, options).Run(arguments);
}

}  // namespace hlov
