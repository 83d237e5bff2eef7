#include "hlov/oracles/interpreter/interpreter.h"

#include <cmath>

#include "hlov/core/base/limits.h"
#include "hlov/core/ir/verifier.h"
#include "hlov/oracles/interpreter/composite_ops.h"
#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/index_maps.h"
#include "hlov/oracles/interpreter/products.h"
#include "hlov/oracles/interpreter/random_ops.h"

namespace hlov {
namespace {

using Arrays = absl::Span<const Literal>;

Leaves Zeros(const Shape& shape) { return {shape.leaves().begin(), shape.leaves().end()}; }
Leaves First(Arrays leaves, size_t count) { return {leaves.begin(), leaves.begin() + count}; }

Literal Move(const Instruction& op, Arrays operands) {
  Literal result(op.shape);
  int64_t next = 0;
  ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
    const auto [operand, source] = SourceOf(op, operands, index);
    result.CopyElement(next++, operands[operand],
                       RowMajorOffset(source, op.operand_shape(operand).dimensions()));
  });
  return result;
}

Literal Bitcast(const Instruction& op, const Literal& operand) {
  std::vector<std::byte> memory(op.shape.byte_size());
  operand.ToMemory(op.operand_shape(0), memory.data());
  return Literal::FromMemory(op.shape, memory.data());
}

// Narrower elements are the parts of wider ones, the low part first.
Literal BitcastConvert(const Shape& shape, const Literal& operand) {
  if (BitWidth(shape.type()) >= 8 && BitWidth(operand.type()) >= 8)
    return operand.Reinterpreted(shape);
  const Literal bytes =
      operand.Reinterpreted(Shape::Array(ElementType::kU8, {operand.shape().byte_size()}));
  Literal result(Shape::Array(ElementType::kU8, {shape.byte_size()}));
  // How many groups of four bits each byte holds.
  const int from = BitWidth(operand.type()) < 8 ? 1 : 2;
  const int to = BitWidth(shape.type()) < 8 ? 1 : 2;
  for (int64_t i = 0; i < result.size() * to; ++i) {
    result.SetBits(i / to, result.Bits(i / to) | (bytes.Bits(i / from) >> 4 * (i % from) & 15)
                                                     << 4 * (i % to));
  }
  return result.Reinterpreted(shape);
}

Literal Iota(const Instruction& op) {
  Literal counts(op.shape.WithType(ElementType::kS64));
  int64_t next = 0;
  ForEachIndex(op.shape.dimensions(), [&](const IntList& index) {
    counts.SetInt(next++, index[op[attr::kIotaDimension]]);
  });
  return Converted(counts, op.shape.type());
}

absl::StatusOr<Leaves> CallHost(Host& host, const Instruction& op, Arrays operands) {
  std::vector<std::vector<std::byte>> memory;
  const auto allocate = [&](const Shape& shape) {
    return BufferView{shape, memory.emplace_back(shape.byte_size()).data()};
  };
  std::vector<BufferView> inputs;
  std::vector<size_t> first_input;
  for (int i = 0; i < op.operand_count(); ++i) {
    first_input.push_back(inputs.size());
    const Shape shape = CustomCallOperandShape(op, i);
    for (const Shape& leaf : shape.leaves()) {
      const BufferView view = allocate(leaf);
      operands[inputs.size()].ToMemory(leaf, view.data);
      inputs.push_back(view);
    }
  }
  std::vector<BufferView> outputs;
  const Shape result = CustomCallResultShape(op);
  for (const Shape& leaf : result.leaves()) outputs.push_back(allocate(leaf));
  for (const LeafAlias& alias : DeclaredAliases(op)) {
    outputs[alias.output_leaf].data = inputs[first_input[alias.operand] + alias.operand_leaf].data;
  }
  const auto arrays = [](std::vector<BufferView> views) {
    std::erase_if(views, [](const BufferView& view) { return view.shape.is_token(); });
    return views;
  };
  HLOV_RETURN_IF_ERROR(host.CustomCall(CustomCallTarget(op), arrays(inputs), arrays(outputs)));
  Leaves results;
  for (const BufferView& view : outputs)
    results.push_back(Literal::FromMemory(view.shape, view.data));
  return results;
}

}  // namespace

int64_t StepsOf(const Instruction& op) {
  if (Family(op.opcode) == OpFamily::kStructure || Family(op.opcode) == OpFamily::kControl)
    return 1;
  double steps = 0;
  for (const Shape& leaf : op.shape.leaves()) steps += static_cast<double>(leaf.element_count());
  const auto times = [&](IntSpan sizes) {
    for (const int64_t size : sizes) steps *= static_cast<double>(std::max<int64_t>(size, 1));
  };
  times(WindowSizes(op[attr::kWindow]));
  times(op[attr::kFftLength]);
  if (op.Is(Opcode::kDot))
    times(Pick(op.operand_shape(0).dimensions(), op[attr::kLhsContractingDims]));
  if (op.Is(Opcode::kConvolution))
    times({op.operand_shape(1).dimension(op[attr::kDimLabels].kernel[1])});
  if (op.Is(Opcode::kCholesky) || op.Is(Opcode::kTriangularSolve))
    times({op.operand_shape(0).dimensions().back()});
  // Starting an instruction takes about as long as this many elements.
  constexpr int64_t kStepsToStart = 8;
  return kStepsToStart + static_cast<int64_t>(std::min(steps, 0x1p61));
}

