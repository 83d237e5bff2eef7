#include "hlov/oracles/interpreter/lazy/element_ops.h"

#include <array>
#include <numbers>

#include "hlov/oracles/interpreter/elementwise.h"
#include "hlov/oracles/interpreter/scalar_ops.h"

namespace hlov {
namespace {

using Complex = std::complex<double>;

// Implementations of exp, tanh and the like are off by a few units in the last place.
constexpr double kRoundingsPerFunction = 4;

struct FloatLimits {
  double roundoff = 0;
  double smallest_normal = 0;
  double largest = 0;
};

const FloatLimits& LimitsOf(ElementType type) {
  static const auto table = [] {
    std::array<FloatLimits, std::size(kTypes)> limits;
    for (const TypeInfo& info : kTypes) {
      if (!IsInexact(info.type)) continue;
      limits[static_cast<int>(info.type)] = {std::ldexp(0.5, -info.mantissa_bits),
                                             std::ldexp(2.0, -info.exponent_bias),
                                             LargestFinite(ComponentType(info.type))};
    }
    return limits;
  }();
  return table[static_cast<int>(type)];
}

Int128 WideOf(const LazyElement& element, ElementType type) {
  return IsSigned(type) ? Int128{element.integer} : Int128{static_cast<uint64_t>(element.integer)};
}

int64_t Wrapped(ElementType type, int64_t value) {
  if (IsPred(type)) return value != 0 ? 1 : 0;
  const int spare = 64 - BitWidth(type);
  const uint64_t high = static_cast<uint64_t>(value) << spare;
  return IsSigned(type) ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare);
}

Complex RoundedComplex(ElementType type, Complex value) {
  const ElementType part = ComponentType(type);
  return {RoundedTo(part, value.real()), IsComplex(type) ? RoundedTo(part, value.imag()) : 0};
}

LazyElement OpenIf(bool open, const LazyElement& element) {
  return open ? Opened(element) : element;
}

// Adds `roundings` roundings to the type. A tiny result may be flushed to zero.
LazyElement WithRoundings(ElementType type, Complex value, double error, double roundings) {
  const FloatLimits& limits = LimitsOf(type);
  const double size = Magnitude(value);
  // Written so that a NaN is open too.
  if (!(size + error <= limits.largest)) return Opened({.number = value});
  // A type without a sign turns whatever may be negative into NaN.
  if (Info(type).specials == Specials::kPowersOfTwo && roundings > 0)
    return Opened({.number = value});
  double own = roundings * limits.roundoff * size;
  if (roundings > 0 && size < limits.smallest_normal) own = limits.smallest_normal;
  // The squares of errors in f64 could leave its range.
  const bool is_wide = Info(type).exponent_bits > Info(ElementType::kF32).exponent_bits;
  return {.number = value,
          .error = is_wide ? std::hypot(error, own) : std::sqrt(error * error + own * own)};
}

bool IsExact(Opcode opcode, ElementType type, double a, double b, double value) {
  if (value != 0 && std::fabs(value) < LimitsOf(type).smallest_normal) return false;
  if (RoundedTo(type, value) != value) return false;
  if (opcode == Opcode::kMultiply) return std::fma(a, b, -value) == 0;
  if (opcode == Opcode::kDivide) return std::fma(value, b, -a) == 0;
  const double addend = opcode == Opcode::kAdd ? b : -b;
  return value - a == addend && value - addend == a;
}

// How far `function` moves while its argument stays within the error. NaN if it leaves its domain.
double Spread(absl::FunctionRef<double(double)> function, const LazyElement& a, double value) {
  if (a.error == 0) return 0;
  const double below = std::fabs(function(a.real() - kErrorSlack * a.error) - value);
  const double above = std::fabs(function(a.real() + kErrorSlack * a.error) - value);
  return std::isnan(below + above) ? NAN : std::max(below, above) / kErrorSlack;
}

double ErrorOfQuotient(const LazyElement& a, const LazyElement& b, double value) {
  const double least_divisor = std::fabs(b.real()) - kErrorSlack * b.error;
  return least_divisor > 0 ? (a.error + std::fabs(value) * b.error) / least_divisor : INFINITY;
}

bool MayBeZero(const LazyElement& a) { return Magnitude(a.number) <= kErrorSlack * a.error; }

LazyElement ConvertInexact(const LazyElement& element, ElementType to, Arithmetic arithmetic) {
  const Complex value = IsComplex(to) ? element.number : Complex(element.real());
  const bool keeps_value = arithmetic.bounded && element.error > 0 && element.is_finite();
  if (keeps_value) return WithRoundings(to, value, element.error, /*roundings=*/1);
  const LazyElement rounded{.number = RoundedComplex(to, value), .error = element.error};
  if (!arithmetic.bounded || element.is_open()) return rounded;
  if (element.error == 0 && HaveSameValue(rounded, {.number = value})) return rounded;
  // Some types have no sign, or no infinity.
  if (!rounded.is_finite()) return Opened(rounded);
  return WithRoundings(to, value, element.error, /*roundings=*/1);
}

}  // namespace

