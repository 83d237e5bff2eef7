// The inverse functions and tanh follow Kahan, "Branch Cuts for Complex Elementary Functions", and
// division follows Smith: the plain formulas overflow, cancel, or lose the side of a cut.

#include "hlov/core/codegen/complex_math.h"

#include <llvm/IR/IRBuilder.h>

#include "hlov/core/base/status.h"
#include "hlov/core/codegen/float_math.h"

namespace hlov::codegen {
namespace {

// A double or a truth value, with operators that emit code.
struct Real {
  Real Like(double number) const { return {b, llvm::ConstantFP::get(b->getDoubleTy(), number)}; }
  Real operator-() const { return {b, b->CreateFNeg(value)}; }
  Real operator+(Real other) const { return {b, b->CreateFAdd(value, other.value)}; }
  Real operator-(Real other) const { return {b, b->CreateFSub(value, other.value)}; }
  Real operator*(Real other) const { return {b, b->CreateFMul(value, other.value)}; }
  Real operator/(Real other) const { return {b, b->CreateFDiv(value, other.value)}; }
  Real operator<(Real other) const { return {b, b->CreateFCmpOLT(value, other.value)}; }
  Real operator&(Real other) const { return {b, b->CreateAnd(value, other.value)}; }
  Real operator+(double number) const { return *this + Like(number); }
  Real operator*(double number) const { return *this * Like(number); }
  Real operator<(double number) const { return *this < Like(number); }
  Real Is(double number) const { return {b, b->CreateFCmpOEQ(value, Like(number).value)}; }

  llvm::IRBuilderBase* b;
  llvm::Value* value;
};

Real Call(const char* name, Real x) { return {x.b, EmitMathCall(*x.b, name, {x.value})}; }
Real Call(const char* name, Real x, Real y) {
  return {x.b, EmitMathCall(*x.b, name, {x.value, y.value})};
}
Real Abs(Real x) { return {x.b, x.b->CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x.value)}; }
Real Sqrt(Real x) { return {x.b, x.b->CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x.value)}; }
Real WithSignOf(Real size, Real sign) {
  return {size.b, size.b->CreateCopySign(size.value, sign.value)};
}
Real Pick(Real condition, Real yes, Real no) {
  return {yes.b, yes.b->CreateSelect(condition.value, yes.value, no.value)};
}
// Zero times infinity is zero here.
Real Scaled(Real factor, Real by) { return Pick(factor.Is(0), factor, factor * by); }

struct Complex {
  Complex Like(double number) const { return {x.Like(number), x.Like(0)}; }
  Complex operator-() const { return {-x, -y}; }
  Complex operator+(double number) const { return {x + number, y}; }
  Complex operator+(Complex other) const { return {x + other.x, y + other.y}; }
  Complex operator*(Complex other) const {
    return {x * other.x - y * other.y, x * other.y + y * other.x};
  }
  Complex TimesI() const { return {-y, x}; }
  Complex OverI() const { return {y, -x}; }
  Real IsZero() const { return x.Is(0) & y.Is(0); }

  Real x, y;
};

Complex Pick(Real condition, Complex yes, Complex no) {
  return {Pick(condition, yes.x, no.x), Pick(condition, yes.y, no.y)};
}
Real Abs(Complex z) { return Call("hypot", z.x, z.y); }

Complex Divide(Complex a, Complex b) {
  const Real flat = Abs(b.y) < Abs(b.x);
  const Complex top = Pick(flat, a, a.OverI());
  const Complex bottom = Pick(flat, b, b.OverI());
  const Real ratio = bottom.y / bottom.x;
  const Real scale = bottom.x + bottom.y * ratio;
  return Pick(b.IsZero(), Complex{a.x / b.x, a.y / b.x},
              Complex{(top.x + top.y * ratio) / scale, (top.y - top.x * ratio) / scale});
}

Complex Exp(Complex z) {
  const Real size = Call("exp", z.x);
  return Pick(z.x.Is(-INFINITY), z.Like(0),
              Complex{size * Call("cos", z.y), Scaled(Call("sin", z.y), size)});
}

Complex Expm1(Complex z) {
  const Real half_sine = Call("sin", z.y * 0.5);
  return {Call("expm1", z.x) * Call("cos", z.y) - half_sine * half_sine * 2, Exp(z).y};
}

