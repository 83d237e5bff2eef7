// One element of an array, with a bound on how far another correct run may be from it.
#pragma once

#include <cmath>
#include <complex>

#include "hlov/core/ir/literal.h"

namespace hlov {

// The element's type is kept by whoever holds it, and says which fields count.
struct LazyElement {
  // Floats and complex numbers.
  std::complex<double> number;
  // Integers and pred, as Literal::Int gives them.
  int64_t integer = 0;
  // Zero if the value is certain, and infinite if it is open: any value would be right.
  double error = 0;

  double real() const { return number.real(); }
  bool is_open() const { return error == INFINITY; }
  bool is_nan() const { return std::isnan(number.real()) || std::isnan(number.imag()); }
  bool is_finite() const { return std::isfinite(number.real()) && std::isfinite(number.imag()); }
};

inline LazyElement Opened(LazyElement element) {
  element.error = INFINITY;
  return element;
}

// The modulus, which for a real number needs no square root.
inline double Magnitude(std::complex<double> number) {
  return number.imag() == 0 ? std::fabs(number.real()) : std::abs(number);
}

inline LazyElement ElementOf(const Literal& array, int64_t i) {
  if (IsInexact(array.type())) return {.number = array.Complex(i)};
  return {.integer = array.Int(i)};
}

// Rounds to the array's type.
inline void SetElement(Literal& array, int64_t i, const LazyElement& element) {
  if (IsInexact(array.type())) {
    array.SetComplex(i, element.number);
  } else {
    array.SetInt(i, element.integer);
  }
}

inline Literal ScalarOf(ElementType type, const LazyElement& element) {
  Literal scalar(Shape::Scalar(type));
  SetElement(scalar, 0, element);
  return scalar;
}

// Ignores the errors. Zeros of two signs differ, and all NaNs are alike.
inline bool HaveSameValue(const LazyElement& a, const LazyElement& b) {
  const auto same = [](double x, double y) {
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
    return x == y && std::signbit(x) == std::signbit(y);
  };
  return a.integer == b.integer && same(a.number.real(), b.number.real()) &&
         same(a.number.imag(), b.number.imag());
}

// Errors are first-order estimates, so two values differ only past this multiple of their sum.
inline constexpr double kErrorSlack = 4;

// True if rounding could explain the difference between two elements.
inline bool AreWithinRounding(const LazyElement& a, const LazyElement& b) {
  if (a.is_open() || b.is_open() || HaveSameValue(a, b)) return true;
  return a.integer == b.integer && a.is_finite() && b.is_finite() &&
         Magnitude(a.number - b.number) <= kErrorSlack * (a.error + b.error);
}

// For one fold in two orders. If only the other is open, it has met a term that this one drops.
inline bool AgreesInOtherOrder(const LazyElement& folded, const LazyElement& reordered) {
  return folded.is_open() || (!reordered.is_open() && AreWithinRounding(folded, reordered));
}

}  // namespace hlov
