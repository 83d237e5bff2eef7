#include "hlov/core/ir/literal.h"

#include <bit>
#include <cmath>
#include <limits>

#include "hlov/core/base/status.h"

namespace hlov {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(std::numeric_limits<long double>::digits >= 64);

double DecodeNarrowFloat(const TypeInfo& format, uint64_t bits) {
  const uint64_t sign_bit = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  const uint64_t hidden_bit = uint64_t{1} << format.mantissa_bits;
  const uint64_t magnitude = bits % sign_bit;
  const double sign = bits >= sign_bit ? -1 : 1;
  if (format.specials == Specials::kNanForNegativeZero && bits == sign_bit) return NAN;
  if (magnitude > LargestFiniteBits(format))
    return std::copysign(
        format.specials == Specials::kIeee && magnitude % hidden_bit == 0 ? INFINITY : NAN, sign);
  const auto exponent = static_cast<int>(magnitude / hidden_bit);
  const bool denormal = exponent == 0 && format.specials != Specials::kPowersOfTwo;
  return sign *
         std::ldexp(static_cast<double>(magnitude % hidden_bit + (denormal ? 0 : hidden_bit)),
                    (denormal ? 1 : exponent) - format.exponent_bias - format.mantissa_bits);
}

// The bits that a positive number would have if the exponent had no upper limit.
uint64_t RoundedMagnitude(const TypeInfo& format, long double size) {
  const bool has_denormals = format.specials != Specials::kPowersOfTwo;
  const int least_exponent = (has_denormals ? 1 : 0) - format.exponent_bias;
  const int exponent = std::max(std::ilogb(size), least_exponent);
  const auto significand =
      static_cast<uint64_t>(std::rint(std::ldexp(size, format.mantissa_bits - exponent)));
  // The hidden bit, and a carry out of the mantissa, add to the exponent field.
  const uint64_t bits =
      (static_cast<uint64_t>(exponent - least_exponent) << format.mantissa_bits) + significand;
  return has_denormals ? bits : std::max<uint64_t>(bits, 1) - 1;
}

uint64_t EncodeNarrowFloat(const TypeInfo& format, long double value) {
  const uint64_t sign_bit = uint64_t{1} << (format.exponent_bits + format.mantissa_bits);
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  const uint64_t past_finite = LargestFiniteBits(format) + 1;
  const uint64_t magnitude = value == 0 ? 0
                             : std::isfinite(value)
                                 ? std::min(RoundedMagnitude(format, std::fabs(value)), past_finite)
                                 : past_finite;
  switch (format.specials) {
    case Specials::kIeee:
      return sign | magnitude | (std::isnan(value) ? uint64_t{1} << (format.mantissa_bits - 1) : 0);
    case Specials::kNanOnly: return sign | magnitude;
    case Specials::kNanForNegativeZero: return magnitude == 0 ? 0 : sign | magnitude;
    case Specials::kFinite:
      return std::isnan(value) ? sign_bit : sign | std::min(magnitude, past_finite - 1);
    case Specials::kPowersOfTwo: return value > 0 ? magnitude : past_finite;
  }
  HLOV_UNREACHABLE();
}

uint8_t ByteMask(ElementType type) { return (1 << BitWidth(type)) - 1; }

template <typename T>
T Load(const std::byte* data, int64_t i) {
  T value;
  std::memcpy(&value, data + i * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Store(std::byte* data, int64_t i, T value) {
  std::memcpy(data + i * sizeof(T), &value, sizeof(T));
}

// Calls move(row-major byte offset, byte offset under the layout, length) to cover the array.
template <typename Move>
void ForEachPiece(const Shape& shape, const Move& move) {
  if (shape.element_count() == 0) return;
  if (shape.minor_to_major() == Shape::RowMajor(shape.rank())) return move(0, 0, shape.byte_size());
  const int64_t width = ByteWidth(shape.type());
  const IntList strides = shape.strides();
  int64_t logical = 0;
  ForEachIndex(shape.dimensions(), [&](const IntList& index) {
    move(logical++ * width, absl::c_inner_product(index, strides, int64_t{0}) * width, width);
  });
}

}  // namespace

double RoundedTo(ElementType type, long double value) {
  if (type == ElementType::kF32) return static_cast<float>(value);
  if (type == ElementType::kF64) return static_cast<double>(value);
  return DecodeNarrowFloat(Info(type), EncodeNarrowFloat(Info(type), value));
}

double LargestFinite(ElementType float_type) {
  return DecodeNarrowFloat(Info(float_type), LargestFiniteBits(Info(float_type)));
}

Literal::Literal(const Shape& shape)
    : shape_(shape), storage_(std::make_shared<std::byte[]>(shape.byte_size())) {
  HLOV_CHECK(!shape.is_tuple());
}

Literal Literal::OfInt(ElementType type, int64_t value) {
  Literal literal(Shape::Scalar(type));
  literal.SetInt(0, value);
  return literal;
}

Literal Literal::OfNumber(ElementType type, double value) {
  if (!IsInexact(type)) return OfInt(type, static_cast<int64_t>(value));
  Literal literal(Shape::Scalar(type));
  literal.SetComplex(0, value);
  return literal;
}

Literal Literal::FromMemory(const Shape& shape, const std::byte* memory) {
  Literal literal(shape);
  std::byte* data = literal.mutable_data();
  ForEachPiece(shape, [&](int64_t logical, int64_t physical, int64_t length) {
    std::memcpy(data + logical, memory + physical, length);
  });
  return literal;
}

void Literal::ToMemory(const Shape& shape, std::byte* memory) const {
  ForEachPiece(shape, [&](int64_t logical, int64_t physical, int64_t length) {
    std::memcpy(memory + physical, storage_.get() + logical, length);
  });
}

std::byte* Literal::mutable_data() {
  if (storage_.use_count() > 1) {
    Literal own(shape_);
    std::memcpy(own.storage_.get(), storage_.get(), shape_.byte_size());
    storage_ = std::move(own.storage_);
  }
  return storage_.get();
}

Literal Literal::Reinterpreted(const Shape& shape) const {
  HLOV_CHECK(shape.byte_size() == shape_.byte_size());
  Literal literal = *this;
  literal.shape_ = shape;
  return literal;
}

uint64_t Literal::Bits(int64_t i) const {
  switch (ByteWidth(type())) {
    case 1: return Load<uint8_t>(storage_.get(), i) & ByteMask(type());
    case 2: return Load<uint16_t>(storage_.get(), i);
    case 4: return Load<uint32_t>(storage_.get(), i);
    case 8: return Load<uint64_t>(storage_.get(), i);
    default: HLOV_UNREACHABLE();
  }
}

int64_t Literal::Int(int64_t i) const {
  const int spare = IsSigned(type()) ? 64 - BitWidth(type()) : 0;
  return static_cast<int64_t>(Bits(i) << spare) >> spare;
}

double Literal::Real(int64_t i) const {
  if (type() == ElementType::kF32) return Load<float>(storage_.get(), i);
  if (type() == ElementType::kF64) return Load<double>(storage_.get(), i);
  return DecodeNarrowFloat(Info(type()), Bits(i));
}

std::complex<double> Literal::Complex(int64_t i) const {
  if (type() == ElementType::kC64) return Load<std::complex<float>>(storage_.get(), i);
  if (type() == ElementType::kC128) return Load<std::complex<double>>(storage_.get(), i);
  return Real(i);
}

void Literal::SetBits(int64_t i, uint64_t bits) {
  switch (ByteWidth(type())) {
    case 1: return Store(mutable_data(), i, static_cast<uint8_t>(bits & ByteMask(type())));
    case 2: return Store(mutable_data(), i, static_cast<uint16_t>(bits));
    case 4: return Store(mutable_data(), i, static_cast<uint32_t>(bits));
    case 8: return Store(mutable_data(), i, bits);
    default: HLOV_UNREACHABLE();
  }
}

void Literal::SetInt(int64_t i, int64_t value) {
  SetBits(i, IsPred(type()) ? uint64_t{value != 0} : static_cast<uint64_t>(value));
}

void Literal::SetReal(int64_t i, long double value) {
  if (type() == ElementType::kF32) return Store(mutable_data(), i, static_cast<float>(value));
  if (type() == ElementType::kF64) return Store(mutable_data(), i, static_cast<double>(value));
  SetBits(i, EncodeNarrowFloat(Info(type()), value));
}

void Literal::SetComplex(int64_t i, std::complex<double> value) {
  if (type() == ElementType::kC64) return Store(mutable_data(), i, std::complex<float>(value));
  if (type() == ElementType::kC128) return Store(mutable_data(), i, value);
  SetReal(i, value.real());
}

void Literal::CopyElement(int64_t to, const Literal& source, int64_t from) {
  const int64_t width = ByteWidth(type());
  std::memmove(mutable_data() + to * width, source.storage_.get() + from * width, width);
}

Literal Literal::ScalarAt(int64_t i) const {
  Literal element(Shape::Scalar(type()));
  element.CopyElement(0, *this, i);
  return element;
}

bool Literal::IsSplat() const {
  const int64_t width = ByteWidth(type());
  return size() > 0 &&
         std::memcmp(storage_.get(), storage_.get() + width, shape_.byte_size() - width) == 0;
}

bool Literal::operator==(const Literal& other) const {
  return shape_.Compatible(other.shape_) && bytes() == other.bytes();
}

}  // namespace hlov