Complex Log(Complex z) {
  const Real size = Abs(z);
  const Real near_one = Call("log1p", (z.x + -1) * (z.x + 1) + z.y * z.y) * 0.5;
  return {Pick(Abs(size + -1) < 0.25, near_one, Call("log", size)), Call("atan2", z.y, z.x)};
}

Complex Log1p(Complex z) {
  const Complex far = Log(z + 1);
  return {Pick(Abs(z) < 0.5, Call("log1p", z.x * (z.x + 2) + z.y * z.y) * 0.5, far.x), far.y};
}

Complex Sqrt(Complex z) {
  const Real larger = Sqrt(Abs(z.x) * 0.5 + Abs(z) * 0.5);
  const Real smaller =
      Pick(Abs(z.y).Is(INFINITY), larger, Pick(z.IsZero(), larger, Abs(z.y) / (larger * 2)));
  const Real left = z.x < 0;
  return {Pick(left, smaller, larger), WithSignOf(Pick(left, larger, smaller), z.y)};
}

Complex Sinh(Complex z) {
  return {Call("sinh", z.x) * Call("cos", z.y), Scaled(Call("sin", z.y), Call("cosh", z.x))};
}
Complex Cosh(Complex z) {
  return {Call("cosh", z.x) * Call("cos", z.y), Scaled(Call("sin", z.y), Call("sinh", z.x))};
}

Complex Tanh(Complex z) {
  const Real tangent = Call("tan", z.y);
  const Real beta = tangent * tangent + 1;
  const Real sine = Call("sinh", z.x);
  const Real scale = beta * sine * sine + 1;
  const Complex far{WithSignOf(z.x.Like(1), z.x), tangent / beta * 4 * Call("exp", Abs(z.x) * -2)};
  return Pick(z.x.Like(22) < Abs(z.x), far,
              Complex{beta * Sqrt(sine * sine + 1) * sine / scale, tangent / scale});
}

Complex Asin(Complex z) {
  const Complex below = Sqrt(-z + 1);
  const Complex above = Sqrt(z + 1);
  return {Call("atan2", z.x, (below * above).x),
          Call("asinh", below.x * above.y - below.y * above.x)};
}

Complex Acos(Complex z) { return {Call("atan2", Sqrt(-z + 1).x, Sqrt(z + 1).x) * 2, -Asin(z).y}; }

Complex Acosh(Complex z) {
  const Complex angle = Acos(z);
  return {Abs(angle.y), WithSignOf(angle.x, z.y)};
}

Complex Atanh(Complex z) {
  const Real size = Abs(z.x);
  const Real gap = -size + 1;
  return {WithSignOf(Call("log1p", size * 4 / (gap * gap + z.y * z.y)) * 0.25, z.x),
          Call("atan2", z.y * 2, gap * (size + 1) - z.y * z.y) * 0.5};
}

Complex Function(Opcode opcode, Complex a, Complex b) {
  switch (opcode) {
    case Opcode::kAbs: return {Abs(a), a.x.Like(0)};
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
    case Opcode::kLogistic: return Divide(a.Like(1), Exp(-a) + 1);
    case Opcode::kPower: return Pick(b.IsZero(), a.Like(1), Exp(b * Log(a)));
    case Opcode::kRsqrt: return Divide(a.Like(1), Sqrt(a));
    case Opcode::kSign: return Pick(a.IsZero(), a, Complex{a.x / Abs(a), a.y / Abs(a)});
    case Opcode::kSin: return Sinh(a.TimesI()).OverI();
    case Opcode::kSinh: return Sinh(a);
    case Opcode::kSqrt: return Sqrt(a);
    case Opcode::kTan: return Tanh(a.TimesI()).OverI();
    case Opcode::kTanh: return Tanh(a);
    default: HLOV_UNREACHABLE();
  }
}

}  // namespace

IrElement EmitComplexFunction(llvm::IRBuilderBase& builder, Opcode opcode, const IrElement& a,
                              const IrElement& b) {
  const auto wrapped = [&](const IrElement& z) {
    return Complex{{&builder, z.value}, {&builder, z.imaginary}};
  };
  const Complex result = Function(opcode, wrapped(a), wrapped(b));
  return {result.x.value, result.y.value};
}

}  // namespace hlov::codegen
