#include "hlov/core/codegen/element_emitter.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <bit>

namespace hlov::codegen {

int LanesFor(int64_t size, const EmitOptions& options, int registers) {
  if (options.vector_lanes == 1) return 1;
  // Wider than one register only where that leaves no register idle.
  while (registers > 1 && size % (int64_t{registers} * options.vector_lanes) != 0 &&
         size < 8LL * registers * options.vector_lanes) {
    registers /= 2;
  }
  return static_cast<int>(std::min<uint64_t>(std::bit_ceil<uint64_t>(size),
                                             uint64_t{1} * registers * options.vector_lanes));
}

ElementEmitter::ElementEmitter(LoopNest& nest, const EmitOptions& options)
    : nest_(nest), options_(options), ops_(nest, options), floor_(nest.depth()) {}

IrElement ElementEmitter::Emit(Position position, const GuardedIndex& index) {
  const Instruction& op = *position.instruction;
  const auto array = arrays_.find(position);
  const bool loaded = array != arrays_.end() || op.Is(Opcode::kConstant);
  if (!loaded) {
    if (op.Is(Opcode::kParameter)) return arguments_[op.parameter_number];
    if (op.Is(Opcode::kGetTupleElement)) {
      return Emit({op.operand(0), op.operand_shape(0).first_leaf(op[attr::kIndex]) + position.leaf},
                  index);
    }
    if (op.Is(Opcode::kTuple)) {
      const int64_t element = op.shape.PathToLeaf(position.leaf)[0];
      return Emit({op.operand(element), position.leaf - op.shape.first_leaf(element)}, index);
    }
    if (op.Is(Opcode::kCopy) || op.Is(Opcode::kOptBarrier))
      return Emit({op.operand(0), position.leaf}, index);
  }
  // A variadic op computes all its leaves at once.
  const int home = HomeOf(index);
  const Key key{nest_.scope_id(home), &op, loaded ? position.leaf : 0, index.coordinates,
                index.guard.value};
  auto known = emitted_.find(key);
  if (known == emitted_.end()) {
    IrElements elements;
    nest_.At(home, [&] {
      elements = op.Is(Opcode::kConstant) ? IrElements{Constant(op, position.leaf, index)}
                 : loaded                 ? IrElements{Load(nest_, array->second, index)}
                                          : Compute(op, index);
    });
    known = emitted_.emplace(key, std::move(elements)).first;
  }
  return known->second[loaded ? 0 : position.leaf];
}

IrElement ElementEmitter::Constant(const Instruction& op, int leaf, const GuardedIndex& index) {
  const Literal& literal = op.literals[leaf];
  llvm::IRBuilderBase& b = nest_.builder();
  if (literal.IsSplat()) return ConstantElement(b, literal, 0);
  const Position position{const_cast<Instruction*>(&op), leaf};
  if (!arrays_.contains(position)) {
    llvm::GlobalVariable* data = b.CreateGlobalString(
        {reinterpret_cast<const char*>(literal.bytes().data()), literal.bytes().size()});
    data->setAlignment(llvm::Align(16));
    Bind(position, {data, literal.shape().WithRowMajorLayouts()});
  }
  return Load(nest_, arrays_[position], index);
}

IrElements ElementEmitter::Apply(const Computation& computation,
                                 absl::Span<const IrElement> arguments) {
  // Inside, lanes stand for different calls, so nothing may open lanes of its own.
  EmitOptions options = options_;
  options.vector_lanes = 1;
  ElementEmitter inner(nest_, options);
  inner.arguments_ = arguments;
  // Going through the scalars in order keeps the recursion shallow however long the chain is.
  for (Instruction* op : computation.instructions()) {
    if (op->shape.is_scalar()) inner.Emit({op, 0}, {});
  }
  IrElements results;
  for (int leaf = 0; leaf < computation.root()->shape.leaf_count(); ++leaf) {
    results.push_back(inner.Emit({computation.root(), leaf}, {}));
  }
  return results;
}

IrElement ElementEmitter::BitcastConvert(const Instruction& op, const GuardedIndex& index) {
  llvm::IRBuilderBase& b = nest_.builder();
  const ElementType from = op.operand_shape(0).type();
  const ElementType to = op.shape.type();
  Coordinates source = index.coordinates;
  if (BitWidth(from) == BitWidth(to))
    return ops_.FromBits(ops_.ToBits(Operand(op, 0, index), from), to);
  if (BitWidth(from) > BitWidth(to)) {
    source.pop_back();
    llvm::Value* whole = ops_.ToBits(Operand(op, 0, index.With(source)), from);
    llvm::Value* shift =
        b.CreateAnd(nest_.ValueOf(index.coordinates.back() * BitWidth(to)), BitWidth(from) - 1);
    shift = nest_.Widen(
        b.CreateZExtOrTrunc(shift, shift->getType()->getWithNewBitWidth(BitWidth(from))), whole);
    llvm::Value* part = b.CreateLShr(nest_.Widen(whole, shift), shift);
    return ops_.FromBits(b.CreateTrunc(part, part->getType()->getWithNewBitWidth(BitWidth(to))),
                         to);
  }
  llvm::Value* whole = b.getIntN(BitWidth(to), 0);
  source.emplace_back();
  for (int i = 0; i * BitWidth(from) < BitWidth(to); ++i) {
    source.back() = i;
    llvm::Value* part = ops_.ToBits(Operand(op, 0, index.With(source)), from);
    part = b.CreateShl(b.CreateZExt(part, part->getType()->getWithNewBitWidth(BitWidth(to))),
                       uint64_t{1} * i * BitWidth(from));
    whole = nest_.Widen(whole, part);
    whole = b.CreateOr(whole, nest_.Widen(part, whole));
  }
  return ops_.FromBits(whole, to);
}

IrElements ElementEmitter::Compute(const Instruction& op, const GuardedIndex& index) {
  if (IsElementwise(op.opcode) || op.Is(Opcode::kMap)) {
    IrElements operands;
    for (int i = 0; i < op.operand_count(); ++i) {
      operands.push_back(Operand(op, i, op.operand_shape(i).rank() == 0 ? GuardedIndex{} : index));
    }
    return op.Is(Opcode::kMap) ? Apply(*op.callee(), operands)
                               : IrElements{ops_.Elementwise(op, operands)};
  }
  switch (op.opcode) {
    case Opcode::kBitcast: {
      const Shape& operand = op.operand_shape(0);
      const Affine offset =
          nest_.Linearize(index.coordinates, op.shape.dimensions(), op.shape.minor_to_major());
      const IrElement element = Operand(
          op, 0,
          index.With(nest_.Delinearize(offset, operand.dimensions(), operand.minor_to_major())));
      if (operand.type() == op.shape.type()) return {element};
      return {ops_.FromBits(ops_.ToBits(element, operand.type()), op.shape.type())};
    }
    case Opcode::kBitcastConvert: return {BitcastConvert(op, index)};
    case Opcode::kConvolution: return {Convolution(op, index)};
    case Opcode::kDot: return {Dot(op, index)};
    case Opcode::kIota: {
      const int64_t dimension = op[attr::kIotaDimension];
      const bool small = op.shape.dimension(dimension) <= std::numeric_limits<int32_t>::max();
      const ElementType type = small ? ElementType::kS32 : ElementType::kS64;
      const IrElement count =
          ops_.Convert({nest_.ValueOf(index.coordinates[dimension])}, ElementType::kS64, type);
      return {ops_.Convert(count, type, op.shape.type())};
    }
    case Opcode::kReduce:
    case Opcode::kReduceWindow: return Reduce(op, index);
    default: return {Move(op, index)};
  }
}

}  // namespace hlov::codegen
