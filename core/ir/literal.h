#pragma once

#include <complex>
#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

#include "hlov/core/ir/shape.h"

namespace hlov {

// The value of one array or token. Elements are addressed and stored in row-major order whatever
// layout the shape has. Copies share their storage until one of them is written.
class Literal {
 public:
  Literal() : Literal(Shape::Token()) {}
  // All zeros.
  explicit Literal(const Shape& shape);

  static Literal OfInt(ElementType type, int64_t value);
  // Any type, from a number that it can hold.
  static Literal OfNumber(ElementType type, double value);
  // Reads an array that lies in memory with the layout of `shape`.
  static Literal FromMemory(const Shape& shape, const std::byte* memory);
  // The reverse: writes the elements with the layout of `shape`.
  void ToMemory(const Shape& shape, std::byte* memory) const;

  const Shape& shape() const { return shape_; }
  ElementType type() const { return shape_.type(); }
  int64_t size() const { return shape_.element_count(); }
  absl::Span<const std::byte> bytes() const {
    return {storage_.get(), static_cast<size_t>(shape_.byte_size())};
  }
  std::byte* mutable_data();

  // The same storage under other dimensions or another type of the same total size.
  Literal Reinterpreted(const Shape& shape) const;

  // The element's bit pattern, zero-extended. Not for c128.
  uint64_t Bits(int64_t i) const;
  // Integers and pred, extended as their type asks; a u64 keeps its bit pattern.
  int64_t Int(int64_t i) const;
  double Real(int64_t i) const;
  // Floats read as complex numbers with no imaginary part.
  std::complex<double> Complex(int64_t i) const;

  // Keeps the low bits.
  void SetBits(int64_t i, uint64_t bits);
  // Wraps around; a pred becomes `value != 0`.
  void SetInt(int64_t i, int64_t value);
  // Rounds once, to nearest even. A long double holds any integer exactly.
  void SetReal(int64_t i, long double value);
  void SetComplex(int64_t i, std::complex<double> value);
  void CopyElement(int64_t to, const Literal& source, int64_t from);

  Literal ScalarAt(int64_t i) const;
  // True if there is an element and all have its bits.
  bool IsSplat() const;

  // The same type, dimensions and bits.
  bool operator==(const Literal& other) const;

 private:
  Shape shape_;
  std::shared_ptr<std::byte[]> storage_;
};

// A value of any shape, as its leaves.
using Leaves = std::vector<Literal>;

// The number that an element of a float type holds after SetReal(value).
double RoundedTo(ElementType type, long double value);
double LargestFinite(ElementType float_type);

}  // namespace hlov
