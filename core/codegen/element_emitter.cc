#include "hlov/core/codegen/element_emitter.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <limits>

#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/bitcasts.h"
#include "hlov/core/codegen/folds.h"
#include "hlov/core/codegen/products.h"

namespace hlov::codegen {
namespace {

// Enough for the widest element.
constexpr int kConstantAlignment = 16;

// The position whose elements these are, if the op only passes them on. A copy may change the
// layout, but an index does not depend on that.
std::optional<Position> ForwardedFrom(Position position) {
  const Instruction& op = *position.instruction;
  if (op.Is(Opcode::kGetTupleElement)) {
    const int first_leaf = op.operand_shape(0).first_leaf(op[attr::kIndex]);
    return Position{op.operand(0), first_leaf + position.leaf};
  }
  if (op.Is(Opcode::kTuple)) {
    const int64_t operand = op.shape.PathToLeaf(position.leaf)[0];
    return Position{op.operand(operand), position.leaf - op.shape.first_leaf(operand)};
  }
  if (op.Is(Opcode::kCopy) || op.Is(Opcode::kOptBarrier)) {
    return Position{op.operand(0), position.leaf};
  }
  return std::nullopt;
}

}  // namespace

ElementEmitter::ElementEmitter(LoopNest& nest, const EmitOptions& options)
    : nest_(nest),
      options_(options),
      ops_(nest, options),
      movement_(*this, nest, options.unneeded_reads),
      min_depth_(nest.scopes().depth()) {}

ElementEmitter::CacheKey ElementEmitter::KeyOf(const Instruction& op, int leaf,
                                               const GuardedIndex& index) const {
  return {.scope_id = nest_.scopes().id(HoistDepth(index)),
          .instruction = &op,
          .leaf = leaf,
          .coordinates = index.coordinates,
          .guard = index.guard.value};
}

const IrElements& ElementEmitter::Cached(const Instruction& op, int leaf, const GuardedIndex& index,
                                         absl::FunctionRef<IrElements()> emit) {
  CacheKey key = KeyOf(op, leaf, index);
  const auto cached = cache_.find(key);
  if (cached != cache_.end()) return cached->second;
  IrElements elements;
  nest_.scopes().HoistTo(HoistDepth(index), [&] { elements = emit(); });
  return cache_.emplace(std::move(key), std::move(elements)).first->second;
}

void ElementEmitter::Provide(const Instruction& op, const GuardedIndex& index,
                             const IrElement& element) {
  cache_[KeyOf(op, /*leaf=*/0, index)] = {element};
}

IrElement ElementEmitter::Emit(Position position, const GuardedIndex& index) {
  const Instruction& op = *position.instruction;
  if (op.Is(Opcode::kConstant)) {
    const auto constant = [&] { return IrElements{EmitConstant(position, index)}; };
    return Cached(op, position.leaf, index, constant).front();
  }
  const auto bound = arrays_.find(position);
  if (bound != arrays_.end()) {
    const auto load = [&] { return IrElements{Load(nest_, bound->second, index)}; };
    return Cached(op, position.leaf, index, load).front();
  }
  if (op.Is(Opcode::kParameter)) return arguments_[op.parameter_number];
  if (const std::optional<Position> source = ForwardedFrom(position)) return Emit(*source, index);
  const IrElements& leaves = Cached(op, /*leaf=*/0, index, [&] { return Compute(op, index); });
  return leaves[position.leaf];
}

IrElements ElementEmitter::EmitCall(const Computation& computation,
                                    absl::Span<const IrElement> arguments) {
  return EmitCall(*computation.root(), arguments);
}

IrElements ElementEmitter::EmitCall(Instruction& result, absl::Span<const IrElement> arguments) {
  // Inside, lanes stand for different calls, so nothing may open lanes of its own.
  EmitOptions options = options_;
  options.vector_lanes = 1;
  ElementEmitter callee(nest_, options);
  callee.arguments_ = arguments;
  // Going through the scalars in order keeps the recursion shallow however long the chain is.
  for (Instruction* op : result.parent->instructions()) {
    if (op->shape.is_scalar()) callee.Emit({op, 0}, kScalarIndex);
  }
  IrElements results;
  for (int leaf = 0; leaf < result.shape.leaf_count(); ++leaf) {
    results.push_back(callee.Emit({&result, leaf}, kScalarIndex));
  }
  return results;
}

IrElement ElementEmitter::EmitConstant(Position position, const GuardedIndex& index) {
  const Literal& literal = position.instruction->literals[position.leaf];
  llvm::IRBuilderBase& b = nest_.builder();
  if (literal.IsSplat()) return ConstantElement(b, literal);
  if (!arrays_.contains(position)) {
    const llvm::StringRef bytes(reinterpret_cast<const char*>(literal.bytes().data()),
                                literal.bytes().size());
    llvm::GlobalVariable* data = b.CreateGlobalString(bytes);
    data->setAlignment(llvm::Align(kConstantAlignment));
    Bind(position, {.address = data, .shape = literal.shape().WithRowMajorLayouts()});
  }
  return Load(nest_, arrays_[position], index);
}

IrElements ElementEmitter::EmitElementwiseOperands(const Instruction& op,
                                                   const GuardedIndex& index) {
  IrElements operands;
  for (int i = 0; i < op.operand_count(); ++i) {
    // The bounds of a clamp and the condition of a select may be scalars.
    const bool is_scalar = op.operand_shape(i).rank() == 0;
    operands.push_back(EmitOperand(op, i, is_scalar ? kScalarIndex : index));
  }
  return operands;
}

IrElement ElementEmitter::EmitIota(const Instruction& op, const GuardedIndex& index) {
  llvm::IRBuilderBase& b = nest_.builder();
  const int64_t dimension = op[attr::kIotaDimension];
  IrElement count{.value = nest_.indices().ValueOf(index.coordinates[dimension])};
  if (op.shape.dimension(dimension) > std::numeric_limits<int32_t>::max()) {
    return Convert(b, count, ElementType::kS64, op.shape.type());
  }
  // Vectors of s32 convert to floats much faster than those of s64.
  count = Convert(b, count, ElementType::kS64, ElementType::kS32);
  return Convert(b, count, ElementType::kS32, op.shape.type());
}

IrElements ElementEmitter::Compute(const Instruction& op, const GuardedIndex& index) {
  // clang-format off
  switch (op.opcode) {
    HLOV_CASES_ELEMENTWISE return {ops_.Elementwise(op, EmitElementwiseOperands(op, index))};
    HLOV_CASES_MOVEMENT return {movement_.Move(op, index)};
    case Opcode::kBitcast: return {EmitBitcast(*this, op, index)};
    case Opcode::kBitcastConvert: return {EmitBitcastConvert(*this, op, index)};
    case Opcode::kConvolution:
    case Opcode::kDot: return {EmitProduct(*this, op, index)};
    case Opcode::kIota: return {EmitIota(op, index)};
    case Opcode::kMap: return EmitCall(*op.callee(), EmitElementwiseOperands(op, index));
    case Opcode::kReduce: return EmitReduce(*this, op, index);
    case Opcode::kReduceWindow: return EmitReduceWindow(*this, op, index);
    // These have no element form, and CheckKernel has refused them.
    case Opcode::kBatchNormGrad:
    case Opcode::kBatchNormInference:
    case Opcode::kBatchNormTraining:
    case Opcode::kCholesky:
    case Opcode::kFft:
    case Opcode::kGetDimensionSize:
    case Opcode::kRngBitGenerator:
    case Opcode::kScatter:
    case Opcode::kSelectAndScatter:
    case Opcode::kSort:
    case Opcode::kStochasticConvert:
    case Opcode::kDynamicReshape:
    case Opcode::kSetDimensionSize:
    case Opcode::kTopK:
    case Opcode::kTriangularSolve:
    HLOV_CASES_NOT_ON_ARRAYS break;
  }
  // clang-format on
  HLOV_UNREACHABLE();
}

}  // namespace hlov::codegen
