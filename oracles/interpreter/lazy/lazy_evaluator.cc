#include "hlov/oracles/interpreter/lazy/lazy_evaluator.h"

#include "hlov/core/ir/async.h"
#include "hlov/core/ir/devices.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/compare/observation.h"
#include "hlov/oracles/interpreter/interpreter.h"
#include "hlov/oracles/interpreter/lazy/lazy_ops.h"
#include "hlov/oracles/interpreter/single_element.h"

namespace hlov {
namespace {

LazyArrays Part(absl::Span<LazyArray* const> arrays, size_t first, size_t count) {
  return {arrays.begin() + first, arrays.begin() + first + count};
}

bool IsUnderstood(const Instruction& op) {
  const auto is_plain = [](const Instruction* each) { return each->shape.is_plain(); };
  if (op.Is(Opcode::kSetDimensionSize) || op.Is(Opcode::kDynamicReshape)) return false;
  return is_plain(&op) && absl::c_all_of(op.operands, is_plain) && VerifyRunnable(op).ok();
}

}  // namespace

absl::Status CannotCompute(const Instruction& op) {
  return Unsupported("hlov cannot compute ", Describe(op));
}

Combiner& LazyEvaluator::CombinerFor(const Computation& computation) {
  const auto general = [this, &computation](absl::Span<const LazyElement> arguments) {
    LazyArrays scalars;
    for (const Instruction* parameter : computation.parameters()) {
      const LazyElement value = arguments[scalars.size()];
      scalars.push_back(heap_.FromFunction(parameter->shape, [value](int64_t) { return value; }));
    }
    LazyElements results;
    for (LazyArray* result : Run(computation, scalars)) results.push_back(heap_.Read(*result, {}));
    return results;
  };
  return combiners_.try_emplace(&computation, computation, heap_.arithmetic(), general)
      .first->second;
}

LazyArrays LazyEvaluator::Zeros(const Shape& shape) {
  LazyArrays leaves;
  for (const Shape& leaf : shape.leaves())
    leaves.push_back(heap_.FromFunction(leaf, [](int64_t) { return LazyElement{}; }));
  return leaves;
}

LazyArrays LazyEvaluator::Unknown(const Instruction& op) {
  const auto element = [this, &op](int64_t) {
    if (unknown_op_ == nullptr) unknown_op_ = &op;
    return Opened({});
  };
  LazyArrays leaves;
  for (const Shape& leaf : op.shape.leaves()) leaves.push_back(heap_.FromFunction(leaf, element));
  return leaves;
}

LazyArrays LazyEvaluator::AfterOpenChoice(const Instruction& op, LazyArrays results) {
  --open_choices_;
  if (effects_.In(op))
    heap_.Fail(Unsupported("the effects of ", Describe(op), " depend on a value that is open"));
  for (LazyArray*& result : results) result = LazyOpened(heap_, result);
  return results;
}

LazyArrays LazyEvaluator::EvaluateLoop(const Instruction& loop, LazyArrays state) {
  bool open = false;
  for (int64_t trips = 0;; ++trips) {
    const LazyElement goes_on = heap_.Read(*Run(*loop.condition(), state)[0], {});
    if (heap_.stopped()) {
      unfinished_loop_ = &loop;
      break;
    }
    if (goes_on.is_open() && !open) {
      open = true;
      ++open_choices_;
    }
    const bool ended = goes_on.integer == 0;
    if (watch_loops && open_choices_ == 0) watch_loops(loop, state, trips, ended);
    if (ended) break;
    state = Run(*loop.body(), state);
  }
  return open ? AfterOpenChoice(loop, state) : state;
}

LazyArrays LazyEvaluator::EvaluateConditional(const Instruction& op, const LazyArrays& operands) {
  const LazyElement selector = heap_.Read(*operands[0], {});
  const int64_t branch = BranchTaken(op, ScalarOf(op.operand_shape(0).type(), selector));
  absl::Span<LazyArray* const> arguments = operands;
  for (int64_t i = 0; i <= branch; ++i) arguments.remove_prefix(op.operand_shape(i).leaf_count());
  if (!selector.is_open()) return Run(*op.callees[branch], arguments);
  ++open_choices_;
  return AfterOpenChoice(op, Run(*op.callees[branch], arguments));
}

LazyArrays LazyEvaluator::EvaluateAsync(const Instruction& op, const LazyArrays& operands) {
  if (op.Is(Opcode::kAsyncUpdate)) return operands;
  const InFlight parts(op);
  if (IsDone(op)) return Part(operands, parts.first_result_leaf, op.shape.leaf_count());
  LazyArrays carried = ExchangesData(op) ? Unknown(op) : Zeros(op.shape);
  std::copy_n(operands.begin(), parts.operand_leaves, carried.begin() + parts.first_operand_leaf);
  if (ExchangesData(op)) return carried;
  const LazyArrays result = op.Is(Opcode::kAsyncStart) ? Run(*op.callee(), operands) : operands;
  absl::c_copy(result, carried.begin() + parts.first_result_leaf);
  return carried;
}

LazyArrays LazyEvaluator::EvaluateEffect(const Instruction& op, const LazyArrays& operands) {
  if (op.Is(Opcode::kRecv) || op.Is(Opcode::kSendDone)) return Zeros(op.shape);
  if (IsAsync(op.opcode)) return EvaluateAsync(op, operands);
  if (IsCollective(op.opcode)) {
    const std::optional<SingleDeviceResult> alone = ResultOnSingleDevice(op);
    if (!alone && ExchangesData(op)) return Unknown(op);
    return alone == SingleDeviceResult::kOperands ? operands : Zeros(op.shape);
  }
  if (IsShardingMarker(op)) return operands;
  if (op.Is(Opcode::kRng) || op.Is(Opcode::kRngState)) return Unknown(op);
  if (op.Is(Opcode::kCustomCall)) {
    if (IsTopKCall(op) || CustomCallTarget(op) == kScrambleTarget)
      return LazyWhole(heap_, op, operands);
    if (effects_.In(op))
      events_.push_back({"a call of " + CustomCallTarget(op), operands, /*is_custom_call=*/true});
    return Unknown(op);
  }

  LazyArrays results = Zeros(op.shape);
  const std::string channel = absl::StrCat(" on channel ", op[attr::kChannelId]);
  if (op.Is(Opcode::kOutfeed) || op.Is(Opcode::kSend)) {
    const LazyArrays data = Part(operands, 0, operands.size() - 1);
    events_.push_back({op.Is(Opcode::kSend) ? "send" + channel : "outfeed", data});
    if (op.Is(Opcode::kSend)) absl::c_copy(data, results.begin());
    return results;
  }
  const Shape& received = op.shape.element(0);
  for (int leaf = 0; leaf < received.leaf_count(); ++leaf) {
    const Shape& shape = received.leaf(leaf);
    if (shape.is_token()) continue;
    if (events_.size() < supplied.size()) {
      const Literal& value = supplied[events_.size()].at(leaf);
      results[leaf] =
          heap_.FromFunction(shape, [&value](int64_t offset) { return ElementOf(value, offset); });
      continue;
    }
    const uint64_t seed = events_.size() << 16 | leaf;
    results[leaf] = heap_.FromFunction(shape, [seed, type = shape.type()](int64_t offset) {
      return ElementOf(SeededElement(type, seed, {offset}), 0);
    });
  }
  events_.push_back({op.Is(Opcode::kInfeed) ? "infeed" : "receive" + channel, {}});
  return results;
}

LazyArrays LazyEvaluator::EvaluateStructure(const Instruction& op, const LazyArrays& operands) {
  if (op.Is(Opcode::kAfterAll)) return Zeros(op.shape);
  if (op.Is(Opcode::kGetTupleElement))
    return Part(operands, op.operand_shape(0).first_leaf(op[attr::kIndex]), op.shape.leaf_count());
  if (!op.Is(Opcode::kConstant)) return Part(operands, 0, op.shape.leaf_count());
  LazyArrays& leaves = constants_[&op];
  for (size_t leaf = leaves.size(); leaf < op.literals.size(); ++leaf) {
    const Literal& value = op.literals[leaf];
    leaves.push_back(heap_.FromFunction(value.shape(), [this, &value](int64_t offset) {
      return ConstantElement(value, offset, heap_.arithmetic());
    }));
    leaves.back()->is_closed = true;
  }
  return leaves;
}

LazyArrays LazyEvaluator::EvaluateArrayOp(const Instruction& op, const LazyArrays& operands) {
  if (LazyArray* map = LazyMap(heap_, op, operands)) return {map};
  switch (op.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot: return {LazyProduct(heap_, op, operands)};
    case Opcode::kMap:
    case Opcode::kReduce:
    case Opcode::kReduceWindow: return LazyReduce(heap_, op, operands, CombinerFor(*op.callee()));
    case Opcode::kScatter: return LazyScatter(heap_, op, operands, CombinerFor(*op.callee()));
    case Opcode::kSelectAndScatter:
      return {LazySelectAndScatter(heap_, op, operands, CombinerFor(*op.callees[0]),
                                   CombinerFor(*op.callees[1]))};
    case Opcode::kSort: return LazySort(heap_, op, operands, CombinerFor(*op.callee()));
    default: return LazyWhole(heap_, op, operands);
  }
}

LazyArrays LazyEvaluator::Evaluate(const Instruction& op, const LazyArrays& operands) {
  const OpFamily family = Family(op.opcode);
  const bool may_have_effects = family == OpFamily::kControl || family == OpFamily::kEffect;
  if (!IsUnderstood(op) || (!may_have_effects && effects_.In(op))) {
    if (effects_.In(op)) heap_.Fail(Unsupported("hlov cannot run ", Describe(op)));
    return Unknown(op);
  }
  if (family == OpFamily::kStructure) return EvaluateStructure(op, operands);
  if (family == OpFamily::kEffect) return EvaluateEffect(op, operands);
  if (op.Is(Opcode::kWhile)) return EvaluateLoop(op, operands);
  if (op.Is(Opcode::kConditional)) return EvaluateConditional(op, operands);
  if (family == OpFamily::kControl) return Run(*op.callee(), operands);
  for (LazyArray* operand : operands) {
    const bool reads_each_once =
        (IsElementwise(op.opcode) && operand->shape().rank() > 0) ||
        (op.Is(Opcode::kReduce) && operand->shape().rank() > 0 && !op.shape.is_tuple());
    operand->AddReader(/*repeats_reads=*/!reads_each_once);
  }
  if (watch_ops && open_choices_ == 0) watch_ops(op, operands);
  const LazyArrays results = EvaluateArrayOp(op, operands);
  for (LazyArray* result : results)
    result->is_closed = absl::c_all_of(operands, [](LazyArray* each) { return each->is_closed; });
  return results;
}

LazyArrays LazyEvaluator::Run(const Computation& computation,
                              absl::Span<LazyArray* const> arguments) {
  if (!heap_.Spend(computation.size())) return Zeros(computation.root()->shape);
  return RunAll(computation, arguments)[computation.root()->index];
}

std::vector<LazyArrays> LazyEvaluator::RunAll(const Computation& computation,
                                              absl::Span<LazyArray* const> arguments) {
  std::vector<LazyArrays> values(computation.size());
  for (const Instruction* parameter : computation.parameters()) {
    values[parameter->index] = Part(arguments, 0, parameter->shape.leaf_count());
    arguments.remove_prefix(parameter->shape.leaf_count());
  }
  for (const Instruction* op : computation.instructions()) {
    if (op->Is(Opcode::kParameter)) continue;
    LazyArrays operands;
    for (const Instruction* operand : op->operands)
      absl::c_copy(values[operand->index], std::back_inserter(operands));
    values[op->index] = Evaluate(*op, operands);
  }
  return values;
}

}  // namespace hlov
