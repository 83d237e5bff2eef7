#include "hlov/core/codegen/arithmetic/element_ops.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "hlov/core/codegen/arithmetic/complex_math.h"
#include "hlov/core/codegen/arithmetic/conversions.h"
#include "hlov/core/codegen/arithmetic/float_math.h"
#include "hlov/core/codegen/arithmetic/integer_math.h"
#include "hlov/core/codegen/arithmetic/narrow_floats.h"

namespace hlov::codegen {
namespace {

using llvm::Value;
using Predicate = llvm::CmpInst::Predicate;

struct Predicates {
  Predicate for_floats, for_signed, for_unsigned;
};

Predicates PredicatesFor(Direction direction) {
  switch (direction) {
    case Direction::kEq: return {Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ};
    case Direction::kNe: return {Predicate::FCMP_UNE, Predicate::ICMP_NE, Predicate::ICMP_NE};
    case Direction::kLt: return {Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT};
    case Direction::kLe: return {Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE};
    case Direction::kGt: return {Predicate::FCMP_OGT, Predicate::ICMP_SGT, Predicate::ICMP_UGT};
    case Direction::kGe: return {Predicate::FCMP_OGE, Predicate::ICMP_SGE, Predicate::ICMP_UGE};
  }
  HLOV_UNREACHABLE();
}

// By the real parts, and if those are equal, by the imaginary ones.
Value* CompareComplex(llvm::IRBuilderBase& b, Direction direction, IrElement x, IrElement y) {
  SplatAlike(b, x, y);
  const Predicate predicate = PredicatesFor(direction).for_floats;
  Value* is_tied = b.CreateFCmpOEQ(x.value, y.value);
  Value* by_imaginary = b.CreateFCmp(predicate, x.imaginary, y.imaginary);
  Value* by_real = b.CreateFCmp(predicate, x.value, y.value);
  return b.CreateSelect(is_tied, by_imaginary, by_real);
}

}  // namespace

Value* TotalOrderKey(llvm::IRBuilderBase& b, Value* value, ElementType type) {
  const int top_bit = BitWidth(type) - 1;
  Value* bits = ToBits(b, {.value = value}, type);
  // This format has no sign, so its bits are in the order of unsigned integers.
  if (Info(type).specials == Specials::kPowersOfTwo) {
    return b.CreateXor(bits, uint64_t{1} << top_bit);
  }
  // Flips all but the sign of a negative number.
  return b.CreateXor(bits, b.CreateLShr(b.CreateAShr(bits, top_bit), 1));
}

namespace {

Value* Compare(llvm::IRBuilderBase& b, const Comparison& comparison, ElementType type,
               const IrElement& x, const IrElement& y) {
  if (IsComplex(type)) return CompareComplex(b, comparison.direction, x, y);
  const auto key = [&](Value* value, Value* other) {
    value = SplatLike(b, value, other);
    if (comparison.total_order) return TotalOrderKey(b, value, type);
    return IsFloat(type) ? DecodeFloat(b, value, type) : value;
  };
  Value* left = key(x.value, y.value);
  Value* right = key(y.value, x.value);
  const Predicates predicates = PredicatesFor(comparison.direction);
  if (comparison.total_order || IsSigned(type)) {
    return b.CreateCmp(predicates.for_signed, left, right);
  }
  return b.CreateCmp(IsFloat(type) ? predicates.for_floats : predicates.for_unsigned, left, right);
}

Value* IsFinite(llvm::IRBuilderBase& b, Value* value, ElementType type) {
  Value* magnitude = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, DecodeFloat(b, value, type));
  return b.CreateFCmpOLT(magnitude, llvm::ConstantFP::getInfinity(magnitude->getType()));
}

// The float or double in which arithmetic on an element is done.
Value* DecodeForArithmetic(llvm::IRBuilderBase& b, Value* value, ElementType type) {
  Value* decoded = DecodeFloat(b, value, type);
  if (Info(type).specials != Specials::kPowersOfTwo) return decoded;
  // In f32 a product could underflow to zero, which this type lacks and would take for NaN.
  return b.CreateFPExt(decoded, TypeLike(decoded, b.getDoubleTy()));
}

IrElement MultiplyComplex(llvm::IRBuilderBase& b, const IrElement& x, const IrElement& y) {
  Value* real_real = b.CreateFMul(x.value, y.value);
  Value* imaginary_imaginary = b.CreateFMul(x.imaginary, y.imaginary);
  Value* real_imaginary = b.CreateFMul(x.value, y.imaginary);
  Value* imaginary_real = b.CreateFMul(x.imaginary, y.value);
  return {.value = b.CreateFSub(real_real, imaginary_imaginary),
          .imaginary = b.CreateFAdd(real_imaginary, imaginary_real)};
}

// The runtime takes the op's name and the four parts of the operands, and writes the result over
// the first two.
IrElement CallComplexRuntime(llvm::IRBuilderBase& b, Opcode opcode, const IrElement& x,
                             const IrElement& y) {
  Value* const parts[] = {x.value, x.imaginary, y.value, y.imaginary};
  Value* buffer = NewStackSlot(b, llvm::ArrayType::get(b.getDoubleTy(), std::size(parts)));
  const auto slot = [&](unsigned i) { return b.CreateConstGEP1_32(b.getDoubleTy(), buffer, i); };
  for (unsigned i = 0; i < std::size(parts); ++i) b.CreateStore(parts[i], slot(i));
  const llvm::FunctionCallee function = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      "hlov_complex_op", b.getVoidTy(), b.getPtrTy(), b.getPtrTy());
  b.CreateCall(function, {b.CreateGlobalString(std::string(Info(opcode).name)), buffer});
  return {.value = b.CreateLoad(b.getDoubleTy(), slot(0)),
          .imaginary = b.CreateLoad(b.getDoubleTy(), slot(1))};
}

}  // namespace

