#include "hlov/core/codegen/float_math.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <numbers>

#include "hlov/core/base/status.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

// ln 2 in two parts. The first is short enough that multiplying it by an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

class Math {
 public:
  Math(llvm::IRBuilderBase& builder, llvm::Type* type, int vector_bytes = 0)
      : b_(builder), type_(type), vector_bytes_(vector_bytes) {}

  Value* Float(double value) { return llvm::ConstantFP::get(type_, value); }

  Value* Exp(Value* x) {
    // Past these the result is zero or infinity anyway. A NaN passes both tests.
    x = b_.CreateSelect(b_.CreateFCmpOLT(x, Float(-104)), Float(-104), x);
    x = b_.CreateSelect(b_.CreateFCmpOGT(x, Float(89)), Float(89), x);
    // Adding 1.5 * 2^23 rounds to an integer, which is then in the low bits.
    Value* shifted = MulAdd(x, Float(std::numbers::log2e), Float(0x1.8p23));
    Value* n = b_.CreateFSub(shifted, Float(0x1.8p23));
    Value* r = MulAdd(n, Float(-kLn2Low), MulAdd(n, Float(-kLn2High), x));
    Value* series =
        Polynomial(r, {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040});
    // 2^n in two factors, since by itself it may overflow or be denormal.
    Value* exponent = b_.CreateSub(Bits(shifted), Bits(Float(0x1.8p23)));
    Value* half = b_.CreateAShr(exponent, 1);
    return b_.CreateFMul(b_.CreateFMul(series, PowerOfTwo(half)),
                         PowerOfTwo(b_.CreateSub(exponent, half)));
  }