double UnitRoundoff(ElementType type) { return LimitsOf(type).roundoff; }

LazyElement Convert(const LazyElement& element, ElementType from, ElementType to,
                    Arithmetic arithmetic) {
  if (from == to) return element;
  if (!IsInexact(from) && !IsInexact(to))
    return {.integer = Wrapped(to, element.integer), .error = element.error};
  if (!IsInexact(from)) {
    const auto exact = static_cast<long double>(WideOf(element, from));
    const LazyElement rounded{.number = RoundedTo(ComponentType(to), exact),
                              .error = element.error};
    if (!arithmetic.bounded || element.is_open() || rounded.real() == exact) return rounded;
    if (!rounded.is_finite()) return Opened(rounded);
    return WithRoundings(to, static_cast<double>(exact), 0, /*roundings=*/1);
  }
  if (IsInexact(to)) return ConvertInexact(element, to, arithmetic);
  if (IsPred(to)) {
    const bool open = element.is_open() || (element.error > 0 && MayBeZero(element));
    return OpenIf(open, {.integer = element.number != 0.0 ? 1 : 0});
  }
  const double margin = kErrorSlack * element.error;
  const bool open = element.is_open() || FloatToInteger(element.real() - margin, to) !=
                                             FloatToInteger(element.real() + margin, to);
  return OpenIf(open, {.integer = Wrapped(to, FloatToInteger(element.real(), to))});
}

LazyElement ConstantElement(const Literal& constant, int64_t i, Arithmetic arithmetic) {
  LazyElement element = ElementOf(constant, i);
  if (!arithmetic.bounded || !IsInexact(constant.type()) || !element.is_finite()) return element;
  // A number such as 0.5 or 1024, which needs at most half of the mantissa, means just that.
  const auto is_short = [&](double part) {
    int exponent = 0;
    const double scaled =
        std::ldexp(std::frexp(part, &exponent), Info(constant.type()).mantissa_bits / 2 + 1);
    return scaled == std::trunc(scaled);
  };
  if (!is_short(element.number.real()) || !is_short(element.number.imag()))
    element.error = UnitRoundoff(constant.type()) * Magnitude(element.number);
  // The spacing of subnormal numbers does not shrink with them.
  const FloatLimits& limits = LimitsOf(constant.type());
  if (element.number != 0.0 && Magnitude(element.number) < limits.smallest_normal)
    element.error = limits.roundoff * limits.smallest_normal;
  return element;
}

ElementOp::ElementOp(const Instruction& op, Arithmetic arithmetic)
    : op_(&op),
      opcode_(op.opcode),
      from_(op.operands.back()->shape.type()),
      to_(op.shape.type()),
      arithmetic_(arithmetic) {
  if (op.Is(Opcode::kCompare)) comparison_.emplace(op);
}

ElementOp::ElementOp(Opcode opcode, ElementType type, Arithmetic arithmetic)
    : opcode_(opcode), from_(type), to_(type), arithmetic_(arithmetic) {}

LazyElement ElementOp::NonFinite(Opcode opcode, const LazyElement& a, const LazyElement& b,
                                 double value) const {
  const LazyElement certain{.number = value};
  const bool from_finite = a.is_finite() && b.is_finite();
  const bool operands_exact = a.error == 0 && b.error == 0;
  if (std::isinf(value) && !from_finite) {
    // An infinity that was given, as in a mask, stays one unless its sign is in doubt.
    const bool adds = opcode == Opcode::kAdd || opcode == Opcode::kSubtract;
    const bool sign_in_doubt = (a.error > 0 && MayBeZero(a)) || (b.error > 0 && MayBeZero(b));
    return OpenIf(sign_in_doubt && !adds, certain);
  }
  if (arithmetic_.is_original) return Opened(certain);
  if (std::isinf(value)) {
    // Dividing by an exact zero is no overflow.
    return OpenIf(!operands_exact || b.real() != 0, certain);
  }
  for (const double side : {-kErrorSlack, kErrorSlack}) {
    const double moved_a = a.real() + side * a.error;
    const double moved_b = b.real() + side * b.error;
    if (!std::isnan(RealOp(opcode, moved_a, moved_b))) return Opened(certain);
  }
  // An exponent that is not quite whole may be whole in another run.
  return OpenIf(opcode == Opcode::kPower && b.error > 0, certain);
}