IrElement ElementOps::Elementwise(const Instruction& op, const IrElements& operands) {
  // The first operand of a select is a pred.
  const ElementType type = op.operands.back()->shape.type();
  const IrElement& first = operands.front();
  const IrElement& last = operands.back();
  if (op.Is(Opcode::kClamp)) {
    const IrElement raised = Arithmetic(Opcode::kMaximum, type, first, operands[1]);
    return Arithmetic(Opcode::kMinimum, type, raised, last);
  }
  if (op.Is(Opcode::kCompare)) return {.value = Compare(b_, Comparison(op), type, first, last)};
  if (op.Is(Opcode::kComplex)) return {.value = first.value, .imaginary = last.value};
  if (op.Is(Opcode::kConvert)) return Convert(b_, first, type, op.shape.type());
  if (op.Is(Opcode::kIsFinite)) return {.value = IsFinite(b_, first.value, type)};
  if (op.Is(Opcode::kReducePrecision)) {
    return {.value = ReducePrecision(b_, first.value, type, op[attr::kExponentBits],
                                     op[attr::kMantissaBits])};
  }
  if (op.Is(Opcode::kSelect)) return Select(b_, first.value, operands[1], last);
  return Arithmetic(op.opcode, type, first, last);
}

IrElement ElementOps::Arithmetic(Opcode opcode, ElementType type, const IrElement& x,
                                 const IrElement& y) {
  if (IsComplex(type)) return ComplexArithmetic(opcode, type, x, y);
  return {.value = RealArithmetic(opcode, type, x.value, y.value)};
}

IrElements ElementOps::AddEach(absl::Span<const ElementType> types, const IrElements& x,
                               const IrElements& y) {
  IrElements sums;
  for (size_t i = 0; i < types.size(); ++i) {
    sums.push_back(Arithmetic(Opcode::kAdd, types[i], x[i], y[i]));
  }
  return sums;
}

Value* ElementOps::RealArithmetic(Opcode opcode, ElementType type, Value* x, Value* y) {
  x = SplatLike(b_, x, y);
  y = SplatLike(b_, y, x);
  if (!IsFloat(type)) return EmitIntegerOp(nest_, opcode, type, x, y);
  x = DecodeForArithmetic(b_, x, type);
  y = DecodeForArithmetic(b_, y, type);
  return EncodeFloat(b_, EmitFloatOp(b_, opcode, x, y, options_), type);
}

IrElement ElementOps::ComplexArithmetic(Opcode opcode, ElementType type, const IrElement& x,
                                        const IrElement& y) {
  const ElementType part = ComponentType(type);
  if (opcode == Opcode::kReal) return {.value = x.value};
  if (opcode == Opcode::kImag) return {.value = x.imaginary};
  if (opcode == Opcode::kMaximum) return Select(b_, CompareComplex(b_, Direction::kGe, x, y), x, y);
  if (opcode == Opcode::kMinimum) return Select(b_, CompareComplex(b_, Direction::kLe, x, y), x, y);
  if (opcode == Opcode::kAdd || opcode == Opcode::kSubtract || opcode == Opcode::kNegate) {
    return {.value = RealArithmetic(opcode, part, x.value, y.value),
            .imaginary = RealArithmetic(opcode, part, x.imaginary, y.imaginary)};
  }

  // As in the interpreter, all the others are done in c128.
  IrElement wide_x = Convert(b_, x, type, ElementType::kC128);
  IrElement wide_y = Convert(b_, y, type, ElementType::kC128);
  SplatAlike(b_, wide_x, wide_y);
  IrElement result;
  if (opcode == Opcode::kMultiply) {
    result = MultiplyComplex(b_, wide_x, wide_y);
  } else if (options_.inline_complex) {
    result = EmitComplexFunction(b_, opcode, wide_x, wide_y, options_.math_vector_bytes);
  } else {
    result = CallComplexRuntime(b_, opcode, wide_x, wide_y);
  }
  return Convert(b_, result, ElementType::kC128, opcode == Opcode::kAbs ? part : type);
}

}  // namespace hlov::codegen
