#include "hlov/oracles/interpreter/interpreter.h"

#include <absl/strings/cord.h>

#include <cmath>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/async.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/actual_sizes.h"
#include "hlov/oracles/interpreter/collective_ops.h"
#include "hlov/oracles/interpreter/composite_ops.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/host_ops.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/leaves.h"
#include "hlov/oracles/interpreter/movement_ops.h"
#include "hlov/oracles/interpreter/products.h"
#include "hlov/oracles/interpreter/random_ops.h"
#include "hlov/oracles/meaning/plain_form.h"

namespace hlov {
namespace {

// A power of two. Most loops end before it, and so pay nothing.
constexpr uint64_t kTripsBeforeCycleSearch = 64;
constexpr absl::string_view kEndlessLoop = "hlov.endless-loop";

// Starting an instruction takes about as long as computing this many elements.
constexpr int64_t kStepsToStart = 8;
// Beyond any budget, and small enough to add to without overflow.
constexpr double kMaxStepsOfOneOp = 0x1p61;

// True if the op's result is made of arrays that other instructions computed.
bool OnlyPassesArraysOn(const Instruction& op) {
  return Family(op.opcode) == OpFamily::kStructure || Family(op.opcode) == OpFamily::kControl;
}

// True if the op's result can depend on the sign or payload of a NaN.
bool ObservesNanBits(const Instruction& op) {
  if (op.Is(Opcode::kCompare)) return Comparison(op).total_order;
  if (op.Is(Opcode::kBitcast) || op.Is(Opcode::kBitcastConvert)) {
    return op.shape.type() != op.operand_shape(0).type();
  }
  return op.Is(Opcode::kTopK);
}

bool ContainsNan(const Literal& array) {
  if (!IsInexact(array.type())) return false;
  for (int64_t i = 0; i < array.size(); ++i) {
    const std::complex<double> value = array.Complex(i);
    if (std::isnan(value.real()) || std::isnan(value.imag())) return true;
  }
  return false;
}

Leaves EvaluateStructure(const Instruction& op, LeafSpan operands) {
  switch (op.opcode) {
    HLOV_CASES_ELEMENTWISE
    HLOV_CASES_MOVEMENT
    HLOV_CASES_ARRAY
    HLOV_CASES_CONTROL
    HLOV_CASES_EFFECT
    HLOV_UNREACHABLE();

    case Opcode::kConstant: return op.literals;
    case Opcode::kAfterAll: return {Literal(Shape::Token())};
    case Opcode::kGetTupleElement: {
      const int first = op.operand_shape(0).first_leaf(op[attr::kIndex]);
      return CopyLeaves(operands.subspan(first, op.shape.leaf_count()));
    }
    case Opcode::kAddDependency:
    case Opcode::kCopy:
    case Opcode::kOptBarrier:
    case Opcode::kTuple: return CopyLeaves(operands.first(op.shape.leaf_count()));
    // Whoever runs the computation gives a parameter its value.
    case Opcode::kParameter: break;
  }
  HLOV_UNREACHABLE();
}

}  // namespace

int64_t StepsOf(const Instruction& op) {
  if (OnlyPassesArraysOn(op)) return 1;
  double steps = 0;
  for (const Shape& leaf : op.shape.leaves()) steps += static_cast<double>(leaf.element_count());
  const auto multiply_by = [&](IntSpan sizes) {
    for (const int64_t size : sizes) steps *= static_cast<double>(std::max<int64_t>(size, 1));
  };
  // Both lists are empty for an op that has no such attribute.
  multiply_by(WindowSizes(op[attr::kWindow]));
  multiply_by(op[attr::kFftLength]);
  if (op.Is(Opcode::kDot)) {
    multiply_by(Pick(op.operand_shape(0).dimensions(), op[attr::kLhsContractingDims]));
  } else if (op.Is(Opcode::kConvolution)) {
    const int64_t input_features = op.operand_shape(1).dimension(op[attr::kDimLabels].kernel[1]);
    multiply_by({input_features});
  } else if (op.Is(Opcode::kCholesky) || op.Is(Opcode::kTriangularSolve)) {
    multiply_by({op.operand_shape(0).dimensions().back()});
  }
  return kStepsToStart + static_cast<int64_t>(std::min(steps, kMaxStepsOfOneOp));
}

int64_t BranchTaken(const Instruction& conditional, const Literal& selector) {
  const int64_t value = selector.Int(0);
  // The true branch is listed first.
  if (IsPred(selector.type())) return value != 0 ? 0 : 1;
  const int64_t last = std::ssize(conditional.callees) - 1;
  return value < 0 || value > last ? last : value;
}

int FirstLeafOfBranchArgument(const Instruction& conditional, int64_t branch) {
  // Operand 0 is the selector, so the argument of a branch is operand `branch + 1`.
  int first = 0;
  for (int64_t i = 0; i <= branch; ++i) first += conditional.operand_shape(i).leaf_count();
  return first;
}

bool Evaluator::Spend(int64_t steps) {
  if (steps > options_.max_steps - steps_) {
    status_.Update(
        OverLimit("the interpreter stopped at its limit of ", options_.max_steps, " steps"));
  } else {
    steps_ += steps;
  }
  return status_.ok();
}

void Evaluator::NoteUnspecified(const Instruction& op, absl::string_view what) {
  if (!unspecified_) unspecified_ = absl::StrCat(Describe(op), ": ", what);
}

Leaves Evaluator::EvaluateArrayOp(const Instruction& op, LeafSpan operands) {
  switch (op.opcode) {
    HLOV_CASES_BUT_ARRAY
    HLOV_UNREACHABLE();

    case Opcode::kBatchNormGrad:
    case Opcode::kBatchNormInference:
    case Opcode::kBatchNormTraining: return EvaluateBatchNorm(op, operands);
    case Opcode::kBitcast: return {EvaluateBitcast(op, operands[0])};
    case Opcode::kBitcastConvert: return {EvaluateBitcastConvert(op, operands[0])};
    case Opcode::kCholesky: return {EvaluateCholesky(op, operands[0])};
    case Opcode::kConvolution: return {EvaluateConvolution(op, operands[0], operands[1])};
    case Opcode::kDot: return {EvaluateDot(op, operands[0], operands[1])};
    case Opcode::kFft: return {EvaluateFft(op, operands[0])};
    case Opcode::kGetDimensionSize: {
      const int64_t size = op.operand_shape(0).dimension(op[attr::kDimensions][0]);
      return {Literal::OfInt(ElementType::kS32, size)};
    }
    case Opcode::kIota: return {EvaluateIota(op)};
    case Opcode::kMap: return EvaluateMap(op, operands, *this);
    case Opcode::kReduce:
    case Opcode::kReduceWindow: return EvaluateReduction(op, operands, *this);
    case Opcode::kRngBitGenerator: return EvaluateRandomBits(op, operands[0]);
    case Opcode::kScatter: return EvaluateScatter(op, operands, *this);
    case Opcode::kSelectAndScatter: return EvaluateSelectAndScatter(op, operands, *this);
    case Opcode::kSort: return EvaluateSort(op, operands, *this);
    case Opcode::kStochasticConvert:
      return {EvaluateStochasticConvert(op, operands[0], operands[1])};
    case Opcode::kTopK: {
      const bool largest = op.attributes.GetOr(attr::kLargest, /*absent=*/true);
      return EvaluateTopK(op.shape, operands[0], largest);
    }
    // Evaluate sees to these.
    case Opcode::kDynamicReshape:
    case Opcode::kSetDimensionSize: break;
    case Opcode::kTriangularSolve: return {EvaluateTriangularSolve(op, operands[0], operands[1])};
  }
  HLOV_UNREACHABLE();
}

bool IsEndlessLoop(const absl::Status& status) {
  return status.GetPayload(kEndlessLoop).has_value();
}

Leaves Evaluator::EvaluateWhile(const Instruction& loop, LeafSpan initial) {
  Leaves state = CopyLeaves(initial);
  // Brent's way to find a cycle: each state is compared with that of the last power of two.
  Leaves earlier;
  int64_t earlier_effects = 0;
  for (uint64_t trips = 1;; ++trips) {
    const bool goes_on = Apply(*loop.condition(), state)[0].Int(0) != 0;
    if (!goes_on || !status_.ok()) return state;
    if (trips > kTripsBeforeCycleSearch && effects_run_ == earlier_effects && state == earlier) {
      status_ = OverLimit(Describe(loop), " never ends, since its state repeats");
      status_.SetPayload(kEndlessLoop, absl::Cord());
      return state;
    }
    if (trips >= kTripsBeforeCycleSearch && std::has_single_bit(trips)) {
      earlier = state;
      earlier_effects = effects_run_;
    }
    state = Apply(*loop.body(), state);
  }
}

Leaves Evaluator::EvaluateControl(const Instruction& op, LeafSpan operands) {
  switch (op.opcode) {
    HLOV_CASES_ELEMENTWISE
    HLOV_CASES_MOVEMENT
    HLOV_CASES_ARRAY
    HLOV_CASES_STRUCTURE
    HLOV_CASES_EFFECT
    HLOV_UNREACHABLE();

    case Opcode::kCall:
    case Opcode::kFusion: return Apply(*op.callee(), operands);
    case Opcode::kConditional: {
      const int64_t branch = BranchTaken(op, operands[0]);
      return Apply(*op.callees[branch], operands.subspan(FirstLeafOfBranchArgument(op, branch)));
    }
    case Opcode::kWhile: return EvaluateWhile(op, operands);
  }
  HLOV_UNREACHABLE();
}

Literal Evaluator::DrawRngState(int64_t words) {
  Literal state(Shape::Array(ElementType::kU64, {2}));
  state.SetBits(0, options_.rng_seed + device_number());
  state.SetBits(1, rng_counter_);
  rng_counter_ += words;
  ++draws_;
  return state;
}

std::unique_lock<std::mutex> Evaluator::LockShared() const {
  return options_.device ? options_.device->LockShared() : std::unique_lock<std::mutex>();
}

absl::StatusOr<Leaves> Evaluator::EvaluateOnHost(const Instruction& op, LeafSpan operands) {
  const Shape declared = Shape::Tuple(OperandShapes(op));
  for (int leaf = 0; leaf < declared.leaf_count(); ++leaf) {
    if (!operands[leaf].shape().Compatible(declared.leaf(leaf)))
      return Unsupported("hlov cannot give the host an array of dynamic size");
  }
  const std::unique_lock lock = LockShared();
  if (op.Is(Opcode::kCustomCall)) return EvaluateCustomCall(op, operands, options_.host);
  if (options_.device) NoteUnspecified(op, "the devices reach the host in any order");
  if (op.Is(Opcode::kOutfeed) || op.Is(Opcode::kSend))
    return EvaluateTransferToHost(op, operands, options_.host);
  return EvaluateTransferFromHost(op, options_.host);
}

absl::StatusOr<Leaves> Evaluator::EvaluateExchange(const Instruction& op, LeafSpan operands) {
  // On one device, the operands may also be tuples and tokens.
  const std::optional<SingleDeviceResult> alone =
      IsStart(op) ? std::nullopt : ResultOnSingleDevice(op);
  if (alone)
    return alone == SingleDeviceResult::kZeros ? ZeroLeaves(op.shape) : CopyLeaves(operands);
  if (!collectives_.contains(&op)) {
    HLOV_ASSIGN_OR_RETURN(Collective read, Collective::Of(op, HeaderCounts(op.parent->module())));
    collectives_[&op] = std::move(read);
  }
  return EvaluateCollective(op, collectives_.at(&op), operands, options_.device, *this);
}

// The op runs at its start, and the pair carries the result to its done.
absl::StatusOr<Leaves> Evaluator::EvaluateAsync(const Instruction& op, LeafSpan operands) {
  if (op.Is(Opcode::kAsyncUpdate)) return CopyLeaves(operands);
  const InFlight parts(op);
  if (IsDone(op))
    return CopyLeaves(operands.subspan(parts.first_result_leaf, op.shape.leaf_count()));

  Leaves result = CopyLeaves(operands);
  if (op.Is(Opcode::kAsyncStart)) result = Apply(*op.callee(), operands);
  if (ExchangesData(op)) {
    HLOV_ASSIGN_OR_RETURN(result, EvaluateExchange(op, operands));
  }
  Leaves carried = ZeroLeaves(op.shape);
  absl::c_copy(operands.first(parts.operand_leaves), carried.begin() + parts.first_operand_leaf);
  absl::c_move(result, carried.begin() + parts.first_result_leaf);
  return carried;
}

absl::StatusOr<Leaves> Evaluator::EvaluateEffect(const Instruction& op, LeafSpan operands) {
  ++effects_run_;
  switch (op.opcode) {
    HLOV_CASES_ELEMENTWISE
    HLOV_CASES_MOVEMENT
    HLOV_CASES_ARRAY
    HLOV_CASES_STRUCTURE
    HLOV_CASES_CONTROL
    HLOV_UNREACHABLE();

    case Opcode::kCustomCall:
      if (IsTopKCall(op)) return EvaluateTopK(op.shape, operands[0], /*largest=*/true);
      if (IsShardingMarker(op)) return CopyLeaves(operands);
      return EvaluateOnHost(op, operands);
    case Opcode::kOutfeed:
    case Opcode::kSend:
    // A receive takes its data at recv-done, so that both ends of a channel can start before either
    // waits. A send has handed its data over by send-done.
    case Opcode::kInfeed:
    case Opcode::kRecvDone: return EvaluateOnHost(op, operands);
    case Opcode::kRecv:
    case Opcode::kSendDone: return ZeroLeaves(op.shape);
    case Opcode::kRng: {
      const Literal state = DrawRngState(RandomWordsFor(op));
      return Leaves{EvaluateRng(op, state, operands[0], operands[1])};
    }
    case Opcode::kRngState: return Leaves{DrawRngState(op[attr::kDelta])};
    case Opcode::kAllGather:
    case Opcode::kAllReduce:
    case Opcode::kAllToAll:
    case Opcode::kCollectiveBroadcast:
    case Opcode::kCollectivePermute:
    case Opcode::kReduceScatter: return EvaluateExchange(op, operands);
    case Opcode::kPartitionId:
    case Opcode::kReplicaId: {
      const int64_t id = DeviceId(op, device_number(), HeaderCounts(op.parent->module()));
      return Leaves{Literal::OfInt(ElementType::kU32, id)};
    }
      HLOV_CASES_ASYNC
      return EvaluateAsync(op, operands);
    case Opcode::kOpaque: return Unsupported("hlov cannot run the op ", op.op_name());
  }
  HLOV_UNREACHABLE();
}

Leaves Evaluator::Evaluate(const Instruction& op, LeafSpan operands) {
  if (!Spend(StepsOf(op))) return ZeroLeaves(op.shape);
  const bool is_on_arrays = !OnlyPassesArraysOn(op) && Family(op.opcode) != OpFamily::kEffect;
  if (is_on_arrays && NeedsActualSizes(op, operands))
    return EvaluateAtActualSizes(op, operands, *this);
  if (ObservesNanBits(op) && absl::c_any_of(operands, ContainsNan)) {
    NoteUnspecified(op, "it sees the bits of a NaN");
  }
  switch (Family(op.opcode)) {
    case OpFamily::kElementwise: return {EvaluateElementwise(op, operands)};
    case OpFamily::kMovement: return {EvaluateMovement(op, operands)};
    case OpFamily::kArray: return EvaluateArrayOp(op, operands);
    case OpFamily::kStructure: return EvaluateStructure(op, operands);
    case OpFamily::kControl: return EvaluateControl(op, operands);
    case OpFamily::kEffect: {
      absl::StatusOr<Leaves> results = EvaluateEffect(op, operands);
      if (results.ok()) return *std::move(results);
      // A deadlock names the ops of all devices.
      const absl::Status& error = results.status();
      status_.Update(absl::IsAborted(error) ? error : Prefixed(error, Describe(op), ": "));
      return ZeroLeaves(op.shape);
    }
  }
  HLOV_UNREACHABLE();
}

std::vector<Leaves> Evaluator::EvaluateAll(const Computation& computation, LeafSpan arguments) {
  std::vector<Leaves> values(computation.size());
  for (const Instruction* parameter : computation.parameters()) {
    const int count = parameter->shape.leaf_count();
    values[parameter->index] = CopyLeaves(arguments.first(count));
    arguments.remove_prefix(count);
  }
  Leaves operands;
  for (const Instruction* op : computation.instructions()) {
    if (op->operand_count() == 1) {
      // Saves copying a loop's whole state for each get-tuple-element of it.
      values[op->index] = Evaluate(*op, values[op->operand(0)->index]);
    } else if (!op->Is(Opcode::kParameter)) {
      operands.clear();
      for (const Instruction* operand : op->operands) {
        absl::c_copy(values[operand->index], std::back_inserter(operands));
      }
      values[op->index] = Evaluate(*op, operands);
    }
    if (options_.watch) {
      const std::unique_lock lock = LockShared();
      options_.watch(*op, values[op->index]);
    }
  }
  return values;
}

Leaves Evaluator::Apply(const Computation& computation, LeafSpan arguments) {
  if (!Spend(1)) return ZeroLeaves(computation.root()->shape);
  std::vector<Leaves> values = EvaluateAll(computation, arguments);
  return std::move(values[computation.root()->index]);
}

absl::Status CheckMemoryNeeded(const Module& module) {
  const int64_t devices = RunCount(module);
  int64_t total = 0;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      const bool is_argument = op->Is(Opcode::kParameter) && computation == module.entry();
      if (OnlyPassesArraysOn(*op) && !is_argument) continue;
      total += std::min(op->shape.byte_size(), kMaxRunBytes + 1) * devices;
      if (total > kMaxRunBytes) {
        return OverLimit(Describe(*op), ": the module's arrays take more than ", kMaxRunBytes >> 30,
                         " GiB");
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ForEachDevice(
    const Module& module, LeafSpan arguments, const InterpreterOptions& options,
    absl::FunctionRef<absl::Status(int64_t, const InterpreterOptions&, LeafSpan)> run) {
  HLOV_RETURN_IF_ERROR(VerifyArguments({ArgumentShapes(module)}, arguments));
  const int64_t devices = RunCount(module);
  if (devices == 1) return run(/*device=*/0, options, arguments);
  return RunOnDeviceThreads(devices, [&](const DeviceThread& device) {
    InterpreterOptions own = options;
    own.device = &device;
    return run(device.number(), own, RowsOfDevice(arguments, device.number()));
  });
}

absl::StatusOr<Interpretation> Interpret(const Module& module, LeafSpan arguments,
                                         const InterpreterOptions& options) {
  HLOV_ASSIGN_OR_RETURN(const std::optional<Module> plain, PlainForm(module));
  const Module& runnable = plain ? *plain : module;
  HLOV_RETURN_IF_ERROR(VerifyRunnable(runnable));
  HLOV_RETURN_IF_ERROR(CheckMemoryNeeded(runnable));

  std::vector<Interpretation> runs(RunCount(runnable));
  const auto run = [&](int64_t device, const InterpreterOptions& own, LeafSpan own_arguments) {
    Evaluator evaluator(own);
    runs[device].results = evaluator.Apply(*runnable.entry(), own_arguments);
    runs[device].unspecified = evaluator.unspecified();
    runs[device].draws = evaluator.draws();
    runs[device].steps = evaluator.steps();
    return evaluator.status();
  };
  HLOV_RETURN_IF_ERROR(ForEachDevice(runnable, arguments, options, run));
  if (runs.size() == 1) return std::move(runs[0]);

  Interpretation all;
  std::vector<Leaves> rows;
  for (Interpretation& each : runs) {
    const auto is_static = [](const Literal& row, const Shape& shape) {
      return row.shape().Compatible(shape);
    };
    if (!absl::c_equal(each.results, runnable.entry()->root()->shape.leaves(), is_static))
      return Unsupported("the results of several devices must have static sizes");
    rows.push_back(std::move(each.results));
    if (!all.unspecified) all.unspecified = each.unspecified;
    all.draws += each.draws;
    all.steps += each.steps;
  }
  all.results = StackRows(rows);
  return all;
}

}  // namespace hlov