int64_t BranchTaken(const Instruction& conditional, const Literal& selector) {
  const int64_t value = selector.Int(0);
  if (IsPred(selector.type())) return value != 0 ? 0 : 1;
  const int64_t last = std::ssize(conditional.callees) - 1;
  return value < 0 || value > last ? last : value;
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

void Evaluator::NoteIfNanBitsShow(const Instruction& op, Arrays operands) {
  const bool shows_bits = op.Is(Opcode::kTopK) ||
                          (op.Is(Opcode::kCompare) && Comparison(op).total_order) ||
                          ((op.Is(Opcode::kBitcastConvert) || op.Is(Opcode::kBitcast)) &&
                           op.shape.type() != operands[0].type());
  if (!shows_bits || !IsInexact(operands[0].type())) return;
  for (const Literal& operand : operands) {
    for (int64_t i = 0; i < operand.size(); ++i) {
      if (operand.Complex(i) != operand.Complex(i))
        return NoteUnspecified(op, "it sees the bits of a NaN");
    }
  }
}

Leaves Evaluator::EvaluateArrayOp(const Instruction& op, Arrays operands) {
  switch (op.opcode) {
    case Opcode::kBitcast: return {Bitcast(op, operands[0])};
    case Opcode::kBitcastConvert: return {BitcastConvert(op.shape, operands[0])};
    case Opcode::kBatchNormGrad:
    case Opcode::kBatchNormInference:
    case Opcode::kBatchNormTraining: return EvaluateBatchNorm(op, operands);
    case Opcode::kCholesky: return {EvaluateCholesky(op, operands[0])};
    case Opcode::kGetDimensionSize:
      return {Literal::OfInt(ElementType::kS32,
                             op.operand_shape(0).dimension(op[attr::kDimensions][0]))};
    case Opcode::kRngBitGenerator: return EvaluateRandomBits(op, operands[0]);
    case Opcode::kStochasticConvert:
      return {EvaluateStochasticConvert(op, operands[0], operands[1])};
    case Opcode::kTriangularSolve: return {EvaluateTriangularSolve(op, operands[0], operands[1])};
    case Opcode::kConvolution: return {EvaluateConvolution(op, operands[0], operands[1])};
    case Opcode::kDot: return {EvaluateDot(op, operands[0], operands[1])};
    case Opcode::kFft: return {EvaluateFft(op, operands[0])};
    case Opcode::kIota: return {Iota(op)};
    case Opcode::kTopK:
      return EvaluateTopK(op.shape, operands[0], op.attributes.GetOr(attr::kLargest, true));
    default: return EvaluateApplied(op, operands, *this);
  }
}

Leaves Evaluator::EvaluateControl(const Instruction& op, Arrays operands) {
  if (op.Is(Opcode::kWhile)) {
    Leaves state = First(operands, operands.size());
    while (Apply(*op.condition(), state)[0].Int(0) != 0 && status_.ok())
      state = Apply(*op.body(), state);
    return state;
  }
  if (!op.Is(Opcode::kConditional)) return Apply(*op.callee(), operands);
  const int64_t branch = BranchTaken(op, operands[0]);
  for (int64_t i = 0; i <= branch; ++i) operands.remove_prefix(op.operand_shape(i).leaf_count());
  return Apply(*op.callees[branch], operands);
}

absl::StatusOr<Leaves> Evaluator::EvaluateEffect(const Instruction& op, Arrays operands) {
  if (op.Is(Opcode::kRecv) || op.Is(Opcode::kSendDone)) return Zeros(op.shape);
  if (op.Is(Opcode::kOpaque)) return Unsupported("hlov cannot run the op ", op.op_name());
  if (IsCollective(op.opcode))
    return ResultOnSingleDevice(op) == SingleDeviceResult::kZeros
               ? Zeros(op.shape)
               : First(operands, operands.size());
  if (op.Is(Opcode::kRng) || op.Is(Opcode::kRngState)) {
    Literal state(Shape::Array(ElementType::kU64, {2}));
    state.SetBits(0, options_.rng_seed);
    state.SetBits(1, rng_counter_);
    rng_counter_ += op.Is(Opcode::kRng) ? RandomWordsFor(op) : op[attr::kDelta];
    ++draws_;
    return Leaves{op.Is(Opcode::kRng) ? EvaluateRng(op, state, operands[0], operands[1]) : state};
  }
  if (IsTopKCall(op)) return EvaluateTopK(op.shape, operands[0], /*largest=*/true);
  if (IsShardingMarker(op)) return First(operands, operands.size());
  if (!options_.host) return NeedsHost(op.Is(Opcode::kCustomCall) ? CustomCallTarget(op) : "");
  Host& host = *options_.host;
  if (op.Is(Opcode::kCustomCall)) return CallHost(host, op, operands);

  Leaves results = Zeros(op.shape);
  if (op.Is(Opcode::kOutfeed) || op.Is(Opcode::kSend)) {
    const Leaves data = First(operands, operands.size() - 1);
    HLOV_RETURN_IF_ERROR(op.Is(Opcode::kSend) ? host.Send(op[attr::kChannelId], data)
                                              : host.Outfeed(data));
    if (op.Is(Opcode::kSend)) absl::c_copy(data, results.begin());
    return results;
  }
  // A receive takes its data at recv-done, so that both ends of a channel can start before either
  // waits.
  const Shape& shape = op.shape.element(0);
  HLOV_ASSIGN_OR_RETURN(const Leaves data, op.Is(Opcode::kInfeed)
                                               ? host.Infeed(shape)
                                               : host.Receive(op[attr::kChannelId], shape));
  HLOV_RETURN_IF_ERROR(VerifyArguments({shape}, data));
  absl::c_copy(data, results.begin());
  return results;
}

Leaves Evaluator::Evaluate(const Instruction& op, Arrays operands) {
  if (!Spend(StepsOf(op))) return Zeros(op.shape);
  NoteIfNanBitsShow(op, operands);
  switch (Family(op.opcode)) {
    case OpFamily::kElementwise: return {EvaluateElementwise(op, operands)};
    case OpFamily::kMovement: return {Move(op, operands)};
    case OpFamily::kArray: return EvaluateArrayOp(op, operands);
    case OpFamily::kControl: return EvaluateControl(op, operands);
    case OpFamily::kStructure:
      if (op.Is(Opcode::kConstant)) return op.literals;
      if (op.Is(Opcode::kAfterAll)) return {Literal()};
      if (op.Is(Opcode::kGetTupleElement))
        operands.remove_prefix(op.operand_shape(0).first_leaf(op[attr::kIndex]));
      return First(operands, op.shape.leaf_count());
    case OpFamily::kEffect: {
      absl::StatusOr<Leaves> results = EvaluateEffect(op, operands);
      if (results.ok()) return *std::move(results);
      status_.Update(Prefixed(results.status(), Describe(op), ": "));
      return Zeros(op.shape);
    }
  }
  HLOV_UNREACHABLE();
}

std::vector<Leaves> Evaluator::EvaluateAll(const Computation& computation, Arrays arguments) {
  std::vector<Leaves> values(computation.size());
  for (const Instruction* parameter : computation.parameters()) {
    values[parameter->index] = First(arguments, parameter->shape.leaf_count());
    arguments.remove_prefix(parameter->shape.leaf_count());
  }
  Leaves joined;
  for (const Instruction* op : computation.instructions()) {
    if (op->operand_count() == 1) {
      values[op->index] = Evaluate(*op, values[op->operand(0)->index]);
    } else if (!op->Is(Opcode::kParameter)) {
      joined.clear();
      for (const Instruction* operand : op->operands)
        absl::c_copy(values[operand->index], std::back_inserter(joined));
      values[op->index] = Evaluate(*op, joined);
    }
    if (options_.watch) options_.watch(*op, values[op->index]);
  }
  return values;
}

Leaves Evaluator::Apply(const Computation& computation, Arrays arguments) {
  if (!Spend(1)) return Zeros(computation.root()->shape);
  return std::move(EvaluateAll(computation, arguments)[computation.root()->index]);
}

absl::Status CheckMemoryNeeded(const Module& module) {
  int64_t total = 0;
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* op : computation->instructions()) {
      const bool shares =
          Family(op->opcode) == OpFamily::kStructure || Family(op->opcode) == OpFamily::kControl;
      if (!shares || (op->Is(Opcode::kParameter) && computation == module.entry()))
        total += op->shape.byte_size();
      if (total > kMaxRunBytes) {
        return OverLimit(Describe(*op), ": the module's arrays take more than ", kMaxRunBytes >> 30,
                         " GiB");
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Interpretation> Interpret(const Module& module, Arrays arguments,
                                         const InterpreterOptions& options) {
  HLOV_RETURN_IF_ERROR(VerifyRunnable(module));
  HLOV_RETURN_IF_ERROR(VerifyArguments(module.entry_layout().parameters, arguments));
  HLOV_RETURN_IF_ERROR(CheckMemoryNeeded(module));
  Evaluator evaluator(options);
  Leaves results = evaluator.Apply(*module.entry(), arguments);
  HLOV_RETURN_IF_ERROR(evaluator.status());
  return Interpretation{std::move(results), evaluator.unspecified(), evaluator.draws(),
                        evaluator.steps()};
}

}  // namespace hlov
