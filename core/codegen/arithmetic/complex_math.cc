// The inverse functions and tanh follow Kahan, "Branch Cuts for Complex Elementary Functions", and
// division follows Smith: the plain formulas overflow, cancel, or lose the side of a cut.

#include "hlov/core/codegen/arithmetic/complex_math.h"

#include <llvm/IR/IRBuilder.h>

#include <numbers>

#include "hlov/core/base/status.h"
#include "hlov/core/codegen/arithmetic/math_library.h"

namespace hlov::codegen {
namespace {

// A double or a truth value, with operators that emit code, so that formulas read as formulas.
struct Real {
  Real With(llvm::Value* other) const { return {b, vector_bytes, other}; }
  Real Constant(double number) const {
    return With(llvm::ConstantFP::get(TypeLike(value, b->getDoubleTy()), number));
  }
  Real operator-() const { return With(b->CreateFNeg(value)); }
  Real operator+(Real other) const { return With(b->CreateFAdd(value, other.value)); }
  Real operator-(Real other) const { return With(b->CreateFSub(value, other.value)); }
  Real operator*(Real other) const { return With(b->CreateFMul(value, other.value)); }
  Real operator/(Real other) const { return With(b->CreateFDiv(value, other.value)); }
  Real operator<(Real other) const { return With(b->CreateFCmpOLT(value, other.value)); }
  Real operator&(Real other) const { return With(b->CreateAnd(value, other.value)); }
  Real operator+(double number) const { return *this + Constant(number); }
  Real operator*(double number) const { return *this * Constant(number); }
  Real operator<(double number) const { return *this < Constant(number); }
  Real Equals(double number) const { return With(b->CreateFCmpOEQ(value, Constant(number).value)); }

  llvm::IRBuilderBase* b;
  int vector_bytes;
  llvm::Value* value;
};

Real Call(const char* name, Real x) {
  return x.With(EmitVectorMathCall(*x.b, name, {x.value}, x.vector_bytes));
}
Real Call(const char* name, Real x, Real y) {
  return x.With(EmitVectorMathCall(*x.b, name, {x.value, y.value}, x.vector_bytes));
}
Real Abs(Real x) { return x.With(x.b->CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.value)); }
Real Sqrt(Real x) { return x.With(x.b->CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x.value)); }
Real WithSignOf(Real magnitude, Real sign) {
  return magnitude.With(magnitude.b->CreateCopySign(magnitude.value, sign.value));
}
Real Where(Real condition, Real yes, Real no) {
  return yes.With(yes.b->CreateSelect(condition.value, yes.value, no.value));
}
// Zero times infinity is zero here.
Real Scaled(Real factor, Real by) { return Where(factor.Equals(0), factor, factor * by); }

struct Complex {
  Complex Constant(double number) const { return {x.Constant(number), x.Constant(0)}; }
  Complex operator-() const { return {-x, -y}; }
  Complex operator+(double number) const { return {x + number, y}; }
  Complex operator+(Complex other) const { return {x + other.x, y + other.y}; }
  Complex operator*(Complex other) const {
    return {x * other.x - y * other.y, x * other.y + y * other.x};
  }
  Complex operator*(double number) const { return {x * number, y * number}; }
  Complex TimesI() const { return {-y, x}; }
  Complex OverI() const { return {y, -x}; }
  Real IsZero() const { return x.Equals(0) & y.Equals(0); }

  // The real and the imaginary part.
  Real x, y;
};

Complex Where(Real condition, Complex yes, Complex no) {
  return {Where(condition, yes.x, no.x), Where(condition, yes.y, no.y)};
}
Real Abs(Complex z) { return Call("hypot", z.x, z.y); }

// Past this modulus, the first term of an expansion at infinity is right to the last bit.
constexpr double kHuge = 0x1p60;

Complex Divide(Complex a, Complex b) {
  // Dividing both by i makes the divisor's real part its larger one, so the ratio is at most 1.
  const Real is_mostly_real = Abs(b.y) < Abs(b.x);
  Complex top = Where(is_mostly_real, a, a.OverI());
  Complex bottom = Where(is_mostly_real, b, b.OverI());
  // Then neither of the sums below can overflow.
  constexpr double kNearOverflow = 0x1p1022;
  const Real is_halved = a.x.Constant(kNearOverflow) < Abs(top.x) + Abs(top.y) + Abs(bottom.x);
  top = Where(is_halved, top * 0.5, top);
  bottom = Where(is_halved, bottom * 0.5, bottom);
  const Real ratio = bottom.y / bottom.x;
  const Real scale = bottom.x + bottom.y * ratio;
  const Complex dividend =
      Where(b.IsZero(), a, Complex{top.x + top.y * ratio, top.y - top.x * ratio});
  const Real divisor = Where(b.IsZero(), b.x, scale);
  return {dividend.x / divisor, dividend.y / divisor};
}