  Value* Log(Value* x) {
    Value* denormal = b_.CreateFCmpOLT(x, Float(0x1p-126));
    Value* bits = Bits(b_.CreateSelect(denormal, b_.CreateFMul(x, Float(0x1p23)), x));
    // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    Value* exponent = b_.CreateAShr(b_.CreateSub(bits, Bits(Float(std::numbers::sqrt2 / 2))), 23);
    Value* f = b_.CreateFSub(
        b_.CreateBitCast(b_.CreateSub(bits, b_.CreateShl(exponent, 23)), type_), Float(1));
    Value* n = b_.CreateFSub(b_.CreateSIToFP(exponent, type_),
                             b_.CreateSelect(denormal, Float(23), Float(0)));
    // log(1 + f) = 2 atanh(s) = f - s * (f - tail), where s = f / (2 + f).
    Value* s = b_.CreateFDiv(f, b_.CreateFAdd(f, Float(2)));
    Value* z = b_.CreateFMul(s, s);
    Value* tail = b_.CreateFMul(z, Polynomial(z, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9}));
    Value* small = MulAdd(s, b_.CreateFSub(tail, f), b_.CreateFMul(n, Float(kLn2Low)));
    Value* result = MulAdd(n, Float(kLn2High), b_.CreateFAdd(f, small));
    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, Float(INFINITY)), x, result);
    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, Float(0)), Float(-INFINITY), result);
    return b_.CreateSelect(b_.CreateFCmpULT(x, Float(0)), Float(NAN), result);
  }

  Value* Tanh(Value* x) {
    Value* size = b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    Value* far = b_.CreateFSub(
        Float(1), b_.CreateFDiv(Float(2), b_.CreateFAdd(Exp(b_.CreateFAdd(size, size)), Float(1))));
    // That form cancels near zero, where the Taylor series takes over.
    Value* z = b_.CreateFMul(x, x);
    Value* series = Polynomial(
        z, {-1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835, -1382.0 / 155925, 21844.0 / 6081075});
    Value* near = MulAdd(b_.CreateFMul(size, z), series, size);
    return b_.CreateCopySign(b_.CreateSelect(b_.CreateFCmpOLT(size, Float(0.45)), near, far), x);
  }

  // Uses exp of a number that is never positive, so that results near zero keep their precision.
  Value* Logistic(Value* x) {
    Value* e = Exp(b_.CreateFNeg(b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x)));
    return b_.CreateFDiv(b_.CreateSelect(b_.CreateFCmpOLT(x, Float(0)), e, Float(1)),
                         b_.CreateFAdd(e, Float(1)));
  }

  // Calls the C library, once for each lane or each register.
  Value* Call(const char* function, llvm::ArrayRef<Value*> arguments) {
    const std::string name = absl::StrCat(function, type_->getScalarType()->isFloatTy() ? "f" : "");
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type_);
    if (!vector) return CallOnce(name, arguments);
    const unsigned lanes = vector->getNumElements();
    if (vector_bytes_ > 0) return CallInRegisters(name, arguments, lanes);
    Value* results = llvm::PoisonValue::get(type_);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      llvm::SmallVector<Value*, 2> scalars;
      for (Value* argument : arguments) scalars.push_back(b_.CreateExtractElement(argument, lane));
      results = b_.CreateInsertElement(results, CallOnce(name, scalars), lane);
    }
    return results;
  }

 private:
  Value* CallOnce(const std::string& name, llvm::ArrayRef<Value*> arguments) {
    llvm::Type* type = arguments[0]->getType();
    llvm::CallInst* result = b_.CreateCall(
        b_.GetInsertBlock()->getModule()->getOrInsertFunction(
            name,
            llvm::FunctionType::get(type, llvm::SmallVector<llvm::Type*>(arguments.size(), type),
                                    /*isVarArg=*/false)),
        arguments);
    result->setDoesNotAccessMemory();
    result->setDoesNotThrow();
    result->addFnAttr(llvm::Attribute::WillReturn);
    // LLVM's rewrites of these functions can change the last bit.
    result->addFnAttr(llvm::Attribute::NoBuiltin);
    return result;
  }

  // The names are those of x86-64's vector function ABI.
  Value* CallInRegisters(const std::string& name, llvm::ArrayRef<Value*> arguments,
                         unsigned lanes) {
    const unsigned element_bytes = type_->getScalarSizeInBits() / 8;
    const unsigned bytes = std::clamp<unsigned>(lanes * element_bytes, 16, vector_bytes_);
    const unsigned width = bytes / element_bytes;
    const std::string symbol =
        absl::StrCat("_ZGV",
                     bytes == 64   ? "e"
                     : bytes == 32 ? "d"
                                   : "b",
                     "N", width, std::string(arguments.size(), 'v'), "_", name);
    llvm::SmallVector<Value*> results;
    for (unsigned first = 0; first < lanes; first += width) {
      llvm::SmallVector<int> picked;
      for (unsigned lane = first; lane < first + width; ++lane)
        picked.push_back(static_cast<int>(lane % lanes));
      llvm::SmallVector<Value*, 2> parts;
      for (Value* argument : arguments) parts.push_back(b_.CreateShuffleVector(argument, picked));
      results.push_back(CallOnce(symbol, parts));
    }
    return b_.CreateShuffleVector(
        results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results),
        llvm::createSequentialMask(0, lanes, 0));
  }

  Value* Bits(Value* x) { return b_.CreateBitCast(x, type_->getWithNewType(b_.getInt32Ty())); }
  Value* MulAdd(Value* a, Value* b, Value* c) {
    return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {type_}, {a, b, c});
  }
  Value* PowerOfTwo(Value* n) {
    return b_.CreateBitCast(b_.CreateAdd(b_.CreateShl(n, 23), Bits(Float(1))), type_);
  }

  // Coefficients from the constant term up.
  Value* Polynomial(Value* x, absl::Span<const double> coefficients) {
    Value* sum = Float(coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = MulAdd(sum, x, Float(coefficients[i]));
    return sum;
  }

  llvm::IRBuilderBase& b_;
  llvm::Type* type_;
  int vector_bytes_;
};

