#include "hlov/core/codegen/arithmetic/f32_approximations.h"

#include <absl/types/span.h>
#include <llvm/IR/IRBuilder.h>

#include <cmath>
#include <numbers>

#include "hlov/core/codegen/lanes.h"

namespace hlov::codegen {
namespace {

using llvm::Value;

constexpr int kMantissaBits = 23;
constexpr double kSmallestNormal = 0x1p-126;

// ln 2 in two parts. The first is short enough that multiplying it by an exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

class F32Math {
 public:
  F32Math(llvm::IRBuilderBase& builder, llvm::Type* type) : b_(builder), type_(type) {}

  // exp(x) = 2^n * exp(r), where n is x / ln 2 rounded, so that |r| is at most ln 2 / 2.
  Value* Exp(Value* x) {
    // Past these the result is zero or infinity anyway. A NaN passes both tests.
    constexpr double kUnderflows = -104;
    constexpr double kOverflows = 89;
    x = b_.CreateSelect(b_.CreateFCmpOLT(x, Float(kUnderflows)), Float(kUnderflows), x);
    x = b_.CreateSelect(b_.CreateFCmpOGT(x, Float(kOverflows)), Float(kOverflows), x);

    // Adding this rounds to an integer, which is then in the low bits.
    Value* shifter = Float(0x1.8p23);
    Value* shifted = MulAdd(x, Float(std::numbers::log2e), shifter);
    Value* n = b_.CreateFSub(shifted, shifter);
    Value* r = MulAdd(n, Float(-kLn2Low), MulAdd(n, Float(-kLn2High), x));
    Value* series =
        Polynomial(r, {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040});

    // 2^n in two factors, since by itself it may overflow or be denormal.
    Value* exponent = b_.CreateSub(Bits(shifted), Bits(shifter));
    Value* half = b_.CreateAShr(exponent, 1);
    Value* half_scaled = b_.CreateFMul(series, PowerOfTwo(half));
    return b_.CreateFMul(half_scaled, PowerOfTwo(b_.CreateSub(exponent, half)));
  }

  // log(x) = n ln 2 + log(1 + f), where x = 2^n * (1 + f) and 1 + f is in [sqrt(1/2), sqrt(2)).
  Value* Log(Value* x) {
    Value* is_denormal = b_.CreateFCmpOLT(x, Float(kSmallestNormal));
    Value* scaled_up = b_.CreateFMul(x, Float(1 << kMantissaBits));
    Value* bits = Bits(b_.CreateSelect(is_denormal, scaled_up, x));
    Value* exponent =
        b_.CreateAShr(b_.CreateSub(bits, Bits(Float(std::numbers::sqrt2 / 2))), kMantissaBits);
    Value* one_plus_f = FromBits(b_.CreateSub(bits, b_.CreateShl(exponent, kMantissaBits)));
    Value* f = b_.CreateFSub(one_plus_f, Float(1));
    Value* n = b_.CreateSIToFP(exponent, type_);
    n = b_.CreateFSub(n, b_.CreateSelect(is_denormal, Float(kMantissaBits), Float(0)));

    // log(1 + f) = 2 atanh(s) = f - s * (f - tail), where s = f / (2 + f).
    Value* s = b_.CreateFDiv(f, b_.CreateFAdd(f, Float(2)));
    Value* square = b_.CreateFMul(s, s);
    Value* tail = b_.CreateFMul(square, Polynomial(square, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9}));
    Value* tail_minus_f = b_.CreateFSub(tail, f);
    Value* small_terms = MulAdd(s, tail_minus_f, b_.CreateFMul(n, Float(kLn2Low)));
    Value* result = MulAdd(n, Float(kLn2High), b_.CreateFAdd(f, small_terms));

    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, Float(INFINITY)), x, result);
    result = b_.CreateSelect(b_.CreateFCmpOEQ(x, Float(0)), Float(-INFINITY), result);
    Value* is_negative_or_nan = b_.CreateFCmpULT(x, Float(0));
    return b_.CreateSelect(is_negative_or_nan, Float(NAN), result);
  }

  // tanh |x| = 1 - 2 / (exp(2|x|) + 1). That cancels near zero, where the Taylor series takes over.
  Value* Tanh(Value* x) {
    // Both forms are within the bound here.
    constexpr double kSeriesLimit = 0.45;
    Value* magnitude = Abs(x);
    Value* denominator = b_.CreateFAdd(Exp(b_.CreateFAdd(magnitude, magnitude)), Float(1));
    Value* far = b_.CreateFSub(Float(1), b_.CreateFDiv(Float(2), denominator));

    Value* square = b_.CreateFMul(x, x);
    Value* series = Polynomial(square, {-1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835,
                                        -1382.0 / 155925, 21844.0 / 6081075});
    Value* near = MulAdd(b_.CreateFMul(magnitude, square), series, magnitude);

    Value* is_near = b_.CreateFCmpOLT(magnitude, Float(kSeriesLimit));
    return b_.CreateCopySign(b_.CreateSelect(is_near, near, far), x);
  }

  // Uses exp of a number that is never positive, so that results near zero keep their precision.
  Value* Logistic(Value* x) {
    Value* e = Exp(b_.CreateFNeg(Abs(x)));
    Value* numerator = b_.CreateSelect(b_.CreateFCmpOLT(x, Float(0)), e, Float(1));
    return b_.CreateFDiv(numerator, b_.CreateFAdd(e, Float(1)));
  }

 private:
  Value* Float(double value) { return llvm::ConstantFP::get(type_, value); }
  Value* Abs(Value* x) { return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x); }
  Value* Bits(Value* x) { return b_.CreateBitCast(x, TypeLike(x, b_.getInt32Ty())); }
  Value* FromBits(Value* bits) { return b_.CreateBitCast(bits, type_); }
  Value* MulAdd(Value* a, Value* b, Value* c) {
    return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {type_}, {a, b, c});
  }
  Value* PowerOfTwo(Value* n) {
    return FromBits(b_.CreateAdd(b_.CreateShl(n, kMantissaBits), Bits(Float(1))));
  }

  // By Horner's rule. The coefficients are from the constant term up.
  Value* Polynomial(Value* x, absl::Span<const double> coefficients) {
    Value* sum = Float(coefficients.back());
    for (int64_t i = std::ssize(coefficients) - 2; i >= 0; --i) {
      sum = MulAdd(sum, x, Float(coefficients[i]));
    }
    return sum;
  }

  llvm::IRBuilderBase& b_;
  llvm::Type* type_;
};

}  // namespace

Value* EmitExpF32(llvm::IRBuilderBase& b, Value* x) { return F32Math(b, x->getType()).Exp(x); }
Value* EmitLogF32(llvm::IRBuilderBase& b, Value* x) { return F32Math(b, x->getType()).Log(x); }
Value* EmitTanhF32(llvm::IRBuilderBase& b, Value* x) { return F32Math(b, x->getType()).Tanh(x); }
Value* EmitLogisticF32(llvm::IRBuilderBase& b, Value* x) {
  return F32Math(b, x->getType()).Logistic(x);
}

}  // namespace hlov::codegen
