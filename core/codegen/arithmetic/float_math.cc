#include "hlov/core/codegen/arithmetic/float_math.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/base/status.h"
#include "hlov/core/codegen/arithmetic/f32_approximations.h"
#include "hlov/core/codegen/arithmetic/math_library.h"
#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Value* FloatLike(Value* like, double number) {
  return llvm::ConstantFP::get(like->getType(), number);
}

// IEEE 754 does not fix the result of these, and the interpreter's is that in double, rounded.
bool InterpreterUsesDouble(Opcode opcode) {
  return Info(opcode).exactness == Exactness::kApprox || opcode == Opcode::kRsqrt;
}

// Zeros and NaN stay as they are.
Value* Sign(llvm::IRBuilderBase& b, Value* x) {
  Value* is_nonzero = b.CreateFCmpONE(x, FloatLike(x, 0));
  return b.CreateSelect(is_nonzero, b.CreateCopySign(FloatLike(x, 1), x), x);
}

Value* Reciprocal(llvm::IRBuilderBase& b, Value* x) { return b.CreateFDiv(FloatLike(x, 1), x); }

Value* EmitInOperandType(llvm::IRBuilderBase& b, Opcode opcode, Value* x, Value* y,
                         int vector_bytes) {
  const bool is_f32 = x->getType()->getScalarType()->isFloatTy();
  const auto call = [&](const char* function, absl::Span<Value* const> arguments) {
    return EmitVectorMathCall(b, function, arguments, vector_bytes);
  };
  // clang-format off
  switch (opcode) {
    case Opcode::kAbs: return b.CreateUnaryIntrinsic(intrinsic::fabs, x);
    case Opcode::kAcos: return call("acos", {x});
    case Opcode::kAcosh: return call("acosh", {x});
    case Opcode::kAdd: return b.CreateFAdd(x, y);
    case Opcode::kAsin: return call("asin", {x});
    case Opcode::kAsinh: return call("asinh", {x});
    case Opcode::kAtan2: return call("atan2", {x, y});
    case Opcode::kAtanh: return call("atanh", {x});
    case Opcode::kCbrt: return call("cbrt", {x});
    case Opcode::kCeil: return b.CreateUnaryIntrinsic(intrinsic::ceil, x);
    case Opcode::kCos: return call("cos", {x});
    case Opcode::kCosh: return call("cosh", {x});
    case Opcode::kDivide: return b.CreateFDiv(x, y);
    case Opcode::kErf: return call("erf", {x});
    case Opcode::kExp: return is_f32 ? EmitExpF32(b, x) : call("exp", {x});
    case Opcode::kExpm1: return call("expm1", {x});
    case Opcode::kFloor: return b.CreateUnaryIntrinsic(intrinsic::floor, x);
    case Opcode::kImag: return FloatLike(x, 0);
    case Opcode::kLog: return is_f32 ? EmitLogF32(b, x) : call("log", {x});
    case Opcode::kLog1p: return call("log1p", {x});
    case Opcode::kLogistic:
      if (is_f32) return EmitLogisticF32(b, x);
      return Reciprocal(b, b.CreateFAdd(FloatLike(x, 1), call("exp", {b.CreateFNeg(x)})));
    case Opcode::kMaximum: return b.CreateMaximum(x, y);
    case Opcode::kMinimum: return b.CreateMinimum(x, y);
    case Opcode::kMultiply: return b.CreateFMul(x, y);
    case Opcode::kNegate: return b.CreateFNeg(x);
    case Opcode::kPower: return call("pow", {x, y});
    case Opcode::kReal: return x;
    // libmvec has no fmod.
    case Opcode::kRemainder: return EmitMathCall(b, "fmod", {x, y});
    case Opcode::kRoundAway: return b.CreateUnaryIntrinsic(intrinsic::round, x);
    case Opcode::kRoundEven: return b.CreateUnaryIntrinsic(intrinsic::nearbyint, x);
    case Opcode::kRsqrt: return Reciprocal(b, b.CreateUnaryIntrinsic(intrinsic::sqrt, x));
    case Opcode::kSign: return Sign(b, x);
    case Opcode::kSin: return call("sin", {x});
    case Opcode::kSinh: return call("sinh", {x});
    case Opcode::kSqrt: return b.CreateUnaryIntrinsic(intrinsic::sqrt, x);
    case Opcode::kSubtract: return b.CreateFSub(x, y);
    case Opcode::kTan: return call("tan", {x});
    case Opcode::kTanh: return is_f32 ? EmitTanhF32(b, x) : call("tanh", {x});
    // These take no floats.
    case Opcode::kAnd:
    case Opcode::kClz:
    case Opcode::kMulhi:
    case Opcode::kNot:
    case Opcode::kOr:
    case Opcode::kPopcnt:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kXor:
    // ElementOps::Elementwise does these for all types.
    case Opcode::kClamp:
    case Opcode::kCompare:
    case Opcode::kComplex:
    case Opcode::kConvert:
    case Opcode::kIsFinite:
    case Opcode::kReducePrecision:
    case Opcode::kSelect:
    HLOV_CASES_BUT_ELEMENTWISE break;
  }
  // clang-format on
  HLOV_UNREACHABLE();
}

}  // namespace

Value* EmitFloatOp(llvm::IRBuilderBase& b, Opcode opcode, Value* x, Value* y,
                   const EmitOptions& options) {
  const llvm::IRBuilderBase::FastMathFlagGuard restore_flags(b);
  llvm::FastMathFlags flags;
  flags.setAllowContract(!options.strict_float);
  b.setFastMathFlags(flags);
  if (!options.strict_float) return EmitInOperandType(b, opcode, x, y, options.math_vector_bytes);

  if (InterpreterUsesDouble(opcode)) {
    x = b.CreateFPExt(x, TypeLike(x, b.getDoubleTy()));
    y = b.CreateFPExt(y, x->getType());
  }
  return EmitInOperandType(b, opcode, x, y, /*vector_bytes=*/0);
}

}  // namespace hlov::codegen