// The ops whose result IEEE 754 fixes. Null for the others.
Value* CorrectlyRounded(llvm::IRBuilderBase& builder, Opcode opcode, Value* a, Value* b) {
  namespace intrinsic = llvm::Intrinsic;
  Math math(builder, a->getType());
  switch (opcode) {
    case Opcode::kAbs: return builder.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Opcode::kAdd: return builder.CreateFAdd(a, b);
    case Opcode::kCeil: return builder.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Opcode::kDivide: return builder.CreateFDiv(a, b);
    case Opcode::kFloor: return builder.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Opcode::kImag: return math.Float(0);
    case Opcode::kMaximum: return builder.CreateMaximum(a, b);
    case Opcode::kMinimum: return builder.CreateMinimum(a, b);
    case Opcode::kMultiply: return builder.CreateFMul(a, b);
    case Opcode::kNegate: return builder.CreateFNeg(a);
    case Opcode::kReal: return a;
    case Opcode::kRemainder: return math.Call("fmod", {a, b});
    case Opcode::kRoundAway: return builder.CreateUnaryIntrinsic(intrinsic::round, a);
    case Opcode::kRoundEven: return builder.CreateUnaryIntrinsic(intrinsic::nearbyint, a);
    case Opcode::kSign:
      return builder.CreateSelect(builder.CreateFCmpONE(a, math.Float(0)),
                                  builder.CreateCopySign(math.Float(1), a), a);
    case Opcode::kSqrt: return builder.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Opcode::kSubtract: return builder.CreateFSub(a, b);
    default: return nullptr;
  }
}

Value* Transcendental(llvm::IRBuilderBase& builder, Opcode opcode, Value* a, Value* b,
                      int vector_bytes) {
  Math math(builder, a->getType(), vector_bytes);
  const bool single = a->getType()->getScalarType()->isFloatTy();
  switch (opcode) {
    case Opcode::kAcos: return math.Call("acos", {a});
    case Opcode::kAcosh: return math.Call("acosh", {a});
    case Opcode::kAsin: return math.Call("asin", {a});
    case Opcode::kAsinh: return math.Call("asinh", {a});
    case Opcode::kAtanh: return math.Call("atanh", {a});
    case Opcode::kCosh: return math.Call("cosh", {a});
    case Opcode::kSinh: return math.Call("sinh", {a});
    case Opcode::kAtan2: return math.Call("atan2", {a, b});
    case Opcode::kCbrt: return math.Call("cbrt", {a});
    case Opcode::kCos: return math.Call("cos", {a});
    case Opcode::kErf: return math.Call("erf", {a});
    case Opcode::kExp: return single ? math.Exp(a) : math.Call("exp", {a});
    case Opcode::kExpm1: return math.Call("expm1", {a});
    case Opcode::kLog: return single ? math.Log(a) : math.Call("log", {a});
    case Opcode::kLog1p: return math.Call("log1p", {a});
    case Opcode::kLogistic:
      if (single) return math.Logistic(a);
      return builder.CreateFDiv(
          math.Float(1),
          builder.CreateFAdd(math.Float(1), math.Call("exp", {builder.CreateFNeg(a)})));
    case Opcode::kPower: return math.Call("pow", {a, b});
    case Opcode::kRsqrt:
      return builder.CreateFDiv(math.Float(1),
                                builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a));
    case Opcode::kSin: return math.Call("sin", {a});
    case Opcode::kTan: return math.Call("tan", {a});
    case Opcode::kTanh: return single ? math.Tanh(a) : math.Call("tanh", {a});
    default: HLOV_UNREACHABLE();
  }
}

}  // namespace

Value* EmitMathCall(llvm::IRBuilderBase& builder, const char* name,
                    absl::Span<Value* const> arguments) {
  return Math(builder, arguments[0]->getType()).Call(name, {arguments.data(), arguments.size()});
}

Value* EmitFloatOp(llvm::IRBuilderBase& builder, Opcode opcode, Value* a, Value* b, bool exact,
                   int vector_bytes) {
  const llvm::IRBuilderBase::FastMathFlagGuard restore(builder);
  llvm::FastMathFlags flags;
  flags.setAllowContract(!exact);
  builder.setFastMathFlags(flags);
  if (Value* result = CorrectlyRounded(builder, opcode, a, b)) return result;
  llvm::Type* type = exact ? a->getType()->getWithNewType(builder.getDoubleTy()) : a->getType();
  Value* wide = builder.CreateFPExt(a, type);
  return Transcendental(builder, opcode, wide, builder.CreateFPExt(b, type),
                        exact ? 0 : vector_bytes);
}

}  // namespace hlov::codegen