Complex Exp(Complex z) {
  const Real magnitude = Call("exp", z.x);
  return Where(z.x.Equals(-INFINITY), z.Constant(0),
               Complex{magnitude * Call("cos", z.y), Scaled(Call("sin", z.y), magnitude)});
}

// The exponential of the side with a negative real part cannot overflow.
Complex Logistic(Complex z) {
  const Real is_left = z.x < 0;
  const Complex small = Exp(Where(is_left, z, -z));
  return Divide(Where(is_left, small, z.Constant(1)), small + 1);
}

Complex Expm1(Complex z) {
  const Real half_sine = Call("sin", z.y * 0.5);
  return {Call("expm1", z.x) * Call("cos", z.y) - half_sine * half_sine * 2, Exp(z).y};
}

Complex Log(Complex z) {
  // This near the unit circle, log |z| has lost its digits to the rounding of |z|.
  constexpr double kNearOne = 0.25;
  const Real magnitude = Abs(z);
  const Real near_one = Call("log1p", (z.x + -1) * (z.x + 1) + z.y * z.y) * 0.5;
  const Real far = Where(magnitude.Equals(INFINITY), Call("log", Abs(z * 0.5)) + std::numbers::ln2,
                         Call("log", magnitude));
  return {Where(Abs(magnitude + -1) < kNearOne, near_one, far), Call("atan2", z.y, z.x)};
}

Complex Log1p(Complex z) {
  // Nearer to zero than this, adding 1 would drop digits of z.
  constexpr double kNearZero = 0.5;
  const Complex far = Log(z + 1);
  const Real is_near_zero = Abs(z) < kNearZero;
  const Real near = Call("log1p", z.x * (z.x + 2) + z.y * z.y) * 0.5;
  return {Where(is_near_zero, near, far.x), far.y};
}

Complex Sqrt(Complex z) {
  const Real larger = Sqrt(Abs(z.x) * 0.5 + Abs(z * 0.5));
  const Real smaller =
      Where(Abs(z.y).Equals(INFINITY), larger, Where(z.IsZero(), larger, Abs(z.y) / (larger * 2)));
  const Real is_left = z.x < 0;
  return {Where(is_left, smaller, larger), WithSignOf(Where(is_left, larger, smaller), z.y)};
}

Complex Sinh(Complex z) {
  return {Call("sinh", z.x) * Call("cos", z.y), Scaled(Call("sin", z.y), Call("cosh", z.x))};
}
Complex Cosh(Complex z) {
  return {Call("cosh", z.x) * Call("cos", z.y), Scaled(Call("sin", z.y), Call("sinh", z.x))};
}

Complex Tanh(Complex z) {
  // From this real part on, the result's rounds to 1, and squaring its sinh would soon overflow.
  constexpr double kSaturated = 22;
  const Real tangent = Call("tan", z.y);
  const Real beta = tangent * tangent + 1;
  const Real sine = Call("sinh", z.x);
  const Real scale = beta * sine * sine + 1;
  const Complex far{WithSignOf(z.x.Constant(1), z.x),
                    tangent / beta * 4 * Call("exp", Abs(z.x) * -2)};
  return Where(z.x.Constant(kSaturated) < Abs(z.x), far,
               Complex{beta * Sqrt(sine * sine + 1) * sine / scale, tangent / scale});
}

Complex Asin(Complex z) {
  // The product of the two roots may overflow. That far out, halving it takes ln 2 off its asinh.
  const Real is_huge = z.x.Constant(kHuge) < Abs(z);
  const Complex root = Sqrt(-z + 1);
  const Complex below = Where(is_huge, root * 0.5, root);
  const Complex above = Sqrt(z + 1);
  const Real height = Call("asinh", below.x * above.y - below.y * above.x);
  return {Call("atan2", Where(is_huge, z.x * 0.5, z.x), (below * above).x),
          Where(is_huge, WithSignOf(Abs(height) + std::numbers::ln2, height), height)};
}