LazyElement ElementOp::BoundedReal(Opcode opcode, const LazyElement& a,
                                   const LazyElement& b) const {
  const double x = a.real();
  const double y = b.real();
  const double value = RealOp(opcode, x, y);
  if (a.is_open() || b.is_open()) return Opened({.number = value});
  if (!std::isfinite(value)) return NonFinite(opcode, a, b, value);
  const auto basic = [&](double error) {
    const bool exact = error == 0 && IsExact(opcode, to_, x, y, value);
    return WithRoundings(to_, value, error, exact ? 0 : 1);
  };
  const auto of_a = [&](double moved) { return RealOp(opcode, moved, y); };
  const auto of_b = [&](double moved) { return RealOp(opcode, x, moved); };
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kSubtract: return basic(a.error + b.error);
    case Opcode::kMultiply:
      return basic(std::fabs(x) * b.error + std::fabs(y) * a.error + a.error * b.error);
    case Opcode::kDivide: return basic(ErrorOfQuotient(a, b, value));
    case Opcode::kAbs:
    case Opcode::kNegate:
    case Opcode::kReal: return {.number = value, .error = a.error};
    case Opcode::kImag: return {};
    case Opcode::kMaximum:
    case Opcode::kMinimum: {
      const double chosen = value == x ? a.error : b.error;
      return {.number = value,
              .error = AreWithinRounding(a, b) ? std::max(a.error, b.error) : chosen};
    }
    case Opcode::kCeil:
    case Opcode::kFloor:
    case Opcode::kRoundAway:
    case Opcode::kRoundEven:
    case Opcode::kSign: return OpenIf(Spread(of_a, a, value) != 0, {.number = value});
    case Opcode::kRemainder: {
      const LazyElement quotient{.number = x / y, .error = ErrorOfQuotient(a, b, x / y)};
      const double whole = std::trunc(quotient.real());
      if (Spread([](double q) { return std::trunc(q); }, quotient, whole) != 0)
        return Opened({.number = value});
      return {.number = value, .error = a.error + std::fabs(whole) * b.error};
    }
    case Opcode::kCos:
    case Opcode::kSin: return WithRoundings(to_, value, a.error, kRoundingsPerFunction);
    case Opcode::kAtan2:
    case Opcode::kPower: {
      // At zero, the sign matters, and a rounding step need not keep it.
      if (opcode == Opcode::kAtan2 && MayBeZero(a)) return Opened({.number = value});
      const double error = Spread(of_a, a, value) + Spread(of_b, b, value);
      return WithRoundings(to_, value, error, kRoundingsPerFunction);
    }
    case Opcode::kTan:
      // The ends of the interval say nothing about a pole between them.
      if (kErrorSlack * a.error >= std::fabs(std::cos(x))) return Opened({.number = value});
      [[fallthrough]];
    default: return WithRoundings(to_, value, Spread(of_a, a, value), kRoundingsPerFunction);
  }
}

LazyElement ElementOp::BoundedComplex(Opcode opcode, const LazyElement& a,
                                      const LazyElement& b) const {
  const Complex value = ComplexOp(opcode, a.number, b.number);
  const LazyElement open = Opened({.number = value});
  if (a.is_open() || b.is_open() || !a.is_finite() || !b.is_finite()) return open;
  constexpr Opcode kWithoutCuts[] = {Opcode::kAbs,    Opcode::kAdd,  Opcode::kDivide,
                                     Opcode::kExp,    Opcode::kImag, Opcode::kMultiply,
                                     Opcode::kNegate, Opcode::kReal, Opcode::kSubtract};
  // Branch cuts lie on the axes.
  const double to_axis = std::min(std::fabs(a.number.real()), std::fabs(a.number.imag()));
  if (to_axis <= kErrorSlack * a.error && !absl::c_linear_search(kWithoutCuts, opcode)) return open;
  double error = 0;
  for (const Complex direction : {Complex(1, 0), Complex(-1, 0), Complex(0, 1), Complex(0, -1)}) {
    const Complex by_a = ComplexOp(opcode, a.number + direction * a.error, b.number);
    const Complex by_b = ComplexOp(opcode, a.number, b.number + direction * b.error);
    const double moved = std::abs(by_a - value) + std::abs(by_b - value);
    if (std::isnan(moved)) return open;
    error = std::max(error, moved);
  }
  // These two are defined through a logarithm, whose rounding they magnify or keep.
  const double log_rounding = kRoundingsPerFunction * UnitRoundoff(to_);
  if (opcode == Opcode::kPower)
    error += log_rounding * std::abs(b.number * std::log(a.number)) * std::abs(value);
  if (opcode == Opcode::kAtan2) {
    error += log_rounding;
    const bool is_on_cut = std::numbers::pi - std::fabs(value.real()) <= kErrorSlack * error;
    if (is_on_cut) return open;
  }
  return WithRoundings(to_, value, error, kRoundingsPerFunction);
}

