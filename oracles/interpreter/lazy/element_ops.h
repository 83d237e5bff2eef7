// The elementwise ops on elements that carry an error.
//
// Exact arithmetic gives the interpreter's bits. Bounded arithmetic computes in f64 whatever the
// type, and keeps beside each value how much the declared types could have moved it. The errors of
// operands add up, since they may have one cause. An op's own rounding is independent of them, and
// adds in quadrature. With u = 2^-24, and f32 inputs x = 1000.1 and y = 1000:
//
//   p = x * x    1000200.01   error u * p = 0.06
//   q = y * y    1000000      error 0, because the product is exact
//   d = p - q    200.01       error 0.06, which is 5000 u * d: the cancellation is accounted for
//   c = d < 200  open         d is within kErrorSlack errors of the threshold
#pragma once

#include "hlov/core/ir/op_views.h"
#include "hlov/oracles/interpreter/lazy/element.h"

namespace hlov {

struct Arithmetic {
  bool bounded = false;
  // The original of a step is the one with excuses: what HLO leaves open is open, and in bounded
  // arithmetic so is each NaN or infinity that an op makes. The step's result has to be right.
  bool is_original = true;
};

// Half of the distance from 1 to the next number of an inexact type.
double UnitRoundoff(ElementType type);

// An elementwise op, or a bitcast between types of one width, with its attributes looked up once.
class ElementOp {
 public:
  ElementOp(const Instruction& op, Arithmetic arithmetic);
  // For an op without attributes, whose operands and result have one type.
  ElementOp(Opcode opcode, ElementType type, Arithmetic arithmetic);

  LazyElement operator()(absl::Span<const LazyElement> operands) const;

 private:
  LazyElement Binary(Opcode opcode, const LazyElement& a, const LazyElement& b) const;
  LazyElement BoundedReal(Opcode opcode, const LazyElement& a, const LazyElement& b) const;
  LazyElement BoundedComplex(Opcode opcode, const LazyElement& a, const LazyElement& b) const;
  LazyElement NonFinite(Opcode opcode, const LazyElement& a, const LazyElement& b,
                        double value) const;
  LazyElement Compare(const LazyElement& a, const LazyElement& b) const;
  LazyElement Select(const LazyElement& predicate, const LazyElement& a,
                     const LazyElement& b) const;
  LazyElement Reinterpret(const LazyElement& a) const;
  LazyElement ReducePrecision(const LazyElement& a) const;

  const Instruction* op_ = nullptr;
  Opcode opcode_;
  ElementType from_;
  ElementType to_;
  Arithmetic arithmetic_;
  std::optional<Comparison> comparison_;
};

// The meaning of `convert`.
LazyElement Convert(const LazyElement& element, ElementType from, ElementType to,
                    Arithmetic arithmetic);

// An element of a constant. In bounded arithmetic it may stand for a number that it only rounds.
LazyElement ConstantElement(const Literal& constant, int64_t i, Arithmetic arithmetic);

}  // namespace hlov