Complex Acos(Complex z) { return {Call("atan2", Sqrt(-z + 1).x, Sqrt(z + 1).x) * 2, -Asin(z).y}; }

Complex Acosh(Complex z) {
  const Complex angle = Acos(z);
  return {Abs(angle.y), WithSignOf(angle.x, z.y)};
}

Complex Atanh(Complex z) {
  const Real magnitude = Abs(z.x);
  const Real gap = -magnitude + 1;
  // At a pole, the square of a tiny imaginary part would underflow.
  const Real at_pole =
      (Call("log", Call("hypot", magnitude + 1, z.y)) - Call("log", Abs(z.y))) * 0.5;
  const Real elsewhere = Call("log1p", magnitude * 4 / (gap * gap + z.y * z.y)) * 0.25;
  const Complex near = {WithSignOf(Where(gap.Equals(0) & (Abs(z.y) < 1), at_pole, elsewhere), z.x),
                        Call("atan2", z.y * 2, gap * (magnitude + 1) - z.y * z.y) * 0.5};
  // Far out the squares may overflow, and the result is 1 / z + i pi / 2.
  const Real modulus = Abs(z);
  const Real far_real =
      Where(modulus.Equals(INFINITY), WithSignOf(z.x.Constant(0), z.x), z.x / modulus / modulus);
  const Complex far = {far_real, WithSignOf(z.y.Constant(std::numbers::pi / 2), z.y)};
  return Where(modulus.Constant(kHuge) < modulus, far, near);
}

Complex Evaluate(Opcode opcode, Complex a, Complex b) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAbs: return {Abs(a), a.x.Constant(0)};
    case Opcode::kAcos: return Acos(a);
    case Opcode::kAcosh: return Acosh(a);
    case Opcode::kAsin: return Asin(a);
    case Opcode::kAsinh: return Asin(a.TimesI()).OverI();
    case Opcode::kAtan2: return Log(Divide(b + a.TimesI(), Sqrt(a * a + b * b))).OverI();
    case Opcode::kAtanh: return Atanh(a);
    case Opcode::kCos: return Cosh(a.TimesI());
    case Opcode::kCosh: return Cosh(a);
    case Opcode::kDivide: return Divide(a, b);
    case Opcode::kExp: return Exp(a);
    case Opcode::kExpm1: return Expm1(a);
    case Opcode::kLog: return Log(a);
    case Opcode::kLog1p: return Log1p(a);
    case Opcode::kLogistic: return Logistic(a);
    case Opcode::kPower: return Where(b.IsZero(), a.Constant(1), Exp(b * Log(a)));
    case Opcode::kRsqrt: return Divide(a.Constant(1), Sqrt(a));
    case Opcode::kSign: return Where(a.IsZero(), a, Complex{a.x / Abs(a), a.y / Abs(a)});
    case Opcode::kSin: return Sinh(a.TimesI()).OverI();
    case Opcode::kSinh: return Sinh(a);
    case Opcode::kSqrt: return Sqrt(a);
    case Opcode::kTan: return Tanh(a.TimesI()).OverI();
    case Opcode::kTanh: return Tanh(a);
    // These need no library, and ElementOps does them, or else they take no complex numbers.
    case Opcode::kAdd:
    case Opcode::kAnd:
    case Opcode::kCbrt:
    case Opcode::kCeil:
    case Opcode::kClz:
    case Opcode::kErf:
    case Opcode::kFloor:
    case Opcode::kImag:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
    case Opcode::kMulhi:
    case Opcode::kMultiply:
    case Opcode::kNegate:
    case Opcode::kNot:
    case Opcode::kOr:
    case Opcode::kPopcnt:
    case Opcode::kReal:
    case Opcode::kRemainder:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
    case Opcode::kSubtract:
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

IrElement EmitComplexFunction(llvm::IRBuilderBase& builder, Opcode opcode, const IrElement& a,
                              const IrElement& b, int vector_bytes) {
  const auto wrapped = [&](const IrElement& z) {
    return Complex{{&builder, vector_bytes, z.value}, {&builder, vector_bytes, z.imaginary}};
  };
  const Complex result = Evaluate(opcode, wrapped(a), wrapped(b));
  return {.value = result.x.value, .imaginary = result.y.value};
}

}  // namespace hlov::codegen