LazyElement ElementOp::Binary(Opcode opcode, const LazyElement& a, const LazyElement& b) const {
  const double error = std::max(a.error, b.error);
  if (!IsInexact(from_)) {
    const Int128 value = IntegerOp(opcode, from_, WideOf(a, from_), WideOf(b, from_));
    return {.integer = Wrapped(to_, static_cast<int64_t>(value)), .error = error};
  }
  if (arithmetic_.bounded)
    return IsComplex(from_) ? BoundedComplex(opcode, a, b) : BoundedReal(opcode, a, b);
  const Complex value = IsComplex(from_) ? ComplexOp(opcode, a.number, b.number)
                                         : Complex(RealOp(opcode, a.real(), b.real()));
  return {.number = RoundedComplex(to_, value), .error = error};
}

LazyElement ElementOp::Compare(const LazyElement& a, const LazyElement& b) const {
  bool open = a.is_open() || b.is_open();
  std::partial_ordering order = WideOf(a, from_) <=> WideOf(b, from_);
  if (IsInexact(from_)) {
    order = Lexicographic(a.number, b.number);
    const double margin = kErrorSlack * (a.error + b.error);
    open |= margin > 0 && std::fabs(a.real() - b.real()) <= margin;
  }
  if (comparison_->total_order) {
    order = std::strong_order(a.real(), b.real());
    // Neither the sign of a NaN is defined, nor that of a zero after a rounding step.
    open |= std::isnan(a.real()) || std::isnan(b.real());
    open |= arithmetic_.bounded && a.real() == 0 && b.real() == 0;
  }
  return OpenIf(open, {.integer = Satisfies(order, comparison_->direction) ? 1 : 0});
}

LazyElement ElementOp::Select(const LazyElement& predicate, const LazyElement& a,
                              const LazyElement& b) const {
  LazyElement chosen = predicate.integer != 0 ? a : b;
  if (!predicate.is_open()) return chosen;
  if (!arithmetic_.bounded || !IsInexact(to_) || !a.is_finite() || !b.is_finite())
    return Opened(chosen);
  chosen.error = Magnitude(a.number - b.number) + std::max(a.error, b.error);
  return chosen;
}

LazyElement ElementOp::Reinterpret(const LazyElement& a) const {
  if (from_ == to_) return a;
  const Literal bits = ScalarOf(from_, a).Reinterpreted(Shape::Scalar(to_));
  const bool bits_in_doubt = a.is_nan() || (arithmetic_.bounded && a.number == 0.0);
  return OpenIf(a.error > 0 || (IsInexact(from_) && bits_in_doubt), ElementOf(bits, 0));
}

LazyElement ElementOp::ReducePrecision(const LazyElement& a) const {
  const auto reduced = [&](double value) {
    return EvaluateOneElement(*op_, {ScalarOf(from_, {.number = value})}).Real(0);
  };
  const double value = reduced(a.real());
  if (a.is_open()) return Opened({.number = value});
  const double spread = Spread(reduced, a, value);
  return {.number = value, .error = std::isnan(spread) ? INFINITY : kErrorSlack * spread};
}

LazyElement ElementOp::operator()(absl::Span<const LazyElement> operands) const {
  const LazyElement& first = operands.front();
  const LazyElement& last = operands.back();
  switch (opcode_) {
    case Opcode::kBitcast:
    case Opcode::kBitcastConvert: return Reinterpret(first);
    case Opcode::kClamp:
      return Binary(Opcode::kMinimum, Binary(Opcode::kMaximum, first, operands[1]), last);
    case Opcode::kCompare: return Compare(first, last);
    case Opcode::kComplex:
      return {.number = {first.real(), last.real()}, .error = first.error + last.error};
    case Opcode::kConvert: return Convert(first, from_, to_, arithmetic_);
    case Opcode::kIsFinite: return OpenIf(first.is_open(), {.integer = first.is_finite() ? 1 : 0});
    case Opcode::kReducePrecision: return ReducePrecision(first);
    case Opcode::kSelect: return Select(first, operands[1], last);
    default: return Binary(opcode_, first, last);
  }
}

}  // namespace hlov
